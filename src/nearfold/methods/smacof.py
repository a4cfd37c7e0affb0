"""From a scaling problem and some starts to the configuration of least stress."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from nearfold.methods.majorization import State, Stress, at_best_size, descend, laplacian_solver
from nearfold.methods.scaling_problem import Problem, parted
from nearfold.methods.stress import MetricStress, OrdinalStress
from nearfold.runtime import Array, progress


class Solution(NamedTuple):
    state: State
    n_iter: int
    curve: Array | None  # from dissimilarities to disparities, if the fit is non-metric


def smacof(
    problem: Problem,
    starts: list[Array],
    ties: str | None,
    random: bool,
    max_iter: int,
    eps: float,
    verbose: int,
) -> Solution:
    """The best that majorisation makes of the starts. `ties` is None for metric scaling."""
    matrix, weights, total = problem[:3]
    peak = np.fmax.reduce(matrix, axis=None)
    if peak == 0:
        origin = np.zeros_like(starts[0])
        return Solution(State(origin, 0.0, 0.0, origin), 1, None)
    solve, metric = laplacian_solver(weights), MetricStress(matrix, weights)

    def run(stress: Stress, start: Array, scale: float) -> tuple[State, int]:
        states = descend(stress, solve, at_best_size(stress, stress(parted(start) * scale)), eps)
        with progress("Lowering stress", max_iter) as advance:
            for n_iter, state in enumerate(islice(states, max_iter), 1):
                advance(1)
                if verbose > 1:
                    print(f"Iteration {n_iter}, stress {state.stress:.4f}")
            advance(max_iter - n_iter)
        if verbose:
            print(f"Stopped after {n_iter} iterations.")
        return state, n_iter

    def best_of(stress: Stress, scale: float) -> tuple[State, int]:
        return min((run(stress, start, scale) for start in starts), key=lambda end: end[0].stress)

    if ties is None:
        return Solution(*best_of(metric, peak), None)
    if random:
        # Random distances have no order to build on.
        starts = [run(metric, start, peak)[0].points for start in starts]
    ordinal = OrdinalStress(matrix, weights, total, untie=ties == "primary")
    best, n_iter = best_of(ordinal, 1.0)
    best = at_best_size(ordinal, best)
    return Solution(best, n_iter, ordinal.curve(best.points))
