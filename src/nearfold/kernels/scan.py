"""The fused scan: float32 scores rule rows out, and float64 distances rank those that are left."""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nearfold.kernels.norm import Norm, length_of, power, root, row_distance
from nearfold.kernels.ranking import offer, with_room
from nearfold.kernels.tile import QUERIES, ROWS, score_tile
from nearfold.runtime.arrays import Array
from nearfold.runtime.jit import kernel

# Every group of queries passes over this much of the reference while it is in the second cache.
_SLAB_BYTES = 192 * 1024
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Packed(NamedTuple):
    """The reference, ready to scan. Place `i` of the panels holds `points[order[i]]`."""

    points: Array
    order: Array
    panels: Array
    biases: Array


class Probe(NamedTuple):
    """Packed queries, and how far their scores can be from the truth.

    With T = (scale * norm of the difference) ** exponent, and E = (score + base) ** (1 / degree),
    it is proven that  low * T - slack <= E <= high * T + slack.
    """

    queries: Array
    groups: Array
    form: int
    bases: Array
    slacks: Array
    scale: float
    exponent: float
    degree: float
    low: float
    high: float


@kernel
def pack(
    points: Array, order: Array, centre: Array, factors: Array, panels: Array, sums: Array
) -> None:
    """Centre and scale `points[order]` into zeroed panels, which hold rows feature by feature.

    `sums` gets the sum of each packed row and the sum of its squares.
    """
    height = panels.shape[2]
    for panel in range(len(panels)):
        for lane in range(min(height, len(order) - panel * height)):
            row = order[panel * height + lane]
            for feature in range(points.shape[1]):
                value = (points[row, feature] - centre[feature]) * factors[feature]
                panels[panel, feature, lane] = value
        for feature in range(points.shape[1]):
            for lane in range(height):
                value = np.float64(panels[panel, feature, lane])
                sums[panel, 0, lane] += value
                sums[panel, 1, lane] += value * value


@kernel(inline=True)
def _limit(probe: Probe, q: int, truth: float) -> float:
    """The highest score that a row with T <= `truth` can have, rounded up for float32."""
    estimate = power(probe.high * truth + probe.slacks[q], probe.degree)
    limit = estimate - probe.bases[q]
    limit += abs(limit) * 2e-7 + estimate * 1e-12 + 1e-37
    return limit if limit < _FLOAT32_MAX else _FLOAT32_MAX


@kernel
def _limit_from_distance(probe: Probe, q: int, distance: float, report: int) -> float:
    return _limit(probe, q, power(probe.scale * length_of(distance, report), probe.exponent))


@kernel
def _limit_from_score(probe: Probe, q: int, score: float) -> float:
    """The highest score of a row that may be as near as the one that scored `score`."""
    estimate = root(max(0.0, score + probe.bases[q]), probe.degree)
    return _limit(probe, q, (estimate + probe.slacks[q]) / probe.low)


