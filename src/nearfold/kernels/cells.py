"""The fused scan over some cells of the reference, for the queries that visit each."""

from typing import NamedTuple

import numpy as np

from nearfold.kernels.shortlists import (
    Hits,
    Packed,
    Probe,
    Shortlists,
    hit_members,
    limit_from_distance,
    settle,
    shortlist,
)
from nearfold.kernels.tile import QUERIES, ROWS, STRIP, next_hit
from nearfold.runtime import Array, helper, kernel, trailing_zeros


class Visits(NamedTuple):
    """Query `queries[i]` visits cell `cells[i]`, and the cells ascend.

    Cell c holds the places from `starts[c]` up to `starts[c + 1]`.
    """

    queries: Array
    cells: Array
    starts: Array


class _Party(NamedTuple):
    """Queries that visit a cell together, packed as one group."""

    queries: Array
    group: Array
    limits: Array


@helper
def _join(party: _Party, member: int, lists: Shortlists, probe: Probe, q: int) -> None:
    group, place = np.uintp(q // QUERIES), np.uintp(q % QUERIES)
    party.queries[member], party.limits[member] = q, lists.limits[q]
    for feature in range(party.group.shape[1]):
        party.group[0, feature, np.uintp(member)] = probe.groups[group, feature, place]


@helper
def _scan_cell(
    party: _Party,
    first: int,
    end: int,
    lists: Shortlists,
    packed: Packed,
    probe: Probe,
    best: Array,
    rows: Array,
) -> int:
    """Shortlist the places from `first` up to `end`. Returns how many had to be ranked exactly."""
    tiles, masks = lists.tiles, lists.masks
    form, p, panels, biases = probe.form, packed.norm.p, packed.panels, packed.biases
    start, stop, k, ranked = first // ROWS, (end + ROWS - 1) // ROWS, best.shape[1], 0
    while True:
        panel = next_hit(
            form, p, party.group, 0, panels, biases, start, stop, party.limits, tiles, masks
        )
        if panel == stop:
            return ranked
        start, members = panel + STRIP, hit_members(masks)
        while members:
            member, members = trailing_zeros(members), members & (members - 1)
            q = party.queries[member]
            hits = Hits(q, member, panel, first, end)
            ranked += shortlist(lists, packed, probe, hits, k, best, rows)
            party.limits[member] = lists.limits[q]


@kernel
def scan_cells(
    lists: Shortlists,
    packed: Packed,
    probe: Probe,
    visits: Visits,
    patience: float,
    best: Array,
    rows: Array,
) -> bool:
    """Offer each query's heap the cells that it visits, or give up as `scan_nearest` does."""
    party = _Party(
        np.empty(QUERIES, np.intp),
        np.zeros((1, packed.panels.shape[1], QUERIES), np.float32),
        np.empty(QUERIES, np.float32),
    )
    for q in range(len(best)):
        lists.limits[q] = limit_from_distance(probe, q, best[q, 0], packed.norm.report)
    visit = 0
    while visit < len(visits.cells):
        cell = visits.cells[visit]
        for member in range(QUERIES):
            if visit < len(visits.cells) and visits.cells[visit] == cell:
                _join(party, member, lists, probe, visits.queries[visit])
                visit += 1
            else:
                party.limits[member] = -np.inf
        first, end = visits.starts[cell], visits.starts[cell + 1]
        patience -= _scan_cell(party, first, end, lists, packed, probe, best, rows)
        if patience < 0:
            return False
    for q in range(len(best)):
        settle(lists, packed, probe, q, best, rows)
    return True
