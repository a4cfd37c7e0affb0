"""Isomap: classical scaling of the distances along a neighbour graph."""

from dataclasses import KW_ONLY
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.utils.validation import validate_data

from nearfold.errors import InputError, argument, argument_name
from nearfold.linalg import (
    Axes,
    Placement,
    as_kernel,
    embed_by_landmarks,
    embed_exactly,
    unit_for,
    warn_of_empty_axes,
)
from nearfold.methods.base import RowEmbedding
from nearfold.methods.kernel_pca import KernelPCA
from nearfold.methods.parameters import (
    LANDMARKS,
    as_in_search,
    parameter,
    real,
    whole,
    with_parameters,
    words,
)
from nearfold.methods.routines import Pairs, choose_landmarks, dissimilarity, goodness, spectral
from nearfold.neighbors import NearestNeighbors, as_points, input_checks, with_input_tags
from nearfold.runtime import (
    DOUBLES,
    FLOATS,
    INTEGERS,
    NUMBER,
    POSITIVE,
    ROWS_WITH_GAPS,
    Array,
    Layout,
    Matrix,
    Quantities,
    Quantity,
    Sizes,
    block_rows,
    floats,
    in_memory,
    is_sparse,
    map_blocks,
    require,
    require_ascending,
    require_present,
    require_size,
)
from nearfold.search import (
    Bridges,
    Neighborhoods,
    Network,
    build_network,
    distances_through,
    link_strays,
    nearest_links,
    neighborhood_graph,
    shortest_bridges,
)
from nearfold.sklearn_private import Interval

_SEARCH = ("n_neighbors", "radius", "metric", "p", "metric_params", "n_jobs", "recall")
# Measures of fit are taken over the pairs of at most this many rows.
_MEASURED_ROWS = 2_000
# Up to this many rows, an exact fit keeps its table of paths for `transform`.
_TABLED_ROWS = 500


