"""The fused scan: float32 scores rule rows out, and float64 distances rank those that are left."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nearfold.kernels.norm import Norm, length_of, power, root, row_distance
from nearfold.kernels.ranking import offer, with_room
from nearfold.kernels.tile import QUERIES, ROWS, next_hit
from nearfold.runtime.arrays import Array
from nearfold.runtime.jit import helper, kernel

# Every group of queries passes over this much of the reference while it is in the second cache.
_SLAB_BYTES = 192 * 1024
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Packed(NamedTuple):
    """The reference, ready to scan. Place `i` of the panels holds `points[order[i]]`."""

    points: Array
    order: Array
    panels: Array
    biases: Array
    norm: Norm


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


class Shortlists(NamedTuple):
    """For each query, the places of rows that scored within its limit; and room to work in."""

    limits: Array
    sizes: Array
    scores: Array
    places: Array
    spare: Array
    tile: Array
    masks: Array


def empty_shortlists(probe: Probe, k: int) -> Shortlists:
    count, room = len(probe.queries), 2 * k + 10
    limits = np.full(len(probe.groups) * QUERIES, -np.inf, np.float32)
    limits[:count] = _FLOAT32_MAX
    return Shortlists(
        limits,
        sizes=np.zeros(count, np.intp),
        scores=np.empty((count, room), np.float32),
        places=np.empty((count, room), np.intp),
        spare=np.empty((2, room), np.float32),
        tile=np.empty((QUERIES, ROWS), np.float32),
        masks=np.empty(QUERIES, np.int64),
    )


@helper
def _limit(probe: Probe, q: int, truth: float) -> float:
    """The highest score that a row with T <= `truth` can have, rounded up for float32."""
    estimate = power(probe.high * truth + probe.slacks[q], probe.degree)
    limit = estimate - probe.bases[q]
    limit += abs(limit) * 2e-7 + estimate * 1e-12 + 1e-37
    return limit if limit < _FLOAT32_MAX else _FLOAT32_MAX


@helper
def _limit_from_distance(probe: Probe, q: int, distance: float, report: int) -> float:
    return _limit(probe, q, power(probe.scale * length_of(distance, report), probe.exponent))


@helper
def _limit_from_score(probe: Probe, q: int, score: float) -> float:
    """The highest score of a row that may be as near as the one that scored `score`."""
    estimate = root(max(0.0, score + abs(score) * 2e-7 + probe.bases[q]), probe.degree)
    return _limit(probe, q, (estimate + probe.slacks[q]) / probe.low)


@helper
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
        fewer: Any = np.intp(below)
        more: Any = np.intp(above)
        if k <= fewer:
            count = fewer
        elif k <= count - more:
            return float(pivot)
        else:
            k, count = k - count + more, more
            for entry in range(count):
                spare[0, entry] = spare[1, entry]


@helper
def _trim(lists: Shortlists, probe: Probe, q: int, k: int) -> None:
    """Lower a query's limit to what its k-th score proves, and drop the entries over it."""
    scores, places, count = lists.scores, lists.places, lists.sizes[q]
    proven = _limit_from_score(probe, q, _kth_smallest(scores, q, count, k, lists.spare))
    limit = lists.limits[q] = min(lists.limits[q], proven)
    kept = np.uintp(0)
    for entry in range(count):
        score = scores[q, entry]
        scores[q, kept], places[q, kept] = score, places[q, entry]
        kept += np.uintp(score <= limit)
    lists.sizes[q] = kept


@helper
def _rank(
    lists: Shortlists, packed: Packed, probe: Probe, q: int, best: Array, rows: Array
) -> None:
    """Empty a shortlist into the query's heap, at exact distances."""
    for entry in range(lists.sizes[q]):
        row = packed.order[lists.places[q, entry]]
        offer(best, rows, q, row_distance(probe.queries, q, packed.points, row, packed.norm), row)
    lists.sizes[q] = 0
    proven = _limit_from_distance(probe, q, best[q, 0], packed.norm.report)
    lists.limits[q] = min(lists.limits[q], proven)


