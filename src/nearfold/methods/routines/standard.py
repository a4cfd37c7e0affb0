"""Standardised features. Learning on these makes a metric independent of the features' units."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfold.linalg import column_means
from nearfold.runtime import Array, Matrix, block_rows, dense, require_memory, slices

# Sparse rows that are this small when dense are quicker so.
_FILLED_BYTES = 2**20


class Standard(NamedTuple):
    """`rows` is float32. A map of them, times `factors`, is the same map of the raw features."""

    rows: Matrix
    factors: Array  # one over each feature's spread, and 0 for a constant feature

    def from_raw(self, components: Array) -> Array:
        standard = np.zeros(components.shape)
        return np.divide(components, self.factors, out=standard, where=self.factors > 0)


def standardise(X: Matrix) -> Standard:
    """Large sparse rows are scaled but not centred, which changes no distance."""
    n_rows, width = X.shape
    if sparse.issparse(X) and n_rows <= block_rows(8 * width, _FILLED_BYTES):
        X = X.toarray()
    is_sparse = sparse.issparse(X)
    require_memory(4 * X.size, f"Standardising {n_rows:,} rows", "Use fewer rows or features.")
    extremes = (X.min(axis=0), X.max(axis=0))
    lows, highs = (np.ravel(dense(end)).astype(float) for end in extremes)
    # A feature that varies by rounding alone, as a total of shares does, is constant.
    varies = highs - lows > 8 * np.finfo(X.dtype).eps * np.maximum(-lows, highs)
    # Squares are taken in units of each feature's range, where they cannot overflow.
    per_range = np.divide(1, highs - lows, out=np.zeros(width), where=varies)
    means, blocks = column_means(X), slices(n_rows, block_rows(16 * width))

    def deviations(block: slice) -> Array:
        return np.asarray(dense(X[block]) - means)

    squares = sum(np.square(deviations(block) * per_range).sum(axis=0) for block in blocks)
    factors = np.divide(per_range, np.sqrt(squares / n_rows), out=per_range, where=varies)
    if is_sparse:
        return Standard(sparse.csr_array(X @ sparse.diags_array(factors), dtype="f4"), factors)
    rows = np.empty(X.shape, np.float32)
    for block in blocks:
        rows[block] = deviations(block) * factors
    return Standard(rows, factors)
