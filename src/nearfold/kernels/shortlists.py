"""The rows that a scan's scores leave in the running, and the limits that rule others out."""

from typing import Any, NamedTuple

import numpy as np

from nearfold.kernels.norm import (
    COSINE,
    SAFE_HIGH,
    SAFE_LOW,
    Norm,
    length_of,
    power,
    reported,
    root,
    row_distance,
)
from nearfold.kernels.ranking import offer_all
from nearfold.kernels.tile import QUERIES, ROWS, STRIP
from nearfold.runtime import Array, helper, trailing_zeros

_SPARE_ROOM = 10
ONE = np.uint64(1)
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
    distances: Array
    rows: Array
    tiles: Array
    masks: Array
    least: Array


class Hits(NamedTuple):
    """A query, its member of the group, the strip's first panel, and the places that count."""

    query: int
    member: int
    panel: int
    first: int
    end: int


def empty_shortlists(probe: Probe, k: int) -> Shortlists:
    count, room = len(probe.queries), 2 * k + _SPARE_ROOM
    limits = np.full(len(probe.groups) * QUERIES, -np.inf, np.float32)
    limits[:count] = _FLOAT32_MAX
    return Shortlists(
        limits,
        sizes=np.zeros(count, np.intp),
        scores=np.empty((count, room), np.float32),
        places=np.empty((count, room), np.intp),
        spare=np.empty((2, max(room, STRIP * ROWS)), np.float32),
        distances=np.empty(room + 3),
        rows=np.empty(room, np.intp),
        tiles=np.empty((STRIP, QUERIES, ROWS), np.float32),
        masks=np.empty(QUERIES, np.uint64),
        least=np.empty((QUERIES, STRIP * ROWS), np.float32),
    )


@helper
def _room(k: int) -> int:
    return 2 * k + _SPARE_ROOM


@helper
def _limit(probe: Probe, q: int, truth: float) -> float:
    """The highest score that a row with T <= `truth` can have, rounded up for float32."""
    estimate = power(probe.high * truth + probe.slacks[q], probe.degree)
    limit = estimate - probe.bases[q]
    limit += abs(limit) * 2e-7 + estimate * 1e-12 + 1e-37
    return limit if limit < _FLOAT32_MAX else _FLOAT32_MAX


@helper
def limit_from_distance(probe: Probe, q: int, distance: float, report: int) -> float:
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
def limit_by_least(lists: Shortlists, probe: Probe, q: int, member: int, k: int) -> None:
    score = _kth_smallest(lists.least, member, STRIP * ROWS, k, lists.spare)
    lists.limits[q] = min(lists.limits[q], _limit_from_score(probe, q, score))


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
def _sum_squares(lists: Shortlists, packed: Packed, probe: Probe, q: int) -> None:
    """Each sum is in the order of features, as in `row_distance`. Four at once wait less."""
    points, order, places, last = packed.points, packed.order, lists.places, lists.sizes[q] - 1
    for entry in range(0, last + 1, 4):
        a, b = np.uintp(order[places[q, entry]]), np.uintp(order[places[q, min(entry + 1, last)]])
        c = np.uintp(order[places[q, min(entry + 2, last)]])
        d = np.uintp(order[places[q, min(entry + 3, last)]])
        of_a = of_b = of_c = of_d = 0.0
        for feature in range(points.shape[1]):
            value = probe.queries[q, feature]
            of_a += (value - points[a, feature]) ** 2
            of_b += (value - points[b, feature]) ** 2
            of_c += (value - points[c, feature]) ** 2
            of_d += (value - points[d, feature]) ** 2
        lists.distances[entry], lists.distances[entry + 1] = of_a, of_b
        lists.distances[entry + 2], lists.distances[entry + 3] = of_c, of_d


@helper
def _rank(
    lists: Shortlists, packed: Packed, probe: Probe, q: int, best: Array, rows: Array
) -> None:
    """Empty a shortlist into the query's heap, at exact distances."""
    p, weights, report = packed.norm
    euclidean = p == 2 and len(weights) == 0
    if euclidean:
        _sum_squares(lists, packed, probe, q)
    # A row with no direction makes a sum of 2, and `row_distance` has a rule for that.
    highest = 1.9 if report == COSINE else SAFE_HIGH
    count, distances, found = lists.sizes[q], lists.distances, lists.rows
    for entry in range(count):
        row = found[entry] = packed.order[lists.places[q, entry]]
        if euclidean and SAFE_LOW < distances[entry] < highest:
            distances[entry] = reported(distances[entry], 2.0, report)
        else:
            distances[entry] = row_distance(probe.queries, q, packed.points, row, packed.norm)
    offer_all(best, rows, q, distances, found, count)
    lists.sizes[q] = 0
    proven = limit_from_distance(probe, q, best[q, 0], packed.norm.report)
    lists.limits[q] = min(lists.limits[q], proven)


@helper
def hit_members(masks: Array) -> int:
    """A bit for each query of the group that the last strip had a row for."""
    members = 0
    for member in range(QUERIES):
        members |= (masks[member] != 0) << member
    return members


@helper
def _make_room(
    lists: Shortlists, packed: Packed, probe: Probe, q: int, k: int, best: Array, rows: Array
) -> int:
    """Trim a full list to `k`. If ties keep it long, rank it, and return how long it was."""
    _trim(lists, probe, q, k)
    size: int = lists.sizes[q]
    if size <= (_room(k) + k) // 2:
        return 0
    _rank(lists, packed, probe, q, best, rows)
    return size


@helper
def shortlist(
    lists: Shortlists,
    packed: Packed,
    probe: Probe,
    hits: Hits,
    k: int,
    best: Array,
    rows: Array,
) -> int:
    """Add a query's hits to its list. Returns how many rows had to be ranked exactly."""
    query, member, panel, first, end = hits
    q = np.uintp(query)
    mask, size, ranked = lists.masks[member], np.uintp(lists.sizes[q]), 0
    while mask:
        bit, mask = trailing_zeros(mask), mask & (mask - ONE)
        score = lists.tiles[bit // np.uint64(ROWS), member, bit % np.uint64(ROWS)]
        place = panel * ROWS + np.intp(bit)
        lists.scores[q, size], lists.places[q, size] = score, place
        size += np.uintp((first <= place) & (place < end) & (score <= lists.limits[q]))
        if np.intp(size) == _room(k):
            lists.sizes[q] = size
            ranked += _make_room(lists, packed, probe, query, k, best, rows)
            size = np.uintp(lists.sizes[q])
    lists.sizes[q] = size
    return ranked


@helper
def settle(
    lists: Shortlists, packed: Packed, probe: Probe, q: int, best: Array, rows: Array
) -> bool:
    """Finish a query's heap. False if a guessed limit may have kept a neighbour out of it."""
    if lists.sizes[q] > best.shape[1]:
        _trim(lists, probe, q, best.shape[1])
    _rank(lists, packed, probe, q, best, rows)
    needed = limit_from_distance(probe, q, best[q, 0], packed.norm.report)
    return bool(np.float32(needed) <= lists.limits[q])
