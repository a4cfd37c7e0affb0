"""Every eigenvalue of a classical scaling, and the share of them that its axes keep."""

from typing import Any

import numpy as np
import scipy.linalg

from nearfold.linalg import Triangle, in_safe_units, padded, principal_axes, without_rounding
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
