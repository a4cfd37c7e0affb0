"""A k-d tree with a tight box round every node, for data of few dimensions.

Node i has the children 2i and 2i + 1, and the root is node 1. The rows are stored feature by
feature in the order of the leaves. Splits compare (value, row), so that repeated values divide
evenly and the earliest of many duplicates are found without visiting the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from nearfold.kernels.norm import SAFE_HIGH, SAFE_LOW, Norm, add_gap, power, root, row_distance
from nearfold.kernels.ranking import NO_ROW, offer, precedes, with_room
from nearfold.runtime import Array, helper, kernel

_CHUNK = 128  # rows that are partitioned, or measured, in one go
_MOST_SAMPLES = 127

# A search's stack of nodes, their least sums of powers, and the sums of one leaf.
_Work = tuple[Array, Array, Array]


class Tree(NamedTuple):
    columns: Array  # features by places
    order: Array  # the row in each place
    spans: Array  # for each node: its first place, its end, and its earliest row
    axes: Array  # for each inner node, the feature that it splits
    cuts: Array  # and the value at which it does
    boxes: Array  # nodes by (lowest, highest) by features


@helper
def _choose_cut(tree: Tree, start: int, stop: int, sample: Array) -> tuple[int, int]:
    """The widest feature of a sample of the node's rows, and the place of its median."""
    columns, order = tree.columns, tree.order
    count = min(_MOST_SAMPLES, int(math.sqrt(stop - start)) | 1)
    step = (stop - start) // count
    axis, widest = 0, -1.0
    for feature in range(len(columns)):
        low = high = columns[feature, start]
        for place in range(start, stop, step):
            low, high = min(low, columns[feature, place]), max(high, columns[feature, place])
        if high - low > widest:
            axis, widest = feature, high - low
    first = start + step // 2
    for i in range(count):
        sample[i] = columns[axis, first + i * step]
    for i in range(count):
        below = equal = 0
        for j in range(count):
            below += sample[j] < sample[i]
            equal += sample[j] == sample[i]
        if equal > 1 and below <= count // 2 < below + equal:
            for j in range(count):
                earlier = order[first + j * step] < order[first + i * step]
                below += (sample[j] == sample[i]) & earlier
        if below == count // 2:
            return axis, first + i * step
    return axis, first


@helper
def _partition(tree: Tree, start: int, stop: int, axis: int, pivot: int, strays: Array) -> int:
    """Move the rows that precede the pivot to the front, and return where the others start."""
    columns, order = tree.columns, tree.order
    keys = columns[axis]
    cut, cut_row = keys[pivot], order[pivot]
    middle = start
    for place in range(np.uintp(start), np.uintp(stop)):
        middle += precedes(keys[place], order[place], cut, cut_row)
    # Strays are listed without branching, from both sides in turn, then swapped in pairs.
    left, right = np.uintp(start), np.uintp(middle)
    one, chunk = np.uintp(1), np.uintp(_CHUNK)
    while left < np.uintp(middle):
        count, end = np.uintp(0), min(left + chunk, np.uintp(middle))
        for place in range(left, end):
            strays[0, count] = place
            count += np.uintp(not precedes(keys[place], order[place], cut, cut_row))
        left, matched = end, np.uintp(0)
        while matched < count:
            strays[1, matched] = right
            matched += np.uintp(precedes(keys[right], order[right], cut, cut_row))
            right += one
        for feature in range(len(columns)):
            for pair in range(count):
                a, b = strays[0, pair], strays[1, pair]
                columns[feature, a], columns[feature, b] = columns[feature, b], columns[feature, a]
        for pair in range(count):
            a, b = strays[0, pair], strays[1, pair]
            order[a], order[b] = order[b], order[a]
    return middle


@kernel
def split_nodes(tree: Tree, first: int, end: int, levels: int) -> None:
    """Split the nodes from `first` to `end`, and their descendants, `levels` deep."""
    sample, strays = np.empty(_MOST_SAMPLES), np.empty((2, _CHUNK), np.uintp)
    spans = tree.spans
    for level in range(levels):
        for node in range(first << level, end << level):
            start = middle = spans[node, 0]
            stop = spans[node, 1]
            if stop > start:
                axis, pivot = _choose_cut(tree, start, stop, sample)
                tree.axes[node], tree.cuts[node] = axis, tree.columns[axis, pivot]
                middle = _partition(tree, start, stop, axis, pivot, strays)
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop


@kernel
def fit_boxes(tree: Tree, first: int, end: int, levels: int) -> None:
    """Find the boxes and earliest rows of those nodes, from `levels` below them upwards."""
    columns, order, spans, axes, _, boxes = tree
    for level in range(levels, -1, -1):
        for node in range(first << level, end << level):
            if node < len(axes):
                a, b = 2 * node, 2 * node + 1
                spans[node, 2] = min(spans[a, 2], spans[b, 2])
                for feature in range(len(columns)):
                    boxes[node, 0, feature] = min(boxes[a, 0, feature], boxes[b, 0, feature])
                    boxes[node, 1, feature] = max(boxes[a, 1, feature], boxes[b, 1, feature])
                continue
            start, stop, earliest = np.uintp(spans[node, 0]), np.uintp(spans[node, 1]), NO_ROW
            for place in range(start, stop):
                earliest = min(earliest, order[place])
            spans[node, 2] = earliest
            for feature in range(len(columns)):
                low, high = np.inf, -np.inf
                for place in range(start, stop):
                    value = columns[feature, place]
                    low, high = min(low, value), max(high, value)
                boxes[node, 0, feature], boxes[node, 1, feature] = low, high


