"""What is read off a row's neighbours: a class, a number, or nothing but who they are."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from nearfold.catalogue import Trust
from nearfold.errors import InputError, argument, argument_name
from nearfold.labelling.calibration import (
    fit_weights,
    kriged_signs,
    probabilities_of,
    signs_of,
    starting_weights,
    under_ceiling,
    with_winners,
)
from nearfold.labelling.intervals import ErrorScale, scaled_errors
from nearfold.neighbors import Classes, Question, Targets
from nearfold.runtime import DOUBLES, INTEGERS, LABELS, Array, Frozen, Quantity

UNASSIGNED = "unassigned"
STATUSES = np.array(["ok", "ambiguous", "novel"], dtype=object)
_BANDS, _SHARPENINGS = 10, 3
# With nothing held out, rows are still ranked by how much nearer one class is than the others.
_UNTESTED_CLOSENESS = 2.0


class Evidence(NamedTuple):
    """What the voters say of some rows: each class's share of the vote, or one column of means.

    `closeness` is, for each class, the distance to the nearest class over the distance to it.
    """

    votes: Array
    closeness: Array
    # The most confidence that each row may have, from a half up, if anything limits it.
    ceiling: Array | None = None
    # For numbers: rows by signs that the error will be large.
    spreads: Array | None = None
    # For a kriged vote on classes: their log-probabilities by the trend alone.
    trend: Array | None = None


class Answers(NamedTuple):
    """For each row. `best` is a position among the classes, or a number."""

    best: Array
    novelty: Array
    # A position in `STATUSES`.
    status: Array
    confidence: Array | None = None
    runner_up: Array | None = None
    probabilities: Array | None = None
    lower: Array | None = None
    upper: Array | None = None
    # With levels: rows by levels of confidence, and how many of each row's levels are sure.
    by_level: Array | None = None
    depth: Array | None = None

    @property
    def is_novel(self) -> Array:
        return np.asarray(self.status == 2)

    def take(self, rows: Array) -> "Answers":
        return Answers(*(None if each is None else each[rows] for each in self))  # type: ignore[arg-type]


def statuses(novelty: Array, confidence: Array, trust: Trust) -> Array:
    return np.where(novelty > trust.novel_above, 2, confidence < trust.ambiguous_below)


def joined(parts: Sequence[Any]) -> Any:
    """Named tuples of arrays, end to end. A field that is None stays so."""
    if len(parts) == 1:
        return parts[0]
    fields = zip(*parts, strict=True)
    return type(parts[0])(*(None if each[0] is None else np.concatenate(each) for each in fields))


class Head(Frozen):
    """The head of a reference that has no answers, and the base of those that have."""

    answers: Annotated[Array, Quantity(INTEGERS, "rows")]

    # The argument that names a column of such answers, and the options that go with them.
    option, trust_options = "", tuple[str, ...]()

    @property
    def codes(self) -> Array | None:
        """Each row's class, if the answers are classes."""
        return None

    @property
    def strata(self) -> Array:
        """Codes from 0 for rows with like answers."""
        return np.zeros(len(self.answers), np.intp)

    @property
    def stratum_targets(self) -> Array:
        """For each stratum, the point that a regression should send its rows to."""
        return np.eye(self.strata.max() + 1)

    @property
    def question(self) -> Question:
        raise NotImplementedError

    def take(self, rows: Array) -> Self:
        return replace(self, answers=self.answers[rows])

    def require(self, given: Sequence[str] = ()) -> None:
        """Refuse to answer if there are no answers, or if an option is for the other kind."""
        if not self.option:
            raise InputError(
                "This reference has no answers, so it serves only `neighbors` and `transform`. "
                f"Fit it with {argument('label')} for classes or {argument('target')} for numbers."
            )
        for name in given:
            if name not in ("novel_above", *self.trust_options):
                kinds = [f"classes ({argument('label')})", f"numbers ({argument('target')})"]
                ours, other = kinds if self.option == "label" else kinds[::-1]
                asked = name if name == "predict_proba" else argument_name(name)
                raise InputError(f"{asked} goes with {other}, and this reference has {ours}.")

    def decide(self, votes: Array) -> Array:
        raise NotImplementedError

    def losses(self, decided: Array, rows: Array) -> Array:
        """For decisions about these rows of the reference: 0 or 1, or the squared error."""
        raise NotImplementedError

    def scores(self, votes: Array, rows: Array) -> Array:
        """A proper scoring rule for the votes on these rows: Brier's, or the squared error."""
        return np.asarray(np.sum((votes - self.question.own(rows)) ** 2, axis=1))

    def could_answer(self, asked: Array, voters: Array) -> Array:
        """Whether the right answer for each row `asked` is open to these voters."""
        return np.ones(len(asked), bool)

    def calibrated(self, evidence: Evidence, rows: Array) -> Self:
        """Fitted to the evidence on these held-out rows."""
        raise NotImplementedError

    def chances(self, evidence: Evidence, novelty: Array | None = None) -> Array:
        """Rows by classes of calibrated probabilities."""
        raise NotImplementedError

    def answer(self, evidence: Evidence, novelty: Array, trust: Trust, copies: int = 1) -> Answers:
        """Each run of `copies` rows is one row with its gaps filled in as many ways."""
        raise NotImplementedError

    def columns(self, answers: Answers) -> dict[str, Array | None]:
        """The result's columns."""
        raise NotImplementedError


