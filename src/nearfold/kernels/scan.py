"""The fused scan: float32 scores rule rows out, and float64 distances rank those that are left."""

import numpy as np

from nearfold.kernels.norm import (
    row_distance,
)
from nearfold.kernels.ranking import with_room
from nearfold.kernels.shortlists import (
    ONE,
    Hits,
    Packed,
    Probe,
    Shortlists,
    hit_members,
    limit_by_least,
    limit_from_distance,
    settle,
    shortlist,
)
from nearfold.kernels.tile import QUERIES, ROWS, STRIP, next_hit
from nearfold.runtime import Array, helper, kernel, trailing_zeros

# Every group of queries passes over this much of the reference while it is in the second cache.
_SLAB_BYTES = 192 * 1024
# Priming scores one part in this many twice, at most. A strip has 64 places, which bounds its k.
_PRIMED_SHARE, _MOST_PRIMED = 4, 48


@helper
def _next_hit(
    lists: Shortlists, packed: Packed, probe: Probe, group: int, start: int, stop: int
) -> int:
    form, p, groups = probe.form, packed.norm.p, probe.groups
    panels, biases, limits = packed.panels, packed.biases, lists.limits
    hit: int = next_hit(
        form, p, groups, group, panels, biases, start, stop, limits, lists.tiles, lists.masks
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
    k: int,
    best: Array,
    rows: Array,
) -> int:
    """Shortlist a slab's rows for a group of queries. Returns how many had to be ranked exactly."""
    stop, ranked = min(start + _slab_size(packed), len(packed.panels)), 0
    while True:
        panel = _next_hit(lists, packed, probe, group, start, stop)
        if panel == stop:
            break
        start, members = panel + STRIP, hit_members(lists.masks)
        while members:
            member, members = trailing_zeros(members), members & (members - 1)
            hits = Hits(group * QUERIES + member, member, panel, 0, len(packed.order))
            ranked += shortlist(lists, packed, probe, hits, k, best, rows)
    return ranked


@helper
def _prime(lists: Shortlists, packed: Packed, probe: Probe, group: int, k: int) -> None:
    """Start from a limit that a few strips prove, and spare the lists their early churn.

    Each place in a strip keeps its least score. Those are of different rows, so the k-th of them
    bounds the k-th of all, and no branch depends on a score.
    """
    n_strips = min(k, (len(packed.panels) - 1) // STRIP // _PRIMED_SHARE)
    if n_strips < 2 or k > _MOST_PRIMED:
        return
    least, tiles = lists.least, lists.tiles
    for strip in range(n_strips):
        if (
            _next_hit(lists, packed, probe, group, strip * STRIP, (strip + 1) * STRIP)
            > strip * STRIP
        ):
            return
        for part in range(STRIP):
            for member in range(QUERIES):
                for row in range(ROWS):
                    score, low = tiles[part, member, row], least[member, part * ROWS + row]
                    least[member, part * ROWS + row] = low if strip and low < score else score
    for member in range(min(QUERIES, len(lists.sizes) - group * QUERIES)):
        limit_by_least(lists, probe, group * QUERIES + member, member, k)


@kernel
def scan_nearest(
    lists: Shortlists,
    packed: Packed,
    probe: Probe,
    patience: float,
    guess: bool,
    best: Array,
    rows: Array,
) -> bool:
    """Fill each query's heap, or give up once the scores have failed to rule out `patience` rows.

    Of rows in a scattered order, the first tenth holds about a tenth of a query's neighbours. With
    `guess`, lists keep only so many and a wide margin, and the scan gives up if that was too few.
    """
    k, slab = best.shape[1], _slab_size(packed)
    for group in range(len(probe.groups)):
        _prime(lists, packed, probe, group, k)
    for start in range(0, len(packed.panels), slab):
        expected = k * (start + slab) / len(packed.panels)
        kept = min(k, int(expected + 5 * expected**0.5) + 8) if guess else k
        for group in range(len(probe.groups)):
            patience -= _scan_slab(lists, packed, probe, group, start, kept, best, rows)
            if patience < 0:
                return False
    settled = True
    for q in range(len(best)):
        settled &= settle(lists, packed, probe, q, best, rows)
    return settled or not guess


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
        start = panel + STRIP
        for member in range(QUERIES):
            q, mask = group * QUERIES + member, lists.masks[member]
            while mask:
                place, mask = panel * ROWS + np.intp(trailing_zeros(mask)), mask & (mask - ONE)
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
        lists.limits[q] = limit_from_distance(probe, q, radii[q], packed.norm.report)
    found, n, slab = np.empty((0, 3)), 0, _slab_size(packed)
    for start in range(0, len(packed.panels), slab):
        for group in range(len(probe.groups)):
            found = with_room(found, n + min(slab, len(packed.panels)) * ROWS * QUERIES)
            n += _gather_slab(lists, packed, probe, group, start, radii, found[n:])
    return found[:n]
