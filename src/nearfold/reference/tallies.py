"""Counts of a query's answers. Those of its chunks add up to those of the whole."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nearfold.reference.answers import class_codes, spelling
from nearfold.reference.intervals import Estimates
from nearfold.reference.verdicts import Verdicts
from nearfold.runtime import Array
from nearfold.tables import listing

THRESHOLDS = np.arange(100) / 100
_NOVEL = -1


class Additive:
    """A dataclass that adds field by field. A field that is None stays so."""

    def __add__(self, later: Self) -> Self:
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return type(self)(*(None if ours is None else ours + theirs for ours, theirs in pairs))


@dataclass(frozen=True)
class Counts(Additive):
    """Of classes."""

    n_ambiguous: int
    n_novel: int
    # Of the rows that are not novel: by label, and how many reach each of `THRESHOLDS`.
    labels: Array
    reaching: Array

    @classmethod
    def of(cls, verdicts: Verdicts) -> "Counts":
        labelled = ~verdicts.is_novel
        confidence = np.sort(verdicts.confidence[labelled])
        return cls(
            int(verdicts.is_ambiguous.sum()),
            int(verdicts.is_novel.sum()),
            np.bincount(verdicts.best[labelled], minlength=len(verdicts.classes)),
            len(confidence) - np.searchsorted(confidence, THRESHOLDS),
        )

    def describe(self, verdicts: Verdicts) -> str:
        return (
            f"Status: {self.labels.sum() - self.n_ambiguous:,} ok, "
            f"{self.n_ambiguous:,} ambiguous (confidence below {verdicts.ambiguous_below:g}), "
            f"{self.n_novel:,} novel (novelty above {verdicts.novel_above:g})."
        )

    def doubts(self, reference: str, query: str) -> Iterator[str]:
        n_rows = self.labels.sum() + self.n_novel
        if 2 * self.n_novel > n_rows:
            yield (
                f"Most of {query} is novel: {self.n_novel:,} of {n_rows:,} rows are like no class "
                f"of {reference}. Check that the reference covers this kind of sample, and that "
                "both were measured alike."
            )


@dataclass(frozen=True)
class ClassAgreement(Additive):
    """How the best labels compare with those that the query came with."""

    n_known: int
    n_same: int
    # The rows of each class that the reference lacks, and how many of them all are novel.
    lacking: Counter[str]
    n_noticed: int

    @classmethod
    def of(cls, verdicts: Verdicts, given: pd.Series, blanks: tuple[str, ...]) -> "ClassAgreement":
        codes, theirs = spelled_codes(given, blanks)
        ours = np.array(list(map(spelling, verdicts.classes)), object)
        rows = np.flatnonzero(codes >= 0)
        is_shared = pd.Index(theirs).isin(ours)[codes[rows]]
        known, unknown = rows[is_shared], rows[~is_shared]
        return cls(
            len(known),
            int(np.count_nonzero(theirs[codes[known]] == ours[verdicts.best[known]])),
            Counter(theirs[codes[unknown]]),
            int(verdicts.is_novel[unknown].sum()),
        )

    def describe(self, column: str, query: str) -> Iterator[str]:
        if self.n_known:
            yield (
                f"Agreement with {column!r} in {query}: {self.n_same / self.n_known:.1%} "
                f"({self.n_same:,} best labels of {self.n_known:,}, where the reference has the "
                "class)."
            )
        if self.lacking:
            yield (
                f"Classes in {query} that the reference lacks: {listing(list(self.lacking), 6)}; "
                f"{self.n_noticed:,} of their {self.lacking.total():,} rows are novel."
            )


@dataclass(frozen=True)
class NumberAgreement(Additive):
    """How the predictions compare with the numbers that the query came with."""

    n_unreadable: int
    n_known: int = 0
    n_within: int = 0
    squared_error: float = 0

    @classmethod
    def of(cls, estimates: Estimates, given: Array) -> "NumberAgreement":
        errors = np.abs(given - estimates.predictions)[~np.isnan(given)]
        return cls(0, len(errors), int(np.sum(errors <= estimates.reach)), float(np.sum(errors**2)))

    def describe(self, column: str, query: str) -> Iterator[str]:
        subject = f"Agreement with {column!r} in {query}"
        if self.n_unreadable:
            yield f"{subject}: not measured, as it holds more than numbers."
        elif count := self.n_known:
            yield (
                f"{subject}: RMSE {np.sqrt(self.squared_error / count):.4g}, and "
                f"{self.n_within / count:.1%} of {count:,} within their intervals."
            )


@dataclass(frozen=True)
class Ballots(Additive):
    """By cluster and class: the rows, and their summed confidence. The cluster "" is none."""

    rows: Counter[tuple[str, int]]
    sureness: Counter[tuple[str, int]]

    @classmethod
    def of(cls, verdicts: Verdicts, clusters: Array) -> "Ballots":
        choices = np.where(verdicts.is_novel, _NOVEL, verdicts.best)
        groups = pd.Series(verdicts.confidence).groupby([clusters, choices])
        return cls(Counter(groups.size().to_dict()), Counter(groups.sum().to_dict()))

    def consensus(self, verdicts: Verdicts) -> tuple[pd.Index, Array]:
        """The clusters, and the commonest label in each, unless most of its rows are novel."""
        names = pd.Index(sorted({name for name, _ in self.rows}), dtype=object)
        counts, sureness = np.zeros((2, len(names), len(verdicts.classes) + 1))
        for key, count in self.rows.items():
            at = names.get_loc(key[0]), key[1]
            counts[at], sureness[at] = count, self.sureness[key]
        voting = counts[:, :_NOVEL]
        is_top = voting == voting.max(axis=1)[:, None]
        winners = np.where(is_top, sureness[:, :_NOVEL], -1).argmax(axis=1)
        labels = verdicts.labels(winners, voting.sum(axis=1) < counts[:, _NOVEL])
        if names[0] == "":
            labels = labels.astype(object)
            labels[0] = None
        return names, labels


def spelled_codes(column: pd.Series, blanks: tuple[str, ...] = ()) -> tuple[Array, Array]:
    """Codes, and the spellings that they stand for, which every chunk shares. -1 stands for ""."""
    codes, names = class_codes(column, blanks)
    return codes, np.array([*map(spelling, names), ""], object)
