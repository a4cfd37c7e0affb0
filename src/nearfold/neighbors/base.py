"""What the k-nearest-neighbour estimators share: fitting an index and querying it."""

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import DistanceMetric
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_non_negative,
    validate_data,
)

from nearfold.errors import argument_name
from nearfold.neighbors.lazy import lazy_lists, lazy_nearest
from nearfold.neighbors.settings import check_algorithm, effective_metric
from nearfold.runtime import (
    Matrix,
    default_jobs,
    example_row,
    in_memory,
    is_lazy,
    is_sparse,
    map_rows,
)
from nearfold.search import METRIC_NAMES, Index, build_index, neighbor_graph
from nearfold.sklearn_private import Interval, KNeighborsMixin, StrOptions, check_parameters


class NeighborsBase(KNeighborsMixin, MultiOutputMixin, BaseEstimator):
    """An estimator that keeps its training rows in an index.

    `KNeighborsMixin` is how other libraries recognise one. Both its methods are replaced.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute", "approximate"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "metric": [StrOptions(set(METRIC_NAMES)), callable, DistanceMetric],
        "metric_params": [dict, None],
        "n_jobs": [Integral, None],
        "recall": [Interval(Real, 0, 1, closed="right")],
    }
    _index: Index
    radius: Any = None  # as in scikit-learn, where only `NearestNeighbors` sets it

    def __init__(
        self,
        n_neighbors: int,
        algorithm: str,
        leaf_size: int,
        metric: Any,
        p: float | None,
        metric_params: dict[str, Any] | None,
        n_jobs: int | None,
        recall: float,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.recall = recall

    def kneighbors(
        self, X: Matrix = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest training rows. Equal distances are ordered by row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. None stands for the training rows, each leaving itself out.
        n_neighbors : int, default=None
            How many rows to find, if not the estimator's own `n_neighbors`.
        return_distance : bool, default=True
            Whether to return the distances as well.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Ascending; only if `return_distance`.
        rows : ndarray of shape (n_queries, n_neighbors)
        """
        queries, k = self._check_search(X, n_neighbors)
        if is_lazy(queries):
            distances, rows = lazy_lists(lazy_nearest(self._index, queries, k), k)
        else:
            distances, rows = self._index.nearest(queries, k, self.n_jobs)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Matrix = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Matrix:
        """`kneighbors` as a CSR matrix of shape (n_queries, n_samples_fit_).

        It holds ones if `mode` is "connectivity", and distances if it is "distance".
        """
        check_mode(mode)
        if is_lazy(X):
            graph = lazy_nearest(self._index, *self._check_search(X, n_neighbors))
            return graph if mode == "distance" else graph.map_blocks(_as_ones, meta=graph._meta)
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances if mode == "distance" else np.ones_like(distances)
        return as_configured(neighbor_graph(values, rows, self.n_samples_fit_))

    # Libraries built on scikit-learn's neighbour estimators read these two.
    @property
    def _fit_X(self) -> Matrix:
        return self._index.points

    @property
    def _fit_method(self) -> str:
        return self._index.method

    def _fit(self, X: Matrix, y: Any = "no_validation") -> Any:
        """Index X, and return y validated."""
        check_parameters(self)
        metric, params = effective_metric(self.metric, self.p, self.metric_params)
        if isinstance(X, NeighborsBase):
            X, metric, params = X._fit_X, X.effective_metric_, X.effective_metric_params_
        elif hasattr(type(X), "query_radius"):
            # One of scikit-learn's trees. Only its pickled state tells which metric it has.
            metric = next(part for part in X.__getstate__() if isinstance(part, DistanceMetric))
            X, params = np.asarray(X.data), {}
        checks = input_checks(X, metric)
        if is_lazy(X):
            X, y = self._check_sharded(X, y, checks)
        elif isinstance(y, str):
            X = validate_data(self, X, **checks)
        else:
            X, y = validate_data(self, X, y, multi_output=True, **checks)
        check_algorithm(self.algorithm, metric, params, is_sparse(X))
        if metric == "precomputed" and not is_lazy(X):
            check_non_negative(X, "precomputed distance matrix")
        with default_jobs(self.n_jobs):
            self._index = build_index(
                as_points(X), metric, params, self.algorithm, self.leaf_size, self.recall
            )
            self.recall_ = self._index.recall(self.n_neighbors or 1)
        if is_lazy(X) and not isinstance(y, str):
            check_consistent_length(self._fit_X, y)
        self.effective_metric_, self.effective_metric_params_ = metric, params
        self.n_samples_fit_ = len(self._index)
        return y

    def _check_sharded(self, X: Matrix, y: Any, checks: dict[str, Any]) -> tuple[Matrix, Any]:
        """X is checked as its chunks are computed. The vote needs all of y in one place."""
        if not isinstance(y, str):
            y = validate_data(self, y=in_memory(y), multi_output=True)
        return self._check_chunks(X, checks, reset=True), y

    def _check_chunks(self, X: Matrix, checks: dict[str, Any], reset: bool) -> Matrix:
        example = validate_data(self, example_row(X), reset=reset, **checks)
        return map_rows(partial(_checked_chunk, checks), X, like=as_points(example))

    def _check_fitted(self) -> None:
        if not hasattr(self, "_index"):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )

    def _check_queries(self, X: Matrix) -> Matrix:
        self._check_fitted()
        if X is None:
            return None
        checks = input_checks(X, self.effective_metric_)
        if is_lazy(X):
            return self._check_chunks(X, checks, reset=False)
        return as_points(validate_data(self, X, reset=False, **checks))

    def _check_search(self, X: Matrix, k: int | None) -> tuple[Matrix, int]:
        queries = self._check_queries(X)
        return queries, self._check_k(self.n_neighbors if k is None else k, queries)

    def _check_k(self, k: Any, queries: Matrix) -> int:
        if not isinstance(k, Integral):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
        count, n_rows, name = int(k), self.n_samples_fit_, argument_name("n_neighbors")
        if count <= 0:
            raise ValueError(f"Expected {name} > 0. Got {count}")
        if count > n_rows - (queries is None):
            relation, n_queries = ("<", n_rows) if queries is None else ("<=", queries.shape[0])
            raise ValueError(
                f"Expected {name} {relation} n_samples_fit, but {name} = {count}, "
                f"n_samples_fit = {n_rows}, n_samples = {n_queries}"
            )
        return count

    def __sklearn_tags__(self) -> Any:
        return with_input_tags(super().__sklearn_tags__(), [self.metric])


