"""The index for a Dask array: each chunk is indexed where it lies, and their lists are merged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from nearfold.runtime import (
    Array,
    Lazy,
    Matrix,
    Task,
    in_memory,
    is_lazy,
    literal,
    merged,
    row_chunks,
    stacked,
    task,
)
from nearfold.search.blocks import join_neighborhoods
from nearfold.search.index import Index, Neighborhoods
from nearfold.search.sharded import Nearest, merge_nearest, merge_within


@dataclass
class Shard:
    """The index of the rows from `start` on."""

    search: Index
    start: int

    def __sizeof__(self) -> int:
        # Dask moves whichever it thinks smaller, the shard or the queries.
        points = self.search.points
        return 2 * int((points.data if sparse.issparse(points) else points).nbytes)

    def nearest(self, queries: Matrix, k: int) -> Nearest:
        k = min(k, len(self.search))
        if not queries.shape[0]:
            return np.empty((0, k)), np.empty((0, k), np.intp)
        distances, rows = self.search.nearest(queries, k)
        return distances, rows + self.start

    def within(self, queries: Matrix, radii: Array) -> Neighborhoods:
        if not queries.shape[0]:
            return join_neighborhoods([])
        found = self.search.within(queries, radii, in_order=False)
        return found._replace(rows=found.rows + self.start)

    def recall(self, k: int) -> float:
        return self.search.recall(k)


class DistributedIndex(Index):
    """`points` comes from `held_by_workers`. Queries may be a Dask array too."""

    def __init__(self, points: Lazy, build: Callable[[Matrix], Index]) -> None:
        import dask

        super().__init__(points)
        self._build = build
        self._geometry = build(in_memory(points[:1]))._geometry
        make, starts = task(_shard), np.cumsum([0, *points.chunks[0][:-1]]).tolist()
        builder, chunks = literal(build), zip(row_chunks(points), starts, strict=True)
        self._shards = dask.persist(*(make(builder, rows, start) for rows, start in chunks))

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle outlives the cluster, so it holds the rows themselves.
        return self._build, (in_memory(self.points),)

    def recall(self, k: int) -> float:
        return float(merged(min, [task(Shard.recall)(each, k) for each in self._shards]).compute())

    def plan_nearest(self, queries: Task, k: int) -> Task:
        """What `nearest` gives for a chunk of queries, not yet computed."""
        lists = [task(Shard.nearest)(shard, queries, k) for shard in self._shards]
        return merged(partial(merge_nearest, k=k), lists)

    def plan_within(self, queries: Task, radii: Task) -> Task:
        """The same for `within`, with each list in any order."""
        lists = [task(Shard.within)(shard, queries, radii) for shard in self._shards]
        return merged(merge_within, lists)

    def _nearest(self, queries: Matrix, k: int, n_jobs: int | None) -> Nearest:
        import dask

        found = dask.compute(*(self.plan_nearest(chunk, k) for chunk in _chunks(queries)))
        distances, rows = map(np.vstack, zip(*found, strict=True))
        return distances, rows

    def _within(self, queries: Matrix, radii: Array, n_jobs: int | None) -> Neighborhoods:
        import dask

        ends = np.cumsum(queries.chunks[0] if is_lazy(queries) else [len(radii)])[:-1]
        chunks = zip(_chunks(queries), map(literal, np.split(radii, ends)), strict=True)
        return join_neighborhoods(list(dask.compute(*(self.plan_within(*each) for each in chunks))))


def held_by_workers(X: Lazy) -> Lazy:
    """X, computed and left on the workers, in chunks of whole rows, of known sizes, none empty."""
    import dask

    chunks = dask.persist(*row_chunks(X))
    outlines = dask.compute(*map(task(_outline), chunks))
    kept = [(chunk, *rest) for chunk, rest in zip(chunks, outlines, strict=True) if rest[0]]
    if not kept:
        raise ValueError("The Dask array has no rows to fit.")
    chunks, sizes, empties = zip(*kept, strict=True)
    return stacked(chunks, sizes, empties[0])


def _outline(rows: Matrix) -> tuple[int, Matrix]:
    return rows.shape[0], rows[:0]


def _shard(build: Callable[[Matrix], Index], rows: Matrix, start: int) -> Shard:
    return Shard(build(rows), start)


def _chunks(queries: Matrix) -> list[Task]:
    return row_chunks(queries) if is_lazy(queries) else [literal(queries)]
