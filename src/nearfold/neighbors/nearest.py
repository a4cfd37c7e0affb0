"""Neighbour search as an estimator."""

from itertools import pairwise
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from nearfold.neighbors.base import NeighborsBase, as_configured, check_mode
from nearfold.runtime import Array, Matrix, in_memory
from nearfold.search import Neighborhoods, neighborhood_graph
from nearfold.sklearn_private import Interval


class NearestNeighbors(NeighborsBase):
    """Find the nearest rows, or all those within a radius.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows `kneighbors` finds.
    radius : float, default=1.0
        How far `radius_neighbors` reaches.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute", "approximate"}, default="auto"
        How to search. All give the same, exact result, except "approximate", which misses some
        of the k nearest rows to save time on large data.
    leaf_size : int, default=30
        The rows in a leaf of the tree.
    metric : str, callable or DistanceMetric, default="minkowski"
        Any of scikit-learn's names, or a function of two rows. With "precomputed", X holds the
        distances to the training rows; if it is sparse, only stored entries can be neighbours.
    p : float, default=2
        The power of the Minkowski metric.
    metric_params : dict, default=None
        The metric's other arguments, such as `w` or `VI`.
    n_jobs : int, default=None
        The threads to use. None means all that the process may use.
    recall : float, default=0.95
        The share of the true neighbours that `algorithm="approximate"` must find.

    Attributes
    ----------
    effective_metric_ : str or callable
        `metric`, or the name of its special case, such as "euclidean".
    effective_metric_params_ : dict
    recall_ : float
        The share of the true `n_neighbors` found for a sample of the rows; 1 for an exact search.
    n_samples_fit_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only where X has column names.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NeighborsBase._parameter_constraints,
        "radius": [Interval(Real, 0, None, closed="both"), None],
    }

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float = 0.95,
    ) -> None:
        super().__init__(
            n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
        )
        self.radius = radius

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Index the rows of X, an array or sparse matrix of shape (n_samples, n_features)."""
        self._fit(X)
        return self

    def radius_neighbors(
        self,
        X: Matrix = None,
        radius: float | Array | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows at no more than `radius` from each query.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. None stands for the training rows, each leaving itself out.
        radius : float or array-like of shape (n_queries,), default=None
            How far to reach, if not the estimator's own `radius`.
        return_distance : bool, default=True
            Whether to return the distances as well.
        sort_results : bool, default=False
            Whether each list is ordered by distance. If not, it is ordered by row.

        Returns
        -------
        distances : ndarray of shape (n_queries,), holding arrays
            Only if `return_distance`.
        rows : ndarray of shape (n_queries,), holding arrays
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        starts, rows, distances = self._within(X, radius, sort_results)
        lists = _as_lists(rows, starts)
        return (_as_lists(distances, starts), lists) if return_distance else lists

    def radius_neighbors_graph(
        self,
        X: Matrix = None,
        radius: float | Array | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Matrix:
        """`radius_neighbors` as a CSR matrix of shape (n_queries, n_samples_fit_).

        It holds ones if `mode` is "connectivity", and distances if it is "distance".
        """
        check_mode(mode)
        found = self._within(X, radius, sort_results)
        if mode == "connectivity":
            found = found._replace(distances=np.ones_like(found.distances))
        return as_configured(neighborhood_graph(found, self.n_samples_fit_))

    def _within(self, X: Matrix, radius: Any, by_distance: bool) -> Neighborhoods:
        queries = in_memory(self._check_queries(X))
        radius = self.radius if radius is None else radius
        if radius is None or not np.all(np.asarray(radius) >= 0):
            raise ValueError(f"radius == {radius}, must be >= 0.")
        found = self._index.within(queries, radius, self.n_jobs, in_order=by_distance)
        if by_distance:
            return found
        graph = neighborhood_graph(found, self.n_samples_fit_)
        graph.sort_indices()
        return Neighborhoods(found.starts, graph.indices.astype(np.intp), graph.data)


def _as_lists(values: Array, starts: Array) -> Array:
    lists = (values[start:stop] for start, stop in pairwise(starts.tolist()))
    return np.fromiter(lists, dtype=object, count=len(starts) - 1)
