"""Rows less their means, a block at a time, in float64.

Subtracting before multiplying keeps sums of products accurate at any offset, and working in blocks
means that neither a centred nor a dense copy of the data is ever made.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import sparse

from nearfold.runtime import Array, Matrix, block_rows, dense, iter_blocks

Result = TypeVar("Result")

# A block this small is still in the processor's cache when it is used.
_CACHED_BYTES = 2**21
# Above this many columns, a square result for each thread costs too much memory. The blocks then
# run one at a time, and BLAS spreads each over the cores.
_POOLED_COLUMNS = 1500
_ALL = slice(None)


@dataclass(frozen=True)
class Deviations:
    """The matrix `(X - means[groups]) * row_weights[:, None] * column_weights`, never formed.

    Without `groups`, `means` is one row. With `transposed`, the methods act on the transpose.
    """

    X: Matrix
    means: Array
    groups: Array | None = None
    row_weights: Array | None = None
    column_weights: Array | None = None
    transposed: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        n_rows, n_columns = self.X.shape
        return (n_columns, n_rows) if self.transposed else (n_rows, n_columns)

    def transpose(self) -> "Deviations":
        X = self.X
        if sparse.issparse(X):
            X = X.tocsr() if self.transposed else X.tocsc()
        weights = self.row_weights, self.column_weights
        return Deviations(X, self.means, self.groups, *weights, not self.transposed)

    def rows(self, chosen: slice | Array) -> Array:
        """The chosen rows, as a new dense array."""
        rows, columns = (_ALL, chosen) if self.transposed else (chosen, _ALL)
        block, means = dense(self.X[rows, columns]), self.means[..., columns]
        if self.groups is None:
            result: Array = block - means
        else:
            result = means[self.groups[rows]]
            np.subtract(block, result, out=result)
        if self.row_weights is not None:
            result *= self.row_weights[rows, None]
        if self.column_weights is not None:
            result *= self.column_weights[columns]
        return result.T if self.transposed else result

    def each_block(
        self, work: Callable[[Array, slice], Result], min_rows: int = 16, n_jobs: int | None = None
    ) -> Iterator[Result]:
        """Yield `work(block, its rows)` in order."""
        n_rows, n_columns = self.shape
        size = max(min_rows, block_rows(8 * n_columns, _CACHED_BYTES))
        if n_rows <= size:
            return iter([work(self.rows(_ALL), slice(0, n_rows))])
        return iter_blocks(lambda rows: work(self.rows(rows), rows), n_rows, size, n_jobs)

    def column_squares(self) -> Array:
        """Each column's sum of squares."""
        return add_up(self.each_block(lambda block, _: np.einsum("ij,ij->j", block, block)))

    def scatter(self) -> Array:
        """`A.T @ A`."""
        return add_up(self.each_square(lambda block, _: block.T @ block))

    def triangle(self) -> Array:
        """The R of A's QR factorisation. It resolves small directions that `scatter` rounds off."""

        def factor(rows: Array) -> Array:
            return np.asarray(np.linalg.qr(rows, "r"))

        parts = self.each_square(lambda block, _: factor(block), 4 * self.shape[1])
        merged = next(parts)
        for part in parts:
            merged = factor(np.vstack([merged, part]))
        return merged

    def times(self, columns: Array, dtype: np.dtype | type = np.float64) -> Array:
        """`A @ columns`."""
        product = np.empty((self.shape[0], columns.shape[1]), dtype)

        def fill(block: Array, rows: slice) -> None:
            product[rows] = block @ columns

        list(self.each_block(fill, min_rows=min(256, 4 * columns.shape[1] + 16)))
        return product

    def scatter_times(self, columns: Array) -> Array:
        """`A.T @ A @ columns`, in one pass."""
        return add_up(self.each_block(lambda block, _: (block @ columns).T @ block, 64)).T

    def each_square(
        self, work: Callable[[Array, slice], Array], min_rows: int = 1024
    ) -> Iterator[Array]:
        """`each_block` for work whose result is about columns × columns."""
        if self.shape[1] <= _POOLED_COLUMNS:
            return self.each_block(work, min_rows)
        return self.each_block(work, max(min_rows, 4096), n_jobs=1)


def add_up(parts: Iterator[Array]) -> Array:
    """The sum of the parts, gathered in the first."""
    total = next(parts)
    for part in parts:
        total += part
    return total
