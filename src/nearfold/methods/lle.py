"""Locally linear embedding."""

import warnings
from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from nearfold.errors import InputError, NearfoldWarning
from nearfold.linalg import Cost, bottom_eigenpairs
from nearfold.methods import patches
from nearfold.methods.identical import RowLookup
from nearfold.methods.on_access import OnAccessMixin
from nearfold.neighbors import NearestNeighbors
from nearfold.runtime import Array, Matrix, default_jobs, lazy_on_dask
from nearfold.search import Bridges, Index, build_index, shortest_bridges

_INPUT: dict[str, Any] = {"dtype": np.float64, "order": "C", "accept_sparse": "csr"}


class LocallyLinearEmbedding(
    OnAccessMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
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
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "reg": [Interval(Real, 0, None, closed="left")],
        "eigen_solver": [StrOptions({"auto", "arpack", "dense"})],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "method": [StrOptions({"standard", "hessian", "modified", "ltsa"})],
        "hessian_tol": [Interval(Real, 0, None, closed="left")],
        "modified_tol": [Interval(Real, 0, None, closed="left")],
        "neighbors_algorithm": NearestNeighbors._parameter_constraints["algorithm"],
        "recall": NearestNeighbors._parameter_constraints["recall"],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        n_components: int = 2,
        reg: float = 1e-3,
        eigen_solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 100,
        method: str = "standard",
        hessian_tol: float = 1e-4,
        modified_tol: float = 1e-12,
        neighbors_algorithm: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        recall: float = 0.95,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.reg = reg
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.method = method
        self.hessian_tol = hessian_tol
        self.modified_tol = modified_tol
        self.neighbors_algorithm = neighbors_algorithm
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.recall = recall

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Embed X, an array or sparse matrix of shape (n_samples, n_features)."""
        self._validate_params()
        X = validate_data(self, X, **_INPUT)
        self._check_counts(*X.shape)
        with default_jobs(self.n_jobs):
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
        self.__dict__.pop("nbrs_", None)
        return self

    def fit_transform(self, X: Matrix, y: object = None) -> Array:
        """Fit to X as `fit` does, and give `embedding_`, of shape (n_samples, n_components)."""
        return self.fit(X).embedding_

    @lazy_on_dask
    def transform(self, X: Matrix) -> Array:
        """Place X, of shape (n_queries, n_features), giving (n_queries, n_components).

        A row is placed by the weights that rebuild it from its nearest training rows.
        """
        check_is_fitted(self)
        queries = validate_data(self, X, reset=False, **_INPUT)
        with default_jobs(self.n_jobs):
            return self._lookup.place(queries, self._coordinates, self._place)

    @cached_property
    def nbrs_(self) -> NearestNeighbors:
        """A `NearestNeighbors` fitted to the training rows."""
        check_is_fitted(self)
        search = NearestNeighbors(
            n_neighbors=self.n_neighbors,
            algorithm=self.neighbors_algorithm,
            n_jobs=self.n_jobs,
            recall=self.recall,
        )
        return search.fit(self._index.points[self._copies])

    def _index_rows(self, distinct: Matrix) -> Index:
        self._index = build_index(distinct, algorithm=self.neighbors_algorithm, recall=self.recall)
        self.recall_ = self._index.recall(max(1, min(self.n_neighbors, len(self._index) - 1)))
        self._lookup = RowLookup(distinct)
        return self._index

    def _place(self, queries: Matrix) -> Array:
        neighbors = self._index.nearest(queries, min(self.n_neighbors, len(self._index)))[1]
        weights = patches.weight_matrix(queries, self._index.points, neighbors, float(self.reg))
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
        if self.n_components > n_features:
            raise InputError(
                "The output dimension must be less than or equal to input dimension, but "
                f"n_components = {self.n_components} and n_features = {n_features}."
            )
        for name in ("n_neighbors", "n_components"):
            if getattr(self, name) >= n_rows:
                raise InputError(
                    f"Expected {name} < n_samples, but n_samples = {n_rows}, "
                    f"{name} = {getattr(self, name)}. Ask for fewer."
                )
        if self.n_neighbors < self._fewest_neighbors():
            raise InputError(
                f"For {self.method} LLE with n_components={self.n_components}, n_neighbors "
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

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
