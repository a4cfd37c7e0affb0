"""Search among sparse rows, in time that follows the features which rows share.

A sum of powers is that of the query, plus that of the row, plus a correction for each feature
that both have. That estimate cancels badly, so it only rules rows out.
"""

from typing import NamedTuple

import numpy as np

from nearfold.kernels.norm import (
    COSINE,
    PLAIN,
    SAFE_HIGH,
    SAFE_LOW,
    Norm,
    add_gap,
    length_of,
    power,
    reported,
    root,
)
from nearfold.kernels.ranking import offer, with_room
from nearfold.runtime import Array, helper, kernel


class Lines(NamedTuple):
    """Compressed rows or columns, each with ascending, distinct indices."""

    starts: Array
    indices: Array
    values: Array


@helper
def _merged_total(
    a: Lines, i: int, b: Lines, j: int, weights: Array, p: float, unit: float, cutoff: float
) -> float:
    """The sum of powers of the differences over `unit`, abandoned once it passes `cutoff`."""
    here, here_end, there, there_end = a.starts[i], a.starts[i + 1], b.starts[j], b.starts[j + 1]
    total, past = 0.0, np.iinfo(np.int64).max
    while (here < here_end or there < there_end) and total <= cutoff:
        ours = a.indices[here] if here < here_end else past
        theirs = b.indices[there] if there < there_end else past
        gap = a.values[here] if ours <= theirs else 0.0
        gap -= b.values[there] if theirs <= ours else 0.0
        here, there = here + (ours <= theirs), there + (theirs <= ours)
        weight = weights[min(ours, theirs)] if len(weights) else 1.0
        if weight > 0:
            total = add_gap(total, gap / unit, min(weight, 1.0) if p == np.inf else weight, p)
    return total


@helper
def _distance(a: Lines, i: int, b: Lines, j: int, norm: Norm, width: int, cutoff: float) -> float:
    """What `row_distance` gives for the dense rows, or infinity if that is beyond the cutoff."""
    p, weights, report = norm
    if report == COSINE:
        ours, theirs = a.indices[a.starts[i]], b.indices[b.starts[j]]
        if (ours == width - 1) != (theirs == width - 1):
            return 1.0
    total = _merged_total(a, i, b, j, weights, p, 1.0, cutoff)
    if total > cutoff:
        return np.inf
    if SAFE_LOW < total < SAFE_HIGH or report != PLAIN:
        return reported(total, p, report)
    largest = _merged_total(a, i, b, j, weights, np.inf, 1.0, np.inf)
    if largest == 0 or largest == np.inf:
        return largest
    return largest * root(_merged_total(a, i, b, j, weights, p, largest, np.inf), p)


@kernel
def own_totals(lines: Lines, norm: Norm) -> Array:
    """Each row's sum of powers."""
    totals = np.zeros(len(lines.starts) - 1)
    for row in range(len(totals)):
        for entry in range(lines.starts[row], lines.starts[row + 1]):
            weight = norm.weights[lines.indices[entry]] if len(norm.weights) else 1.0
            totals[row] = add_gap(totals[row], lines.values[entry], weight, norm.p)
    return totals


@helper
def _floors(
    columns: Lines, totals: Array, queries: Lines, q: int, own: float, norm: Norm, floors: Array
) -> None:
    """For each row, a number that its sum of powers with the query is not below, or NaN."""
    p = norm.p
    if p == np.inf:
        for row in range(len(totals)):
            floors[row] = abs(totals[row] - own) * (1 - 1e-12)
        return
    # Rounding loses a few parts in 2^53, for each feature, of the largest term: 2^p times these.
    kept = 1 - 1e-15 * 2**p * (len(columns.starts) + p)
    for row in range(len(totals)):
        floors[row] = (totals[row] + own) * kept if totals[row] + own < SAFE_HIGH else np.nan
    for entry in range(queries.starts[q], queries.starts[q + 1]):
        feature, value = queries.indices[entry], queries.values[entry]
        weight = norm.weights[feature] if len(norm.weights) else 1.0
        shared = range(np.uintp(columns.starts[feature]), np.uintp(columns.starts[feature + 1]))
        if p == 2:
            factor = 2 * weight * value
            for place in shared:
                floors[np.uintp(columns.indices[place])] -= factor * columns.values[place]
        else:
            alone = power(abs(value), p)
            for place in shared:
                other = np.float64(columns.values[place])
                change = power(abs(value - other), p) - alone - power(abs(other), p)
                floors[np.uintp(columns.indices[place])] += weight * change


@helper
def _cutoff(distance: float, norm: Norm) -> float:
    cutoff = power(length_of(distance, norm.report), norm.p)
    return cutoff + SAFE_LOW if cutoff < SAFE_HIGH else np.inf


@kernel
def search_sparse(
    points: Lines,
    columns: Lines,
    totals: Array,
    queries: Lines,
    norm: Norm,
    radii: Array,
    best: Array,
    rows: Array,
) -> Array:
    """Fill the heaps `best` and `rows` or, given radii, return (query, row, distance) lines."""
    ranking, width = len(radii) == 0, len(columns.starts) - 1
    own, floors = own_totals(queries, norm), np.empty(len(totals))
    found, n = np.empty((0, 3)), 0
    for q in range(len(own)):
        _floors(columns, totals, queries, q, own[q], norm, floors)
        if not ranking:
            found = with_room(found, n + len(totals))
        cutoff = np.inf if ranking else _cutoff(radii[q], norm)
        if ranking:
            # The rows with the lowest floors are likely neighbours: they give a first cutoff.
            for row in range(len(totals)):
                if not floors[row] >= best[q, 0]:
                    offer(best, rows, q, floors[row], row)
            cutoff = 0.0
            for place in range(best.shape[1]):
                row, distance = rows[q, place], np.inf
                if row < len(totals):
                    distance = _distance(queries, q, points, row, norm, width, np.inf)
                cutoff = max(cutoff, _cutoff(distance, norm))
                best[q, place], rows[q, place] = np.inf, np.iinfo(np.intp).max
        for row in range(len(totals)):
            if floors[row] > cutoff:
                continue
            distance = _distance(queries, q, points, row, norm, width, cutoff)
            if ranking:
                offer(best, rows, q, distance, row)
                cutoff = min(cutoff, _cutoff(best[q, 0], norm))
            else:
                found[n, 0], found[n, 1], found[n, 2] = q, row, distance
                n += distance <= radii[q]
    return found[:n]
