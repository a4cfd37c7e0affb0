"""The geometry of a patch: a centre, and a few member rows around it.

Gram matrices hold the products of the members' gaps from the centre. Each patch is in units of
its own largest gap, so no offset or scale of the data costs digits or overflows.
"""

import math

import numpy as np

from nearfold.runtime import Array, kernel


@kernel
def dense_grams(centres: Array, points: Array, members: Array) -> Array:
    count, size = members.shape
    width = points.shape[1]
    grams = np.zeros((count, size, size))
    gaps = np.empty((width, size))
    for patch in range(count):
        largest = 0.0
        for i in range(size):
            for feature in range(width):
                # Halves, because the gap between two finite numbers can be infinite.
                gap = 0.5 * points[members[patch, i], feature] - 0.5 * centres[patch, feature]
                gaps[feature, i], largest = gap, max(largest, abs(gap))
        if largest == 0:
            continue
        for feature in range(width):
            for i in range(size):
                gaps[feature, i] /= largest
            for i in range(size):
                gap = gaps[feature, i]
                for j in range(size):
                    grams[patch, i, j] += gap * gaps[feature, j]
    return grams


@kernel
def sparse_grams(starts: Array, columns: Array, gaps: Array, size: int, width: int) -> Array:
    """From a CSR matrix of gaps, `size` rows to a patch. Overwrites `gaps`."""
    grams = np.zeros(((len(starts) - 1) // size, size, size))
    spread = np.zeros(width)
    for patch in range(len(grams)):
        first, largest = patch * size, 0.0
        for entry in range(starts[first], starts[first + size]):
            largest = max(largest, abs(gaps[entry]))
        if largest == 0:
            continue
        for i in range(size):
            for entry in range(starts[first + i], starts[first + i + 1]):
                gaps[entry] /= largest
                spread[columns[entry]] = gaps[entry]
            for j in range(i + 1):
                total = 0.0
                for entry in range(starts[first + j], starts[first + j + 1]):
                    total += gaps[entry] * spread[columns[entry]]
                grams[patch, i, j] = grams[patch, j, i] = total
            for entry in range(starts[first + i], starts[first + i + 1]):
                spread[columns[entry]] = 0.0
    return grams


@kernel
def rebuilding_weights(grams: Array, reg: float) -> Array:
    """The weights, summing to 1, that best rebuild each centre under a ridge of `reg` × trace."""
    count, size = grams.shape[:2]
    weights = np.empty((count, size))
    factor = np.empty((size, size))
    # Where many weights rebuild a centre exactly, this floor picks the smallest.
    ridge = max(reg, 1e-13)
    for patch in range(count):
        trace = 0.0
        for i in range(size):
            trace += grams[patch, i, i]
        unit = 1 / trace if trace else 0.0
        # Cholesky, with the forward substitution of a column of ones done along the way.
        for i in range(size):
            remainder = 1.0
            for j in range(i + 1):
                value = grams[patch, i, j] * unit
                for earlier in range(j):
                    value -= factor[i, earlier] * factor[j, earlier]
                if j < i:
                    factor[i, j] = value / factor[j, j]
                    remainder -= factor[i, j] * weights[patch, j]
                else:
                    factor[i, i] = math.sqrt(max(value, 0.0) + ridge)
            weights[patch, i] = remainder / factor[i, i]
        total = 0.0
        for i in range(size - 1, -1, -1):
            for later in range(i + 1, size):
                weights[patch, i] -= factor[later, i] * weights[patch, later]
            weights[patch, i] /= factor[i, i]
            total += weights[patch, i]
        for i in range(size):
            weights[patch, i] /= total
    return weights