class ClassHead(Head):
    """`answers` are positions in `classes`."""

    answers: Annotated[Array, Quantity(INTEGERS, "rows", below="classes")]
    classes: Annotated[Array, Quantity(LABELS, "classes")]
    # Of the signs that make up a class's log-odds. None if nothing could be held out.
    weights: Annotated[Array | None, Quantity(DOUBLES, "3")] = None
    # Whether a balanced vote decides, while probabilities are for the reference's mix of classes.
    keeps_mix: bool = False
    # Whether the class whose probability most exceeds its share of the reference wins.
    evens_odds: bool = False

    option = "label"
    trust_options = (
        *("adapt", "ambiguous_below", "clusters", "probabilities", "predict_proba"),
        *("cluster_table", "find_clusters"),
    )

    @property
    def codes(self) -> Array:
        return self.answers

    @property
    def strata(self) -> Array:
        return self.answers

    @property
    def stratum_targets(self) -> Array:
        return np.eye(len(self.classes))

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.answers, minlength=len(self.classes))

    @cached_property
    def question(self) -> Question:
        return Classes(self.answers, len(self.classes))

    @cached_property
    def in_order(self) -> Array:
        """The classes' positions: numbers by size, and then words by spelling."""
        keys = [(isinstance(name, str), name) for name in self.classes]
        return np.array(sorted(range(len(keys)), key=keys.__getitem__))

    def renumbered(self, ranking: Array) -> Self:
        """With the classes in this order."""
        return replace(
            self, answers=np.argsort(ranking)[self.answers], classes=self.classes[ranking]
        )

    def decide(self, votes: Array) -> Array:
        return np.asarray(votes.argmax(axis=1))

    def losses(self, decided: Array, rows: Array) -> Array:
        return np.asarray(decided != self.answers[rows], np.float64)

    def scores(self, votes: Array, rows: Array) -> Array:
        """Many voters blur a vote and calibration sharpens it, so it is scored at its sharpest."""
        # Of thousands of classes, few get a vote.
        owners, classes = np.divmod(cast := np.flatnonzero(votes != 0), votes.shape[1])
        shares, is_right, tried = votes.ravel()[cast], classes == self.answers[rows][owners], []
        for _ in range(_SHARPENINGS):
            tried.append(1 + np.bincount(owners, shares * (shares - 2 * is_right), len(votes)))
            shares = shares**2 / np.bincount(owners, shares**2)[owners]
        return min(tried, key=np.sum)

    def could_answer(self, asked: Array, voters: Array) -> Array:
        return np.isin(self.answers[asked], self.answers[voters])

    def calibrated(self, evidence: Evidence, rows: Array) -> Self:
        return replace(self, weights=fit_weights(self._signs(evidence), self.answers[rows]))

    def chances(self, evidence: Evidence, novelty: Array | None = None) -> Array:
        weights = self.weights
        if weights is None:
            weights = starting_weights(len(self.classes)) + np.array([0, 0, _UNTESTED_CLOSENESS])
        chances = probabilities_of(self._signs(evidence), weights, novelty)
        if evidence.ceiling is not None:
            chances = under_ceiling(chances, evidence.ceiling, self._even(self.decide(chances)))
        return chances if self.keeps_mix else with_winners(chances, self.decide(evidence.votes))

    def answer(self, evidence: Evidence, novelty: Array, trust: Trust, copies: int = 1) -> Answers:
        chances = self.chances(evidence, novelty)
        chances, votes, closeness = (
            _mean_of_copies(each, copies) for each in (chances, *evidence[:2])
        )
        merits = chances / np.maximum(self.sizes, 1) if self.evens_odds else chances
        best = self.decide(votes if self.keeps_mix else merits)
        confidence, novelty = chances[np.arange(len(best)), best], _least_of_copies(novelty, copies)
        status = statuses(novelty, confidence, trust)
        runner_up = _runners_up(chances, closeness, best) if len(self.classes) > 1 else None
        return Answers(best, novelty, status, confidence, runner_up, chances)

    def columns(self, answers: Answers) -> dict[str, Array | None]:
        return {
            "label": self.labels(answers.best, answers.is_novel),
            "best_label": self.classes[answers.best],
            "confidence": answers.confidence,
            "runner_up": None if answers.runner_up is None else self.classes[answers.runner_up],
            "novelty": answers.novelty,
            "status": STATUSES[answers.status],
        }

    def labels(self, codes: Array, is_novel: Array) -> Array:
        labels: Array = self.classes[codes]
        return np.where(is_novel, UNASSIGNED, labels.astype(object)) if is_novel.any() else labels

    def _even(self, winners: Array) -> Array:
        """The chances that a row would have, if its likeness to its winner meant nothing."""
        return np.full((1, len(self.classes)), 1 / len(self.classes))

    def _signs(self, evidence: Evidence) -> Array:
        votes = evidence.votes
        if evidence.trend is not None:
            return kriged_signs(votes, evidence.trend)
        if self.keeps_mix:
            votes = votes * self.sizes
            votes /= votes.sum(axis=1, keepdims=True)
        return signs_of(votes, evidence.closeness)


