"""A linear map about a centre, which is how every linear space places rows."""

import numpy as np
from scipy import sparse

from nearfold.linalg.deviations import Deviations
from nearfold.linalg.moments import centre_crowded_columns
from nearfold.runtime import Array, Matrix, block_rows, map_blocks


def project(X: Matrix, centre: Array, axes: Array, dtype: np.dtype | type = np.float64) -> Array:
    """`(X - centre) @ axes`, computed in float64 and returned as `dtype`."""
    centre, axes = np.asarray(centre, np.float64), np.ascontiguousarray(axes, np.float64)
    if not sparse.issparse(X):
        return Deviations(X, centre).times(axes, dtype)
    X = X.tocsr()
    placed = np.empty((X.shape[0], axes.shape[1]), dtype)

    def fill(rows: slice) -> None:
        block, rest = centre_crowded_columns(X[rows], centre)
        placed[rows] = block @ axes - rest @ axes

    map_blocks(fill, len(placed), block_rows(32 * X.nnz / len(placed) + 8 * axes.shape[1]))
    return placed
