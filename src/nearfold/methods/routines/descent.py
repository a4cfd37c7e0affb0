"""Minimising a loss of a linear map near where it started, and narrating the steps."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from nearfold.runtime import Array

# Gives a map's loss, summed over rows, and the gradient of that.
Loss = Callable[[Array], tuple[float, Array]]
_SEARCHES = {"pca": "principal", "lda": "most discriminative"}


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


class Narrator:
    """Silent unless `verbose`."""

    def __init__(self, name: str, verbose: bool) -> None:
        self._name, self._verbose = name, verbose
        self._began = self._last_line = time.perf_counter()
        self._objective = 0.0

    def started(self, init: str | Array) -> None:
        if self._verbose and isinstance(init, str) and init in _SEARCHES:
            print(f"Finding {_SEARCHES[init]} components... done in {self._lap():5.2f}s")
        header = f"{'Iteration':>10} {'Objective Value':>20} {'Time(s)':>10}"
        for line in ("", header, "-" * len(header)):
            self._say(line)

    def watch(self, loss: Loss) -> Loss:
        """The same loss, whose latest value `iteration` reports."""

        def watched(components: Array) -> tuple[float, Array]:
            value, gradient = loss(components)
            self._objective = -value
            return value, gradient

        return watched

    def iteration(self, number: int) -> None:
        self._say(f"{number:>10} {self._objective:>20.6e} {self._lap():>10.2f}")

    def finish(self) -> None:
        self._say(f"Training took {time.perf_counter() - self._began:8.2f}s.")

    def _lap(self) -> float:
        before, self._last_line = self._last_line, time.perf_counter()
        return self._last_line - before

    def _say(self, line: str) -> None:
        if self._verbose:
            print(f"[{self._name}] {line}".rstrip(), flush=True)
