"""Lowering stress by majorisation (SMACOF), with quasi-Newton steps wherever they do better."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy.linalg

from nearfold.methods.routines.scaling import Problem, parted
from nearfold.methods.routines.stress import MetricStress, OrdinalStress, State
from nearfold.runtime import Array, progress

_MEMORY = 10
_SHORT = 2_000


Stress = Callable[[Array], State]
# Turns a gradient into the move of Guttman's transform, with its sign reversed.
Solver = Callable[[Array], Array]


class _Secant(NamedTuple):
    move: Array
    change: Array  # of the gradient
    solved_change: Array
    curvature: float


def laplacian_solver(weights: Array) -> Solver:
    """Solves with the Laplacian of the weights: a square matrix, or one row of masses."""
    if len(weights) == 1:
        divisors = weights.T * weights.sum()
        return lambda gradient: gradient / divisors
    # A unit diagonal lets weights differ by many orders of magnitude.
    roots = np.sqrt(weights.sum(axis=1))[:, None]
    system = roots * (roots.T / np.sum(roots**2))  # pins the centre, which stress leaves free
    system -= weights / roots / roots.T
    system[np.diag_indices_from(system)] += 1 + 1e-10
    factor = scipy.linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
    return lambda gradient: (
        scipy.linalg.cho_solve(factor, gradient / roots, check_finite=False) / roots
    )


def at_best_size(stress: Stress, state: State) -> State:
    """The same shape, at the scale that gives the least stress."""
    if state.size == 0:
        return state
    factor = 1 - _dot(state.points, state.gradient) / state.size
    return stress(state.points * factor) if factor > 0 else state


def descend(stress: Stress, solve: Solver, state: State, eps: float) -> Iterator[State]:
    """Yield states of falling stress, until an iteration gains less than `eps` of stress-1.

    The first is Guttman's transform. That is sure to gain a known amount, so an L-BFGS step takes
    its place only when it gains as much.
    """
    history: deque[_Secant] = deque(maxlen=_MEMORY)
    solved = solve(state.gradient)
    while True:
        ceiling = state.stress - _dot(state.gradient, solved)
        for move in _moves(state.gradient, solved, history):
            new = stress(state.points - move)
            if new.stress <= ceiling:
                break
        gain = state.stress - new.stress
        yield new if gain >= 0 else state
        if gain <= eps * math.sqrt(new.size * min(new.stress, new.size)):
            return
        new_solved, change = solve(new.gradient), state.gradient - new.gradient
        if (curvature := _dot(move, change)) > 0:
            history.append(_Secant(move, change, solved - new_solved, curvature))
        else:
            # Near a saddle, what was learned of the curvature would mislead every later step.
            history.clear()
        state, solved = new, new_solved


def _moves(gradient: Array, solved: Array, history: deque[_Secant]) -> Iterable[Array]:
    """Moves to subtract, from the boldest to the surest."""
    if not history:
        return [solved]
    rest, move, shares = gradient, solved, []
    for secant in reversed(history):
        shares.append(_dot(secant.move, rest) / secant.curvature)
        rest, move = rest - shares[-1] * secant.change, move - shares[-1] * secant.solved_change
    last = history[-1]
    move = move * (last.curvature / _dot(last.change, last.solved_change))
    for secant, share in zip(history, reversed(shares), strict=True):
        move = move + (share - _dot(secant.change, move) / secant.curvature) * secant.move
    return [move, solved + (move - solved) / 4, solved]


def _dot(a: Array, b: Array) -> float:
    # On longer arrays BLAS would wake its threads, to spin on the cores that the kernels need.
    return float(np.vdot(a, b) if a.size <= _SHORT else np.einsum("ij,ij->", a, b))


class Solution(NamedTuple):
    state: State
    n_iter: int
    curve: Array | None  # from dissimilarities to disparities, if the fit is non-metric


def lower_stress(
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