@helper
def _next_hit(
    lists: Shortlists, packed: Packed, probe: Probe, group: int, start: int, stop: int
) -> int:
    form, p, groups = probe.form, packed.norm.p, probe.groups
    panels, biases, limits = packed.panels, packed.biases, lists.limits
    hit: int = next_hit(
        form, p, groups, group, panels, biases, start, stop, limits, lists.tile, lists.masks
    )
    return hit


@helper
def _slab_size(packed: Packed) -> int:
    return int(_SLAB_BYTES // (4 * ROWS * packed.panels.shape[1]) + 1)


@helper
def _scan_slab(
    lists: Shortlists,
    packed: Packed,
    probe: Probe,
    group: int,
    start: int,
    best: Array,
    rows: Array,
) -> int:
    """Shortlist a slab's rows for a group of queries. Returns how many had to be ranked exactly.

    A full list is trimmed. If that frees too little room, it is ranked and emptied.
    """
    scores, places, sizes, tile, masks = (
        lists.scores,
        lists.places,
        lists.sizes,
        lists.tile,
        lists.masks,
    )
    k, room, ranked = best.shape[1], scores.shape[1], 0
    stop = min(start + _slab_size(packed), len(packed.panels))
    while True:
        panel = _next_hit(lists, packed, probe, group, start, stop)
        if panel == stop:
            break
        start, members = panel + 1, 0
        for member in range(QUERIES):
            members |= (masks[member] != 0) << member
        while members:
            member, members = trailing_zeros(members), members & (members - 1)
            q, mask = group * QUERIES + member, masks[member]
            while mask:
                lane, mask = trailing_zeros(mask), mask & (mask - 1)
                place = panel * ROWS + lane
                scores[q, sizes[q]], places[q, sizes[q]] = tile[member, lane], place
                sizes[q] += place < len(packed.order)
                if sizes[q] == room:
                    _trim(lists, probe, q, k)
                    if sizes[q] > (room + k) // 2:
                        ranked += sizes[q]
                        _rank(lists, packed, probe, q, best, rows)
    return ranked


@kernel
def scan_nearest(
    lists: Shortlists, packed: Packed, probe: Probe, patience: float, best: Array, rows: Array
) -> bool:
    """Fill each query's heap. Give up once the scores have failed to rule out `patience` rows."""
    for start in range(0, len(packed.panels), _slab_size(packed)):
        for group in range(len(probe.groups)):
            patience -= _scan_slab(lists, packed, probe, group, start, best, rows)
        if patience < 0:
            return False
    for q in range(len(best)):
        if lists.sizes[q] > best.shape[1]:
            _trim(lists, probe, q, best.shape[1])
        _rank(lists, packed, probe, q, best, rows)
    return True


@helper
def _gather_slab(
    lists: Shortlists,
    packed: Packed,
    probe: Probe,
    group: int,
    start: int,
    radii: Array,
    found: Array,
) -> int:
    stop, n = min(start + _slab_size(packed), len(packed.panels)), 0
    while True:
        panel = _next_hit(lists, packed, probe, group, start, stop)
        if panel == stop:
            break
        start = panel + 1
        for member in range(QUERIES):
            q, mask = group * QUERIES + member, lists.masks[member]
            while mask:
                place, mask = panel * ROWS + trailing_zeros(mask), mask & (mask - 1)
                if place < len(packed.order):
                    row = packed.order[place]
                    distance = row_distance(probe.queries, q, packed.points, row, packed.norm)
                    found[n, 0], found[n, 1], found[n, 2] = q, row, distance
                    n += distance <= radii[q]
    return n


@kernel
def scan_within(lists: Shortlists, packed: Packed, probe: Probe, radii: Array) -> Array:
    """A table of (query, row, distance) for the rows within each query's radius."""
    for q in range(len(radii)):
        lists.limits[q] = _limit_from_distance(probe, q, radii[q], packed.norm.report)
    found, n, slab = np.empty((0, 3)), 0, _slab_size(packed)
    for start in range(0, len(packed.panels), slab):
        for group in range(len(probe.groups)):
            found = with_room(found, n + min(slab, len(packed.panels)) * ROWS * QUERIES)
            n += _gather_slab(lists, packed, probe, group, start, radii, found[n:])
    return found[:n]
