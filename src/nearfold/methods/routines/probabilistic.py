"""PCA as a Gaussian, with a variance for each axis and one for the rest: how many axes, and
how likely a row is."""

from functools import partial

import numpy as np
from scipy.special import gammaln

from nearfold.errors import InputError, argument
from nearfold.linalg import Count, Deviations
from nearfold.runtime import Array, Matrix


def checked_count(
    wanted: float | str | None, solver: str, shape: tuple[int, int], sparse_rows: bool
) -> Count:
    """Check `n_components` against the limits that scikit-learn sets for each solver."""
    most = min(shape)
    if wanted is None:
        one_fewer = solver == "arpack" or (solver == "auto" and sparse_rows)
        wanted = max(1, most - 1) if one_fewer else most
    asked = argument("n_components", wanted)
    least = int(solver in ("arpack", "randomized"))
    if isinstance(wanted, str):
        if least:
            raise InputError(f"{asked} cannot be a string with svd_solver={solver!r}")
        if shape[0] < shape[1]:
            raise InputError(f"{asked} is only supported if n_samples >= n_features")
        return partial(_most_likely_count, n_rows=shape[0])

    limit = f"min(n_samples, n_features)={most} with svd_solver="
    limit += repr("full" if solver == "auto" else solver)
    if not least <= wanted <= most:
        raise InputError(f"{asked} must be between {least} and {limit}")
    if solver == "arpack" and wanted == most:
        raise InputError(f"{asked} must be strictly less than {limit}")
    return partial(_count_for_share, share=wanted) if 0 < wanted < 1 else int(wanted)


def _count_for_share(squares: Array, share: float) -> int:
    """The fewest components that hold more than `share` of the variance."""
    if not squares.any():
        return 1
    held = np.cumsum(squares / squares.sum())
    # A share that is met only to rounding is not exceeded.
    count = np.searchsorted(held, share * (1 + 1e-14), side="right") + 1
    return int(min(count, np.count_nonzero(squares)))


def _most_likely_count(squares: Array, n_rows: int) -> int:
    """The count with the greatest evidence, by equation 30 of Minka's "Automatic choice of
    dimensionality for PCA" (2000)."""
    size = len(squares)
    if size == 1 or not squares.any():
        return 1
    floor = 1e-15
    values = squares / squares[0]
    ranks = np.arange(1, min(size - 1, int(np.sum(values >= floor))) + 1)
    kept = values[: len(ranks)]
    noise = np.maximum(floor, np.cumsum(values[::-1])[::-1][ranks] / (size - ranks))

    halves = (size - ranks + 1) / 2
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    likelihood = -n_rows / 2 * (np.cumsum(np.log(kept)) + (size - ranks) * np.log(noise))
    n_angles = size * ranks - ranks * (ranks + 1) / 2
    volume = (n_angles + ranks) / 2 * np.log(2 * np.pi / n_rows)

    # The log determinant of the Hessian has a term for each kept axis and each axis after it.
    def log_sum(gaps: Array) -> float:
        return float(np.log(np.maximum(gaps, floor**2)).sum())

    gaps = np.cumsum(
        [log_sum(v - values[i + 1 :]) + log_sum(1 / v - 1 / kept[:i]) for i, v in enumerate(kept)]
    )
    to_noise = [(size - r) * log_sum(1 / noise[r - 1] - 1 / kept[:r]) for r in ranks]
    return int(ranks[np.argmax(prior + likelihood + volume - (gaps + to_noise) / 2)])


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
