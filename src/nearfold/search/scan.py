"""The index that scans every row."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from nearfold.kernels import (
    DOT,
    NO_ROW,
    PLAIN,
    POWERS,
    QUERIES,
    WHOLE_DOT,
    Probe,
    all_distances,
    empty_shortlists,
    offer_rows,
    scan_nearest,
    scan_within,
)
from nearfold.runtime import (
    Array,
    Matrix,
    block_rows,
    default_jobs,
    frozen,
    map_blocks,
    require_memory,
    thread_count,
)
from nearfold.search.blocks import (
    BlockIndex,
    Chosen,
    as_neighborhoods,
    empty_heaps,
    entries_within,
    rank_in_blocks,
)
from nearfold.search.bounds import form_for
from nearfold.search.copies import earlier_copies
from nearfold.search.geometry import Geometry
from nearfold.search.index import Neighborhoods
from nearfold.search.scorer import Layout, Scorer

# Packing the rows costs about as much as measuring all of them for this many queries.
_PACKING_QUERIES = 4
# For so few values in queries times rows, packing the queries costs more than it saves.
_FEW_VALUES = 200_000
# Measuring so many values for one query pays for starting threads.
_VALUES_TO_SHARE = 2_000_000

# Fills the heaps from a layout, or says False: it met over so many rows that it could not rule out.
Attempt = Callable[[Layout, Probe, float], bool]


class ScanIndex(BlockIndex):
    """Packs its rows once enough queries have come to pay for that, and measures them till then."""

    def __init__(self, points: Array, geometry: Geometry) -> None:
        super().__init__(points)
        require_memory(
            points.size * (4 if geometry.keeps_zeros else 12),
            f"Indexing {len(points):,} rows of {points.shape[1]:,} features",
            "Use fewer rows, or reduce the features with PCA first.",
        )
        self._geometry, self._norm, self._placed = geometry, geometry.norm, geometry.place(points)
        self._largest_block = min(480, max(48, block_rows(32 * self._placed.shape[1])))
        self._lock = threading.Lock()
        self._queries_seen = 0
        self._all_rows: Layout | None = None
        # A number of copies, and the layout that holds no more than that of any row.
        self._thinned: tuple[int, Layout] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # The panels' shape depends on the processor, so they are packed anew on loading.
        return type(self), (self.points, self._geometry)

    def _cycles(self, k: int) -> float:
        return self._placed.size * (1 if form_for(self._norm.p) == POWERS else 1 / 16) + 500 * k

    def _block_size(self, count: int, k: int, n_jobs: int | None) -> int:
        return math.ceil(super()._block_size(count, k, n_jobs) / QUERIES) * QUERIES

    def _nearest(self, queries: Matrix, k: int, n_jobs: int | None) -> tuple[Array, Array]:
        count = queries.shape[0]
        if self._packs_for(count, n_jobs):
            return super()._nearest(queries, k, n_jobs)
        placed = frozen(self._geometry.place(queries), np.float64)
        contenders = self._contenders(placed, k, n_jobs)

        def measure(chosen: Chosen, distances: Array, rows: Array) -> None:
            offer_rows(placed[chosen], self._placed, contenders, self._norm, distances, rows)

        size = _FEW_VALUES // (len(contenders) * self._placed.shape[1] + 1) + 1
        return rank_in_blocks(measure, count, k, size, n_jobs)

    def _contenders(self, placed: Array, k: int, n_jobs: int | None) -> Array:
        """Rows that include each query's `k` nearest. Threads share the rows of a large index."""
        everything = np.arange(len(self))
        if self._placed.size < _VALUES_TO_SHARE or k > len(self) / 100:
            return everything

        def best_of(block: slice) -> Array:
            distances, rows = empty_heaps(len(placed), k)
            offer_rows(placed, self._placed, everything[block], self._norm, distances, rows)
            return np.asarray(rows[rows != NO_ROW])

        size = math.ceil(len(self) / thread_count(n_jobs))
        return np.unique(np.concatenate(map_blocks(best_of, len(self), size, n_jobs)))

    def _within(self, queries: Matrix, radii: Array, n_jobs: int | None) -> Neighborhoods:
        if self._packs_for(len(radii), n_jobs):
            return super()._within(queries, radii, n_jobs)
        entries = self._measure_within(self._geometry.place(queries), self._placed, radii)
        return as_neighborhoods(*entries, len(radii))

    def _packs_for(self, count: int, n_jobs: int | None) -> bool:
        """Whether `count` more queries are worth scoring. If so, the rows are now packed."""
        self._queries_seen += count
        early = self._all_rows is None and self._queries_seen <= _PACKING_QUERIES
        if early or count * self._placed.size <= _FEW_VALUES:
            return False
        with default_jobs(n_jobs):
            self._layout()
        return True

    def _measure_within(
        self, placed: Array, points: Array, radii: Array
    ) -> tuple[Array, Array, Array]:
        distances = np.empty((len(placed), len(points)))
        all_distances(frozen(placed, np.float64), frozen(points), self._norm, distances)
        return entries_within(distances, radii)

    def _rank_block(self, queries: Matrix, distances: Array, rows: Array) -> None:
        def attempt(layout: Layout, probe: Probe, patience: float) -> bool:
            lists, guess = empty_shortlists(probe, rows.shape[1]), patience < np.inf
            return scan_nearest(
                lists, layout.packed(probe), probe, patience, guess, distances, rows
            )

        self._persist(attempt, self._geometry.place(queries), distances, rows)

    def _persist(self, attempt: Attempt, placed: Array, distances: Array, rows: Array) -> None:
        """Rows that scores cannot rule out are copies of each other, or need finer scores."""
        (count, k), scorer = rows.shape, self._layout().scorer
        patience = count * (len(self) / 200 + 100 + 4 * k) + len(self)
        layout, probe = self._thinnest(k), scorer.quickest_probe(placed)
        while not attempt(layout, probe, patience):
            distances[:], rows[:] = np.inf, NO_ROW
            tried, layout = layout, self._thin(k)
            if len(layout.order) != len(tried.order):
                continue
            if probe.form == WHOLE_DOT:
                probe = scorer.probe(placed, DOT)
            else:
                probe, patience = scorer.finest_probe(placed), np.inf
        if len(scorer.strays):
            offer_rows(probe.queries, self._placed, scorer.strays, self._norm, distances, rows)

    def _gather_block(self, queries: Matrix, radii: Array) -> Array:
        placed, layout = self._geometry.place(queries), self._layout()
        probe, strays = layout.scorer.quickest_probe(placed), layout.scorer.strays
        if layout.scorer.form == DOT:
            length = np.median(radii) ** (1 if self._geometry.report == PLAIN else 0.5)
            if np.median(probe.slacks) ** (1 / probe.exponent) > probe.scale * length / 10:
                probe = layout.scorer.finest_probe(placed)
        found = scan_within(empty_shortlists(probe, 0), layout.packed(probe), probe, radii)
        if not len(strays):
            return found
        owners, near, distances = self._measure_within(placed, self._placed[strays], radii)
        return np.vstack([found, np.column_stack([owners, strays[near], distances])])

    def _layout(self) -> Layout:
        with self._lock:
            if self._all_rows is None:
                scorer, order = Scorer(self._placed, self._geometry), _scattered(len(self))
                order = order[np.isin(order, scorer.strays, invert=True)]
                self._all_rows = Layout(scorer, self._placed, order, self._norm)
            return self._all_rows

    def _thinnest(self, k: int) -> Layout:
        """The smallest layout yet made that holds any query's `k` nearest rows."""
        thinned = self._thinned
        return thinned[1] if thinned is not None and thinned[0] >= k else self._layout()

    def _thin(self, k: int) -> Layout:
        """Equal distances go by row, so only the first `k` copies of a row can be found."""
        layout = self._layout()
        with self._lock:
            if self._thinned is None or self._thinned[0] < k:
                order = layout.order[earlier_copies(self._placed)[layout.order] < k]
                if len(order) < len(layout.order):
                    layout = Layout(layout.scorer, self._placed, order, self._norm)
                self._thinned = k, layout
            return self._thinned[1]


def _scattered(count: int) -> Array:
    """The rows in golden-ratio steps. In sorted data, row after row would be the best so far."""
    step = int(count * 0.6180339887) + 1
    while math.gcd(step, count) != 1:
        step += 1
    return np.arange(count) * step % count
