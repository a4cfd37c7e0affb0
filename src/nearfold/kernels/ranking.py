"""Keeping each query's best rows: nearest first, and equal distances by row.

While a search runs, row `q` of `distances` and `rows` is a heap with its worst entry in place 0,
first filled with infinity and `NO_ROW`. A short one is kept sorted, which is quicker.
"""

import numpy as np

from nearfold.runtime import Array, helper, kernel

NO_ROW = np.iinfo(np.intp).max
_SHORT = 40


@helper
def precedes(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (row < other_row))


@helper
def _sink(distances: Array, rows: Array, q: int, size: int, distance: float, row: int) -> None:
    place, child = 0, 1
    while child < size:
        right = min(child + 1, size - 1)
        child += precedes(distances[q, child], rows[q, child], distances[q, right], rows[q, right])
        if not precedes(distance, row, distances[q, child], rows[q, child]):
            break
        distances[q, place], rows[q, place] = distances[q, child], rows[q, child]
        place, child = child, 2 * child + 1
    distances[q, place], rows[q, place] = distance, row


@helper
def offer(distances: Array, rows: Array, q: int, distance: float, row: int) -> None:
    """Put a row in place of query `q`'s worst, if it is better."""
    k = distances.shape[1]
    if not precedes(distance, row, distances[q, 0], rows[q, 0]):
        return
    if k > _SHORT:
        _sink(distances, rows, q, k, distance, row)
        return
    place, after = np.uintp(0), np.uintp(1)  # unsigned indices need no check for wrapping round
    while after < np.uintp(k) and precedes(distance, row, distances[q, after], rows[q, after]):
        distances[q, place], rows[q, place] = distances[q, after], rows[q, after]
        place, after = after, after + np.uintp(1)
    distances[q, place], rows[q, place] = distance, row


@helper
def offer_all(distances: Array, rows: Array, q: int, gaps: Array, found: Array, count: int) -> None:
    """Offer `count` different rows. A few fill an empty list quickest by counting who precedes."""
    k = distances.shape[1]
    if not (k <= count <= _SHORT and rows[q, k - 1] == NO_ROW):
        for entry in range(count):
            offer(distances, rows, q, gaps[entry], found[entry])
        return
    for entry in range(count):
        distance, row, before = gaps[entry], found[entry], 0
        for other in range(count):
            before += precedes(gaps[other], found[other], distance, row)
        if before < k:
            distances[q, k - 1 - before], rows[q, k - 1 - before] = distance, row


@kernel
def put_in_order(distances: Array, rows: Array) -> None:
    """Turn every heap into an ascending list."""
    k = distances.shape[1]
    for q in range(len(distances)):
        if k > _SHORT:
            for last in range(k - 1, 0, -1):
                distance, row = distances[q, last], rows[q, last]
                distances[q, last], rows[q, last] = distances[q, 0], rows[q, 0]
                _sink(distances, rows, q, last, distance, row)
        else:
            for low in range(k // 2):
                high = k - 1 - low
                distances[q, low], distances[q, high] = distances[q, high], distances[q, low]
                rows[q, low], rows[q, high] = rows[q, high], rows[q, low]


@kernel
def offer_matrix(matrix: Array, distances: Array, rows: Array) -> None:
    """Offer each query every entry of its row of `matrix`."""
    for q in range(len(matrix)):
        for row in range(matrix.shape[1]):
            if matrix[q, row] <= distances[q, 0]:
                offer(distances, rows, q, matrix[q, row], row)


@kernel
def with_room(found: Array, needed: int) -> Array:
    """A radius search's table of (query, row, distance), grown to hold `needed` entries."""
    if needed <= len(found):
        return found
    grown = np.empty((2 * needed, 3))
    for entry in range(len(found)):
        for column in range(3):
            grown[entry, column] = found[entry, column]
    return grown
