"""Distances between rows of features, for the methods that need every pair."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from nearfold.errors import InputError
from nearfold.kernels import all_distances
from nearfold.linalg import means_and_scatter
from nearfold.methods.spectral import Comparison, comparison_rows
from nearfold.runtime import Array, Matrix, dense, frozen, jobs_for, map_blocks, require_memory
from nearfold.search import METRIC_NAMES, Geometry, Pairwise, resolve_metric


def fixed_params(X: Matrix, metric: Any, params: dict[str, Any] | None) -> dict[str, Any]:
    """`params`, with the spreads that a metric would otherwise take from each batch of rows."""
    if params or metric not in ("seuclidean", "mahalanobis"):
        return dict(params or {})
    covariance = means_and_scatter(X)[1] / max(1, X.shape[0] - 1)
    return {"V": covariance.diagonal().copy() if metric == "seuclidean" else covariance}


def distances_to(Y: Matrix, metric: Any, params: dict[str, Any]) -> Comparison:
    """A function from rows to their distances from Y, in float64."""
    points = _doubles(densified(Y))
    measure = _resolved(metric, params, points)
    if isinstance(measure, Geometry):
        points = measure.place(points)

    def distances(X: Matrix) -> Array:
        if isinstance(measure, Geometry):
            found = np.empty((X.shape[0], len(points)))
            all_distances(measure.place(_doubles(X)), points, measure.norm, found)
        else:
            found = measure(_doubles(X), points)
        if not np.isfinite(found).all():
            raise InputError(
                f"The metric {metric!r} is infinite or undefined for some pairs of rows. Drop "
                "those rows, or choose another metric."
            )
        return found

    return distances


def distances_among(rows: Array, metric: Any, params: dict[str, Any]) -> Array:
    """The square matrix, with a diagonal of 0 whatever the metric says of it."""
    compare, size = distances_to(rows, metric, params), len(rows)
    matrix, block = np.empty((size, size)), comparison_rows(size)
    map_blocks(lambda at: np.copyto(matrix[at], compare(rows[at])), size, block, jobs_for(metric))
    np.fill_diagonal(matrix, 0)
    return matrix


def require_room_for_distances(size: int) -> None:
    require_memory(16 * size**2, f"The distances between {size:,} rows", "Use fewer rows.")


def densified(X: Matrix) -> Array:
    """X as an array, if there is room for it and a copy."""
    require_memory(16 * np.prod(X.shape), f"Comparing {X.shape[0]:,} rows", "Use fewer features.")
    return dense(X)


def _resolved(metric: Any, params: dict[str, Any], points: Array) -> Geometry | Pairwise:
    """As scikit-learn's scalings do, take the further metrics that SciPy knows."""
    if isinstance(metric, str) and metric not in METRIC_NAMES:
        with suppress(ValueError):
            cdist(points[:0], points[:0], metric)
            return partial(cdist, metric=metric, **params)
    return resolve_metric(metric, params, points)


def _doubles(X: Matrix) -> Array:
    return frozen(dense(X), np.float64)
