"""Packing rows and queries in the quickest form that can tell the rows apart."""

import threading

import numpy as np

from nearfold.kernels import (
    DOT,
    HAS_WHOLE_DOT,
    QUERIES,
    ROWS,
    SQUARES,
    WHOLE_DOT,
    Norm,
    Packed,
    Probe,
)
from nearfold.runtime import Array, frozen
from nearfold.search.bounds import WHOLE_LENGTH, bounded_probe, form_for, packed_reach, whole_probe
from nearfold.search.frame import Frame
from nearfold.search.geometry import Geometry

# A stray lies this many times further out than nine rows in ten, and few rows are strays.
_STRAY_LENGTH, _STRAY_SHARE = 8, 1 / 200


class Scorer:
    """Every form gives the same answer.

    For Euclidean distances the quickest is a dot product, of integers where the processor has
    them. It does not resolve a tight cluster far from the centre; squared differences do. The
    `strays` would coarsen the steps of every other row, so they are never packed.
    """

    def __init__(self, placed: Array, geometry: Geometry) -> None:
        self._p, self.form = geometry.p, form_for(geometry.p)
        self._frame = Frame(placed, geometry)
        reach, lengths = self._frame.measure(placed)
        sample = np.sort(lengths[:: len(lengths) // 100 + 1])
        furthest = _STRAY_LENGTH * float(sample[len(sample) * 9 // 10])
        far = lengths > furthest
        compact = 1e-100 < furthest < 1e100 and far.sum() <= _STRAY_SHARE * len(far) + 1
        self.strays = np.flatnonzero(far & compact)
        if compact:
            reach = lengths[~far].max()
        # What goes with floats is under False, and what goes with integers under True.
        self._scales = {False: self._frame.scale_for(reach, packed_reach(geometry.p))}
        if compact and self.form == DOT and HAS_WHOLE_DOT:
            self._scales[True] = self._frame.scale_for(reach, WHOLE_LENGTH)

    @property
    def has_whole(self) -> bool:
        return True in self._scales

    def quickest_probe(self, placed: Array) -> Probe:
        if self.has_whole:
            longest = self._frame.measure(placed)[1].max() * self._scales[True]
            if longest < 1.9 * WHOLE_LENGTH:
                return self.probe(placed, WHOLE_DOT)
        return self.probe(placed, self.form)

    def finest_probe(self, placed: Array) -> Probe:
        return self.probe(placed, SQUARES if self.form == DOT else self.form)

    def probe(self, placed: Array, form: int) -> Probe:
        whole, exact = form == WHOLE_DOT, frozen(placed, np.float64)
        scale, order = self._scales[whole], np.arange(len(placed))
        # Integers are packed negated, as their form needs.
        groups, sums = self._frame.pack(placed, order, QUERIES, -scale if whole else scale, whole)
        if whole:
            return whole_probe(scale, exact, groups, sums[:, 1].ravel()[: len(placed)])
        return bounded_probe(form, self._p, scale, exact, groups)

    def pack(self, points: Array, order: Array, norm: Norm, whole: bool) -> Packed:
        panels, sums = self._frame.pack(points, order, ROWS, self._scales[whole], whole)
        if whole:
            biases = (sums[:, 1] / 2).astype(np.int32).view(np.float32)
        else:
            biases = (sums[:, 1] if self.form == DOT else -sums[:, 0] / 2).astype(np.float32)
        return Packed(points, order, panels, biases, norm)


class Layout:
    """The rows `points[order]`, packed at once for the quickest form, and for others on demand."""

    def __init__(self, scorer: Scorer, points: Array, order: Array, norm: Norm) -> None:
        self.scorer, self.points, self.order, self.norm = scorer, points, order, norm
        self._packs = {scorer.has_whole: scorer.pack(points, order, norm, scorer.has_whole)}
        self._packing = threading.Lock()

    def packed(self, probe: Probe) -> Packed:
        whole = probe.form == WHOLE_DOT
        with self._packing:
            if whole not in self._packs:
                self._packs[whole] = self.scorer.pack(self.points, self.order, self.norm, whole)
            return self._packs[whole]
