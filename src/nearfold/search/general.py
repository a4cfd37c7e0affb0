"""Indexes that read neighbours off distances: computed a block at a time, or given."""

import numpy as np
from scipy import sparse

from nearfold.kernels import offer_matrix
from nearfold.runtime import Array, Matrix, block_rows, frozen
from nearfold.search.blocks import BlockIndex, as_neighborhoods, entries_within
from nearfold.search.index import Index, Neighborhoods
from nearfold.search.metrics import Pairwise


class PairwiseIndex(BlockIndex):
    """For any function of two sets of rows. Without one, each query is its row of distances."""

    def __init__(self, points: Matrix, pairwise: Pairwise | None, threaded: bool = True) -> None:
        super().__init__(points)
        self._pairwise, self._threaded = pairwise, threaded
        self._largest_block = block_rows(8 * max(points.shape))
        self._rows = points if pairwise is None else points.astype(np.float64, copy=False)

    def _nearest(self, queries: Matrix, k: int, n_jobs: int | None) -> tuple[Array, Array]:
        return super()._nearest(queries, k, n_jobs if self._threaded else 1)

    def _within(self, queries: Matrix, radii: Array, n_jobs: int | None) -> Neighborhoods:
        return super()._within(queries, radii, n_jobs if self._threaded else 1)

    def _cycles(self, k: int) -> float:
        return 4.0 * len(self) * (1 if self._pairwise is None else int(self.points.shape[1]))

    def _rank_block(self, queries: Matrix, distances: Array, rows: Array) -> None:
        offer_matrix(self._distances(queries), distances, rows)

    def _gather_block(self, queries: Matrix, radii: Array) -> Array:
        return np.column_stack(entries_within(self._distances(queries), radii))

    def _distances(self, queries: Matrix) -> Array:
        if sparse.issparse(queries) and not sparse.issparse(self._rows):
            queries = queries.toarray()
        matrix = queries.astype(np.float64, copy=False)
        if self._pairwise is not None:
            matrix = self._pairwise(matrix, self._rows)
        # An undefined distance ranks last.
        return frozen(np.fmin(matrix, np.inf), np.float64)


class PrecomputedIndex(Index):
    """Queries are rows of distances. In a sparse row, only the stored entries are candidates."""

    def most_neighbors(self, queries: Matrix) -> int:
        asked = self.points if queries is None else queries
        if not sparse.issparse(asked):
            return super().most_neighbors(queries)
        return int(np.diff(self.within(queries, np.inf).starts).min())

    def nearest(self, queries: Matrix, k: int, n_jobs: int | None = None) -> tuple[Array, Array]:
        if queries is None and sparse.issparse(self.points):
            # A graph may or may not store each row as its own neighbour.
            return _first(self.within(None, np.inf), k)
        return super().nearest(queries, k, n_jobs)

    def _nearest(self, queries: Matrix, k: int, n_jobs: int | None) -> tuple[Array, Array]:
        if sparse.issparse(queries):
            return _first(self.within(queries, np.inf), k)
        return PairwiseIndex(self.points, None).nearest(self._checked(queries), k, n_jobs)

    def _within(self, queries: Matrix, radii: Array, n_jobs: int | None) -> Neighborhoods:
        if not sparse.issparse(self._checked(queries)):
            return PairwiseIndex(self.points, None).within(queries, radii, n_jobs, in_order=False)
        owners = np.repeat(np.arange(len(radii)), np.diff(queries.indptr))
        near = queries.data <= radii[owners]
        distances = queries.data[near].astype(np.float64)
        return as_neighborhoods(owners[near], queries.indices[near], distances, len(radii))

    def _checked(self, queries: Matrix) -> Matrix:
        if queries.shape[1] != len(self):
            raise ValueError(
                f"Precomputed distances need a column for each of the {len(self)} fitted rows, "
                f"and these have {queries.shape[1]}."
            )
        if (queries.data if sparse.issparse(queries) else queries).min(initial=0) < 0:
            raise ValueError("Negative values in data passed to precomputed distance matrix.")
        return queries


def _first(lists: Neighborhoods, k: int) -> tuple[Array, Array]:
    fewest = np.diff(lists.starts).min()
    if fewest < k:
        raise ValueError(
            f"{k} neighbors per samples are required, but some samples have only {fewest} in the "
            "precomputed graph. Ask for fewer, or compute the graph with more."
        )
    entries = lists.starts[:-1, None] + np.arange(k)
    return lists.distances[entries], lists.rows[entries]
