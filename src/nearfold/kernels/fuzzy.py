"""UMAP's view of a row's neighbours: how strongly each belongs, and where they put a new row."""

import numpy as np

from nearfold.runtime import Array, helper, kernel

# The narrowest that a row's scale may be, as a share of its mean distance.
_LEAST_SCALE = 1e-3
_MOST_STEPS, _TOLERANCE, _STEPS_TO_A_MODE = 64, 1e-5, 12


@helper
def _floor(distances: Array, connectivity: float) -> float:
    """The distance to the row's neighbour of that rank, leaving out those at 0."""
    below, rank = 0.0, 0
    for distance in distances:
        if distance > 0:
            if rank + 1 > connectivity:
                return float(below + (connectivity - rank) * (distance - below))
            below, rank = distance, rank + 1
    return below


@kernel
def memberships(distances: Array, connectivity: float, total: float, weights: Array) -> None:
    """Weights that fall exponentially past each row's floor, at the rate that sums to `total`."""
    k = distances.shape[1]
    gaps = np.empty(k)
    for row in range(len(distances)):
        floor, unit = _floor(distances[row], connectivity), 0.0
        for distance in distances[row]:
            unit += distance / k
        for at in range(k):
            gaps[at] = max(distances[row, at] - floor, 0.0) / (unit or 1.0)
        # The sum's logarithm is convex in the rate, so Newton's steps from 0 never overshoot.
        rate = 0.0
        for _ in range(_MOST_STEPS):
            found = slope = 0.0
            for at in range(k):
                weights[row, at] = weight = np.exp(np.float32(-rate * gaps[at]))
                found += weight
                slope += weight * gaps[at]
            if found <= total + _TOLERANCE or slope == 0 or rate == 1 / _LEAST_SCALE:
                break
            rate = min(rate + np.log(found / total) * found / slope, 1 / _LEAST_SCALE)


@kernel
def settle_among(neighbors: Array, weights: Array, known: Array, a: float, placed: Array) -> None:
    """Each row at a mode of its neighbours' places. Their mean might lie between two clusters."""
    k, n_axes = neighbors.shape[1], known.shape[1]
    near, pulls = np.empty((n_axes, k), np.float32), np.empty(k, np.float32)
    for row in range(len(neighbors)):
        for at in range(k):
            pulls[at] = weights[row, at]
            for axis in range(n_axes):
                near[axis, at] = known[neighbors[row, at], axis]
        for _ in range(_STEPS_TO_A_MODE):
            for axis in range(n_axes):
                moment = total = np.float32(0)
                for at in range(k):
                    moment += pulls[at] * near[axis, at]
                    total += pulls[at]
                placed[row, axis] = moment / total
            pulls[:] = 1
            for axis in range(n_axes):
                here = placed[row, axis]
                for at in range(k):
                    pulls[at] += np.float32(a) * (near[axis, at] - here) ** 2
            for at in range(k):
                pulls[at] = weights[row, at] / pulls[at]
