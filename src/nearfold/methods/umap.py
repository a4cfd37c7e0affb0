"""Uniform manifold approximation and projection."""

import warnings
from dataclasses import KW_ONLY
from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import reverse_cuthill_mckee
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import column_or_1d, validate_data

from nearfold.errors import InputError, NearfoldWarning, argument, argument_name
from nearfold.kernels import settle_among
from nearfold.linalg import in_safe_units
from nearfold.methods.base import FLOAT_TYPES, RowEmbedding
from nearfold.methods.parameters import (
    Seed,
    as_in_search,
    parameter,
    real,
    whole,
    with_parameters,
    words,
)
from nearfold.methods.pca import PCA
from nearfold.methods.routines import RowLookup, choose_landmarks, fuzzy, springs
from nearfold.neighbors import NearestNeighbors, with_input_tags
from nearfold.runtime import (
    FLOATS,
    INTEGERS,
    POSITIVE,
    ROWS_WITH_GAPS,
    Array,
    Layout,
    Matrix,
    Quantities,
    Quantity,
    Sizes,
    floats,
    frozen,
    in_memory,
    map_blocks,
    one_thread,
    quietly,
    require,
)
from nearfold.search import neighbor_graph
from nearfold.sklearn_private import Interval

# Past this many rows, as in umap-learn, there are fewer epochs. The search is then approximate too.
_MANY_ROWS = 10_000
_ROWS_FOR_PCA, _PLACED_AT_ONCE = 5_000, 2_500
# The start is as wide as umap-learn's.
_START_WIDTH, _JITTER = 10, 1e-3
_SHARE, _ABOVE_ZERO = Interval(Real, 0, 1, closed="both"), Interval(Real, 0, None, closed="neither")


