"""Rows with their metric: their neighbours, and their distances a tile at a time."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.utils import check_array

from nearfold.errors import InputError
from nearfold.kernels import COSINE, SQUARED
from nearfold.linalg import unit_for
from nearfold.neighbors import as_points, input_checks
from nearfold.runtime import Array, Matrix, Result, block_rows, jobs_for, map_blocks
from nearfold.search import Geometry, Index, build_index, resolve_metric, without_self

# A tile of distances stays in the processor's cache.
_TILE_ROWS, _TILE_COLUMNS = 128, 2_048
# Up to this width, direct differences are as fast as a matrix product.
_NARROW = 8
# A squared distance under this share of the rows' squared lengths has lost digits to rounding;
# under the second, it has lost them all.
_IMPRECISE, _LOST = 1e-4, 1e-14


class Space:
    """`points` are validated rows, dense or CSR, or for "precomputed" a square matrix."""

    def __init__(self, points: Matrix, metric: Any, params: dict[str, Any]) -> None:
        self.points, self.metric, self.params = points, metric, params
        self.is_matrix = metric == "precomputed"
        self._measure = None if self.is_matrix else resolve_metric(metric, params, points)

    def __len__(self) -> int:
        return int(self.points.shape[0])

    def take(self, rows: Array) -> "Space":
        """The space of these distinct, ascending rows."""
        if len(rows) == len(self):
            return self
        return Space(self.queries(rows, among=rows), self.metric, self.params)

    def queries(self, rows: Array, among: Array) -> Matrix:
        """`rows`, as queries for the index of the rows `among`."""
        return self.points[np.ix_(rows, among)] if self.is_matrix else self.points[rows]

    def index(self) -> Index:
        return build_index(self.points, self.metric, self.params)

    def neighbors(self, rows: Array, k: int) -> tuple[Array, Array]:
        """The distances and numbers of the `k` other rows nearest to each of `rows`."""
        if len(rows) == len(self):
            return self.index().nearest(None, k)
        return without_self(*self.index().nearest(self.points[rows], k + 1), rows)

    def unit(self) -> float:
        """A unit in which the squares of the distances stay within float64."""
        return unit_for(max(tile.max() for tile in self.tiles(np.array([0]), 0)))

    def map_rows(self, work: Callable[[Array], Result], rows: Array) -> list[Result]:
        """`work` on each block of `rows` that makes a tile."""
        n_jobs = jobs_for(self.metric)
        return map_blocks(lambda at: work(rows[at]), len(rows), _TILE_ROWS, n_jobs, "Measuring")

    def to_listed(self, rows: Array, lists: Array) -> Array:
        """The distance from each of `rows` to each row in its list."""
        listed, places = np.unique(lists, return_inverse=True)
        return np.take_along_axis(self._between(rows, listed), places.reshape(lists.shape), axis=1)

    def tiles(self, rows: Array, own: float) -> Iterator[Array]:
        """Distances from `rows` to one stretch of rows after another. A row's own is `own`."""
        for start in range(0, len(self), _TILE_COLUMNS):
            tile = self._between(rows, slice(start, start + _TILE_COLUMNS))
            inside = np.flatnonzero((start <= rows) & (rows < start + _TILE_COLUMNS))
            tile[inside, rows[inside] - start] = own
            yield tile

    def _between(self, rows: Array, others: Array | slice) -> Array:
        """A new float64 matrix of distances."""
        if self._measure is None:
            at = (rows, others) if isinstance(others, slice) else np.ix_(rows, others)
            return np.asarray(self.points[at], np.float64)
        left, right = (self.points[at].astype(np.float64, copy=False) for at in (rows, others))
        if not isinstance(self._measure, Geometry):
            return np.asarray(self._measure(left, right), np.float64)
        distances = _placed_distances(left, right, self._measure)
        if self._measure.report in (SQUARED, COSINE):
            distances *= distances / (2 if self._measure.report == COSINE else 1)
        return distances


def checked_space(X: Any, metric: Any = "euclidean", name: str = "X") -> Space:
    """Validate a public function's rows."""
    checks = input_checks(X, metric)
    points = as_points(check_array(X, ensure_min_samples=2, input_name=name, **checks))
    if metric == "precomputed" and (
        sparse.issparse(points) or points.shape[0] != points.shape[1] or points.min() < 0
    ):
        raise InputError(
            f'With metric="precomputed", {name} must be a dense, square matrix of distances, none '
            f"negative. Its shape is {points.shape}."
        )
    if metric not in ("seuclidean", "mahalanobis"):
        return Space(points, metric, {})
    if sparse.issparse(points):
        raise InputError(f"The {metric} metric needs dense rows. Pass {name}.toarray().")
    is_full = metric == "mahalanobis"
    spread = np.cov(points, rowvar=False) if is_full else points.var(0, np.float64, ddof=1)
    return Space(points, metric, {"V": spread})


def check_neighbors(n_neighbors: Any, most: int, reason: str, least: int = 1) -> int:
    """`reason` says what sets the limit `most`."""
    if not isinstance(n_neighbors, Integral) or int(n_neighbors) < least:
        raise InputError(
            f"n_neighbors must be a whole number from {least} up, not {n_neighbors!r}."
        )
    if int(n_neighbors) > most:
        raise InputError(f"n_neighbors ({n_neighbors}) should be less than {reason}.")
    return int(n_neighbors)


def _placed_distances(left: Matrix, right: Matrix, geometry: Geometry) -> Array:
    is_plain = not len(geometry.weights)
    if sparse.issparse(left) and geometry.keeps_zeros and is_plain and geometry.p in (1, 2):
        left, right = geometry.place_sparse(left), geometry.place_sparse(right)
        return _euclidean(left, right) if geometry.p == 2 else manhattan_distances(left, right)
    left, size = geometry.place(left), block_rows(8 * left.shape[1])
    parts = (geometry.place(right[at : at + size]) for at in range(0, right.shape[0], size))
    if geometry.p == 2 and is_plain:
        return np.hstack([_euclidean(left, part) for part in parts])
    weights = None if is_plain else geometry.weights
    return np.hstack([cdist(left, part, "minkowski", p=geometry.p, w=weights) for part in parts])


def _euclidean(left: Matrix, right: Matrix) -> Array:
    unit = unit_for(max(left.max(), -left.min(), right.max(), -right.min()))
    if unit != 1:
        return _euclidean(left / unit, right / unit) * unit
    if sparse.issparse(left):
        lengths = np.add.outer(left.power(2).sum(axis=1), right.power(2).sum(axis=1))
        squares = lengths - 2 * (right @ left.T).toarray().T
        squares[squares < _LOST * lengths] = 0
        return np.asarray(np.sqrt(squares))
    if left.shape[1] <= _NARROW:
        return np.asarray(cdist(left, right))
    centre = left.mean(axis=0)
    near, far = left - centre, right - centre
    lengths = np.einsum("ij,ij->i", near, near)[:, None]
    squares = (-2 * near) @ far.T
    squares += np.einsum("ij,ij->i", far, far)
    squares += lengths
    # Rows that are this close have about the same length.
    is_imprecise = squares <= _IMPRECISE * lengths
    for row in np.flatnonzero(is_imprecise.any(axis=1)):
        columns = np.flatnonzero(is_imprecise[row])
        squares[row, columns] = np.square(right[columns] - left[row]).sum(axis=1)
    return np.asarray(np.sqrt(squares, out=squares))
