"""Non-metric stress, over a list of pairs in the order of their dissimilarities.

`pairs` has two row numbers in each row. Empty `weights` stand for ones.
"""

import math

import numpy as np

from nearfold.runtime.arrays import Array
from nearfold.runtime.jit import kernel


@kernel
def pair_distances(points: Array, pairs: Array, distances: Array) -> None:
    for pair in range(len(pairs)):
        i, j, total = pairs[pair, 0], pairs[pair, 1], 0.0
        for axis in range(points.shape[1]):
            gap = points[i, axis] - points[j, axis]
            total += gap * gap
        distances[pair] = math.sqrt(total)


@kernel
def rising_fit(values: Array, weights: Array, tied: Array, fitted: Array) -> float:
    """Write the nearest sequence that never falls, and give its weighted sum of squares.

    An entry that is `tied` gets the same value as the next. Adjacent violators are pooled.
    """
    sums, masses = np.empty(len(values)), np.empty(len(values))
    stops = np.empty(len(values), np.int64)
    pools, total, mass = 0, 0.0, 0.0
    for entry in range(len(values)):
        weight = weights[entry] if len(weights) else 1.0
        total, mass = total + weight * values[entry], mass + weight
        if tied[entry]:
            continue
        while pools and sums[pools - 1] * mass >= total * masses[pools - 1]:
            pools -= 1
            total, mass = total + sums[pools], mass + masses[pools]
        sums[pools], masses[pools], stops[pools] = total, mass, entry + 1
        pools, total, mass = pools + 1, 0.0, 0.0

    squares, start = 0.0, 0
    for pool in range(pools):
        mean = sums[pool] / masses[pool]
        squares += mean * sums[pool]
        for entry in range(start, stops[pool]):
            fitted[entry] = mean
        start = stops[pool]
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
