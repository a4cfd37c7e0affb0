"""Sparse rows under a metric that needs dense ones: a shard of them is dense at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from nearfold.runtime import Array, Matrix, block_rows, default_jobs
from nearfold.search.blocks import as_neighborhoods
from nearfold.search.index import Index, Neighborhoods

# Each query's distances and rows.
Nearest = tuple[Array, Array]


class ShardedIndex(Index):
    def __init__(self, points: Matrix, build: Callable[[Array], Index]) -> None:
        super().__init__(points)
        self._build = build
        self._geometry = build(points[:1].toarray())._geometry

    def _shards(self, n_jobs: int | None) -> Iterator[tuple[int, Index]]:
        size = block_rows(8 * self.points.shape[1])
        for start in range(0, len(self), size):
            with default_jobs(n_jobs):
                shard = self._build(self.points[start : start + size].toarray())
            yield start, shard

    def _nearest(self, queries: Matrix, k: int, n_jobs: int | None) -> tuple[Array, Array]:
        count = queries.shape[0]
        best: Nearest = np.empty((count, 0)), np.empty((count, 0), np.intp)
        for start, shard in self._shards(n_jobs):
            distances, rows = shard.nearest(queries, min(k, len(shard)), n_jobs)
            best = merge_nearest(best, (distances, rows + start), k)
        return best

    def _within(self, queries: Matrix, radii: Array, n_jobs: int | None) -> Neighborhoods:
        parts = []
        for start, shard in self._shards(n_jobs):
            found = shard.within(queries, radii, n_jobs, in_order=False)
            parts.append(found._replace(rows=found.rows + start))
        return merge_within(*parts)


def merge_nearest(earlier: Nearest, later: Nearest, k: int) -> Nearest:
    """The best `k` from two shards' lists for the same queries. Ties go to the earlier rows."""
    distances, rows = map(np.hstack, zip(earlier, later, strict=True))
    best = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, best, 1), np.take_along_axis(rows, best, 1)


def merge_within(*parts: Neighborhoods) -> Neighborhoods:
    """All that some shards found for the same queries."""
    count = len(parts[0].starts) - 1
    entries = [(np.repeat(np.arange(count), np.diff(part.starts)), *part[1:]) for part in parts]
    owners, rows, distances = map(np.concatenate, zip(*entries, strict=True))
    return as_neighborhoods(owners, rows, distances, count)