class NumberHead(Head):
    """The neighbours' mean, with a conformal interval."""

    answers: Annotated[Array, Quantity(DOUBLES, "rows")]
    # The sizes of the errors made on held-out rows, ascending, each over what `scale` expected.
    errors: Annotated[Array | None, Quantity(DOUBLES, "errors")] = None
    scale: ErrorScale | None = None

    option, trust_options = "target", ("coverage",)

    @cached_property
    def strata(self) -> Array:
        edges = np.quantile(self.answers, np.arange(1, _BANDS) / _BANDS)
        return np.unique(np.searchsorted(edges, self.answers), return_inverse=True)[1]

    @property
    def stratum_targets(self) -> Array:
        """Each band is one step on from the last, so that near bands lie near each other."""
        return np.tri(self.strata.max() + 1)

    @cached_property
    def question(self) -> Question:
        return Targets(self.answers)

    def decide(self, votes: Array) -> Array:
        return votes[:, 0]

    def losses(self, decided: Array, rows: Array) -> Array:
        return np.asarray((decided - self.answers[rows]) ** 2)

    def calibrated(self, evidence: Evidence, rows: Array) -> Self:
        assert evidence.spreads is not None
        means = evidence.votes[:, 0]
        scale, errors = scaled_errors(means, evidence.spreads, np.abs(means - self.answers[rows]))
        return replace(self, errors=np.sort(errors), scale=scale)

    def reach(self, coverage: float) -> float:
        """What one more of `errors` stays within with probability `coverage`, or infinity.

        It is equally likely to take each of n + 1 ranks, so few errors give a wider interval.
        """
        errors = np.empty(0) if self.errors is None else self.errors
        # 0.9 is a shade over nine tenths in binary, which must not cost a rank.
        rank = max(1, math.ceil((len(errors) + 1) * coverage - 1e-9))
        return float(errors[rank - 1]) if rank <= len(errors) else math.inf

    def usual_reach(self, coverage: float) -> float:
        """Half the width of an average held-out row's interval."""
        return self.reach(coverage) * (1 if self.scale is None else self.scale.unit)

    def answer(self, evidence: Evidence, novelty: Array, trust: Trust, copies: int = 1) -> Answers:
        means, novelty = evidence.votes.reshape(-1, copies), _least_of_copies(novelty, copies)
        best = means.mean(axis=1)
        below = above = np.full(len(best), self.reach(trust.coverage))
        if self.scale is not None and evidence.spreads is not None:
            sizes = self.scale.of(evidence.votes[:, 0], evidence.spreads)
            below = above = below * sizes.reshape(-1, copies).mean(axis=1)
        if copies > 1:
            # What the gaps could hold is a second source of error, independent of the first.
            ends = (1 - trust.coverage) / 2, (1 + trust.coverage) / 2
            below, above = np.hypot(
                np.quantile(means, ends, axis=1, method="weibull") - best, below
            )
        status = np.where(novelty > trust.novel_above, 2, 0)
        best, lower = np.maximum(best, self._floor), np.maximum(best - below, self._floor)
        return Answers(best, novelty, status, lower=lower, upper=best + above)

    @cached_property
    def _floor(self) -> float:
        """A number that the reference never has below 0 is taken to be unable to go there."""
        return 0.0 if self.answers.min() >= 0 else -math.inf

    def columns(self, answers: Answers) -> dict[str, Array | None]:
        return {
            "prediction": answers.best,
            "lower": answers.lower,
            "upper": answers.upper,
            "novelty": answers.novelty,
            "status": STATUSES[answers.status],
        }


def _mean_of_copies(values: Array, copies: int) -> Array:
    return values if copies == 1 else values.reshape(-1, copies, values.shape[1]).mean(axis=1)


def _least_of_copies(values: Array, copies: int) -> Array:
    """A row is only as strange as it must be, whatever its gaps hold."""
    return np.asarray(values.reshape(-1, copies).min(axis=1))


def _runners_up(probabilities: Array, closeness: Array, best: Array) -> Array:
    """Each row's likeliest other class or, of several that are level, the nearest."""
    others = probabilities.copy()
    others[np.arange(len(others)), best] = -1
    return np.asarray(np.where(others == others.max(axis=1)[:, None], closeness, -1).argmax(axis=1))
