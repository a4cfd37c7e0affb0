"""Rows sorted into cells, each round a k-means centre."""

import math
import threading

import numpy as np
from scipy import sparse

from nearfold.kernels import (
    PLAIN,
    Probe,
    Visits,
    all_distances,
    empty_shortlists,
    scan_cells,
    scan_nearest,
    scan_within,
)
from nearfold.runtime import Array, block_rows, frozen
from nearfold.search.blocks import Chosen, rank_in_blocks
from nearfold.search.scorer import Layout

# More of either improves the cells by less than it costs.
_ROUNDS, _ROWS_PER_CENTRE = 3, 24


class Cells:
    """Distances to centres are exact, so a query's cells depend on nothing but the query."""

    def __init__(self, layout: Layout, rng: np.random.Generator) -> None:
        self._scorer, points = layout.scorer, layout.points
        self._norm = layout.norm._replace(report=PLAIN)
        self.block_size = min(2048, block_rows(32 * points.shape[1] + 8 * math.sqrt(len(points))))
        count = math.isqrt(len(points))
        sample = frozen(points[rng.choice(layout.order, _ROWS_PER_CENTRE * count, replace=False)])
        self._set_centres(sample[:count])
        for _ in range(_ROUNDS):
            self._set_centres(_means(sample, self.nearest(sample, 1)[1][:, 0]))
        self.own_nearest = self.nearest(points, 1, title="Sorting rows into cells")
        self.homes = self.own_nearest[1][:, 0]
        self.sizes = np.bincount(self.homes, minlength=len(self))
        self._arranged: dict[int, tuple[Layout, Array]] = {}
        self._arranging = threading.Lock()
        self._arrange(layout)

    def __len__(self) -> int:
        return len(self._centres.order)

    def nearest(
        self, placed: Array, count: int, n_jobs: int | None = None, title: str | None = None
    ) -> tuple[Array, Array]:
        """The distances and numbers of each row's `count` nearest centres."""

        def rank(chosen: Chosen, distances: Array, cells: Array) -> None:
            probe = self._scorer.quickest_probe(placed[chosen])
            lists, packed = empty_shortlists(probe, count), self._centres.packed(probe)
            scan_nearest(lists, packed, probe, np.inf, False, distances, cells)

        return rank_in_blocks(rank, len(placed), count, self.block_size, n_jobs, title=title)

    def distances(self, placed: Array) -> Array:
        """From each row to every centre."""
        distances = np.empty((len(placed), len(self)))
        all_distances(frozen(placed, np.float64), self._centres.points, self._norm, distances)
        return distances

    def within(self, probe: Probe, radii: Array) -> tuple[Array, Array]:
        """The queries and cells whose centres lie within those queries' radii."""
        found = scan_within(empty_shortlists(probe, 0), self._centres.packed(probe), probe, radii)
        return found[:, 0].astype(np.intp), found[:, 1].astype(np.intp)

    def scan(
        self,
        layout: Layout,
        probe: Probe,
        visits: tuple[Array, Array],
        patience: float,
        heaps: tuple[Array, Array],
    ) -> bool:
        """For each query and cell in `visits`, offer the query the layout's rows in that cell."""
        (queries, cells), (arranged, starts) = visits, self._arrange(layout)
        order = self.in_order(cells)
        lists = empty_shortlists(probe, heaps[0].shape[1])
        sorted_visits = Visits(queries[order], cells[order], starts)
        return scan_cells(lists, arranged.packed(probe), probe, sorted_visits, patience, *heaps)

    def in_order(self, cells: Array) -> Array:
        """The order that sorts some cells' numbers. NumPy sorts 16-bit integers in linear time."""
        return np.argsort(cells.astype(np.min_scalar_type(len(self))), kind="stable")

    def _set_centres(self, centres: Array) -> None:
        self._centres = Layout(self._scorer, frozen(centres), np.arange(len(centres)), self._norm)

    def _arrange(self, layout: Layout) -> tuple[Layout, Array]:
        """A layout's rows cell by cell, and where each cell starts."""
        size = len(layout.order)  # an index's layouts differ only in how many copies they keep
        with self._arranging:
            if size not in self._arranged:
                order = layout.order[self.in_order(self.homes[layout.order])]
                starts = np.searchsorted(self.homes[order], np.arange(len(self) + 1))
                arranged = Layout(self._scorer, layout.points, order, layout.norm)
                self._arranged[size] = arranged, starts
            return self._arranged[size]


def _means(points: Array, cells: Array) -> Array:
    """The mean of each cell that has rows."""
    _, cells, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    shares = sparse.csr_array((1 / sizes[cells], (cells, np.arange(len(cells)))))
    return np.asarray(shares @ points, dtype=points.dtype)
