"""Non-metric stress, over a list of pairs in the order of their dissimilarities.

`pairs` has two row numbers in each row. Empty `weights` stand for ones.
"""

import math

import numpy as np

from nearfold.runtime import Array, helper, kernel

_STRIDE = 32


@kernel
def pair_distances(points: Array, pairs: Array, distances: Array) -> None:
    for pair in range(len(pairs)):
        i, j, total = pairs[pair, 0], pairs[pair, 1], 0.0
        for axis in range(points.shape[1]):
            gap = points[i, axis] - points[j, axis]
            total += gap * gap
        distances[pair] = math.sqrt(total)


@helper
def _pool(
    values: Array, weights: Array, tied: Array, rough: bool, fitted: Array, stack: Array
) -> float:
    """Pool adjacent violators: a rough fit that breaks at few places, or an exact one after it.

    The exact fit is the slope of the convex hull under the running sums. It can break only where
    those dip below the rough fit's, which spares most entries an unpredictable comparison.
    """
    pools, total, mass, excess, last = 0, 0.0, 0.0, 0.0, len(values) - 1
    for entry in range(len(values)):
        weight = weights[entry] if len(weights) else 1.0
        total, mass = total + weight * values[entry], mass + weight
        if entry < last:
            if rough:
                if entry % _STRIDE:
                    continue
            elif fitted[entry + 1] == fitted[entry]:
                excess += weight * (values[entry] - fitted[entry])
                if excess > 0:
                    continue
            else:
                excess = 0.0
            if tied[entry]:
                continue
        while pools and stack[pools - 1, 0] * mass >= total * stack[pools - 1, 1]:
            pools -= 1
            total, mass = total + stack[pools, 0], mass + stack[pools, 1]
        stack[pools, 0], stack[pools, 1], stack[pools, 2] = total, mass, entry + 1
        pools, total, mass = pools + 1, 0.0, 0.0

    squares, start = 0.0, 0
    for pool in range(pools):
        mean, members = stack[pool, 0] / stack[pool, 1], fitted[start : int(stack[pool, 2])]
        for entry in range(len(members)):
            members[entry] = mean
        squares, start = squares + mean * stack[pool, 0], start + len(members)
    return squares


@kernel
def rising_fit(values: Array, weights: Array, tied: Array, fitted: Array) -> float:
    """Write the nearest sequence that never falls, and give its weighted sum of squares.

    An entry that is `tied` gets the same value as the next.
    """
    # Each pool's weighted sum, its weight and its end.
    stack, squares = np.empty((len(values), 3)), 0.0
    for sweep in range(2):
        squares = _pool(values, weights, tied, sweep == 0, fitted, stack)
    return squares


@kernel
def listed_stress(
    points: Array,
    pairs: Array,
    weights: Array,
    distances: Array,
    targets: Array,
    scale: float,
    gradient: Array,
) -> tuple[float, float]:
    """Stress against `scale * targets`, and size. Adds half the gradient to `gradient`."""
    stress = size = 0.0
    for pair in range(len(pairs)):
        weight, distance = weights[pair] if len(weights) else 1.0, distances[pair]
        excess = distance - scale * targets[pair]
        stress, size = stress + weight * excess * excess, size + weight * distance * distance
        pull = weight * excess / distance if distance > 0 else 0.0
        i, j = pairs[pair, 0], pairs[pair, 1]
        for axis in range(points.shape[1]):
            force = pull * (points[i, axis] - points[j, axis])
            gradient[i, axis] += force
            gradient[j, axis] -= force
    return stress, size
