"""The scatter of centred sparse data as an operator, at a cost that follows the stored entries."""

import numpy as np

from nearfold.kernels.sparse_products import LANES, add_scatter_product
from nearfold.linalg.deviations import add_up
from nearfold.linalg.lanczos import Operator
from nearfold.linalg.moments import centre_crowded_columns
from nearfold.runtime.arrays import Array, Matrix
from nearfold.runtime.threads import iter_blocks

_BLOCK_ENTRIES = 2**21


def sparse_scatter(X: Matrix, means: Array, transposed: bool) -> tuple[Operator, float]:
    """`A.T @ A` as an operator, and its trace, where A is `X - means` or its transpose."""
    n_rows = X.shape[0]
    X, _ = centre_crowded_columns(X, means)
    # Measured afresh, because a large mean was subtracted only to its last digit.
    rest = X.T @ np.ones(n_rows) / n_rows
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    trace = np.einsum("i,i->", X.data, X.data, dtype=np.float64) - n_rows * (rest @ rest)
    tall = X.T.tocsr() if transposed else X

    def apply(block: Array) -> Array:
        if not transposed:
            return np.asarray(_product(tall, block) - np.outer(n_rows * rest, rest @ block))
        image = _product(tall, block - block.mean(axis=0))
        return np.asarray(image - image.mean(axis=0))

    return apply, float(trace)


def _product(X: Matrix, block: Array) -> Array:
    """`X.T @ X @ block`."""
    n_rows, n_columns = X.shape
    if block.shape[1] > LANES:
        starts = range(0, block.shape[1], LANES)
        return np.hstack([_product(X, block[:, start : start + LANES]) for start in starts])
    padded = _aligned_zeros(n_columns)
    padded[:, : block.shape[1]] = block
    columns, values = np.ascontiguousarray(X.indices), np.ascontiguousarray(X.data)

    def part(rows: slice) -> Array:
        total = _aligned_zeros(n_columns)
        add_scatter_product(X.indptr[rows.start : rows.stop + 1], columns, values, padded, total)
        return total

    # Each part has a total to clear and add, which must stay small beside its entries.
    n_parts = 1 + X.nnz // max(_BLOCK_ENTRIES, 100 * n_columns)
    return add_up(iter_blocks(part, n_rows, -(-n_rows // n_parts)))[:, : block.shape[1]]


def _aligned_zeros(n_rows: int) -> Array:
    """Zeros whose rows each fill one cache line, where NumPy's own would straddle two."""
    space = np.zeros((n_rows + 1) * LANES)
    skip = -(space.ctypes.data // 8) % LANES
    return space[skip : skip + n_rows * LANES].reshape(n_rows, LANES)
