"""Choosing the index for some rows and a metric."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from scipy import sparse

from nearfold.kernels import PLAIN
from nearfold.runtime import Array, Matrix, is_lazy
from nearfold.search.approximate import ApproximateIndex
from nearfold.search.distributed import DistributedIndex, held_by_workers
from nearfold.search.general import PairwiseIndex, PrecomputedIndex
from nearfold.search.geometry import Geometry
from nearfold.search.index import Index
from nearfold.search.metrics import Pairwise, resolve_metric
from nearfold.search.scan import ScanIndex
from nearfold.search.sharded import ShardedIndex
from nearfold.search.sparse import SparseIndex
from nearfold.search.tree import TreeIndex

# Above this share of stored values, scanning dense shards beats following shared features.
_DENSE_ENOUGH = 0.25
# With fewer rows, sorting them into lists takes as long as searching all of them.
_WORTH_APPROXIMATING = 5000


def build_index(
    points: Matrix,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    algorithm: str = "auto",
    leaf_size: int = 30,
    recall: float = 0.95,
) -> Index:
    """Index float32 or float64 rows, dense or CSR, or a Dask array of such chunks.

    `algorithm` changes only the speed, unless it is "approximate": then a search may find as
    little as `recall` of the true neighbours.
    """
    if metric == "precomputed":
        if is_lazy(points):
            raise ValueError("Precomputed distances cannot be sharded. Compute the array first.")
        if points.shape[0] != points.shape[1]:
            raise ValueError(
                f"Precomputed matrix must be square. Input is a {points.shape} matrix."
            )
        return PrecomputedIndex(points)
    points = held_by_workers(points) if is_lazy(points) else points
    # Mahalanobis takes an origin from the rows. Shards share it, or their last bits would differ.
    measure = resolve_metric(metric, metric_params or {}, points)
    if callable(metric) or metric == "pyfunc":
        # A user's function takes the rows as they are, and may not be safe on threads.
        assert not isinstance(measure, Geometry)
        build: Callable[[Matrix], Index] = partial(PairwiseIndex, pairwise=measure, threaded=False)
    else:
        build = partial(_index, measure, algorithm, leaf_size, recall)
    return DistributedIndex(points, build) if is_lazy(points) else build(points)


def _index(
    measure: Geometry | Pairwise, algorithm: str, leaf_size: int, recall: float, points: Matrix
) -> Index:
    if sparse.issparse(points):
        thin = points.nnz < _DENSE_ENOUGH * points.shape[0] * points.shape[1]
        if isinstance(measure, Geometry) and measure.keeps_zeros and thin:
            return SparseIndex(points, measure)
        return ShardedIndex(points, partial(_index, measure, "brute", leaf_size, recall))
    if not isinstance(measure, Geometry):
        return PairwiseIndex(points, measure)
    tree_applies = measure.report == PLAIN and measure.weights.all()
    tree_wanted = algorithm.endswith("tree") or (
        algorithm != "brute" and _tree_is_faster(points, measure)
    )
    if tree_applies and tree_wanted:
        return TreeIndex(points, measure, leaf_size)
    if algorithm == "approximate" and recall < 1 and len(points) >= _WORTH_APPROXIMATING:
        return ApproximateIndex(points, measure, recall)
    return ScanIndex(points, measure)


def _tree_is_faster(points: Array, geometry: Geometry) -> bool:
    """Each dimension about doubles the rows that a tree visits; the scan's time goes by rows."""
    width = points.shape[1] if geometry.projection is None else geometry.projection.shape[1]
    return len(points) > 500 and bool(width <= max(5, math.log2(len(points)) - 10.5))
