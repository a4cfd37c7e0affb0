"""`LabelModel`: frozen arrays that answer for any row, and learn nothing from it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from nearfold.catalogue import Choices, Trust
from nearfold.labelling.heads import Answers, Evidence, Head, NumberHead, joined
from nearfold.labelling.levels import LevelHead
from nearfold.labelling.merger import Merger
from nearfold.labelling.selection import check_choices
from nearfold.labelling.validation import HeldOut, Trial, losses_by_k, splits, validate
from nearfold.labelling.voters import Ballots, Voters
from nearfold.linalg import reciprocal, stored
from nearfold.prepare import Projection
from nearfold.runtime import (
    INTEGERS,
    LABELS,
    MAPPING,
    NAMES,
    POSITIVE,
    ROWS,
    Array,
    Frozen,
    Matrix,
    Quantity,
    block_rows,
    default_jobs,
    remembered,
    require,
    serial_blas,
    slices,
    thread_count,
)

# A row with nothing in any feature would otherwise pass for the most ordinary.
NOVELTY_OF_BLANK = 10.0


class Provenance(Frozen):
    """Who the voters are, and how their answers were read."""

    ids: Annotated[Array, Quantity(LABELS, "rows")]
    # Where each was in the reference, counting from 0.
    origins: Annotated[Array, Quantity(INTEGERS, "rows")]
    # Stored coordinates for the report, such as "obsm/X_umap".
    maps: Annotated[dict[str, Array], Quantity(MAPPING)]
    column: str | None
    group: str | None
    unlabelled: Annotated[Array | None, Quantity(NAMES, "spellings")]
    # Rows with no answer, rows that copy another, and missing values.
    n_left_out: int
    n_copies: int
    n_missing: int
    # For cells: what their values were taken for, and the base if those were logarithms.
    scale: str | None = None
    log_base: float | None = None
    contrast: float | None = None
    id_column: str | None = None
    # What was written in place of an answer, in the rows that were left out.
    left_out_as: Annotated[Array | None, Quantity(NAMES, "excuses")] = None
    merger: Merger | None = None
    # Rows with an answer that were not drawn to vote.
    n_unsampled: int = 0

    @property
    def blanks(self) -> list[str]:
        """The answers that mean "not known"."""
        return [] if self.unlabelled is None else list(self.unlabelled)

    def check(self) -> None:
        for name, points in self.maps.items():
            is_map = isinstance(points, np.ndarray) and points.dtype.kind in "iuf"
            require(
                is_map and points.shape == (len(self.ids), 2), f"{name!r} is no map of its rows"
            )


class LabelModel(Frozen):
    """A projection, the voters' positions, and a head. A subclass adds a sketch of its rows.

    Every `values` is from `projection.gather`. The voters are in a shuffled order.
    """

    provenance: Provenance
    given: Choices
    chosen: Choices
    projection: Projection
    positions: Annotated[Matrix, Quantity(ROWS, "rows axes")]
    head: Head
    fold_of_row: Annotated[Array, Quantity(INTEGERS, "rows", below="rows")]
    held_out: HeldOut | None
    novelty_limit: Annotated[float, Quantity(POSITIVE)]

    def check(self) -> None:
        self._check_votes()
        require(self.projection.width() == self.positions.shape[1], "its steps do not fit together")

    def _check_votes(self) -> None:
        for choices in (self.given, self.chosen):
            check_choices(choices, self.head.codes is not None)
        require(self.chosen.k and self.chosen.weights != "auto", "it leaves a choice open")
        if isinstance(self.head, NumberHead):
            require((self.head.errors is None) == (self.held_out is None), "its folds are amiss")
        if self.held_out is not None and self.head.codes is not None:
            is_class = np.isin(self.held_out.decided, self.head.codes)
            require(is_class.all() and self.held_out.confidence is not None, "its folds are amiss")

    @property
    def answer_columns(self) -> tuple[str, ...]:
        """Where the reference kept its answers: no column, one, or its levels."""
        if isinstance(self.head, LevelHead):
            return tuple(self.head.levels)
        return () if self.provenance.column is None else (self.provenance.column,)

    @contextmanager
    def threads(self) -> Iterator[None]:
        with limited_threads(self.given.n_jobs):
            yield

    @cached_property
    def voters(self) -> Voters:
        return Voters(self.positions, self.head, self.chosen)

    def for_features(self, shared: Array) -> Self:
        """The model for a query that has only these features, derived from the sketch once."""
        if len(shared) == self.projection.features.count:
            return self
        derived: Self = remembered(self._derived, shared.tobytes(), lambda: self._derive(shared))
        return derived

    def transform(self, values: Matrix) -> Matrix:
        return self.projection.place(self._prepare(values))

    def answer(self, values: Matrix, trust: Trust, with_probabilities: bool = False) -> Answers:
        """Each row's answer comes from that row alone."""
        parts, order = [], []
        for rows, filled, copies in self._blocks(values):
            evidence, novelty = self._assess(filled)
            novelty = np.where(self.is_blank(filled), NOVELTY_OF_BLANK, novelty)
            answers = self.head.answer(evidence, novelty, trust, copies)
            parts.append(answers if with_probabilities else answers._replace(probabilities=None))
            order.append(rows)
        whole: Answers = joined(parts)
        return whole if len(parts) == 1 else whole.take(np.argsort(np.concatenate(order)))

    def ballots(self, values: Matrix) -> Ballots:
        """The votes behind `answer`. A row whose gaps were filled in many ways has them all."""
        parts = []
        for rows, filled, copies in self._blocks(values):
            ballots = self.voters.ballots(self.transform(filled))
            ballots = ballots if copies == 1 else _pooled(ballots, copies)
            parts.append(ballots._replace(rows=rows[ballots.rows]))
        whole: Ballots = joined(parts)
        return whole.by_row()

    def losses_by_k(self) -> dict[int, float]:
        """Empty for kriging, where more neighbours only cost time."""
        if not self.held_out or self.chosen.weights == "kriging":
            return {}
        return dict(losses_by_k(self._trials(), self.head, self.chosen))

    def importance(self) -> Array:
        """For each feature, the share of its variance that lies between rows of unlike answers."""
        means, squares = self.class_moments()
        between = means.var(axis=0)
        shares = between * reciprocal(between + (squares - means**2).clip(0).mean(axis=0))
        sources = self.projection.preparation.sources
        return np.bincount(sources, shares, self.projection.features.count)

    def splits(self) -> list[tuple[Array, Array]]:
        return splits(self.fold_of_row, self.head, self.provenance.group is not None)

    def is_blank(self, values: Matrix) -> Array:
        """Whether each row has nothing in any feature."""
        raise NotImplementedError

    def is_far(self, values: Matrix) -> Array:
        """Whether each value of dense rows lies far outside its feature's range."""
        raise NotImplementedError

    @property
    def adapts(self) -> bool:
        """Whether it is adapted to each query unless told not to be."""
        return False

    def adapted(self, values: Matrix) -> Self:
        """The model for one query alone, of which these rows are a shuffled sample."""
        raise NotImplementedError

    def telling_features(self, values: Matrix, winners: Array, rivals: Array) -> Array:
        """For each row, a tuple of words such as "GCG (high)", for one class against another."""
        raise NotImplementedError

    @property
    def coarsest(self) -> "LabelModel":
        """The part that every row meets: itself, unless it has branches."""
        return self

    def class_moments(self) -> tuple[Array, Array]:
        """The classes of `coarsest` by prepared columns: the means, and the means of squares."""
        raise NotImplementedError

    def moments_of(self, classes: Array) -> list[Array]:
        """The same, for some of its own classes."""
        return [each[classes] for each in self.class_moments()]

    def principal_view(self, rows: Array, values: Matrix) -> tuple[Array, Array, float]:
        """These voters and `values` on the voters' first two principal axes, and their share."""
        raise NotImplementedError

    def without_class(self, code: int, most: int) -> tuple[Self, Matrix]:
        """The model had it never met this class, and the values of up to `most` such rows."""
        raise NotImplementedError

    def _assess(self, values: Matrix) -> tuple[Evidence, Array]:
        """What the voters say of each row, and its novelty."""
        prepared = self._prepare(values)
        evidence = self.voters.evidence(placed := self.projection.place(prepared))
        strangeness = self._strangeness(values, prepared, placed, evidence.votes.argmax(axis=1))
        return evidence, strangeness / self.novelty_limit

    def _strangeness(self, values: Matrix, rows: Matrix, placed: Matrix, winners: Array) -> Array:
        """How unlike the reference each row is. Up to 1 is ordinary."""
        raise NotImplementedError

    def _derive(self, shared: Array) -> Self:
        raise NotImplementedError

    def _trials(self) -> Iterator[Trial]:
        """The folds, from what the model holds."""
        raise NotImplementedError

    def _prepare(self, values: Matrix) -> Matrix:
        return self.projection.prepare(values)

    def _blocks(self, values: Matrix) -> Iterator[tuple[Array, Matrix, int]]:
        """Some rows, their values, and how many copies of each those hold."""
        n_rows = values.shape[0]
        blocks = slices(n_rows, self._block_size(values))
        for block in blocks:
            yield (
                np.arange(block.start, block.stop),
                values[block] if len(blocks) > 1 else values,
                1,
            )

    def _block_size(self, values: Matrix) -> int:
        width = max(stored(values).size / values.shape[0], self.positions.shape[1] / 4)
        return block_rows(8 * (width + 4 * self.head.question.n_columns))

    def _validated(self) -> Self:
        head, held_out = validate(self._trials(), self.head, self.chosen)
        return replace(self, head=head, held_out=held_out)

    @cached_property
    def _derived(self) -> dict[bytes, Any]:
        return {}


@contextmanager
def limited_threads(n_jobs: int | None) -> Iterator[None]:
    """Hold every step to `n_jobs`, and BLAS too, which would otherwise take all the cores."""
    is_limited = n_jobs is not None and thread_count(n_jobs) < thread_count()
    with default_jobs(n_jobs), serial_blas() if is_limited else nullcontext():
        yield


def _pooled(ballots: Ballots, copies: int) -> Ballots:
    """One vote from each voter of any of a row's copies, at its mean distance."""
    pairs, at = np.unique([ballots.rows // copies, ballots.voters], axis=1, return_inverse=True)
    shares, sizes = np.bincount(at.ravel(), ballots.shares), np.abs(ballots.shares)
    distances = np.bincount(at.ravel(), sizes * ballots.distances) / np.bincount(at.ravel(), sizes)
    order = np.lexsort((distances, pairs[0]))
    return Ballots(pairs[0, order], pairs[1, order], distances[order], shares[order] / copies)
