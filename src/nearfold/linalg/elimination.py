"""An LU factorisation for sparse matrices whose factors fill in.

Rows with few links are eliminated in rounds while that is cheap. What remains is nearly full, and
LAPACK factors it many times faster than a sparse code would.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy import sparse

from nearfold.runtime import Array, Matrix

# The floating-point operations that LAPACK does while a round handles one stored entry.
_ROUND_COST = 2000


class _Round(NamedTuple):
    """The `gone` rows have no links among them, so their block is the diagonal of `pivots`."""

    gone: Array
    kept: Array
    pivots: Array
    upper: Matrix
    lower: Matrix


class Elimination:
    """Factors a square CSR matrix. `approve` is told the size of the dense part, and may raise."""

    def __init__(self, matrix: Matrix, approve: Callable[[int], None]) -> None:
        self._rounds: list[_Round] = []
        while matrix.shape[0] > 1:
            chosen = _cheap_pivots(matrix)
            gone, kept = np.flatnonzero(chosen), np.flatnonzero(~chosen)
            if 2 * len(gone) * len(kept) ** 2 <= _ROUND_COST * matrix.nnz:
                break
            rest, pivots = matrix[kept], matrix.diagonal()[gone]
            upper, lower = matrix[gone][:, kept], rest[:, gone]
            self._rounds.append(_Round(gone, kept, pivots[:, None], upper, lower))
            matrix = rest[:, kept] - lower @ (sparse.diags_array(1 / pivots) @ upper)
        approve(matrix.shape[0])
        self._core = scipy.linalg.lu_factor(
            matrix.toarray(order="F"), overwrite_a=True, check_finite=False
        )

    def solve(self, block: Array, trans: str = "N") -> Array:
        """Solve for a block of columns; with the transposed matrix if `trans` is "T"."""
        flipped, partial = trans == "T", []
        for gone, kept, pivots, upper, lower in self._rounds:
            partial.append(block[gone] / pivots)
            block = block[kept] - (upper.T if flipped else lower) @ partial[-1]
        block = scipy.linalg.lu_solve(self._core, block, trans=int(flipped), check_finite=False)
        for gone, kept, pivots, upper, lower in reversed(self._rounds):
            whole = np.empty((len(gone) + len(kept), block.shape[1]))
            whole[kept] = block
            whole[gone] = partial.pop() - (lower.T if flipped else upper) @ block / pivots
            block = whole
        return block


def _cheap_pivots(matrix: Matrix) -> Array:
    """Mark rows with safe pivots that would fill in less than most, and than all linked to them."""
    size = matrix.shape[0]
    lengths, columns = np.diff(matrix.indptr), matrix.indices
    rows = np.repeat(np.arange(size), lengths)
    fill = lengths * np.bincount(columns, minlength=size).astype(float)
    safe = np.abs(matrix.diagonal()) > 0.01 * np.sqrt(np.bincount(rows, matrix.data**2, size))
    candidates = safe & (fill <= np.median(fill))
    # Ties are broken at random: in row order, a regular graph would lose one row a round.
    ranks = np.argsort(np.lexsort((np.random.default_rng(0).random(size), fill)))
    rivals = candidates[rows] & candidates[columns] & (rows != columns)
    rows, columns = rows[rivals], columns[rivals]
    candidates[np.where(ranks[rows] > ranks[columns], rows, columns)] = False
    return np.asarray(candidates)
