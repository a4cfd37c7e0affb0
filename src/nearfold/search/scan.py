"""The index that scans every row."""

import math
from typing import Any

import numpy as np

from nearfold.kernels.ranking import NO_ROW
from nearfold.kernels.scan import Packed, Probe, empty_shortlists, pack, scan_nearest, scan_within
from nearfold.kernels.tile import DOT, POWERS, QUERIES, ROWS, SQUARES
from nearfold.runtime.arrays import Array, Matrix, frozen
from nearfold.runtime.memory import block_rows, require_memory
from nearfold.runtime.threads import map_blocks
from nearfold.search.blocks import BlockIndex
from nearfold.search.bounds import bounded_probe, form_for, packed_reach
from nearfold.search.geometry import Geometry, typical_row


class ScanIndex(BlockIndex):
    def __init__(self, points: Array, geometry: Geometry) -> None:
        super().__init__(points)
        require_memory(
            points.size * (4 if geometry.keeps_zeros else 12),
            f"Indexing {len(points):,} rows of {points.shape[1]:,} features",
            "Use fewer rows, or reduce the features with PCA first.",
        )
        self._geometry, self._form = geometry, form_for(geometry.p)
        placed = geometry.place(points)
        self._centre = typical_row(placed)
        self._scale, self._factors = _scaling(placed, self._centre, geometry)
        order = _scattered(len(placed))
        panels, sums = self._pack(placed, order, ROWS)
        biases = sums[:, 1] if self._form == DOT else -sums[:, 0] / 2
        self._packed = Packed(placed, order, panels, biases.astype(np.float32), geometry.norm)
        self._largest_block = min(480, max(48, block_rows(32 * placed.shape[1])))

    def __reduce__(self) -> tuple[Any, ...]:
        # The panels' shape depends on the processor, so they are packed anew on loading.
        return type(self), (self.points, self._geometry)

    def _cycles(self, k: int) -> float:
        return self._packed.panels.size * (1 if self._form == POWERS else 1 / 12) + 500 * k

    def _block_size(self, count: int, k: int, n_jobs: int | None) -> int:
        return math.ceil(super()._block_size(count, k, n_jobs) / QUERIES) * QUERIES

    def _rank_block(self, queries: Matrix, distances: Array, rows: Array) -> None:
        # Dot products cannot tell rows apart in a tight cluster far from the centre. Differences
        # can, but take up to twice as long, so they are the second attempt.
        patience = len(rows) * (len(self) / 100 + 200) if self._form == DOT else np.inf
        for form, most in ((self._form, patience), (SQUARES, np.inf)):
            probe = self._probe(queries, form)
            lists = empty_shortlists(probe, rows.shape[1])
            if scan_nearest(lists, self._packed, probe, most, distances, rows):
                return
            distances[:], rows[:] = np.inf, NO_ROW

    def _gather_block(self, queries: Matrix, radii: Array) -> Array:
        probe = self._probe(queries, self._form)
        if self._form == DOT and np.median(probe.slacks) > np.median(radii * self._scale) ** 2 / 20:
            probe = self._probe(queries, SQUARES)
        return scan_within(empty_shortlists(probe, 0), self._packed, probe, radii)

    def _probe(self, queries: Matrix, form: int) -> Probe:
        placed = self._geometry.place(queries)
        groups, _ = self._pack(placed, np.arange(len(placed)), QUERIES)
        return bounded_probe(
            form, self._geometry.p, self._scale, frozen(placed, np.float64), groups
        )

    def _pack(self, placed: Array, order: Array, height: int) -> tuple[Array, Array]:
        count, width = math.ceil(len(order) / height), placed.shape[1]
        panels, sums = _aligned_zeros((count, width, height)), np.zeros((count, 2, height))

        def pack_block(block: slice) -> None:
            part = order[block.start * height : block.stop * height]
            pack(placed, part, self._centre, self._factors, panels[block], sums[block])

        map_blocks(pack_block, count, block_rows(32 * width * height))
        return panels, sums


def _scaling(placed: Array, centre: Array, geometry: Geometry) -> tuple[float, Array]:
    """The scale that suits float32, and each feature's factor: that scale with its weight."""
    p, factors = geometry.p, np.ones(len(centre))
    if len(geometry.weights):
        factors = geometry.weights if p == np.inf else geometry.weights ** (1 / p)

    def reach_of(block: slice) -> float:
        above, below = placed[block].max(axis=0) - centre, centre - placed[block].min(axis=0)
        return float((np.maximum(above, below) * factors).max())

    reach = max(map_blocks(reach_of, len(placed), block_rows(32 * len(centre))))
    if not reach < np.inf:
        raise ValueError("The differences between rows overflow float64. Scale the data down.")
    scale = min(packed_reach(p) / reach, 1e300 / max(1, factors.max())) if reach else 1.0
    return scale, scale * factors


def _scattered(count: int) -> Array:
    """The rows in golden-ratio steps. In sorted data, row after row would be the best so far."""
    step = int(count * 0.6180339887) + 1
    while math.gcd(step, count) != 1:
        step += 1
    return np.arange(count) * step % count


def _aligned_zeros(shape: tuple[int, int, int]) -> Array:
    """Float32 zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    buffer = np.zeros(size + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)
