"""Classes for a query's rows, each with how far to believe it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nearfold.data.names import listing
from nearfold.data.table import Table
from nearfold.reference.answers import UNASSIGNED, class_codes, spelling
from nearfold.reference.calibration import AMBIGUOUS_BELOW, NOVEL_ABOVE
from nearfold.reference.fitted import Fitted
from nearfold.reference.model import Model
from nearfold.reference.policy import Policy
from nearfold.runtime.arrays import Array, Matrix

_STATUSES = np.array(["ok", "ambiguous", "novel"], dtype=object)


class Verdicts:
    """Each row's verdict comes from that row alone, by the vote of the `adapted` model if given.

    `best` and `runners_up` are positions in `classes`, as the columns of `probabilities` are.
    """

    def __init__(
        self, fitted: Fitted, values: Matrix, policy: Policy, adapted: Model | None = None
    ) -> None:
        self.model = adapted or fitted.model
        self.classes = np.asarray(fitted.examples.classes)
        self.novel_above = NOVEL_ABOVE if policy.novel_above is None else policy.novel_above
        self.ambiguous_below = (
            AMBIGUOUS_BELOW if policy.ambiguous_below is None else policy.ambiguous_below
        )

        witness, calibration = fitted.judges()
        evidence = witness.evidence(values, adapted)
        self.probabilities = np.minimum(calibration.probabilities(evidence), 1.0)
        self.novelty = calibration.novelty(evidence)

        self.best = self.probabilities.argmax(axis=1)
        self.confidence = self.probabilities.max(axis=1)
        has_rivals = len(self.classes) > 1
        self.runners_up = _seconds(self.probabilities, evidence.closeness) if has_rivals else None
        self.is_novel = self.novelty > self.novel_above
        self.is_ambiguous = ~self.is_novel & (self.confidence < self.ambiguous_below)

    def columns(self) -> dict[str, Array | None]:
        return {
            "label": self._labels(self.best, self.is_novel),
            "best_label": self.classes[self.best],
            "confidence": self.confidence,
            "runner_up": None if self.runners_up is None else self.classes[self.runners_up],
            "novelty": self.novelty,
            "status": _STATUSES[self.is_ambiguous + 2 * self.is_novel],
        }

    def probability_table(self, ids: Array) -> pd.DataFrame:
        """A column for each class, numbers by size and then words by spelling."""
        keys = [(isinstance(name, str), name) for name in self.classes]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        rows = pd.Index(ids, name="id")
        return pd.DataFrame(self.probabilities[:, order], rows, self.classes[order])

    # What follows is about the query as a whole.

    def consensus(self, column: pd.Series) -> Array:
        """For each row, the commonest label among its cluster's rows, unless most are novel."""
        clusters, names = class_codes(column)
        # Rows in no cluster have the code -1, and are counted in a spare last place.
        counts = np.zeros((len(names) + 1, len(self.classes)))
        sureness, voting = counts.copy(), ~self.is_novel
        np.add.at(counts, (clusters[voting], self.best[voting]), 1)
        np.add.at(sureness, (clusters[voting], self.best[voting]), self.confidence[voting])
        winners = np.where(counts == counts.max(axis=1)[:, None], sureness, -1).argmax(axis=1)
        is_novel = 2 * counts.sum(axis=1) < np.bincount(clusters % len(counts), None, len(counts))
        labels = self._labels(winners[clusters], is_novel[clusters])
        if clusters.min() < 0:
            labels = labels.astype(object)
            labels[clusters < 0] = None
        return labels

    def doubts(self, reference: str, query: str) -> Iterator[str]:
        n_novel, n_rows = np.count_nonzero(self.is_novel), len(self.best)
        if 2 * n_novel > n_rows:
            yield (
                f"Most of {query} is novel: {n_novel:,} of {n_rows:,} rows are like no class of "
                f"{reference}. Check that the reference covers this kind of sample, and that both "
                "were measured alike."
            )

    def describe(self) -> str:
        n_novel, n_ambiguous = map(np.count_nonzero, (self.is_novel, self.is_ambiguous))
        return (
            f"Status: {len(self.best) - n_novel - n_ambiguous:,} ok, "
            f"{n_ambiguous:,} ambiguous (confidence below {self.ambiguous_below:g}), "
            f"{n_novel:,} novel (novelty above {self.novel_above:g})."
        )

    def agreement(self, query: Table, column: str, unlabelled: tuple[str, ...]) -> Iterator[str]:
        """How the best labels compare with those that the query came with."""
        codes, names = class_codes(query.column(column), unlabelled)
        ours, theirs = (
            np.array(list(map(spelling, each)), object) for each in (self.classes, names)
        )
        rows = np.flatnonzero(codes >= 0)
        is_shared = pd.Index(theirs).isin(ours)
        known, unknown = rows[is_shared[codes[rows]]], rows[~is_shared[codes[rows]]]
        if len(known):
            n_same = np.count_nonzero(theirs[codes[known]] == ours[self.best[known]])
            yield (
                f"Agreement with {column!r} in {query.source}: {n_same / len(known):.1%} "
                f"({n_same:,} best labels of {len(known):,}, where the reference has the class)."
            )
        if len(unknown):
            yield (
                f"Classes in {query.source} that the reference lacks: "
                f"{listing(list(theirs[~is_shared]), 6)}; "
                f"{np.count_nonzero(self.is_novel[unknown]):,} of their {len(unknown):,} rows are "
                "novel."
            )

    def _labels(self, codes: Array, is_novel: Array) -> Array:
        labels: Array = self.classes[codes]
        return np.where(is_novel, UNASSIGNED, labels.astype(object)) if is_novel.any() else labels


def _seconds(probabilities: Array, closeness: Array) -> Array:
    """Each row's second likeliest class or, of several that are level, the nearest."""
    others = probabilities.copy()
    others[np.arange(len(others)), probabilities.argmax(axis=1)] = -1
    return np.asarray(np.where(others == others.max(axis=1)[:, None], closeness, -1).argmax(axis=1))
