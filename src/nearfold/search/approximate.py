"""The index that scans only the cells likely to hold a query's neighbours."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from nearfold.kernels import PLAIN, Probe
from nearfold.runtime import Array, Matrix, default_jobs
from nearfold.search.blocks import Chosen, rank_in_blocks
from nearfold.search.cells import Cells
from nearfold.search.geometry import Geometry
from nearfold.search.recall import least_reach, sample_size
from nearfold.search.scan import ScanIndex
from nearfold.search.scorer import Layout

# To visit more of the rows than this is no quicker than to scan them all.
_WORTHWHILE_SHARE = 0.5
# The sample's exact lists run this far past k, as a vote asks for a few more.
_SPARE = 4
# The smallest batch whose recall is checked, and the most of its queries that are sampled.
_LEAST_AUDITED, _AUDIT = 100, 200


class _Setting(NamedTuple):
    reach: float
    recall: float


class ApproximateIndex(ScanIndex):
    """A query first scans its nearest cell, whose centre is c away, and finds a k-th distance r.

    It then visits every cell whose centre is within hypot(c, reach * r). So queries near a border,
    or far from all the rows, visit more cells. `reach` is tuned for each k on a sample of rows.
    """

    def __init__(self, points: Array, geometry: Geometry, recall: float) -> None:
        super().__init__(points, geometry)
        self._wanted, rng = recall, np.random.default_rng(0)
        self._cells = Cells(self._layout(), rng)
        self._sample = points[rng.choice(len(self), sample_size(recall), replace=False)]
        self._truth = np.empty((len(self._sample), 0), np.intp)
        self._settings: dict[int, _Setting | None] = {}
        self._tuning = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.points, self._geometry, self._wanted)

    def recall(self, k: int) -> float:
        setting = self._setting(k + 1)
        return 1.0 if setting is None else setting.recall

    def _nearest(self, queries: Matrix, k: int, n_jobs: int | None) -> tuple[Array, Array]:
        with default_jobs(n_jobs):
            setting = self._setting(k)
            if setting is not None:
                setting = self._audited(setting, queries, k)
            if setting is None:
                return super()._nearest(queries, k, n_jobs)
            placed = self._placed if queries is self.points else self._geometry.place(queries)
            return self._search(placed, k, setting.reach)

    def _search(self, placed: Array, k: int, reach: float | None) -> tuple[Array, Array]:
        """With no `reach`, the search ends after the first cells."""
        cells, n_first = self._cells, self._first_count(k)
        own = placed is self._placed and n_first == 1
        gaps, firsts = cells.own_nearest if own else cells.nearest(placed, n_first)

        def rank(chosen: Chosen, distances: Array, rows: Array) -> None:
            first, heaps = firsts[chosen], (distances, rows)

            def attempt(layout: Layout, probe: Probe, patience: float) -> bool:
                visits = np.arange(len(first)).repeat(n_first), first.ravel()
                done = cells.scan(layout, probe, visits, patience, heaps)
                if reach is None or not done:
                    return done
                radii = np.hypot(gaps[chosen, 0], reach * self._length(distances[:, 0]))
                owners, further = cells.within(probe, radii)
                new = (further[:, None] != first[owners]).all(axis=1)
                return cells.scan(layout, probe, (owners[new], further[new]), patience, heaps)

            self._persist(attempt, placed[chosen], distances, rows)

        size = max(1, cells.block_size // math.ceil(k / 64))
        return rank_in_blocks(rank, len(placed), k, size, order=cells.in_order(firsts[:, 0]))

    def _first_count(self, k: int) -> int:
        """Enough cells that they nearly always hold `k` rows."""
        return math.ceil(3 * k * len(self._cells) / len(self))

    def _length(self, distances: Array) -> Array:
        return distances if self._norm.report == PLAIN else np.sqrt(distances)

    def _setting(self, k: int) -> _Setting | None:
        """None where the exact scan is as quick."""
        if self._first_count(k) > _WORTHWHILE_SHARE * len(self._cells) / 2:
            return None
        k = max(k, 2)
        with self._tuning:
            if k not in self._settings:
                if self._truth.shape[1] < k:
                    self._truth = super()._nearest(self._sample, k + _SPARE, None)[1]
                # The first of a list is the row itself, which says nothing of other queries.
                self._settings[k] = self._tune(*self._needs(self._sample, k, self._truth[:, 1:k]))
            return self._settings[k]

    def _audited(self, setting: _Setting, queries: Matrix, k: int) -> _Setting | None:
        """Tune anew for a batch unlike the rows, if a sample of it falls short of the recall."""
        count = queries.shape[0]
        if count < _LEAST_AUDITED or queries is self.points:
            return setting
        sample = queries[np.random.default_rng(0).choice(count, min(count, _AUDIT), replace=False)]
        of_cells, of_neighbors = self._needs(sample, k, super()._nearest(sample, k, None)[1])
        if (of_neighbors <= setting.reach).mean() >= self._wanted:
            return setting
        return self._tune(of_cells, of_neighbors)

    def _needs(self, queries: Matrix, k: int, neighbors: Array) -> tuple[Array, Array]:
        """The reach at which each query visits each cell, and so finds each of its neighbours."""
        placed = self._geometry.place(queries)
        lengths = self._length(self._search(placed, k, None)[0][:, -1:])
        gaps = self._cells.distances(placed)
        least = gaps.min(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            needs = np.sqrt(gaps - least) * np.sqrt(gaps + least) / lengths
        needs[gaps == least] = 0
        return needs, np.take_along_axis(needs, self._cells.homes[neighbors], axis=1)

    def _tune(self, of_cells: Array, of_neighbors: Array) -> _Setting | None:
        reach = least_reach(of_neighbors, self._wanted)
        if ((of_cells <= reach) @ self._cells.sizes).mean() > _WORTHWHILE_SHARE * len(self):
            return None
        return _Setting(reach, float((of_neighbors <= reach).mean()))
