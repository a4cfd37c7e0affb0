"""Maps of rows that give equal rows equal bits, whatever their batch. BLAS does not."""

import math

import numpy as np

from nearfold.runtime import Array, helper, kernel


@kernel
def project_rows(points: Array, centre: Array, matrix: Array, mapped: Array) -> None:
    """Write `(points - centre) @ matrix`."""
    for row in range(len(points)):
        for axis in range(matrix.shape[1]):
            mapped[row, axis] = 0.0
        for feature in range(points.shape[1]):
            value = points[row, feature] - centre[feature]
            for axis in range(matrix.shape[1]):
                mapped[row, axis] += value * matrix[feature, axis]


@helper
def _make_unit(values: Array) -> bool:
    """Scale to length 1, and say whether that could be done."""
    largest = 0.0
    for value in values:
        largest = max(largest, abs(value))
    if largest == 0:
        return False
    total = 0.0
    for i in range(len(values)):
        values[i] /= largest
        total += values[i] * values[i]
    length = math.sqrt(total)
    for i in range(len(values)):
        values[i] /= length
    return True


@kernel
def unit_rows(points: Array, centred: bool, units: Array) -> None:
    """Write rows of length 1, with a last feature that is 1 for rows that have no direction."""
    width = points.shape[1]
    for row in range(len(points)):
        # Taking the first value off before the mean leaves a constant row at exactly 0.
        first, total = (np.float64(points[row, 0]) if centred else 0.0), 0.0
        for feature in range(width):
            units[row, feature] = points[row, feature] - first
            total += units[row, feature]
        if centred:
            for feature in range(width):
                units[row, feature] -= total / width
        units[row, width] = not _make_unit(units[row, :width])


@kernel
def unit_sparse_rows(starts: Array, values: Array) -> None:
    for row in range(len(starts) - 1):
        _make_unit(values[starts[row] : starts[row + 1]])


@kernel
def nan_euclidean(queries: Array, points: Array) -> Array:
    """Euclidean distances over the features that both rows have, scaled up to all features."""
    distances = np.empty((len(queries), len(points)))
    for q in range(len(queries)):
        for row in range(len(points)):
            total, shared = 0.0, 0
            for feature in range(points.shape[1]):
                gap = queries[q, feature] - points[row, feature]
                if not math.isnan(gap):
                    total, shared = total + gap * gap, shared + 1
            distances[q, row] = math.sqrt(total * points.shape[1] / shared) if shared else np.inf
    return distances