@with_parameters
class UMAP(RowEmbedding):
    """Lay rows out so that neighbours attract and all others repel.

    With a `random_state`, the map is the same at any number of threads. Identical rows count once,
    and get the same coordinates.

    Parameters
    ----------
    n_neighbors : int, default=15
        The size of a row's neighbourhood, the row included. More keeps more of the overall shape.
    n_components : int, default=2
        The dimensions of the map.
    metric : str or callable, default="euclidean"
        Any that `NearestNeighbors` takes, "precomputed" included.
    metric_kwds : dict, default=None
        The metric's own arguments.
    n_epochs : int, default=None
        The rounds of the layout. None means 500, or 200 for more than 10,000 rows.
    learning_rate : float, default=1.0
        The length of the first steps.
    init : {"spectral", "pca", "random"} or ndarray of shape (n_samples, n_components)
        Where the rows start. "spectral", the default, smooths their principal components over the
        graph; "auto" means the same.
    min_dist : float, default=0.1
        How closely rows may be packed.
    spread : float, default=1.0
        The scale of the map. It must be at least `min_dist`.
    set_op_mix_ratio : float, default=1.0
        At 1, two rows are joined if either is the other's neighbour; at 0, only if both are.
    local_connectivity : float, default=1.0
        How many of a row's neighbours are joined to it in full.
    repulsion_strength : float, default=1.0
    negative_sample_rate : int, default=5
        Their product is the weight of repulsion beside attraction.
    a, b : float, default=None
        Closeness on the map is 1 / (1 + a d^2b). Together they replace `min_dist` and `spread`.
    target_weight : float, default=0.5
        How far the classes given to `fit` part the rows; at 1, completely.
    random_state : int, RandomState or None, default=None
    n_jobs : int, default=-1
        The threads to use. -1 and None mean all that the process may use.
    neighbors_algorithm : {"auto", "brute", "kd_tree", "ball_tree", "approximate"}, default="auto"
        "auto" is exact up to 10,000 distinct rows, and approximate beyond.
    recall : float, default=0.95
        The share of the true neighbours that an approximate search must find.
    low_memory, transform_seed, verbose
        Have no effect. Memory is always low, and placing rows draws nothing.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    graph_ : sparse matrix of shape (n_samples, n_samples)
        The weights of the edges between neighbours.
    recall_ : float
        The share of the true neighbours found for a sample of the rows; 1 for an exact search.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Present if the training data had column names.

    References
    ----------
    McInnes, Healy and Melville (2018). UMAP: uniform manifold approximation and projection for
    dimension reduction. arXiv:1802.03426.
    """

    n_neighbors: int = parameter(15, whole(2))
    n_components: int = parameter(2, whole())
    metric: Any = parameter("euclidean", *as_in_search("metric"))
    metric_kwds: dict[str, Any] | None = parameter(None, dict, None)
    _: KW_ONLY
    n_epochs: int | None = parameter(None, whole(0), None)
    learning_rate: float = parameter(1.0, real())
    init: Any = parameter("spectral", words("auto", "spectral", "pca", "random"), "array-like")
    min_dist: float = parameter(0.1, real())
    spread: float = parameter(1.0, _ABOVE_ZERO)
    set_op_mix_ratio: float = parameter(1.0, _SHARE)
    local_connectivity: float = parameter(1.0, real())
    repulsion_strength: float = parameter(1.0, real())
    negative_sample_rate: int = parameter(5, whole(0))
    a: float | None = parameter(None, _ABOVE_ZERO, None)
    b: float | None = parameter(None, _ABOVE_ZERO, None)
    target_weight: float = parameter(0.5, _SHARE)
    random_state: Seed = parameter(None, "random_state")
    n_jobs: int | None = parameter(-1, Integral, None)
    neighbors_algorithm: str = parameter("auto", *as_in_search("algorithm"))
    recall: float = parameter(0.95, *as_in_search("recall"))
    low_memory: bool = parameter(True, "boolean")
    transform_seed: int = parameter(42, Integral)
    verbose: bool = parameter(False, "verbose")

    _layout: ClassVar[Layout] = {
        "rows": Quantity(ROWS_WITH_GAPS, "rows features"),
        "coordinates": Quantity(FLOATS, "rows axes", "_coordinates"),
        # `rows` are distinct. For each training row, the one that it equals.
        "copies": Quantity(INTEGERS, "copies", "_copies", below="rows"),
        "graph": Quantity(floats(np.float32, layout="sparse"), "rows rows", "_graph"),
        "a": Quantity(POSITIVE, "", "_a"),
    }
    _result = "_coordinates"
    _keeps_float32 = True

    def fit(self, X: Matrix, y: Any = None) -> Self:
        """Embed X, of shape (n_samples, n_features), or square if `metric` is precomputed.

        If `y` has a class for each row, or -1 where it is not known, the classes are kept apart.
        """
        self._start_fit()
        X = self._check_rows(in_memory(X), reset=True)
        self._a, b = self._curve()
        with self._threads():
            first = self._copies = np.arange(X.shape[0])
            if self.metric != "precomputed":
                first, self._copies = RowLookup(X).distinct()
            points = X if len(first) == X.shape[0] else X[first]
            self._index_rows(points)
            graph = self._connect()
            if y is not None:
                graph = fuzzy.parted_by_class(graph, _classes(X, y)[first], self.target_weight)
            placed = self._lay_out(points, first, graph, b)
        self._graph, self._coordinates = graph, placed[self._lookup.originals].astype(X.dtype)
        self.embedding_ = self._coordinates[self._copies]
        return self

    def fit_transform(self, X: Matrix, y: Any = None) -> Array:
        """Fit as `fit` does, and give the coordinates, of shape (n_samples, n_components)."""
        return np.array(self.fit(X, y).embedding_)

    def training_rows(self) -> Matrix:
        return super().training_rows()[self._copies]

    @cached_property
    def graph_(self) -> Matrix:
        """The weights of the edges. A repeated row is joined to its first, and to the same rows."""
        self._check_fitted()
        has_copies = len(self._copies) > len(self._coordinates)
        return fuzzy.with_copies(self._graph, self._copies) if has_copies else self._graph

    def _check_rows(self, X: Matrix, reset: bool, check_finite: bool = True) -> Matrix:
        is_finite = "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True
        checks = {"dtype": FLOAT_TYPES, "accept_sparse": "csr", "ensure_all_finite": is_finite}
        return validate_data(self, X, reset=reset, **checks)

    def _curve(self) -> tuple[float, float]:
        if self.a is not None and self.b is not None:
            return self.a, self.b
        if self.min_dist > self.spread:
            raise InputError(
                f"{argument('min_dist', self.min_dist)} is more than the map's spread, which is "
                f"{self.spread:g}. Give a smaller one."
            )
        return springs.curve_for(self.min_dist, self.spread)

    def _index_rows(self, points: Matrix) -> None:
        algorithm, n_rows = self.neighbors_algorithm, points.shape[0]
        is_quick = algorithm == "auto" and n_rows > _MANY_ROWS and self.metric != "precomputed"
        parameters = dict(self.metric_kwds or {})
        self._search = NearestNeighbors(
            n_neighbors=max(1, min(self.n_neighbors, n_rows) - 1),
            algorithm="approximate" if is_quick else algorithm,
            metric=self.metric,
            p=parameters.pop("p", 2),
            metric_params=parameters or None,
            recall=self.recall,
        ).fit(points)
        self.recall_ = self._search.recall_
        self._recognise(points)

    def _connect(self) -> Matrix:
        n_rows = self._search.n_samples_fit_
        if n_rows < self.n_neighbors:
            warnings.warn(
                f"The number of distinct rows is only {n_rows}, which is less than "
                f"{argument_name('n_neighbors')}, so each is a neighbour of all the others.",
                NearfoldWarning,
                stacklevel=3,
            )
        alone = np.empty((1, 0)), np.empty((1, 0), int)
        distances, neighbors = self._search.kneighbors() if n_rows > 1 else alone
        graph = neighbor_graph(self._weights(distances), neighbors, n_rows)
        del distances, neighbors
        return fuzzy.both_ways(graph, self.set_op_mix_ratio)

    def _weights(self, distances: Array) -> Array:
        return fuzzy.neighbor_weights(distances, distances.shape[1] + 1, self.local_connectivity)

    def _lay_out(self, points: Matrix, first: Array, graph: Matrix, b: float) -> Array:
        rng, is_large = check_random_state(self.random_state), len(first) > _MANY_ROWS
        noise = rng.standard_normal((len(first), self.n_components))
        start = self._start(points, first, noise)
        n_epochs = (200 if is_large else 500) if self.n_epochs is None else self.n_epochs
        if not n_epochs and not isinstance(self.init, str):
            return start
        # Neighbours are brought near in memory too, so that a large map's rows stay in the cache.
        order = reverse_cuthill_mckee(graph, symmetric_mode=True)
        graph, start = graph[order][:, order], start[order]
        if isinstance(self.init, str) and self.init in ("auto", "spectral"):
            start = springs.smoothed(graph, start, 40 if is_large else 100)
        start = _START_WIDTH * (start - start.min(axis=0)) / (np.ptp(start, axis=0).max() or 1)
        repulsion = self.negative_sample_rate, self.repulsion_strength
        forces = springs.springs_of(graph, self._a, b, *repulsion)
        steps = self.learning_rate * np.linspace(1, 0, n_epochs, endpoint=False)
        keys = rng.randint(2**62, size=n_epochs, dtype=np.int64)
        placed = springs.relaxed(forces, start + _JITTER * noise, steps, keys)
        return np.asarray(placed[np.argsort(order)])

    def _start(self, points: Matrix, first: Array, noise: Array) -> Array:
        if isinstance(self.init, str):
            return noise if self.init == "random" else self._principal(points) + _JITTER * noise
        given = check_array(self.init, input_name="init")
        if given.shape != (shape := (len(self._copies), self.n_components)):
            raise InputError(f"init has the shape {given.shape}, and the map has {shape}.")
        return np.asarray(given[first])

    def _principal(self, points: Matrix) -> Array:
        """Scores of spread 1 on the first axis. They are 0 where the rows have none to give."""
        n_rows, tags = points.shape[0], self.__sklearn_tags__().input_tags
        scores, count = np.zeros((n_rows, self.n_components)), self.n_components
        if (count := min(count, n_rows - 1, points.shape[1])) and not tags.allow_nan:
            # On one thread, since the order of a product's sums follows the number of them.
            with one_thread(), quietly():
                points = in_safe_units(points, "UMAP")[0]
                sample = points[choose_landmarks(n_rows, min(n_rows, _ROWS_FOR_PCA))]
                pca = PCA(min(count, sample.shape[0])).set_output(transform="default").fit(sample)
                scores[:, : pca.n_axes()] = pca.transform(points)
        return np.asarray(scores / (scores[:, 0].std() or 1))

    def _transform(self, rows: Matrix) -> Array:
        return super()._transform(rows).astype(rows.dtype, copy=False)

    def _place(self, rows: Matrix) -> Array:
        """Amid its neighbours on the map. Repulsion would push it to the rim of their cluster."""
        # As many as a training row's search had to find, which an approximate index is tuned for.
        distances, neighbors = self._search.kneighbors(
            rows, min(self.n_neighbors, len(self._coordinates))
        )
        known = frozen(self._coordinates, np.float32)
        placed = np.empty((len(neighbors), known.shape[1]), np.float32)

        def settle(block: slice) -> None:
            near = frozen(neighbors[block], np.intp), self._weights(distances[block])
            settle_among(*near, known, float(self._a), placed[block])

        map_blocks(settle, len(placed), _PLACED_AT_ONCE)
        return placed

    def _derive(self) -> Quantities:
        return {"rows": self._lookup.X}

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        require(sizes["axes"], "it has no axes")
        self._index_rows(found["rows"])
        self.embedding_ = self._coordinates[self._copies]

    def __sklearn_tags__(self) -> Any:
        return with_input_tags(super().__sklearn_tags__(), [self.metric])


def _classes(X: Matrix, y: Any) -> Array:
    """Numbered from 0, and -1 for a gap or a -1."""
    check_consistent_length(X, y := column_or_1d(np.asarray(y, object)))
    codes, names = pd.factorize(y)
    if any(isinstance(name, float | np.floating) and name % 1 for name in names):
        raise InputError("y must hold classes, and has fractions. Cut it into bands, or drop it.")
    return np.where(y == -1, -1, codes)