@with_parameters
class Isomap(RowEmbedding):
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

    Notes
    -----
    It is classical scaling of the shortest paths through the graph. One edge across a fold distorts
    the whole map. Noise and too many neighbours cause that, and too few make the paths jagged, so
    compare `residual_variances_` across settings. A surface with holes, or one that cannot be
    flattened, comes out distorted. A graph in pieces is bridged, with a warning, and the pieces'
    places then mean little.

    An exact fit takes 8 n² bytes, and m landmarks 8 m n. "auto" takes 300, falling to 100 at a
    million rows. Later axes, noisy data and small clusters need more. With many features the exact
    search takes n² time, which `neighbors_algorithm="approximate"` avoids.

    Differences from scikit-learn
    -----------------------------
    - Pieces are joined by a spanning tree of bridges, since further ones cut across folds.
      scikit-learn bridges every pair, so results differ from three pieces on.
    - A sparse matrix of distances is bridged by its other stored entries, and raises `RuntimeError`
      only if they do not connect it.
    - An axis without a positive eigenvalue is 0, and a new row with no training row within `radius`
      is joined to its nearest. Each gives a warning and no error.
    - `dist_matrix_` and `kernel_pca_` are left out of pickles and of `dir()`, for their size.
    - Among rows at equal distances, the earlier are the neighbours.
    - With "precomputed", cross-validation splits the columns as well as the rows.
    """

    _: KW_ONLY
    n_neighbors: int | None = parameter(5, *as_in_search("n_neighbors"))
    radius: float | None = parameter(None, *as_in_search("radius"))
    n_components: int = parameter(2, whole())
    eigen_solver: str = parameter("auto", words("auto", "arpack", "dense"))
    tol: float = parameter(0, real())
    max_iter: int | None = parameter(None, whole(), None)
    path_method: str = parameter("auto", words("auto", "FW", "D"))
    neighbors_algorithm: str = parameter("auto", *as_in_search("algorithm"))
    n_jobs: int | None = parameter(None, Integral, None)
    metric: Any = parameter("minkowski", *as_in_search("metric"))
    p: float = parameter(2, Interval(Real, 1, None, closed="both"))
    metric_params: dict[str, Any] | None = parameter(None, dict, None)
    n_landmarks: int | str | None = parameter("auto", *LANDMARKS)
    recall: float = parameter(0.95, *as_in_search("recall"))

    _layout: ClassVar[Layout] = {
        "rows": Quantity(ROWS_WITH_GAPS, "rows features"),
        "coordinates": Quantity(FLOATS, "rows axes", "embedding_"),
        # The length of each edge, bridges included. A stored 0 is an edge.
        "graph": Quantity(floats(np.float64, layout="sparse"), "rows rows"),
        # Every row, if the fit is exact.
        "landmarks": Quantity(INTEGERS, "landmarks", "_landmarks", below="rows"),
        "landmark_geodesics": Quantity(DOUBLES, "landmarks rows", "_landmark_paths", optional=True),
        "column_means": Quantity(DOUBLES, "landmarks", "_centre"),
        "axes": Quantity(DOUBLES, "landmarks axes", "_axes"),
        "unit_of_length": Quantity(POSITIVE, "", "_unit"),
        "reconstruction_error": Quantity(NUMBER, "", "_exact_error", optional=True),
    }
    _keeps_float32 = True

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Embed X, of shape (n_samples, n_features), or square if `metric` is precomputed."""
        self._start_fit()
        points = self._index_rows(in_memory(X))
        n_rows = points.shape[0]
        count = min(self.n_components, n_rows)
        # Each landmark costs a search of the whole graph, so large graphs get fewer.
        usual = min(max(10**8 // n_rows, 100), 300)
        self._choose_landmarks(n_rows, count, "Isomap", usual=usual, landmark_bytes=8)

        with self._threads():
            self._network = self._connect()
            fit = self._embed(n_rows, count)
            originals = slice(None) if self._is_graph() else self._recognise(points)
        warn_of_empty_axes(fit.vectors)

        self._centre, self._axes = fit.placement
        self.embedding_ = fit.coordinates[originals].astype(points.dtype, copy=False)
        return self

    def training_rows(self) -> Matrix:
        self._check_fitted()
        return self.nbrs_._fit_X

    def reconstruction_error(self) -> float:
        """The root mean square of what the embedding leaves of the centred geodesic kernel.

        With landmarks it is estimated, from their paths to a sample of the rows.
        """
        self._check_fitted()
        if self.n_landmarks_ is None:
            return self._exact_error
        return goodness.kernel_error(self._measured_pairs(), self.embedding_)

    @cached_property
    def residual_variances_(self) -> Array:
        """1 - r² between geodesic distances and those in the first 1, 2, ... dimensions."""
        self._check_fitted()
        return goodness.residual_variances(self._measured_pairs(), self.embedding_)

    @cached_property
    def dist_matrix_(self) -> Array:
        """The geodesic distances, of shape (n_samples, n_samples)."""
        self._check_fitted()
        with self._threads():
            return self._network.all_distances().astype(self.embedding_.dtype, copy=False)

    @cached_property
    def kernel_pca_(self) -> KernelPCA:
        """A `KernelPCA` fitted to the geodesic kernel or, with landmarks, to `embedding_`."""
        self._check_fitted()
        model = KernelPCA(self.n_axes(), copy_X=False, n_jobs=self.n_jobs)
        model.set_output(transform="default")
        if self.n_landmarks_ is not None:
            return model.fit(self.embedding_)
        model.kernel = "precomputed"
        return model.fit(-0.5 * self.dist_matrix_**2)

    @cached_property
    def _small_table(self) -> Array | None:
        return self._network.all_distances() if len(self._landmarks) <= _TABLED_ROWS else None

    def _index_rows(self, X: Matrix) -> Matrix:
        if (self.n_neighbors is None) == (self.radius is None):
            k, radius = argument_name("n_neighbors"), argument_name("radius")
            raise ValueError(
                f"Neither {k} nor {radius} is provided. Pass one of them."
                if self.radius is None
                else f"Both {k} and {radius} are provided. "
                f"Pass {argument('n_neighbors', None)} as well."
            )
        shared = {name: getattr(self, name) for name in _SEARCH}
        self.nbrs_ = NearestNeighbors(algorithm=self.neighbors_algorithm, **shared).fit(X)
        self.n_features_in_, self.recall_ = self.nbrs_.n_features_in_, self.nbrs_.recall_
        if hasattr(self.nbrs_, "feature_names_in_"):
            self.feature_names_in_ = self.nbrs_.feature_names_in_
        if self.n_neighbors is not None:
            self.nbrs_._check_k(self.n_neighbors, None)
        points = self.nbrs_._fit_X
        if self.nbrs_.effective_metric_ == "precomputed":
            dissimilarity.warn_of_diagonal(points, points.max())
        return points

    def _is_graph(self) -> bool:
        """Such rows are not recognised: those that store only zeros would look alike."""
        return self.nbrs_.effective_metric_ == "precomputed" and is_sparse(self.nbrs_._fit_X)

    def _connect(self) -> Network:
        search, index = self.nbrs_, self.nbrs_._index
        links = nearest_links(index, None, search.n_neighbors, search.radius)
        graph = neighborhood_graph(links, len(index))
        metric, params = search.effective_metric_, search.effective_metric_params_
        return build_network(graph, shortest_bridges(graph, index, metric, params))

    def _embed(self, n_rows: int, count: int) -> Axes:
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
        self._small_table = paths if n_rows <= _TABLED_ROWS else None
        kernel = as_kernel(paths, unit, out=paths if self._small_table is None else None)
        fit = embed_exactly(kernel, count, unit)
        # Not vdot: NumPy's BLAS threads would wake, and then spin against SciPy's.
        left = np.einsum("ij,ij->", kernel, kernel) - np.sum((fit.lengths / unit) ** 4)
        self._exact_error = float(np.sqrt(max(left, 0))) / n_rows * unit * unit
        return fit

    def _check_query(self, X: Matrix) -> Matrix:
        self._check_fitted()
        checks = input_checks(X, self.nbrs_.effective_metric_)
        return as_points(validate_data(self, X, reset=False, **checks))

    def _transform(self, rows: Matrix) -> Array:
        placed = self._place(rows) if self._is_graph() else super()._transform(rows)
        return placed.astype(rows.dtype, copy=False)

    def _place(self, rows: Matrix) -> Array:
        """By their paths through the training rows."""
        search, index, count = self.nbrs_, self.nbrs_._index, rows.shape[0]
        links = nearest_links(index, rows, search.n_neighbors, search.radius)
        links = link_strays(links, index, rows)
        placement, table = Placement(self._centre, self._axes), self._landmark_paths
        if table is None and count > len(index) / 2:
            table = (
                self._network.all_distances() if self._small_table is None else self._small_table
            )
        if table is None:
            find_paths = partial(self._network.distances_via, targets=self._landmarks)
        else:
            find_paths = partial(distances_through, table)

        def place(block: slice) -> Array:
            paths = find_paths(
                Neighborhoods(links.starts[block.start : block.stop + 1], *links[1:])
            )
            with np.errstate(over="ignore", invalid="ignore"):
                return placement.place(as_kernel(paths, self._unit, out=paths))

        size = block_rows(8 * len(self._landmarks), 2**22)
        return spectral.refuse_lost(
            np.concatenate(map_blocks(place, count, size, title="Placing rows"))
        )

    def _measured_pairs(self) -> Pairs:
        n_rows = len(self.embedding_)
        rows = choose_landmarks(n_rows, min(n_rows, _MEASURED_ROWS))
        if self._landmark_paths is not None:
            return Pairs(self._landmarks, rows, self._landmark_paths[:, rows])
        with self._threads():
            return Pairs(rows, rows, self._network.distances(rows, rows))

    def _derive(self) -> Quantities:
        return {"rows": self.training_rows(), "graph": self._network.graph()}

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        graph, names = found["graph"], found["feature_names"]
        require(sizes["axes"], "it has no axes")
        # To scikit-learn's checks, True is an integer.
        require(not isinstance(self.n_neighbors, bool), "'n_neighbors' is not a count")
        require_ascending(found, "landmarks")
        self.n_landmarks_ = None if self._landmark_paths is None else sizes["landmarks"]
        if self.n_landmarks_ is None:
            require_size(sizes, "landmarks", like="rows")
            require_present(found, True, "reconstruction_error")
        # The search for shortest paths counts on reaching each row, and only once.
        require((graph.data >= 0).all(), "its graph has an edge of negative length")
        require(connected_components(graph, directed=False)[0] == 1, "its graph is in pieces")

        points = self._index_rows(found["rows"])
        if not self._is_graph():
            self._recognise(points)
        if names is not None:
            self.nbrs_.feature_names_in_ = names
        self._network = build_network(graph, Bridges(*np.empty((3, 0))))

    def __sklearn_tags__(self) -> Any:
        return with_input_tags(super().__sklearn_tags__(), [self.metric])
