"""The part of a search that the indexes share: split the queries, then gather what was found."""

import math
from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from nearfold.errors import argument_name
from nearfold.kernels import NO_ROW, put_in_order
from nearfold.runtime import (
    Array,
    Matrix,
    block_rows,
    iter_blocks,
    map_blocks,
    require_memory,
    thread_count,
)
from nearfold.search.index import Index, Neighborhoods

_TITLE = "Finding neighbours"
# Rough costs, in processor cycles: below the first a thread is not worth starting, and above the
# second Ctrl-C has to wait too long.
_LEAST_CYCLES, _MOST_CYCLES = 1e6, 1.5e9

# Kernels that serve both kinds of search are given these for the kind that is not wanted.
NO_RADII = np.empty(0)
NO_HEAPS = (np.empty((0, 0)), np.empty((0, 0), np.intp))

# Which of the queries make a block.
Chosen = slice | Array


class BlockIndex(Index):
    """An index that answers queries a block at a time, on threads."""

    # The most queries that make a good block.
    _largest_block = 480

    @abstractmethod
    def _cycles(self, k: int) -> float:
        """Roughly what one query costs."""

    @abstractmethod
    def _rank_block(self, queries: Matrix, distances: Array, rows: Array) -> None:
        """Offer candidates to the empty heaps `distances` and `rows`."""

    @abstractmethod
    def _gather_block(self, queries: Matrix, radii: Array) -> Array:
        """A table of (query, row, distance), in any order."""

    def _query_order(self, queries: Matrix, n_jobs: int | None) -> Array | None:
        """A better order to answer the queries in than their own, if there is one."""
        return None

    def _nearest(self, queries: Matrix, k: int, n_jobs: int | None) -> tuple[Array, Array]:
        def rank(chosen: Chosen, distances: Array, rows: Array) -> None:
            self._rank_block(queries[chosen], distances, rows)

        count, order = queries.shape[0], self._query_order(queries, n_jobs)
        return rank_in_blocks(rank, count, k, self._block_size(count, k, n_jobs), n_jobs, order)

    def _within(self, queries: Matrix, radii: Array, n_jobs: int | None) -> Neighborhoods:
        def search(block: slice) -> Neighborhoods:
            owners, rows, distances = self._gather_block(queries[block], radii[block]).T
            return as_neighborhoods(owners, rows, distances, len(radii[block]))

        count, parts, held = len(radii), [], 0
        size = min(self._block_size(count, 1, n_jobs), max(48, block_rows(len(self))))
        for part in iter_blocks(search, count, size, n_jobs, _TITLE):
            parts.append(part)
            held += len(part.rows)
            remedy = f"Use a smaller {argument_name('radius')}."
            require_memory(16 * held, f"Listing over {held:,} neighbours", remedy)
        return join_neighborhoods(parts)

    def _block_size(self, count: int, k: int, n_jobs: int | None) -> int:
        cycles = self._cycles(k)
        size = min(self._largest_block, block_rows(40 * k), max(12, _MOST_CYCLES / cycles))
        if count * cycles > 2 * _LEAST_CYCLES:
            # Equal blocks, the same number for each thread.
            threads = thread_count(n_jobs)
            even = count / (threads * math.ceil(count / (threads * size)))
            size = min(size, max(even, _LEAST_CYCLES / cycles))
        return math.ceil(size)


def rank_in_blocks(
    rank: Callable[[Chosen, Array, Array], object],
    count: int,
    k: int,
    size: int,
    n_jobs: int | None = None,
    order: Array | None = None,
    title: str | None = _TITLE,
) -> tuple[Array, Array]:
    """Have `rank` fill the heaps of `count` queries, `size` at a time in `order`, and sort them."""
    distances, rows = np.empty((count, k)), np.empty((count, k), np.intp)

    def search(block: slice) -> None:
        chosen = block if order is None else order[block]
        heaps = empty_heaps(block.stop - block.start, k)
        rank(chosen, *heaps)
        put_in_order(*heaps)
        distances[chosen], rows[chosen] = heaps

    map_blocks(search, count, size, n_jobs, title)
    return distances, rows


def empty_heaps(count: int, k: int) -> tuple[Array, Array]:
    return np.full((count, k), np.inf), np.full((count, k), NO_ROW)


def entries_within(distances: Array, radii: Array) -> tuple[Array, Array, Array]:
    """The queries, rows and values of the entries of a matrix that are within their radii."""
    entries = np.flatnonzero(distances <= radii[:, None])
    owners = entries // distances.shape[1]
    return owners, entries - owners * distances.shape[1], distances.ravel()[entries]


def as_neighborhoods(owners: Array, rows: Array, distances: Array, count: int) -> Neighborhoods:
    """The lists of `count` queries, from their entries in any order."""
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], np.arange(count + 1))
    return Neighborhoods(starts, rows[order].astype(np.intp), distances[order])


def join_neighborhoods(parts: list[Neighborhoods]) -> Neighborhoods:
    """The lists of consecutive blocks of queries, as one."""
    sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    return Neighborhoods(
        np.cumsum(sizes),
        np.concatenate([np.empty(0, np.intp), *(part.rows for part in parts)]),
        np.concatenate([np.empty(0), *(part.distances for part in parts)]),
    )
