"""The way back from kernel PCA's coordinates to features: kernel ridge regression."""

import numpy as np
import scipy.linalg

from nearfold.linalg import add_up
from nearfold.methods.kernel_functions import Kernel
from nearfold.methods.spectral import comparison_rows, triangle_among
from nearfold.runtime import Array, iter_blocks, require_memory


def ridge_coefficients(
    kernel: Kernel, scores: Array, basis: Array, X: Array, alpha: float, n_jobs: int | None
) -> Array:
    """A row for each of `basis`, which is all of `scores` or a sample of them."""
    size = len(basis)
    require_memory(20 * size**2, f"Inverting {size:,} rows", "Pass a smaller n_landmarks.")
    among = triangle_among(lambda rows: kernel.against(basis[rows]), basis, None, n_jobs)
    if size == len(scores):
        return _solve(among.dense(), alpha, X)

    # In an orthonormal basis for what the sample spans, this is plain ridge regression.
    values, vectors = among.top_eigenpairs(size)
    kept = values > 1e-12 * max(values[0], 0)
    orthonormal, with_basis = vectors[:, kept] / np.sqrt(values[kept]), kernel.against(basis)

    def moments(rows: slice) -> Array:
        features = with_basis(scores[rows]) @ orthonormal
        return np.hstack([features.T @ features, features.T @ X[rows]])

    totals = add_up(iter_blocks(moments, len(X), comparison_rows(size), n_jobs, "Inverting"))
    return np.asarray(
        orthonormal @ _solve(totals[:, : len(totals)], alpha, totals[:, len(totals) :])
    )


def _solve(matrix: Array, alpha: float, targets: Array) -> Array:
    matrix[np.diag_indices_from(matrix)] += alpha
    try:
        return np.asarray(scipy.linalg.cho_solve(scipy.linalg.cho_factor(matrix), targets))
    except np.linalg.LinAlgError:
        # The kernel is indefinite, or singular with no penalty.
        return np.asarray(np.linalg.lstsq(matrix, targets, rcond=None)[0])
