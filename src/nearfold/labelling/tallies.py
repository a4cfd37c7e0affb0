"""What is counted of a query's answers. The counts of its chunks add up to those of the whole."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nearfold.labelling.answers import class_codes, spelling
from nearfold.labelling.heads import Answers, ClassHead
from nearfold.runtime import Array

THRESHOLDS = np.arange(100) / 100
_NOVEL = -1


class Additive:
    """A dataclass that adds field by field. A field that is None stays so."""

    def __add__(self, later: Self) -> Self:
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return type(self)(*(None if ours is None else ours + theirs for ours, theirs in pairs))


@dataclass(frozen=True)
class LabelCounts(Additive):
    """Of the rows that are not novel: by label, and how many reach each of `THRESHOLDS`."""

    labels: Array
    reaching: Array
    # With levels: by how many of them are sure.
    depths: Array | None = None

    @classmethod
    def of(cls, head: ClassHead, answers: Answers) -> Self:
        assert answers.confidence is not None
        labelled = ~answers.is_novel
        confidence = np.sort(answers.confidence[labelled])
        depths = None
        if answers.depth is not None and answers.by_level is not None:
            depths = np.bincount(answers.depth[labelled], minlength=answers.by_level.shape[1] + 1)
        return cls(
            np.bincount(answers.best[labelled], minlength=len(head.classes)),
            len(confidence) - np.searchsorted(confidence, THRESHOLDS),
            depths,
        )


@dataclass(frozen=True)
class NumberAgreement(Additive):
    """How the predictions compare with the numbers that the query came with."""

    n_unreadable: int
    n_known: int = 0
    n_within: int = 0
    squared_error: float = 0

    @classmethod
    def of(cls, answers: Answers, given: Array) -> Self:
        assert answers.lower is not None
        assert answers.upper is not None
        errors = (given - answers.best)[~np.isnan(given)]
        is_within = (answers.lower <= given) & (given <= answers.upper)
        return cls(0, len(errors), int(is_within.sum()), float(np.sum(errors**2)))


@dataclass(frozen=True)
class ClusterCounts(Additive):
    """By cluster and class: the rows, and their summed confidence. The cluster "" is none."""

    rows: Counter[tuple[str, int]]
    sureness: Counter[tuple[str, int]]

    @classmethod
    def of(cls, answers: Answers, clusters: Array) -> Self:
        choices = np.where(answers.is_novel, _NOVEL, answers.best)
        groups = pd.Series(answers.confidence).groupby([clusters, choices])
        return cls(Counter(groups.size().to_dict()), Counter(groups.sum().to_dict()))

    def consensus(self, head: ClassHead) -> tuple[pd.Index, Array]:
        """The clusters, and the commonest label in each, unless most of its rows are novel."""
        names = pd.Index(sorted({name for name, _ in self.rows}), dtype=object)
        counts, sureness = np.zeros((2, len(names), len(head.classes) + 1))
        for key, count in self.rows.items():
            at = names.get_loc(key[0]), key[1]
            counts[at], sureness[at] = count, self.sureness[key]
        voting = counts[:, :_NOVEL]
        is_top = voting == voting.max(axis=1)[:, None]
        winners = np.where(is_top, sureness[:, :_NOVEL], -1).argmax(axis=1)
        labels = head.labels(winners, voting.sum(axis=1) < counts[:, _NOVEL])
        if names[0] == "":
            labels = labels.astype(object)
            labels[0] = None
        return names, labels


@dataclass(frozen=True)
class Oddities(Additive):
    """Counts of what is unusual in a query's values."""

    n_missing: int
    n_blank: int
    # The id of each chunk's first blank row.
    blank_ids: list[object]
    unseen: Counter[tuple[str, str]]
    # By feature, for a dense table: the values, and those far outside the reference's range.
    n_present: Array | None
    n_far: Array | None


def spelled_codes(column: pd.Series, blanks: list[str] | None = None) -> tuple[Array, Array]:
    """Codes, and the spellings that they stand for, which every chunk shares. -1 stands for ""."""
    codes, names = class_codes(column, blanks or ())
    return codes, np.array([*map(spelling, names), ""], object)
