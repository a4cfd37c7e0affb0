"""Gaps in a table's rows, filled in many ways so that the answer shows what is not known."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from nearfold.kernels import nearest_donors
from nearfold.linalg import blank_rows, column_spreads, stored, with_entries
from nearfold.prepare import Measurements
from nearfold.runtime import Array, Matrix, dense, frozen

# A row is answered once for each of this many donors, who are found among this many rows.
_DONORS, _ROWS_OF_DONORS = 25, 2_000
# Gaps with less than this share of the space's variance are simply filled with the means.
_SLIGHT_GAP = 0.005
# So are those in sparse rows that are too wide to make dense.
_WIDEST_SPARSE = 2_000


def may_need_donors(values: Matrix) -> bool:
    is_too_wide = sparse.issparse(values) and values.shape[1] > _WIDEST_SPARSE
    return not is_too_wide and bool(np.isnan(stored(values)).any())


class Donors(NamedTuple):
    """Reference rows that lend their values to rows like them."""

    rows: Array
    # For each feature: its share of the space's variance, and its unit, which is 0 for a category.
    weights: Array
    units: Array
    # Whether its gaps are left as they are, because the reference has shown what they mean.
    is_kept: Array

    @classmethod
    def of(cls, values: Matrix, weights: Array, kind: Measurements, shift: Array | None) -> Self:
        """`values` are shuffled. `shift` is how far the query's lie from them."""
        rows = dense(values[:_ROWS_OF_DONORS])
        spreads = column_spreads(
            np.where(np.isnan(rows), np.nan_to_num(np.fmin.reduce(rows)), rows)
        )
        units = np.where(kind.levels > 0, 0, np.where(spreads > 0, spreads, np.inf))
        rows = frozen(rows if shift is None else rows + shift, np.float64)
        return cls(rows, weights, units, kind.marks_gaps)

    @property
    def copies(self) -> int:
        return min(_DONORS, len(self.rows))

    def are_needed(self, values: Matrix) -> Array:
        """Whether each row lacks something that matters, and has something to find donors by."""
        lacking = with_entries(values, np.isnan(stored(values))) @ (self.weights * ~self.is_kept)
        return np.asarray((lacking > _SLIGHT_GAP) & ~blank_rows(values))

    def fill(self, values: Matrix) -> Matrix:
        """A run of `copies` rows for each, filled from the donors most like it."""
        rows = frozen(dense(values), np.float64)
        # A feature that the space ignores may still tell what a gap holds.
        weights = self.weights + 0.1 / len(self.weights)
        lent = self.rows[nearest_donors(rows, self.rows, weights, self.units, self.copies)]
        is_lent = np.isnan(rows) & ~self.is_kept
        filled = np.where(is_lent[:, None], lent, rows[:, None]).reshape(-1, rows.shape[1])
        return sparse.csr_matrix(filled) if sparse.issparse(values) else filled
