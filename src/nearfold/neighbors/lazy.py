"""Searches and votes for queries that are a Dask array."""

from collections.abc import Callable
from functools import partial
from operator import getitem

import numpy as np
from scipy import sparse

from nearfold.kernels import TIE_TOLERANCE, ties_are_listed
from nearfold.neighbors.candidates import SAME_DIRECTION, SPARE_PLACES
from nearfold.runtime import (
    Array,
    Lazy,
    Matrix,
    Task,
    map_rows,
    row_chunks,
    snapshot,
    stacked,
    task,
)
from nearfold.search import (
    DistributedIndex,
    Index,
    Nearest,
    Neighborhoods,
    PrecomputedIndex,
    as_neighborhoods,
    neighbor_graph,
    neighborhood_graph,
)


def lazy_nearest(index: Index, queries: Lazy, k: int) -> Lazy:
    """The graph of distances to each query's `k` nearest rows, in CSR chunks, nearest first."""
    if not isinstance(index, DistributedIndex):
        return map_rows(snapshot(partial(_search, index, k)), queries, _empty_graph(index))
    lists = [index.plan_nearest(chunk, k) for chunk in row_chunks(queries)]
    graphs = [task(_as_graph)(each, len(index)) for each in lists]
    return stacked(graphs, queries.chunks[0], _empty_graph(index))


def lazy_lists(graph: Lazy, k: int) -> tuple[Lazy, Lazy]:
    """The distances and the rows of a graph from `lazy_nearest`."""
    distances = map_rows(lambda chunk: chunk.data.reshape(-1, k), graph, np.empty((0, k)))
    like = np.empty((0, k), np.intp)
    return distances, map_rows(
        lambda chunk: chunk.indices.reshape(-1, k).astype(np.intp), graph, like
    )


def lazy_vote(
    vote: Callable[[Index, Matrix], Array], index: Index, queries: Lazy, k: int, n_columns: int
) -> Lazy:
    """`vote(index, chunk)` for each chunk of the queries, given that it has `k` places."""
    if isinstance(index, DistributedIndex):
        # A task cannot wait for others, so it is handed the distances to every possible voter.
        graphs = [_plan_voters(index, chunk, k) for chunk in row_chunks(queries)]
        queries = stacked(graphs, queries.chunks[0], _empty_graph(index))
        index = PrecomputedIndex(np.empty((len(index), 0)))
    return map_rows(snapshot(partial(vote, index)), queries, np.empty((0, n_columns)))


def _plan_voters(index: DistributedIndex, queries: Task, k: int) -> Task:
    """A few rows past the k-th and, where ties run past those, all rows as far as the ties go."""
    lists = index.plan_nearest(queries, k + SPARE_PLACES)
    floor = SAME_DIRECTION if index.angular else 0.0
    unsettled = task(_unsettled)(lists, k, floor)
    pending = task(getitem)(queries, unsettled)
    tied = index.plan_within(pending, task(_reach_of_ties)(lists, unsettled, k, floor))
    return task(_voters)(lists, unsettled, tied, floor, len(index))


def _unsettled(lists: Nearest, k: int, floor: float) -> Array:
    return np.flatnonzero(~ties_are_listed(np.maximum(lists[0], floor), k))


def _reach_of_ties(lists: Nearest, chosen: Array, k: int, floor: float) -> Array:
    return np.asarray(np.maximum(lists[0][chosen, k - 1], floor) * (1 + 2 * TIE_TOLERANCE))


def _voters(
    lists: Nearest, unsettled: Array, tied: Neighborhoods, floor: float, n_rows: int
) -> Matrix:
    count, width = lists[0].shape
    settled = np.delete(np.arange(count), unsettled)
    owners = np.append(np.repeat(settled, width), np.repeat(unsettled, np.diff(tied.starts)))
    distances = np.append(lists[0][settled], tied.distances)
    distances[distances <= floor] = 0
    rows = np.append(lists[1][settled], tied.rows)
    return neighborhood_graph(as_neighborhoods(owners, rows, distances, count), n_rows)


def _search(index: Index, k: int, queries: Matrix) -> Matrix:
    return _as_graph(index.nearest(queries, k), len(index))


def _as_graph(lists: Nearest, n_rows: int) -> Matrix:
    return neighbor_graph(*lists, n_rows)


def _empty_graph(index: Index) -> Matrix:
    return sparse.csr_matrix((0, len(index)))