def with_input_tags(tags: Any, metrics: list[Any]) -> Any:
    """Say what input an estimator takes if it may use any of `metrics`."""
    inputs = tags.input_tags
    inputs.sparse = True
    inputs.pairwise = inputs.positive_only = "precomputed" in metrics
    inputs.allow_nan = all(metric == "nan_euclidean" for metric in metrics)
    return tags


def input_checks(X: Matrix, metric: Any) -> dict[str, Any]:
    """The arguments with which `validate_data` should check X."""
    precomputed = metric == "precomputed"
    if precomputed and sparse.issparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"Sparse matrix in {X.format!r} format is not supported due to its handling of "
            "explicit zeros. Build the graph in CSR format."
        )
    return {
        "accept_sparse": "csr",
        "ensure_all_finite": "allow-nan" if metric == "nan_euclidean" else True,
    }


def as_points(X: Matrix) -> Matrix:
    """Validated input in the form that an index takes."""
    if X.dtype in (np.float32, np.float64):
        return X
    if sparse.issparse(X):
        return type(X)((X.data.astype(np.float64), X.indices, X.indptr), shape=X.shape)
    return X.astype(np.float64)


def _checked_chunk(checks: dict[str, Any], rows: Matrix) -> Matrix:
    rows = as_points(check_array(rows, input_name="X", **checks))
    # Older Dask cannot join SciPy's sparse arrays, only its matrices.
    return sparse.csr_matrix(rows) if sparse.issparse(rows) else rows


def _as_ones(graph: Matrix) -> Matrix:
    return sparse.csr_matrix((np.ones(graph.nnz), graph.indices, graph.indptr), graph.shape)


def check_mode(mode: str) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(
            f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" '
            "instead"
        )


def as_configured(graph: Matrix) -> Matrix:
    """A CSR matrix in the sparse interface that scikit-learn is set to return."""
    return sparse.csr_array(graph) if get_config().get("sparse_interface") == "sparray" else graph
