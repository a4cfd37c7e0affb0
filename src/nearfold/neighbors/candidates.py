"""Lists of neighbours long enough to hold every row tied at the k-th distance."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfold.kernels import TIE_TOLERANCE, ties_are_listed
from nearfold.runtime import Array, Matrix, block_rows, in_memory, take_rows
from nearfold.search import Index, PrecomputedIndex, without_self

# A few rows past the k-th cost little, and settle most chance ties without a second search.
SPARE_PLACES = 3
WIDENING = 8
# Rounding turns a scaled or shifted copy a little, and no tolerance is relative to 0.
SAME_DIRECTION = TIE_TOLERANCE**2 / 2
# A distance, a row and a weight, and the copies made on the way.
_BYTES_PER_PLACE = 48


class Candidates(NamedTuple):
    """Lists of rows, nearest first. List i belongs to query `owners[i]`.

    Equal queries may share a list, so query `positions[j]` reads list `lists[j]`. `left_out` says
    that the queries are the index's own rows. `batch` holds the first distances found for the
    queries from `batch_start` on, so that a weight function sees them together, ties or no ties.
    """

    distances: Array
    rows: Array
    owners: Array
    positions: Array
    lists: Array | slice
    left_out: bool
    batch: Array
    batch_start: int
    # What `rows` and `owners` are positions in.
    points: Matrix
    queries: Matrix


def find_candidates(
    index: Index, queries: Matrix, k: int, n_jobs: int | None = None
) -> Iterator[Candidates]:
    """Yield every query once, in blocks of bounded size and in no fixed order.

    `queries=None` stands for the index's own rows, each leaving itself out.
    """
    return iter(_Search(index, queries, k, n_jobs))


class _Search:
    """If `lists_self`, a list holds its query's own row until handed out, and `k` counts it."""

    def __init__(self, index: Index, queries: Matrix, k: int, n_jobs: int | None) -> None:
        self.index, self.n_jobs = index, n_jobs
        self.left_out = queries is None
        self.queries = index.points if self.left_out else queries
        # A query can list every row, unless it is a row of a sparse graph.
        self.room = np.full(self.queries.shape[0], len(index))
        self.lists_self = self.left_out
        if isinstance(index, PrecomputedIndex) and sparse.issparse(self.queries):
            if self.left_out:
                self.queries, self.lists_self = _off_diagonal(self.queries), False
            self.room = np.diff(self.queries.indptr)
        self.k = k + self.lists_self

    def __iter__(self) -> Iterator[Candidates]:
        # With less room than k, the index is left to say what is wrong.
        width = max(self.k, min(self.k + SPARE_PLACES, int(self.room.min())))
        for batch in _split(np.arange(len(self.room)), width):
            distances, rows, done = self._search(batch, width)
            distances, rows = self._others(distances, rows, batch)
            shared = self.left_out, distances, batch[0], self.index.points, self.queries
            whole = Candidates(distances, rows, batch, batch, slice(None), *shared)
            if done.all():
                yield whole
                continue
            if done.any():
                yield _one_each(whole, batch[done], distances[done], rows[done])
            for pending in _split(batch[~done], self._row_length()):
                yield from self._settle(pending, width, whole)

    def _settle(self, pending: Array, width: int, whole: Candidates) -> Iterator[Candidates]:
        """Where ties are many, so are equal queries: search once for each set of them."""
        originals = pending[_first_equal_rows(in_memory(take_rows(self.queries, pending)))]
        for owners, distances, rows in self._widen(np.unique(originals), width):
            answered = np.isin(originals, owners)
            positions, lists = pending[answered], np.searchsorted(owners, originals[answered])
            if not self.left_out:
                yield Candidates(distances, rows, owners, positions, lists, *whole[5:])
                continue
            for part in _split(np.arange(len(positions)), rows.shape[1]):
                own, shared = positions[part], lists[part]
                yield _one_each(whole, own, *self._others(distances[shared], rows[shared], own))

    def _widen(self, pending: Array, width: int) -> Iterator[tuple[Array, Array, Array]]:
        while len(pending):
            width = min(WIDENING * width, int(self.room[pending].min()))
            unsettled = []
            for part in _split(pending, width):
                distances, rows, done = self._search(part, width)
                if done.any():
                    yield part[done], distances[done], rows[done]
                unsettled.append(part[~done])
            pending = np.concatenate(unsettled)

    def _search(self, positions: Array, width: int) -> tuple[Array, Array, Array]:
        """The lists at ascending `positions`, and which of them hold all their ties."""
        first, last = positions[0], positions[-1]
        if len(positions) == len(self.room):
            block = self.queries
        elif len(positions) == last - first + 1:
            block = self.queries[first : last + 1]
        else:
            block = take_rows(self.queries, positions)
        distances, rows = self.index.nearest(block, width, self.n_jobs)
        if self.index.angular:
            distances[distances <= SAME_DIRECTION] = 0
        done = ties_are_listed(distances, self.k) | (self.room[positions] <= width)
        return distances, rows, done

    def _others(self, distances: Array, rows: Array, own: Array) -> tuple[Array, Array]:
        return without_self(distances, rows, own) if self.lists_self else (distances, rows)

    def _row_length(self) -> float:
        return float(self.queries.size / len(self.room))


def _one_each(whole: Candidates, positions: Array, distances: Array, rows: Array) -> Candidates:
    return whole._replace(distances=distances, rows=rows, owners=positions, positions=positions)


def _off_diagonal(graph: Matrix) -> Matrix:
    entries = graph.tocoo()
    kept = entries.row != entries.col
    places = entries.row[kept], entries.col[kept]
    return sparse.csr_array((entries.data[kept], places), shape=graph.shape)


def _first_equal_rows(points: Matrix) -> list[int]:
    if sparse.issparse(points):
        spans = (slice(*ends) for ends in pairwise(points.indptr))
        keys = (points.indices[span].tobytes() + points.data[span].tobytes() for span in spans)
    else:
        keys = (row.tobytes() for row in points)
    firsts: dict[bytes, int] = {}
    return [firsts.setdefault(key, number) for number, key in enumerate(keys)]


def _split(positions: Array, width: float) -> Iterator[Array]:
    size = block_rows(_BYTES_PER_PLACE * width)
    return (positions[start : start + size] for start in range(0, len(positions), size))
