"""Isomap: classical scaling of the distances along a neighbour graph."""

from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from nearfold.errors import InputError
from nearfold.linalg import (
    Embedding,
    as_kernel,
    embed_by_landmarks,
    embed_exactly,
    unit_for,
    warn_of_empty_axes,
)
from nearfold.methods.distortion import Pairs, kernel_error, residual_variances
from nearfold.methods.identical import RowLookup
from nearfold.methods.kernel_pca import KernelPCA
from nearfold.methods.landmarks import LANDMARK_CONSTRAINT, choose_landmarks, count_landmarks
from nearfold.methods.on_access import OnAccessMixin
from nearfold.methods.precomputed import warn_of_diagonal
from nearfold.methods.spectral import refuse_lost
from nearfold.neighbors import NearestNeighbors, as_points, input_checks, with_input_tags
from nearfold.runtime import (
    Array,
    Matrix,
    block_rows,
    default_jobs,
    in_memory,
    lazy_on_dask,
    map_blocks,
)
from nearfold.search import (
    Neighborhoods,
    Network,
    build_network,
    distances_through,
    link_strays,
    nearest_links,
    neighborhood_graph,
    shortest_bridges,
)

_SEARCH = NearestNeighbors._parameter_constraints
# Measures of fit are taken over the pairs of at most this many rows.
_MEASURED_ROWS = 2_000
# Up to this many rows, an exact fit keeps its table of paths for `transform`.
_TABLED_ROWS = 500
_DERIVED = ("dist_matrix_", "kernel_pca_", "residual_variances_", "_all_paths")


