"""Every pair of rows: distances from features, and the checks of a matrix that is given."""

import warnings
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from nearfold.errors import InputError, NearfoldWarning, argument_name, names_flags
from nearfold.kernels import all_distances
from nearfold.linalg import means_and_scatter
from nearfold.methods.routines.spectral import Comparison, comparison_rows
from nearfold.runtime import Array, Matrix, dense, frozen, jobs_for, map_blocks, require_memory
from nearfold.search import METRIC_NAMES, Geometry, Pairwise, resolve_metric

_TILE = 256
# What float32 arithmetic may leave, as a share of the greatest value.
_ROUNDING = 1e-5
_IF_SIMILARITIES = (
    "If these are similarities, turn them into distances first: the root of "
    "s(i,i) + s(j,j) - 2 s(i,j)."
)


def as_distances() -> str:
    """How the reader of a message says that a matrix holds distances."""
    return "--distances" if names_flags() else 'metric="precomputed"'


def given_columns(columns: Array | slice) -> Comparison:
    """For rows that hold their own comparisons with every training row."""

    def read(rows: Matrix) -> Array:
        return np.asarray(dense(rows[:, columns]), np.float64)

    return read


def check_symmetric(X: Matrix, what: str) -> tuple[float, float]:
    """Refuse a matrix that is not square and symmetric. Returns its least and greatest values."""
    least, greatest, gap = _survey(X, what)
    if gap:
        raise InputError(
            f"Array must be symmetric, but these {what} differ from their mirror images by up to "
            f"{gap:.3g}. Pass (X + X.T) / 2 to average the two."
        )
    return least, greatest


def symmetric_kernel(X: Matrix) -> Matrix:
    """A square kernel as it is or, with a warning, averaged with its transpose."""
    if not (gap := _survey(X, "kernel values")[2]):
        return X
    warnings.warn(
        f"The kernel is not symmetric: values differ from their mirror images by up to {gap:.3g}, "
        "so the two were averaged.",
        NearfoldWarning,
        stacklevel=3,
    )
    return X / 2 + X.T / 2


def _survey(X: Matrix, what: str) -> tuple[float, float, float]:
    """The least and greatest values, and the widest gap to a mirror image if not just rounding."""
    if X.shape[0] != X.shape[1]:
        raise InputError(
            f"The array must be 2-dimensional and square to hold {what}, and this is "
            f"{X.shape[0]:,} by {X.shape[1]:,}. Pass a row and a column for each item."
        )

    def survey(rows: slice) -> Array:
        found = []
        for start in range(rows.start, X.shape[0], _TILE):
            tile, mirror = X[rows, start : start + _TILE], X[start : start + _TILE, rows].copy()
            found.append([-tile.min(), tile.max(), abs(tile - mirror.T).max()])
        return np.asarray(np.max(found, axis=0))

    deepest, greatest, gap = np.max(map_blocks(survey, X.shape[0], _TILE), axis=0)
    return -float(deepest), float(greatest), float(gap * (gap > _ROUNDING * max(deepest, greatest)))


def check_distances(X: Matrix) -> float:
    """Refuse what cannot be distances. Returns the greatest."""
    least, greatest = check_symmetric(X, "distances")
    refuse_negative(least, greatest)
    warn_of_diagonal(X, greatest)
    return greatest


def warn_of_diagonal(X: Matrix, greatest: float) -> None:
    """Distances have a diagonal of 0, and similarities do not."""
    if (to_itself := X.diagonal().max()) > 1e-3 * greatest:
        warnings.warn(
            f"A row is at distance {to_itself:.3g} from itself. {_IF_SIMILARITIES}",
            NearfoldWarning,
            stacklevel=5,
        )


def check_similarities(X: Matrix) -> float:
    """Refuse what cannot be similarities. Returns the greatest magnitude."""
    least, greatest = check_symmetric(X, "similarities")
    if greatest - (to_itself := X.diagonal().max()) > _ROUNDING * max(-least, greatest):
        raise InputError(
            f"These similarities reach {greatest:.3g}, and their diagonal only {to_itself:.3g}. "
            f"Give each row its similarity to itself or, for distances, pass {as_distances()}."
        )
    return max(-least, greatest)


def refuse_negative(least: float, greatest: float) -> None:
    if least < -_ROUNDING * greatest:
        raise InputError(
            f"Negative values in data passed as distances, down to {least:.3g}. {_IF_SIMILARITIES}"
        )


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
                f"those rows, or choose another {argument_name('metric')}."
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
