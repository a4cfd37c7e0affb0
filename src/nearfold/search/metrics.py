"""scikit-learn's metric names and parameters, checked and turned into what an index needs."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from nearfold.kernels import COSINE, PLAIN, SQUARED, nan_euclidean
from nearfold.runtime import Array, Matrix, frozen
from nearfold.search.geometry import Geometry, typical_row

# Gives the matrix of distances from queries to points.
Pairwise = Callable[[Matrix, Matrix], Array]

_ORDERS = {
    **dict.fromkeys(["euclidean", "l2", "sqeuclidean", "seuclidean", "minkowski", "p"], 2.0),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1.0),
    **dict.fromkeys(["chebyshev", "infinity"], np.inf),
}
BOOLEAN = {
    "dice",
    "jaccard",
    "rogerstanimoto",
    "russellrao",
    "sokalmichener",
    "sokalsneath",
    "yule",
}
_GENERAL = BOOLEAN | {"braycurtis", "canberra", "hamming", "haversine", "nan_euclidean", "pyfunc"}
METRIC_NAMES = frozenset(
    {*_ORDERS, *_GENERAL, "correlation", "cosine", "mahalanobis", "precomputed"}
)


def resolve_metric(metric: Any, params: dict[str, Any], points: Matrix) -> Geometry | Pairwise:
    """A geometry for the tuned path, or a function for the general one."""
    if hasattr(metric, "pairwise"):  # scikit-learn's DistanceMetric
        return partial(_by_object, metric)
    if callable(metric):
        return partial(_pairwise, metric=metric, **params)
    if metric not in METRIC_NAMES:
        raise ValueError(f"Metric {metric!r} is not valid. Choose from {sorted(METRIC_NAMES)}.")
    if metric in _GENERAL:
        return _general(metric, dict(params), points.shape[1])

    unused = {name: value for name, value in params.items() if value is not None}
    geometry = _tuned(metric, unused, points)
    if unused:
        raise ValueError(f"The {metric} metric takes no {' or '.join(unused)} in metric_params.")
    return geometry


def _tuned(metric: str, params: dict[str, Any], points: Matrix) -> Geometry:
    """Build the geometry, taking the parameters that it uses out of `params`."""
    width, unweighted = points.shape[1], np.empty(0)
    if metric in ("cosine", "correlation"):
        return Geometry(2.0, unweighted, COSINE, centred=metric == "correlation")
    if metric == "mahalanobis":
        projection = _square_root(_inverse_covariance(params, width))
        return Geometry(2.0, unweighted, PLAIN, origin=typical_row(points), projection=projection)
    if metric == "seuclidean":
        if "V" not in params:
            raise ValueError("The seuclidean metric needs variances: metric_params={'V': ...}.")
        variances = _per_feature("V", params.pop("V"), width)
        if not variances.all():
            raise ValueError("V holds a variance of 0. Drop the constant features.")
        return Geometry(2.0, 1 / variances, PLAIN)

    p = params.pop("p", 2.0) if metric in ("minkowski", "p") else _ORDERS[metric]
    if not (isinstance(p, Real) and float(p) > 0):
        raise ValueError(f"p must be greater than 0 for the minkowski metric, and is {p!r}.")
    weights = _per_feature("w", params.pop("w"), width) if "w" in params else unweighted
    report = SQUARED if metric == "sqeuclidean" else PLAIN
    return Geometry(float(p), np.sign(weights) if p == np.inf else weights, report)


def _per_feature(name: str, values: Any, width: int) -> Array:
    array = np.array(values, dtype=np.float64)
    if array.shape != (width,):
        raise ValueError(
            f"{name} has shape {array.shape}; give one value for each of {width} features."
        )
    if not (np.isfinite(array).all() and (array >= 0).all()):
        raise ValueError(f"{name} cannot contain negative, infinite or missing values.")
    return array


def _inverse_covariance(params: dict[str, Any], width: int) -> Array:
    name = "VI" if "VI" in params else "V"
    if name not in params:
        raise ValueError(
            "Must provide either V or VI for Mahalanobis distance, such as "
            "metric_params={'V': np.cov(X.T)}."
        )
    matrix = np.atleast_2d(np.asarray(params.pop(name), dtype=np.float64))
    params.pop("V", None)
    if matrix.shape != (width, width) or not np.isfinite(matrix).all():
        raise ValueError(f"{name} must be a finite {width} by {width} matrix, not {matrix.shape}.")
    return matrix if name == "VI" else np.linalg.inv(matrix)


def _square_root(matrix: Array) -> Array:
    """An L with L @ L.T equal to the matrix's symmetric part, which may be of low rank."""
    # A unit diagonal keeps features of very different scales from hiding each other.
    sizes = np.sqrt(np.abs(np.diag(matrix)))
    sizes[sizes == 0] = 1
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(sizes, sizes))
    if values[0] < -1e-5 * np.abs(values).max():
        raise ValueError(
            "The Mahalanobis matrix is not positive semi-definite, so some distances would be "
            "imaginary. Pass a covariance matrix as V, or its inverse as VI."
        )
    kept = values > values[-1] * len(values) * np.finfo(float).eps
    kept[-1] = True
    return np.asarray(sizes[:, None] * vectors[:, kept] * np.sqrt(values[kept].clip(0)))


def _general(metric: str, params: dict[str, Any], width: int) -> Pairwise:
    if metric == "pyfunc":
        if "func" not in params:
            raise ValueError("The pyfunc metric needs a function: metric_params={'func': ...}.")
        return partial(_pairwise, metric=params.pop("func"), **params)
    if metric == "nan_euclidean" and not params:
        return _skipping_missing
    if metric == "haversine" and width != 2:
        raise ValueError(f"Haversine distance is only valid in 2 dimensions, not {width}.")
    if metric == "braycurtis":
        return partial(_ratios, metric, params)
    if metric in BOOLEAN:
        # The same formula, under the name that newer SciPy keeps.
        return partial(_on_booleans, metric.replace("sokalmichener", "rogerstanimoto"), params)
    return partial(_pairwise, metric=metric, **params)


def _pairwise(queries: Matrix, points: Matrix, **arguments: Any) -> Array:
    # This takes most of a second to import, which the command line seldom needs to spend.
    from sklearn.metrics import pairwise_distances

    return np.asarray(pairwise_distances(queries, points, **arguments))


def _by_object(metric: Any, queries: Matrix, points: Matrix) -> Array:
    return np.asarray(metric.pairwise(queries, points))


def _skipping_missing(queries: Array, points: Array) -> Array:
    return nan_euclidean(frozen(queries), frozen(points))


def _on_booleans(metric: str, params: dict[str, Any], queries: Array, points: Array) -> Array:
    return _ratios(metric, params, queries != 0, points != 0)


def _ratios(metric: str, params: dict[str, Any], queries: Array, points: Array) -> Array:
    distances = _pairwise(queries, points, metric=metric, **params)
    # Two rows of zeros give 0/0, and are duplicates.
    return np.asarray(np.nan_to_num(distances, copy=False, posinf=np.inf))
