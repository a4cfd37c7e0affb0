"""The index that scans every row."""

import math
import threading
from typing import Any

import numpy as np

from nearfold.kernels.norm import PLAIN
from nearfold.kernels.ranking import NO_ROW
from nearfold.kernels.scan import Packed, Probe, empty_shortlists, scan_nearest, scan_within
from nearfold.kernels.tile import DOT, HAS_WHOLE_DOT, POWERS, QUERIES, ROWS, SQUARES, WHOLE_DOT
from nearfold.runtime.arrays import Array, Matrix, frozen
from nearfold.runtime.memory import block_rows, require_memory
from nearfold.search.blocks import BlockIndex
from nearfold.search.bounds import WHOLE_LENGTH, bounded_probe, form_for, packed_reach, whole_probe
from nearfold.search.frame import Frame
from nearfold.search.geometry import Geometry


class ScanIndex(BlockIndex):
    """Scores in the quickest form that can tell the rows apart. Every form gives the same answer.

    For Euclidean distances that is a dot product: of integers where the processor has them and no
    outlier coarsens their steps, else of floats. Neither resolves a tight cluster far from the
    centre, so a search that rules out too few rows starts again with squared differences.
    """

    def __init__(self, points: Array, geometry: Geometry) -> None:
        super().__init__(points)
        require_memory(
            points.size * (4 if geometry.keeps_zeros else 12),
            f"Indexing {len(points):,} rows of {points.shape[1]:,} features",
            "Use fewer rows, or reduce the features with PCA first.",
        )
        self._geometry, self._form = geometry, form_for(geometry.p)
        self._placed = geometry.place(points)
        self._frame = Frame(self._placed, geometry)
        reach, lengths = self._frame.measure(self._placed)
        # These two hold what goes with floats under False, and with integers under True.
        self._scales = {False: self._frame.scale_for(reach, packed_reach(geometry.p))}
        self._packs: dict[bool, Packed] = {}
        longest, typical = lengths.max(), lengths[:: len(lengths) // 100 + 1].mean()
        if self._form == DOT and HAS_WHOLE_DOT and 1e-100 < longest < min(1e100, 10 * typical):
            self._scales[True] = self._frame.scale_for(longest, WHOLE_LENGTH)
        self._packing = threading.Lock()
        self._packed(whole=True in self._scales)
        self._largest_block = min(480, max(48, block_rows(32 * self._placed.shape[1])))

    def __reduce__(self) -> tuple[Any, ...]:
        # The panels' shape depends on the processor, so they are packed anew on loading.
        return type(self), (self.points, self._geometry)

    def _cycles(self, k: int) -> float:
        return self._placed.size * (1 if self._form == POWERS else 1 / 16) + 500 * k

    def _block_size(self, count: int, k: int, n_jobs: int | None) -> int:
        return math.ceil(super()._block_size(count, k, n_jobs) / QUERIES) * QUERIES

    def _rank_block(self, queries: Matrix, distances: Array, rows: Array) -> None:
        placed, k = self._geometry.place(queries), rows.shape[1]
        patience = len(rows) * (len(self) / 100 + 200 + 8 * k) if self._form == DOT else np.inf
        for form, most in ((self._first_form(placed), patience), (SQUARES, np.inf)):
            packed, probe = self._packed(form == WHOLE_DOT), self._probe(placed, form)
            if scan_nearest(empty_shortlists(probe, k), packed, probe, most, distances, rows):
                return
            distances[:], rows[:] = np.inf, NO_ROW

    def _gather_block(self, queries: Matrix, radii: Array) -> Array:
        placed = self._geometry.place(queries)
        probe = self._probe(placed, self._first_form(placed))
        if self._form == DOT:
            length = np.median(radii) ** (1 if self._geometry.report == PLAIN else 0.5)
            if np.median(probe.slacks) ** (1 / probe.exponent) > probe.scale * length / 10:
                probe = self._probe(placed, SQUARES)
        packed = self._packed(probe.form == WHOLE_DOT)
        return scan_within(empty_shortlists(probe, 0), packed, probe, radii)

    def _first_form(self, placed: Array) -> int:
        if True not in self._scales:
            return self._form
        longest = self._frame.measure(placed)[1].max() * self._scales[True]
        return WHOLE_DOT if longest < 1.9 * WHOLE_LENGTH else DOT

    def _packed(self, whole: bool) -> Packed:
        """The reference's panels, made when they are first needed."""
        with self._packing:
            if whole not in self._packs:
                order = _scattered(len(self))
                panels, sums = self._frame.pack(
                    self._placed, order, ROWS, self._scales[whole], whole
                )
                if whole:
                    biases = (sums[:, 1] / 2).astype(np.int32).view(np.float32)
                else:
                    biases = (sums[:, 1] if self._form == DOT else -sums[:, 0] / 2).astype(
                        np.float32
                    )
                self._packs[whole] = Packed(
                    self._placed, order, panels, biases, self._geometry.norm
                )
            return self._packs[whole]

    def _probe(self, placed: Array, form: int) -> Probe:
        whole, exact = form == WHOLE_DOT, frozen(placed, np.float64)
        scale, order = self._scales[whole], np.arange(len(placed))
        # Integers are packed negated, as their form needs.
        groups, sums = self._frame.pack(placed, order, QUERIES, -scale if whole else scale, whole)
        if whole:
            return whole_probe(scale, exact, groups, sums[:, 1].ravel()[: len(placed)])
        return bounded_probe(form, self._geometry.p, scale, exact, groups)


def _scattered(count: int) -> Array:
    """The rows in golden-ratio steps. In sorted data, row after row would be the best so far."""
    step = int(count * 0.6180339887) + 1
    while math.gcd(step, count) != 1:
        step += 1
    return np.arange(count) * step % count