@kernel
def _kth_smallest(scores: Array, q: int, count: int, k: int, spare: Array) -> float:
    """Quickselect between the two rows of `spare`, with no branch that depends on the data."""
    for entry in range(count):
        spare[0, entry] = scores[q, entry]
    while True:
        a, b, c = spare[0, 0], spare[0, count // 2], spare[0, count - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        below = above = np.uintp(0)
        for entry in range(count):
            score = spare[0, entry]
            spare[0, below] = spare[1, above] = score
            below += np.uintp(score < pivot)
            above += np.uintp(score > pivot)
        if k <= np.intp(below):
            count = np.intp(below)
        elif k <= count - np.intp(above):
            return float(pivot)
        else:
            k, count = k - count + np.intp(above), np.intp(above)
            for entry in range(count):
                spare[0, entry] = spare[1, entry]


@kernel
def _trim(scores: Array, places: Array, q: int, count: int, limit: float) -> int:
    """Drop the entries of a shortlist that score over `limit`, and count those left."""
    kept = 0
    for entry in range(count):
        score = scores[q, entry]
        scores[q, kept], places[q, kept] = score, places[q, entry]
        kept += score <= limit
    return kept


@kernel
def _rank(
    packed: Packed, probe: Probe, norm: Norm, q: int, places: Array, distances: Array, rows: Array
) -> None:
    for place in places:
        row = packed.order[place]
        offer(distances, rows, q, row_distance(probe.queries, q, packed.points, row, norm), row)


@kernel
def scan_nearest(
    packed: Packed, probe: Probe, norm: Norm, patience: float, distances: Array, rows: Array
) -> bool:
    """Fill each query's heap. Give up once the scores have failed to rule out `patience` rows.

    Rows within a query's limit join its shortlist. A full list is trimmed by the limit that its
    k-th score proves. If that frees too little room, the list is ranked exactly and emptied.
    """
    panels, biases, groups, size = packed.panels, packed.biases, probe.groups, len(packed.order)
    count, k = distances.shape
    room = 2 * k + 10
    scores, places = np.empty((count, room), np.float32), np.empty((count, room), np.intp)
    spare = np.empty((2, room), np.float32)
    listed = np.empty(count, np.intp)
    limits = np.empty(len(groups) * QUERIES, np.float32)
    for q in range(len(limits)):
        limits[q] = _FLOAT32_MAX if q < count else -np.inf
    listed[:] = 0
    tile, masks = np.empty((QUERIES, ROWS), np.float32), np.empty(QUERIES, np.int64)

    slab = math.ceil(_SLAB_BYTES / (4 * ROWS * panels.shape[1]))
    for first in range(0, len(panels), slab):
        for group in range(len(groups)):
            for panel in range(first, min(first + slab, len(panels))):
                if not score_tile(
                    probe.form, norm.p, groups, group, panels, biases, panel, limits, tile, masks
                ):
                    continue
                members = 0
                for member in range(QUERIES):
                    members |= (masks[member] != 0) << member
                while members:
                    member = trailing_zeros(members)
                    members &= members - 1
                    q, mask = group * QUERIES + member, masks[member]
                    while mask:
                        lane = trailing_zeros(mask)
                        mask &= mask - 1
                        place, n = panel * ROWS + lane, listed[q]
                        scores[q, n], places[q, n] = tile[member, lane], place
                        n += place < size
                        if n == room:
                            kth = _kth_smallest(scores, q, n, k, spare)
                            limits[q] = min(limits[q], _limit_from_score(probe, q, kth))
                            n = _trim(scores, places, q, n, limits[q])
                            if n > (room + k) // 2:
                                _rank(packed, probe, norm, q, places[q, :n], distances, rows)
                                exact = _limit_from_distance(probe, q, distances[q, 0], norm.report)
                                limits[q], patience, n = min(limits[q], exact), patience - n, 0
                        listed[q] = n
        if patience < 0:
            return False

    for q in range(count):
        n = listed[q]
        if n > k:
            kth = _kth_smallest(scores, q, n, k, spare)
            n = _trim(scores, places, q, n, _limit_from_score(probe, q, kth))
        _rank(packed, probe, norm, q, places[q, :n], distances, rows)
    return True


@kernel
def scan_within(packed: Packed, probe: Probe, norm: Norm, radii: Array) -> Array:
    """A table of (query, row, distance) for the rows within each query's radius."""
    panels, biases, groups, order = packed.panels, packed.biases, probe.groups, packed.order
    limits = np.empty(len(groups) * QUERIES, np.float32)
    limits[:] = -np.inf
    for q in range(len(radii)):
        limits[q] = _limit_from_distance(probe, q, radii[q], norm.report)
    tile, masks = np.empty((QUERIES, ROWS), np.float32), np.empty(QUERIES, np.int64)
    found, n = np.empty((0, 3)), 0

    slab = math.ceil(_SLAB_BYTES / (4 * ROWS * panels.shape[1]))
    for first in range(0, len(panels), slab):
        for group in range(len(groups)):
            found = with_room(found, n + min(slab, len(panels)) * ROWS * QUERIES)
            for panel in range(first, min(first + slab, len(panels))):
                if not score_tile(
                    probe.form, norm.p, groups, group, panels, biases, panel, limits, tile, masks
                ):
                    continue
                for member in range(QUERIES):
                    q, mask = group * QUERIES + member, masks[member]
                    while mask:
                        place = panel * ROWS + trailing_zeros(mask)
                        mask &= mask - 1
                        if place < len(order):
                            row = order[place]
                            distance = row_distance(probe.queries, q, packed.points, row, norm)
                            found[n, 0], found[n, 1], found[n, 2] = q, row, distance
                            n += distance <= radii[q]
    return found[:n]
