"""PCA as a Gaussian: a variance along each of its axes, and one for every other direction."""

import numpy as np

from nearfold.linalg import Deviations
from nearfold.runtime import Array, Matrix


def model_matrix(axes: Array, along_axes: Array, elsewhere: float) -> Array:
    """The symmetric matrix with these eigenvalues. `axes` are orthonormal rows."""
    matrix = (axes.T * (along_axes - elsewhere)) @ axes
    matrix[np.diag_indices_from(matrix)] += elsewhere
    return np.asarray(matrix, axes.dtype)


def log_likelihoods(X: Matrix, centre: Array, axes: Array, spreads: Array, noise: float) -> Array:
    """For each row. `spreads` are standard deviations, and `noise` is a variance."""
    axes, spreads = axes.astype(np.float64), spreads.astype(np.float64)
    n_noisy = X.shape[1] - len(axes)
    noise = noise if n_noisy else 1.0

    def squared_distances(block: Array, _: slice) -> Array:
        scores = block @ axes.T
        outside = np.sum((block - scores @ axes) ** 2, axis=1) if n_noisy else 0
        return np.asarray(np.sum((scores / spreads) ** 2, axis=1) + outside / noise)

    squares = np.concatenate(list(Deviations(X, centre).each_block(squared_distances)))
    log_determinant = 2 * np.log(spreads).sum() + n_noisy * np.log(noise)
    return np.asarray(-(squares + log_determinant + X.shape[1] * np.log(2 * np.pi)) / 2)
