"""The float64 distance that defines "exact". Every index reports this, bit for bit."""

import math
from typing import NamedTuple

import numpy as np

from nearfold.runtime import Array, helper

# What is reported of the weighted p-norm of a difference: itself, its square, or half its square.
# With COSINE the rows are unit vectors, and the last feature marks those that had no direction.
PLAIN, SQUARED, COSINE = range(3)

# A sum of powers between these has neither overflowed nor lost digits to underflow.
SAFE_LOW, SAFE_HIGH = 1e-280, 1e280


class Norm(NamedTuple):
    p: float
    weights: Array  # one for each feature, or empty; for an infinite p, each is 0 or 1
    report: int


@helper
def power(size: float, p: float) -> float:
    if p == 2:
        return size * size
    if p == 1 or p == np.inf:
        return size
    return math.pow(size, p)


@helper
def add_gap(total: float, gap: float, weight: float, p: float) -> float:
    """Add one feature's difference to a running sum of powers."""
    term = weight * power(abs(gap), p)
    return max(total, term) if p == np.inf else total + term


@helper
def root(total: float, p: float) -> float:
    if p == 2:
        return math.sqrt(total)
    if p == 1 or p == np.inf:
        return total
    return math.pow(total, 1 / p)


@helper
def reported(total: float, p: float, report: int) -> float:
    """The distance that goes with a sum of powers."""
    if report == PLAIN:
        return root(total, p)
    return total if report == SQUARED else total / 2


@helper
def length_of(distance: float, report: int) -> float:
    """No difference whose reported distance is `distance` has a p-norm beyond this."""
    if report != PLAIN:
        distance = math.sqrt((distance + SAFE_LOW) * (1 if report == SQUARED else 2))
    return distance * (1 + 1e-9)


@helper
def row_distance(a: Array, i: int, b: Array, j: int, norm: Norm) -> float:
    """The distance from `a[i]`, which is float64, to `b[j]`, summed in the order of features."""
    p, weights, report = norm
    width = a.shape[1]
    if report == COSINE and a[i, width - 1] != b[j, width - 1]:
        return 1.0
    total = 0.0
    if p == 2 and len(weights) == 0:
        for feature in range(width):
            gap = a[i, feature] - b[j, feature]
            total += gap * gap
    else:
        for feature in range(width):
            weight = weights[feature] if len(weights) else 1.0
            if weight > 0:
                total = add_gap(total, a[i, feature] - b[j, feature], weight, p)
    if SAFE_LOW < total < SAFE_HIGH or report != PLAIN:
        return reported(total, p, report)

    largest = 0.0
    for feature in range(width):
        if len(weights) == 0 or weights[feature] > 0:
            largest = max(largest, abs(a[i, feature] - b[j, feature]))
    if largest == 0 or largest == np.inf:
        return largest
    total = 0.0
    for feature in range(width):
        weight = weights[feature] if len(weights) else 1.0
        if weight > 0:
            total = add_gap(total, (a[i, feature] - b[j, feature]) / largest, weight, p)
    return largest * root(total, p)
