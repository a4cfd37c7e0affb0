"""Stress and its gradient, in one pass that writes no matrix of distances.

Stress is the sum of `weight * (target - distance)**2` over pairs, and size is the sum of
`weight * distance**2`. Gradients are halved. Coordinates come as `axes`, one row for each axis,
so that the inner loops run along memory and compile to vector instructions.
"""

import math

import numpy as np

from nearfold.runtime import Array, helper, kernel

# Pairs worked on at a time, few enough that their temporaries stay in the fastest cache.
_STRIP = 512
_MOST_STEPS = 1000


@helper
def _dot_gaps(factors: Array, values: Array, origin: float) -> float:
    """The sum of `factors * (origin - values)`, in four lanes that do not wait for each other."""
    a = b = c = d = 0.0
    whole = len(values) // 4
    for quarter in range(whole):
        j = 4 * quarter
        a += factors[j] * (origin - values[j])
        b += factors[j + 1] * (origin - values[j + 1])
        c += factors[j + 2] * (origin - values[j + 2])
        d += factors[j + 3] * (origin - values[j + 3])
    for j in range(4 * whole, len(values)):
        a += factors[j] * (origin - values[j])
    return (a + b) + (c + d)


@helper
def _pull_point(
    point: Array,
    axes: Array,
    start: int,
    targets: Array,
    weights: Array,
    mass: float,
    gradient: Array,
    scratch: Array,
) -> None:
    """Add to `gradient` the pull on `point` of the rows from `start`, one for each target.

    `scratch[0]` gets each pair's pull per unit of distance. The next two rows add up stress and
    size, lane by lane.
    """
    count = len(targets)
    pulls, stresses, sizes = scratch[0], scratch[1], scratch[2]
    for j in range(count):
        pulls[j] = 0.0
    for axis in range(len(axes)):
        here, others = point[axis], axes[axis][start : start + count]
        for j in range(count):
            pulls[j] += (here - others[j]) * (here - others[j])
    for j in range(count):
        weight, distance, target = mass * weights[j], math.sqrt(pulls[j]), targets[j]
        excess = distance - target if weight > 0 else 0.0
        stresses[j] += weight * excess * excess
        sizes[j] += weight * pulls[j]
        pulls[j] = weight * excess / distance if distance > 0 else 0.0
    for axis in range(len(axes)):
        gradient[axis] += _dot_gaps(pulls, axes[axis][start : start + count], point[axis])


@helper
def _pull_back(point: Array, axes: Array, start: int, pulls: Array, gradient: Array) -> None:
    for axis in range(len(axes)):
        here, others, sums = point[axis], axes[axis][start:], gradient[axis][start:]
        for j in range(len(pulls)):
            sums[j] += pulls[j] * (others[j] - here)


@kernel
def matrix_stress(
    axes: Array, targets: Array, weights: Array, first: int, step: int, gradient: Array
) -> tuple[float, float]:
    """Stress and size over the pairs of rows `first::step` with later rows. Adds to `gradient`.

    `weights` is square, or one row of masses whose products are the weights.
    """
    n_axes, n_rows = axes.shape
    scratch, point, own = np.zeros((3, _STRIP)), np.empty(n_axes), np.empty(n_axes)
    for row in range(first, n_rows, step):
        mass, line = (weights[0, row], 0) if len(weights) == 1 else (1.0, row)
        for axis in range(n_axes):
            point[axis], own[axis] = axes[axis, row], 0.0
        for start in range(row + 1, n_rows, _STRIP):
            stop = min(start + _STRIP, n_rows)
            wanted, trust = targets[row][start:stop], weights[line][start:stop]
            _pull_point(point, axes, start, wanted, trust, mass, own, scratch)
            _pull_back(point, axes, start, scratch[0][: stop - start], gradient)
        for axis in range(n_axes):
            gradient[axis, row] += own[axis]
    return scratch[1].sum(), scratch[2].sum()


@helper
def _point_stress(
    point: Array, axes: Array, targets: Array, weights: Array, gradient: Array, scratch: Array
) -> tuple[float, float]:
    lanes = min(_STRIP, len(targets))
    for axis in range(len(axes)):
        gradient[axis] = 0.0
    for j in range(lanes):
        scratch[1, j] = scratch[2, j] = 0.0
    for start in range(0, len(targets), _STRIP):
        wanted, trust = targets[start : start + _STRIP], weights[start : start + _STRIP]
        _pull_point(point, axes, start, wanted, trust, 1.0, gradient, scratch)
    stress = size = 0.0
    for j in range(lanes):
        stress, size = stress + scratch[1, j], size + scratch[2, j]
    return stress, size


@helper
def _settle(
    point: Array, axes: Array, targets: Array, weights: Array, vectors: Array, scratch: Array
) -> tuple[float, float]:
    """Move a point to a minimum of its stress, by Barzilai and Borwein's steps.

    A step that fails gives way to the majorising one, which cannot.
    """
    gradient, trial, trial_gradient = vectors[0], vectors[1], vectors[2]
    total = 0.0
    for weight in weights:
        total += weight
    stress, size = _point_stress(point, axes, targets, weights, gradient, scratch)
    stretch = 1.0
    for _ in range(_MOST_STEPS):
        slope = 0.0
        for axis in range(len(axes)):
            slope += gradient[axis] * gradient[axis]
            trial[axis] = point[axis] - stretch * gradient[axis] / total
        if slope <= total * (1e-12 * stress + 1e-26 * size):
            break
        lower, new_size = _point_stress(trial, axes, targets, weights, trial_gradient, scratch)
        if not lower < stress:
            if stretch == 1:
                break
            stretch = max(1.0, stretch / 4)
            continue
        bend = 0.0
        for axis in range(len(axes)):
            bend += gradient[axis] * (gradient[axis] - trial_gradient[axis])
            point[axis], gradient[axis] = trial[axis], trial_gradient[axis]
        stress, size = lower, new_size
        stretch = max(1.0, stretch * slope / bend) if bend > 0 else 4 * stretch
    return stress, size


@kernel
def settle_points(points: Array, axes: Array, targets: Array, weights: Array) -> Array:
    """Move each point to fit its row of targets, with `axes` fixed. Gives its stress and size."""
    fits = np.empty((len(points), 2))
    vectors, scratch = np.empty((3, len(axes))), np.empty((3, _STRIP))
    for row in range(len(points)):
        fit = _settle(points[row], axes, targets[row], weights[row], vectors, scratch)
        fits[row, 0], fits[row, 1] = fit
    return fits
