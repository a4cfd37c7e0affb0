"""Prepared rows, as a method is given them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from nearfold.linalg import (
    by_column,
    column_ranges,
    gaps_as_zeros,
    reciprocal,
    stored,
    with_entries,
)
from nearfold.methods import choose_landmarks
from nearfold.runtime import Array, Matrix


@dataclass(frozen=True)
class Rows:
    """`classes` are codes from 0, with -1 for a row whose class is unknown."""

    values: Matrix
    classes: Array | None = None
    # "features", or for a square matrix of pairs, "distances" or "similarities".
    holds: str = "features"
    is_expression: bool = False
    # The answers, if they are numbers; and for each column, a number that a feature's share.
    numbers: Array | None = None
    groups: Array | None = None

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(np.unique(self.classes[self.classes >= 0]))

    @cached_property
    def n_distinct(self) -> int:
        return len(np.unique(fingerprints(self.values)))

    def take(self, rows: Array) -> Self:
        values = self.values[rows] if self.holds == "features" else self.values[np.ix_(rows, rows)]
        classes = None if self.classes is None else self.classes[rows]
        numbers = None if self.numbers is None else self.numbers[rows]
        return replace(self, values=values, classes=classes, numbers=numbers)

    def with_answers(self) -> Self:
        """Those whose class or number is known. An unknown number is NaN."""
        answers = self.numbers if self.classes is None else self.classes
        assert answers is not None
        is_known = ~np.isnan(answers) if self.classes is None else answers >= 0
        return self if is_known.all() else self.take(np.flatnonzero(is_known))

    def sample(self, size: int) -> Self:
        """At most `size` rows, spread evenly."""
        return self if self.n_rows <= size else self.take(choose_landmarks(self.n_rows, size))


def fingerprints(values: Matrix, as_if_dense: bool = False) -> Array:
    """A number for each row that depends on its values alone: a fixed, random projection.

    Sparse rows get other numbers, more quickly, unless `as_if_dense`.
    """
    random = np.random.RandomState(0)
    if sparse.issparse(values) and not as_if_dense:
        return np.asarray(gaps_as_zeros(values) @ random.normal(size=values.shape[1]))
    lowest, highest = column_ranges(values)
    # Constant columns draw no number, so that adding one changes no fold.
    direction = reciprocal(np.nan_to_num(highest - lowest))
    direction[direction != 0] *= random.normal(size=np.count_nonzero(direction))
    if (is_missing := np.isnan(stored(values))).any():
        outside = by_column(values, np.nan_to_num(lowest - (highest - lowest) / np.e))
        values = with_entries(values, np.where(is_missing, outside, stored(values)))
    if sparse.issparse(values):
        return np.asarray(values @ direction)
    # Not a BLAS product, whose rounding varies with a row's position.
    return np.asarray(np.einsum("ij,j->i", values, direction))
