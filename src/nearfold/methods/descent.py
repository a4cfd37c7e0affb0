"""Minimising a loss of a linear map, with a penalty for straying from where it started."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from nearfold.runtime import Array

# Gives a map's loss, summed over rows, and the gradient of that.
Loss = Callable[[Array], tuple[float, Array]]


def penalised(loss: Loss, start: Array, penalty: float) -> Loss:
    """Add `penalty` times the squared change from `start`, in units of its mean axis.

    The loss grows with the rows and this does not, so it matters on small data alone.
    """
    weight = penalty * len(start) / (float(np.sum(start**2)) or 1.0)

    def total(components: Array) -> tuple[float, Array]:
        value, gradient = loss(components)
        change = components - start
        return value + weight * float(np.sum(change**2)), gradient + 2 * weight * change

    return total


def lbfgs(
    loss: Loss, start: Array, max_iter: int, tol: float, after_step: Callable[[Array], None]
) -> tuple[Array, bool]:
    """The map that it ends at, and whether that converged."""
    # The first step has length 1 in the solver's units: make that a fraction of the map's size.
    unit = (float(np.linalg.norm(start)) or 1.0) / 4

    def flat_loss(flat: Array) -> tuple[float, Array]:
        value, gradient = loss(unit * flat.reshape(start.shape))
        return value, unit * gradient.ravel()

    result: Any = minimize(
        flat_loss,
        start.ravel() / unit,
        method="L-BFGS-B",
        jac=True,
        tol=tol,
        callback=lambda flat: after_step(unit * flat.reshape(start.shape)),
        options={"maxiter": max_iter},
    )
    return unit * result.x.reshape(start.shape), bool(result.success)


def adam(
    loss: Loss, start: Array, rounds: int, steps: int, after_round: Callable[[Array], None]
) -> Array:
    """For a loss that is estimated afresh at each call. The rate falls to 0 along a cosine."""
    components = start.copy()
    mean, square = np.zeros_like(start), np.zeros_like(start)
    rate = 0.15 * (float(np.sqrt(np.mean(start**2))) or 1.0)
    for step in range(1, rounds * steps + 1):
        gradient = loss(components)[1]
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        spread = np.sqrt(square / (1 - 0.99**step))
        direction = mean / (1 - 0.9**step) / (spread + 1e-3 * spread.mean() + 1e-30)
        components -= rate * np.cos(np.pi / 2 * step / (rounds * steps + 1)) ** 2 * direction
        if step % steps == 0:
            after_round(components)
    return components
