"""Stand-ins for unknown dissimilarities: the shortest detours by way of known ones."""

import numpy as np

from nearfold.runtime import Array, kernel


@kernel
def with_detours(matrix: Array, source: int) -> Array:
    """A row of a symmetric matrix, with each NaN replaced by a path's length, or by infinity.

    This is Dijkstra's method among the unknown entries alone, so a few of them cost little.
    """
    lengths, waiting = np.empty(len(matrix)), np.empty(len(matrix), np.int64)
    count = 0
    for row in range(len(matrix)):
        lengths[row] = matrix[source, row]
        if np.isnan(lengths[row]):
            lengths[row], waiting[count], count = np.inf, row, count + 1
            for stop in range(len(matrix)):
                # Comparisons with NaN are false.
                if matrix[source, stop] + matrix[row, stop] < lengths[row]:
                    lengths[row] = matrix[source, stop] + matrix[row, stop]
    while count:
        nearest = 0
        for place in range(count):
            if lengths[waiting[place]] < lengths[waiting[nearest]]:
                nearest = place
        stop, count = waiting[nearest], count - 1
        waiting[nearest] = waiting[count]
        for row in waiting[:count]:
            if lengths[stop] + matrix[stop, row] < lengths[row]:
                lengths[row] = lengths[stop] + matrix[stop, row]
    return lengths
