"""How far a float32 score can be from the float64 distance. The scan's exactness rests on this.

Rows are centred, scaled and rounded to float32, which moves each value by u = 2^-24 of itself.
Write Q for the norm of a packed query and D for its true distance from a row. The row's norm is
at most Q + D, so every error below is a multiple of Q plus a multiple of D. An outlier among the
rows therefore costs the other rows nothing. A float32 sum of d terms, in any order and with or
without fused multiply-adds, is off by at most g = (d + 4)u / (1 - (d + 4)u) of the sum of their
sizes; the 4 pays for rounding the inputs and the bias.
"""

import numpy as np

from nearfold.kernels import (
    DOT,
    EXP2_ERROR,
    LARGEST,
    LOG2_ERROR,
    MAXIMA,
    POWERS,
    SQUARES,
    WHOLE_DOT,
    Probe,
)
from nearfold.runtime import Array

_U = 2.0**-24
_UNDERFLOW = 2.0**-124  # the most that one term loses or gains at the bottom of float32's range
_HIGHEST_POWER = 16  # beyond this, powers span more than float32 does
# The length of the longest row, packed as integers. With queries of up to 1.9 times this, values
# fit in 16 bits and scores in 32.
WHOLE_LENGTH = 2.0**14


def form_for(p: float) -> int:
    """The quickest way to score a p-norm in float32."""
    return LARGEST if p > _HIGHEST_POWER else {1.0: MAXIMA, 2.0: DOT}.get(p, POWERS)


def _degree(p: float) -> float:
    return 1.0 if p > _HIGHEST_POWER else max(p, 1.0)


def packed_reach(p: float) -> float:
    """The size to scale the largest packed value to: high, yet leaving room for far queries."""
    return float(2 ** (70 / _degree(p)))


def bounded_probe(form: int, p: float, scale: float, queries: Array, groups: Array) -> Probe:
    """Bound the scores of `queries`, and make `groups`, their packed values, ready to score."""
    count, width = queries.shape
    rows = groups.transpose(0, 2, 1).reshape(-1, width)[:count].astype(np.float64)
    g = (width + 4) * _U / max(1 - (width + 4) * _U, _U)

    # Where scores could overflow, or mean nothing, let every row through.
    too_far = ~(np.abs(rows).max(axis=1) < (2.0**120 / width) ** (1 / _degree(p)) / 2) | (g > 0.1)
    if too_far.any():
        group, member = np.divmod(np.flatnonzero(too_far), groups.shape[2])
        groups[group, :, member] = rows[too_far] = 0
        g = min(g, 0.1)

    if form == DOT:
        # The terms' sizes sum to at most (Q + D)² + 2Q(Q + D), which is at most 5Q² + 3D².
        groups *= -2
        bases = np.einsum("ij,ij->i", rows, rows)
        slacks = 5 * g * bases + 2 * width * _UNDERFLOW
        bound = (scale, 2.0, 1.0, 1 - 3 * g, 1 + 3 * g)
    elif form == MAXIMA:
        # Score and base make D / 2. The terms' sizes sum to at most Q + 1.5(Q + D).
        bases = -rows.sum(axis=1) / 2
        slacks = 3 * g * np.abs(rows).sum(axis=1) + width * _UNDERFLOW
        bound = (scale / 2, 1.0, 1.0, 1 - 4 * g, 1 + 4 * g)
    else:
        bases = np.zeros(count)
        slacks, low, high = _direct_bound(form, p, g, np.abs(rows))
        bound = (scale, min(p, 1.0), _degree(p), low, high)
    slacks[too_far] = np.inf
    return Probe(queries, groups, form, bases, slacks, *bound)


def whole_probe(scale: float, queries: Array, groups: Array, squares: Array) -> Probe:
    """Integer scores are exact, so only rounding counts: up to 1 in each feature's difference.

    Score and base make half the squared distance, less up to 1/2 lost in halving the bias.
    """
    count, width = queries.shape
    slacks = np.full(count, (width / 2) ** 0.5 + 1)
    return Probe(
        queries, groups, WHOLE_DOT, squares / 2, slacks, scale / 2**0.5, 1.0, 2.0, 1.0, 1.0
    )


def _direct_bound(form: int, p: float, g: float, sizes: Array) -> tuple[Array, float, float]:
    """For scores of differences. Rounding moves one by 3u(2Q + D), by the triangle inequality.

    Below p = 1 that inequality holds for the sum of powers instead of its root.
    """
    width, exponent, degree = sizes.shape[1], min(p, 1.0), _degree(p)
    rounding = (3 * _U) ** exponent
    if form == LARGEST:
        norms, stretch, shortfall = sizes.max(axis=1), 1.0, width ** (-1 / p)
    else:
        bits = 0 if form == SQUARES else p * LOG2_ERROR + EXP2_ERROR
        norms = (sizes**p).sum(axis=1) ** (1 / degree)
        stretch, shortfall = (2**bits / (1 - g)) ** (1 / degree), 1.0
    slacks = stretch * (2 * rounding * norms + (width * _UNDERFLOW**exponent) ** (1 / degree))
    return slacks, shortfall * (1 - rounding) / stretch, (1 + rounding) * stretch