@kernel
def home_nodes(tree: Tree, queries: Array, levels: int, homes: Array) -> None:
    """The node that each query falls in, `levels` below the root."""
    axes, cuts = tree.axes, tree.cuts
    homes[:] = 1
    for _ in range(levels):
        for q in range(len(queries)):
            node = homes[q]
            homes[q] = 2 * node + (queries[q, axes[node]] >= cuts[node])


@helper
def _box_total(boxes: Array, node: int, queries: Array, q: int, weights: Array, p: float) -> float:
    """No row in the node's box has a smaller sum of powers than this."""
    total = 0.0
    for feature in range(queries.shape[1]):
        value = queries[q, feature]
        gap = max(boxes[node, 0, feature] - value, value - boxes[node, 1, feature], 0.0)
        total = add_gap(total, gap, weights[feature], p)
    return total


@helper
def _cutoff(distance: float, p: float) -> float:
    """No row within `distance` has a larger sum of powers than this."""
    cutoff = power(distance * (1 + 1e-12), p) * (1 + 1e-12)
    return max(cutoff, SAFE_LOW) if cutoff < SAFE_HIGH else np.inf


@helper
def _leaf_totals(
    columns: Array, start: int, count: int, queries: Array, q: int, norm: Norm, totals: Array
) -> None:
    first = np.uintp(start)
    for i in range(count):
        totals[i] = 0.0
    for feature in range(len(columns)):
        value, weight = queries[q, feature], norm.weights[feature]
        if norm.p == 2:  # apart from the other powers, so that it vectorises
            for i in range(np.uintp(count)):
                gap = value - columns[feature, first + i]
                totals[i] += weight * (gap * gap)
        else:
            for i in range(np.uintp(count)):
                totals[i] = add_gap(totals[i], value - columns[feature, first + i], weight, norm.p)


@helper
def _search_one(
    tree: Tree,
    points: Array,
    queries: Array,
    q: int,
    norm: Norm,
    radii: Array,
    work: _Work,
    best: Array,
    rows: Array,
    found: Array,
) -> int:
    """Visit nearer nodes first. Returns the entries added to `found`, or -1 if it is too short."""
    columns, order, spans, axes, _, boxes = tree
    waiting, floors, totals = work
    p, weights, ranking = norm.p, norm.weights, len(radii) == 0
    worst, worst_row = (np.inf if ranking else radii[q]), NO_ROW
    cutoff, n = _cutoff(worst, p), 0
    waiting[0], floors[0], depth = 1, 0.0, 1
    while depth:
        depth -= 1
        node, floor = waiting[depth], floors[depth]
        if floor > cutoff:
            continue
        # Later rows that can at best tie with the worst cannot replace it.
        may_tie = worst == 0 or (floor > cutoff * 0.999 and floor > SAFE_LOW)
        if may_tie and spans[node, 2] > worst_row and root(floor, p) >= worst:
            continue
        if node < len(axes):
            left = _box_total(boxes, 2 * node, queries, q, weights, p)
            right = _box_total(boxes, 2 * node + 1, queries, q, weights, p)
            waiting[depth], floors[depth] = 2 * node + (left <= right), max(left, right)
            waiting[depth + 1], floors[depth + 1] = 2 * node + (left > right), min(left, right)
            depth += 2
            continue
        if not ranking and n + spans[node, 1] - spans[node, 0] > len(found):
            return -1
        for start in range(spans[node, 0], spans[node, 1], _CHUNK):
            count = min(_CHUNK, spans[node, 1] - start)
            _leaf_totals(columns, start, count, queries, q, norm, totals)
            for i in range(count):
                if totals[i] > cutoff:
                    continue
                row, distance = order[start + i], root(totals[i], p)
                if not SAFE_LOW < totals[i] < SAFE_HIGH:
                    distance = row_distance(queries, q, points, row, norm)
                if ranking:
                    offer(best, rows, q, distance, row)
                    worst, worst_row = best[q, 0], rows[q, 0]
                    cutoff = _cutoff(worst, p)
                else:
                    found[n, 0], found[n, 1], found[n, 2] = q, row, distance
                    n += distance <= worst
    return n


@kernel
def search_tree(
    tree: Tree, points: Array, queries: Array, norm: Norm, radii: Array, best: Array, rows: Array
) -> Array:
    """Fill the heaps `best` and `rows` or, given radii, return a table of (query, row, distance).

    The norm has a positive weight for every feature.
    """
    work = np.empty(64, np.intp), np.empty(64), np.empty(_CHUNK)
    found, n, q = np.empty((0, 3)), 0, 0
    while q < len(queries):
        added = _search_one(tree, points, queries, q, norm, radii, work, best, rows, found[n:])
        if added < 0:
            found = with_room(found, len(found) + _CHUNK)
        else:
            n, q = n + added, q + 1
    return found[:n]
