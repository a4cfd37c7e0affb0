"""Sparse rows under a metric that needs dense ones: a shard of them is dense at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from nearfold.runtime.arrays import Array, Matrix
from nearfold.runtime.memory import block_rows
from nearfold.runtime.threads import default_jobs
from nearfold.search.blocks import as_neighborhoods
from nearfold.search.index import Index, Neighborhoods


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
        distances, rows = np.empty((count, 0)), np.empty((count, 0), np.intp)
        for start, shard in self._shards(n_jobs):
            more_distances, more_rows = shard.nearest(queries, min(k, len(shard)), n_jobs)
            distances = np.hstack([distances, more_distances])
            rows = np.hstack([rows, more_rows + start])
            best = np.argsort(distances, axis=1, kind="stable")[:, :k]
            distances, rows = (
                np.take_along_axis(distances, best, 1),
                np.take_along_axis(rows, best, 1),
            )
        return distances, rows

    def _within(self, queries: Matrix, radii: Array, n_jobs: int | None) -> Neighborhoods:
        parts = []
        for start, shard in self._shards(n_jobs):
            found = shard.within(queries, radii, n_jobs, in_order=False)
            owners = np.repeat(np.arange(len(radii)), np.diff(found.starts))
            parts.append((owners, found.rows + start, found.distances))
        owners, rows, distances = map(np.concatenate, zip(*parts, strict=True))
        return as_neighborhoods(owners, rows, distances, len(radii))
