"""Measures of a scaling's fit: by its eigenvalues, and by distances over a table of pairs."""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist

from nearfold.linalg import (
    Triangle,
    as_kernel,
    in_safe_units,
    padded,
    principal_axes,
    unit_for,
    without_rounding,
)
from nearfold.runtime import Array, Matrix


def linear_spectrum(X: Matrix) -> tuple[Array, float]:
    """For Euclidean features: an eigenvalue for each row, and the unit whose square they are in."""
    scaled, unit = in_safe_units(X, "ClassicalMDS")
    return padded(principal_axes(scaled, min(scaled.shape))[1].squares, X.shape[0]), unit


def kernel_spectrum(kernel: Triangle, n_rows: int, stored_as: Any) -> Array:
    """The falling eigenvalues of a kernel, centred in place, as if it had `n_rows` rows."""
    means = kernel.double_center()
    values = scipy.linalg.eigvalsh(kernel.dense(), overwrite_a=True)[::-1]
    return np.asarray(without_rounding(values, means, stored_as) * (n_rows / kernel.size))


def goodness_of_fit(spectrum: Array, count: int) -> Array:
    """The first `count` eigenvalues' share of the absolute ones, and of the positive ones."""
    if not spectrum.any():
        return np.ones(2)
    positive = spectrum.clip(0)
    totals = np.array([np.abs(spectrum).sum(), positive.sum() or 1])
    return np.asarray(positive[:count].sum() / totals)


class Pairs(NamedTuple):
    """`distances[i, j]` lies between the rows `sources[i]` and `targets[j]`."""

    sources: Array
    targets: Array
    distances: Array


def residual_variances(pairs: Pairs, embedding: Array) -> Array:
    """1 - r² of the distances with those in the first 1, 2, ... columns of the embedding."""
    unit = unit_for(pairs.distances.max())
    apart = pairs.sources[:, None] != pairs.targets
    wanted, squares = _standardized(pairs.distances[apart] / unit), 0.0
    residuals = []
    for axis in embedding.T:
        axis = np.divide(axis, unit, dtype=np.float64)
        squares += np.subtract.outer(axis[pairs.sources], axis[pairs.targets])[apart] ** 2
        found = _standardized(np.sqrt(squares))
        # Distances that are all equal are explained by others that are all equal.
        residuals.append(1 - (wanted @ found) ** 2 if wanted.any() or found.any() else 0)
    return np.clip(residuals, 0.0, 1.0)


def kernel_error(pairs: Pairs, embedding: Array) -> float:
    """The root mean square difference between the two doubly centred kernels."""
    unit = unit_for(pairs.distances.max())
    ends = (np.divide(embedding[rows], unit, dtype=np.float64) for rows in pairs[:2])
    errors = as_kernel(pairs.distances, unit) - as_kernel(cdist(*ends))
    errors -= errors.mean(axis=0)
    errors -= errors.mean(axis=1, keepdims=True)
    return float(np.sqrt(np.mean(errors**2))) * unit * unit


def _standardized(values: Array) -> Array:
    """Centred and of length 1, or 0 where only rounding tells the values apart."""
    deviations = values - values.mean()
    length = np.linalg.norm(deviations)
    varied = length > 1e-12 * np.linalg.norm(values)
    return np.asarray(deviations / length if varied else 0 * deviations)
