"""ITML's projections of a Mahalanobis matrix onto one constraint after another."""

import numpy as np

from nearfold.runtime import Array, kernel


@kernel
def project_in_turn(
    matrix: Array, gaps: Array, signs: Array, bounds: Array, duals: Array, give: float
) -> None:
    """One sweep, in place.

    A pair's squared distance must be under its bound if its sign is 1, and over it if -1. The
    bounds yield, the more so the larger `give` is.
    """
    width = len(matrix)
    image = np.empty(width)
    for pair in range(len(gaps)):
        image[:] = 0
        for i in range(width):
            gap = gaps[pair, i]
            for j in range(width):
                image[j] += gap * matrix[i, j]
        distance = 0.0
        for i in range(width):
            distance += gaps[pair, i] * image[i]
        if distance <= 0:
            continue
        sign = signs[pair]
        step = min(duals[pair], sign * (1 / distance - 1 / bounds[pair]) / (1 + give))
        if step == 0:
            continue
        duals[pair] -= step
        bounds[pair] = 1 / (1 / bounds[pair] + sign * step * give)
        stretch = sign * step / (1 - sign * step * distance)
        for i in range(width):
            factor = stretch * image[i]
            for j in range(width):
                matrix[i, j] += factor * image[j]