class Isomap(OnAccessMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Embed rows so that the distances along their neighbour graph are kept.

    Parameters
    ----------
    n_neighbors : int or None, default=5
        How many nearest rows each row is joined to. None, with a `radius`.
    radius : float, default=None
        Join the rows that are at most this far apart instead.
    n_components : int, default=2
        The dimensions of the embedding.
    eigen_solver, tol, max_iter, path_method
        Accepted as scikit-learn's are, without effect: paths and axes are exact to rounding.
    neighbors_algorithm, recall, n_jobs, metric, p, metric_params
        As `NearestNeighbors` takes them.
    n_landmarks : int, "auto" or None, default="auto"
        Find the paths from this many rows only. None is exact, as "auto" is up to 5,000 rows.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    n_landmarks_ : int or None
        None if the fit was exact.
    residual_variances_ : ndarray of shape (n_components,)
        1 - r² between geodesic distances and those in the first 1, 2, ... dimensions.
        Computed on first access, from a sample beyond 2,000 rows.
    dist_matrix_ : ndarray of shape (n_samples, n_samples)
        The geodesic distances. Computed on first access.
    kernel_pca_ : KernelPCA
        Fitted on first access to `-dist_matrix_**2 / 2` or, with landmarks, to `embedding_`.
    nbrs_ : NearestNeighbors
    recall_ : float
        The share of the true neighbours found for a sample of the rows; 1 for an exact search.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only where X has column names.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **{name: _SEARCH[name] for name in ("n_neighbors", "radius", "metric", "metric_params")},
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "eigen_solver": [StrOptions({"auto", "arpack", "dense"})],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "path_method": [StrOptions({"auto", "FW", "D"})],
        "neighbors_algorithm": _SEARCH["algorithm"],
        "recall": _SEARCH["recall"],
        "n_jobs": [Integral, None],
        "p": [Interval(Real, 1, None, closed="both")],
        "n_landmarks": LANDMARK_CONSTRAINT,
    }
    _all_paths: Array | None = None

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = None,
        n_components: int = 2,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        path_method: str = "auto",
        neighbors_algorithm: str = "auto",
        n_jobs: int | None = None,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_landmarks: int | str | None = "auto",
        recall: float = 0.95,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.n_components = n_components
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.path_method = path_method
        self.neighbors_algorithm = neighbors_algorithm
        self.n_jobs = n_jobs
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_landmarks = n_landmarks
        self.recall = recall

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Embed X, of shape (n_samples, n_features), or square if `metric` is precomputed."""
        self._validate_params()
        for name in (*_DERIVED, "embedding_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        points = self._index_rows(in_memory(X))
        n_rows = points.shape[0]
        count = min(self.n_components, n_rows)
        self.n_landmarks_ = count_landmarks(
            self.n_landmarks,
            n_rows,
            count,
            "Isomap",
            usual=_usual(n_rows),
            landmark_bytes=8,
            stacklevel=2,
        )
        with default_jobs(self.n_jobs):
            self._network = self._connect()
            fit = self._embed(n_rows, count)
            self._remember(points)
        warn_of_empty_axes(fit.vectors)

        originals = slice(None) if self._lookup is None else self._lookup.originals
        self._placement, self._n_features_out = fit.placement, count
        self.embedding_: Array = fit.coordinates[originals].astype(points.dtype, copy=False)
        return self

    def fit_transform(self, X: Matrix, y: object = None) -> Array:
        """Fit to X as `fit` does, and give its coordinates, of shape (n_samples, n_components)."""
        return self.fit(X).embedding_.copy()

    @lazy_on_dask
    def transform(self, X: Matrix) -> Array:
        """Place X, of shape (n_queries, n_features), giving (n_queries, n_components).

        A row is placed by its paths through the training rows, with the fit held fixed. With a
        precomputed metric, X has a column for each training row.
        """
        check_is_fitted(self, "embedding_")
        checks = input_checks(X, self.nbrs_.effective_metric_)
        queries = as_points(validate_data(self, X, reset=False, **checks))
        with default_jobs(self.n_jobs):
            if self._lookup is None:
                placed = self._place(queries)
            else:
                placed = self._lookup.place(queries, self.embedding_, self._place)
        return placed.astype(queries.dtype, copy=False)

    def reconstruction_error(self) -> float:
        """The root mean square of what the embedding leaves of the centred geodesic kernel.

        With landmarks it is estimated, from their paths to a sample of the rows.
        """
        check_is_fitted(self, "embedding_")
        if self.n_landmarks_ is None:
            return self._exact_error
        return kernel_error(self._measured_pairs(), self.embedding_)

    @cached_property
    def residual_variances_(self) -> Array:
        """1 - r² between geodesic distances and those in the first 1, 2, ... dimensions."""
        check_is_fitted(self, "embedding_")
        return residual_variances(self._measured_pairs(), self.embedding_)

    @cached_property
    def dist_matrix_(self) -> Array:
        """The geodesic distances, of shape (n_samples, n_samples)."""
        check_is_fitted(self, "embedding_")
        with default_jobs(self.n_jobs):
            return self._network.all_distances().astype(self.embedding_.dtype, copy=False)

    @cached_property
    def kernel_pca_(self) -> KernelPCA:
        """A `KernelPCA` fitted to the geodesic kernel or, with landmarks, to `embedding_`."""
        check_is_fitted(self, "embedding_")
        model = KernelPCA(self._n_features_out, copy_X=False, n_jobs=self.n_jobs)
        model.set_output(transform="default")
        if self.n_landmarks_ is not None:
            return model.fit(self.embedding_)
        model.kernel = "precomputed"
        return model.fit(-0.5 * self.dist_matrix_**2)

    def _index_rows(self, X: Matrix) -> Matrix:
        if (self.n_neighbors is None) == (self.radius is None):
            raise ValueError(
                "Neither n_neighbors nor radius is provided. Pass one of them."
                if self.radius is None
                else "Both n_neighbors and radius are provided. Pass n_neighbors=None as well."
            )
        shared = {name: getattr(self, name) for name in _SEARCH if hasattr(self, name)}
        self.nbrs_ = NearestNeighbors(algorithm=self.neighbors_algorithm, **shared).fit(X)
        self.n_features_in_, self.recall_ = self.nbrs_.n_features_in_, self.nbrs_.recall_
        if hasattr(self.nbrs_, "feature_names_in_"):
            self.feature_names_in_ = self.nbrs_.feature_names_in_
        if self.n_neighbors is not None:
            self.nbrs_._check_k(self.n_neighbors, None)
        points = self.nbrs_._fit_X
        if self.nbrs_.effective_metric_ == "precomputed":
            warn_of_diagonal(points, points.max())
        return points

    def _remember(self, points: Matrix) -> None:
        # In a sparse matrix of distances, rows that store only zeros would look alike.
        is_graph = sparse.issparse(points) and self.nbrs_.effective_metric_ == "precomputed"
        self._lookup = None if is_graph else RowLookup(points)

    def _connect(self) -> Network:
        search, index = self.nbrs_, self.nbrs_._index
        links = nearest_links(index, None, search.n_neighbors, search.radius)
        graph = neighborhood_graph(links, len(index))
        metric, params = search.effective_metric_, search.effective_metric_params_
        return build_network(graph, shortest_bridges(graph, index, metric, params))

    def _embed(self, n_rows: int, count: int) -> Embedding:
        self._landmarks = choose_landmarks(n_rows, self.n_landmarks_ or n_rows)
        if self.n_landmarks_ is None:
            paths = self._network.all_distances()
        else:
            paths = self._network.distances(self._landmarks, np.arange(n_rows))
        longest = paths.max()
        if longest == np.inf:
            raise InputError("Paths along the graph are longer than 1e308. Scale the data down.")
        unit = self._unit = unit_for(longest)
        self._landmark_paths = None if self.n_landmarks_ is None else paths
        if self.n_landmarks_ is not None:
            among = as_kernel(paths[:, self._landmarks], unit)
            return embed_by_landmarks(
                among, lambda rows: as_kernel(paths[:, rows].T, unit), n_rows, count, unit
            )
        self._all_paths = paths if n_rows <= _TABLED_ROWS else None
        kernel = as_kernel(paths, unit, out=paths if self._all_paths is None else None)
        fit = embed_exactly(kernel, count, unit)
        # Not vdot: NumPy's BLAS threads would wake, and then spin against SciPy's.
        left = np.einsum("ij,ij->", kernel, kernel) - np.sum((fit.lengths / unit) ** 4)
        self._exact_error = float(np.sqrt(max(left, 0))) / n_rows * unit * unit
        return fit

    def _place(self, queries: Matrix) -> Array:
        search, index, count = self.nbrs_, self.nbrs_._index, queries.shape[0]
        links = nearest_links(index, queries, search.n_neighbors, search.radius)
        links = link_strays(links, index, queries)
        table = self._landmark_paths
        if table is None and count > len(index) / 2:
            table = self._network.all_distances() if self._all_paths is None else self._all_paths
        if table is None:
            find_paths = partial(self._network.distances_via, targets=self._landmarks)
        else:
            find_paths = partial(distances_through, table)

        def place(block: slice) -> Array:
            paths = find_paths(
                Neighborhoods(links.starts[block.start : block.stop + 1], *links[1:])
            )
            with np.errstate(over="ignore", invalid="ignore"):
                return self._placement.place(as_kernel(paths, self._unit, out=paths))

        size = block_rows(8 * len(self._landmarks), 2**22)
        return refuse_lost(np.concatenate(map_blocks(place, count, size, title="Placing rows")))

    def _measured_pairs(self) -> Pairs:
        n_rows = len(self.embedding_)
        rows = choose_landmarks(n_rows, min(n_rows, _MEASURED_ROWS))
        if self._landmark_paths is not None:
            return Pairs(self._landmarks, rows, self._landmark_paths[:, rows])
        with default_jobs(self.n_jobs):
            return Pairs(rows, rows, self._network.distances(rows, rows))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in _DERIVED}

    def __sklearn_tags__(self) -> Any:
        tags = with_input_tags(super().__sklearn_tags__(), [self.metric])
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _usual(n_rows: int) -> int:
    """Each landmark costs a search of the whole graph, so large graphs get fewer."""
    return int(np.clip(10**8 // n_rows, 100, 300))
