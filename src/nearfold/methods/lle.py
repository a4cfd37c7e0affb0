"""Locally linear embedding."""

import warnings
from dataclasses import KW_ONLY
from functools import cached_property
from numbers import Integral
from typing import ClassVar, Self

import numpy as np
from sklearn.utils.validation import validate_data

from nearfold.errors import InputError, NearfoldWarning, argument, argument_name
from nearfold.linalg import Cost, bottom_eigenpairs
from nearfold.methods.base import RowEmbedding
from nearfold.methods.parameters import (
    Seed,
    as_in_search,
    parameter,
    real,
    whole,
    with_parameters,
    words,
)
from nearfold.methods.routines import RowLookup, patches
from nearfold.neighbors import NearestNeighbors
from nearfold.runtime import (
    DOUBLES,
    INTEGERS,
    NUMBER,
    Array,
    Layout,
    Matrix,
    Quantities,
    Quantity,
    Sizes,
    floats,
    require,
)
from nearfold.search import Bridges, Index, build_index, shortest_bridges


@with_parameters
class LocallyLinearEmbedding(RowEmbedding):
    """Embed rows so that each keeps its linear relation to its neighbours.

    Parameters
    ----------
    n_neighbors : int, default=5
        The distinct rows around each row that count as its neighbours.
    n_components : int, default=2
        The dimensions of the embedding.
    reg : float, default=1e-3
        The ridge on each row's weights, as a share of its neighbours' summed squared distances.
    eigen_solver : {"auto", "arpack", "dense"}, default="auto"
        "dense" decomposes an n × n matrix. The others take the cheapest route to the same answer.
    method : {"standard", "modified", "hessian", "ltsa"}, default="standard"
        One set of weights for each row, several sets, or aligned tangent spaces. "hessian" is
        scikit-learn's form of Hessian eigenmaps, which minimises the same cost as "ltsa".
    neighbors_algorithm : {"auto", "brute", "kd_tree", "ball_tree", "approximate"}, default="auto"
        How to search. All give the same, exact result, except "approximate".
    recall : float, default=0.95
        The share of the true neighbours that an approximate search must find.
    n_jobs : int, default=None
        The threads to use. None means all that the process may use.
    tol, max_iter, hessian_tol, modified_tol, random_state
        Have no effect, because no solver is approximate or random.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        Over the distinct rows, the columns are orthonormal and have mean 0.
    reconstruction_error_ : float
        The cost of the embedding: the sum of its eigenvalues.
    nbrs_ : NearestNeighbors
        Fitted to the training rows, on first access.
    recall_ : float
        The share of the true neighbours found for a sample of the rows; 1 for an exact search.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Present if the training data had column names.

    Notes
    -----
    "standard" finds the weights that best rebuild each row from its neighbours, and then the axes
    that those weights best rebuild. Distances on the map have no units. The default of 5 neighbours
    is too few beyond a few hundred rows, so start from 10 to 15. For d components, "modified" needs
    d neighbours, "ltsa" d + 2, and "hessian" d (d + 3) / 2 + 1.

    A surface, or data of very many dimensions, takes nearly linear time. In between it is cubic,
    and `fit` raises `MemoryError` where that would not fit or would take hours. Then fit a sample,
    and `transform` the rest.

    Differences from scikit-learn
    -----------------------------
    - Copies of a row share a place, since they would crowd out real neighbours. With too few
      distinct rows, `n_neighbors` is lowered with a warning, and "standard" may run instead.
    - A graph in pieces is joined by its shortest bridges, with a warning, since each piece would
      collapse to a point.
    - With "ltsa" and "hessian", a row that is nobody's neighbour gets a patch that includes it,
      lest it take an axis for itself.
    - "modified" uses `reg`, which scikit-learn ignores there.
    - `transform` of the training rows equals `embedding_`, and each axis has its largest entry
      positive.
    """

    _: KW_ONLY
    n_neighbors: int = parameter(5, whole())
    n_components: int = parameter(2, whole())
    reg: float = parameter(1e-3, real())
    eigen_solver: str = parameter("auto", words("auto", "arpack", "dense"))
    tol: float = parameter(1e-6, real())
    max_iter: int = parameter(100, whole())
    method: str = parameter("standard", words("standard", "hessian", "modified", "ltsa"))
    hessian_tol: float = parameter(1e-4, real())
    modified_tol: float = parameter(1e-12, real())
    neighbors_algorithm: str = parameter("auto", *as_in_search("algorithm"))
    random_state: Seed = parameter(None, "random_state")
    n_jobs: int | None = parameter(None, Integral, None)
    recall: float = parameter(0.95, *as_in_search("recall"))

    _layout: ClassVar[Layout] = {
        "rows": Quantity(floats(np.float64, layout="dense or sparse"), "rows features"),
        "coordinates": Quantity(DOUBLES, "rows axes", "_coordinates"),
        # `rows` are distinct. For each training row, the one that it equals.
        "copies": Quantity(INTEGERS, "copies", "_copies", below="rows"),
        "reconstruction_error": Quantity(NUMBER, "", "reconstruction_error_"),
    }
    _result = "_coordinates"

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Embed X, an array or sparse matrix of shape (n_samples, n_features)."""
        self._start_fit()
        X = self._check_rows(X, reset=True)
        self._check_counts(*X.shape)
        with self._threads():
            first, copies = RowLookup(X).distinct()
            points = X[first]
            k, n_axes = self._counts_for_distinct(len(first))
            index = self._index_rows(points)
            coordinates, values = np.zeros((len(first), self.n_components)), np.zeros(0)
            if n_axes:
                neighbors = index.nearest(None, k)[1]
                graph = patches.links(neighbors, directed=self.method == "standard")
                cost = self._cost(points, neighbors, shortest_bridges(graph, index), n_axes)
                values, vectors = bottom_eigenpairs(cost, n_axes, self.eigen_solver == "dense")
                coordinates[:, :n_axes] = vectors

        self._coordinates, self._copies = coordinates, copies
        self.embedding_ = coordinates[copies]
        self.reconstruction_error_ = values.sum()
        return self

    def training_rows(self) -> Matrix:
        return super().training_rows()[self._copies]

    @cached_property
    def nbrs_(self) -> NearestNeighbors:
        """A `NearestNeighbors` fitted to the training rows."""
        self._check_fitted()
        search = NearestNeighbors(
            n_neighbors=self.n_neighbors,
            algorithm=self.neighbors_algorithm,
            n_jobs=self.n_jobs,
            recall=self.recall,
        )
        return search.fit(self.training_rows())

    def _check_rows(self, X: Matrix, reset: bool, check_finite: bool = True) -> Matrix:
        return validate_data(self, X, reset=reset, dtype=np.float64, order="C", accept_sparse="csr")

    def _index_rows(self, distinct: Matrix) -> Index:
        self._index = build_index(distinct, algorithm=self.neighbors_algorithm, recall=self.recall)
        self.recall_ = self._index.recall(max(1, min(self.n_neighbors, len(self._index) - 1)))
        self._recognise(distinct)
        return self._index

    def _place(self, rows: Matrix) -> Array:
        """By the weights that rebuild each from its nearest training rows."""
        neighbors = self._index.nearest(rows, min(self.n_neighbors, len(self._index)))[1]
        weights = patches.weight_matrix(rows, self._index.points, neighbors, float(self.reg))
        return np.asarray(weights @ self._coordinates)

    def _cost(self, points: Matrix, neighbors: Array, bridges: Bridges, n_axes: int) -> Cost:
        # Too few distinct rows can leave a patch no more members than its tangent space has axes.
        if self.method == "standard" or neighbors.shape[1] < self._fewest_neighbors():
            return patches.standard_cost(points, neighbors, bridges, float(self.reg))
        if self.method == "modified":
            return patches.modified_cost(points, neighbors, bridges, float(self.reg), n_axes)
        return patches.tangent_cost(points, neighbors, bridges, n_axes)

    def _fewest_neighbors(self) -> int:
        d = self.n_components
        fewest = {"standard": 1, "modified": d, "ltsa": d + 2, "hessian": d * (d + 3) // 2 + 1}
        return fewest[self.method]

    def _check_counts(self, n_rows: int, n_features: int) -> None:
        k, dims = argument_name("n_neighbors"), argument_name("n_components")
        if self.n_components > n_features:
            raise InputError(
                "The output dimension must be less than or equal to input dimension, but "
                f"{dims} = {self.n_components} and n_features = {n_features}."
            )
        for name, count in ((k, self.n_neighbors), (dims, self.n_components)):
            if count >= n_rows:
                raise InputError(
                    f"Expected {name} < n_samples, but n_samples = {n_rows}, {name} = {count}. "
                    "Ask for fewer."
                )
        if self.n_neighbors < self._fewest_neighbors():
            raise InputError(
                f"For {self.method} LLE with {argument('n_components', self.n_components)}, {k} "
                f"must be at least {self._fewest_neighbors()}, not {self.n_neighbors}."
            )

    def _counts_for_distinct(self, n_distinct: int) -> tuple[int, int]:
        """The neighbours and the axes that so many distinct rows allow."""
        k, n_axes = min(self.n_neighbors, n_distinct - 1), min(self.n_components, n_distinct - 1)
        if (k, n_axes) != (self.n_neighbors, self.n_components):
            warnings.warn(
                f"The number of distinct rows is only {n_distinct}, so each has {k} neighbours, "
                f"and {n_axes} of the {self.n_components} axes can vary.",
                NearfoldWarning,
                stacklevel=3,
            )
        return k, n_axes

    def _derive(self) -> Quantities:
        return {"rows": self._index.points}

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        # To scikit-learn's checks, True is an integer.
        require(not isinstance(self.n_neighbors, bool), "'n_neighbors' is not a count")
        self._index_rows(found["rows"])
        self.embedding_ = self._coordinates[self._copies]
