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

    Notes
    -----
    The neighbours are those that a float64 scan of direct differences finds, at any offset and
    scale. The answer is the same to the last bit for every exact `algorithm`, number of threads and
    size of batch, and for dense and sparse rows. Memory does not grow with queries times rows. The
    index keeps a reference to the fitted array, so do not change it, and a packed copy of 2 or 4
    bytes a value. Cosine, correlation and Mahalanobis distances add a float64 copy.

    Those three, the p-norms and "seuclidean" are tuned. Other metrics are slower, and a callable
    runs on one thread. Under cosine and correlation, a row with no direction is at distance 1 from
    every row that has one, and at 0 from those like it. An undefined distance is infinite.
    Mahalanobis distances are good to about 1e-16 of a row's distance from the median.

    Approximate search
    ------------------
    "approximate" is never chosen for you. It sorts the rows into cells, and scans as many as an
    exact search for a sample shows to be needed for `recall`. Every query gets k rows at their true
    distances. The result is the same on every run, but can change with the order of the rows.

    A batch of 100 queries or more is checked on a sample, and tuned anew if it falls short. That
    check takes time, so send thousands at once. Smaller batches are not checked.

    The search stays exact for a radius, under 5,000 rows, for sparse rows, for an untuned metric,
    and where cells would not help, as in few dimensions or in pure noise.

    Differences from scikit-learn
    -----------------------------
    - Equal distances are listed by row, as are unsorted radius results, so that the order does not
      depend on `algorithm`. That is only a hint, and "ball_tree" gives a k-d tree.
    - "braycurtis" is SciPy's formula, and two rows of zeros are at distance 0. On negative or empty
      rows, scikit-learn's answer depends on `algorithm`.
    - A Mahalanobis matrix that is not positive semi-definite is refused, and so are neighbours
      whose distances overflow float64, since they cannot be ranked.
    - Sparse rows work with every metric, and as queries against a tree.
    - A sparse graph need not be sorted, nor store its diagonal. With `X=None`, scikit-learn drops
      the nearest neighbour of such a graph.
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
