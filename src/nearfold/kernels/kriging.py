"""The systems of ordinary kriging, and the columns that its metric is learned on."""

import numpy as np

from nearfold.runtime import Array, helper, kernel

KNOTS, _ATTEMPTS = 17, 8
# Sixteen ramps together weigh about as much as a z-score does.
_RAMP = 0.36


@helper
def _substitute(lower: Array, values: Array) -> None:
    """Divide both rows of `values` by `lower @ lower.T`, in place."""
    size = len(lower)
    for row in range(size):
        first, second = values[0, row], values[1, row]
        for column in range(row):
            first -= lower[row, column] * values[0, column]
            second -= lower[row, column] * values[1, column]
        values[0, row], values[1, row] = first / lower[row, row], second / lower[row, row]
    for row in range(size - 1, -1, -1):
        first, second = values[0, row] / lower[row, row], values[1, row] / lower[row, row]
        values[0, row], values[1, row] = first, second
        for column in range(row):
            values[0, column] -= lower[row, column] * first
            values[1, column] -= lower[row, column] * second


@kernel
def _factor(covariances: Array, trends: Array, nuggets: Array) -> Array:
    system = trends @ trends.T if trends.shape[1] else np.zeros(covariances.shape)
    size, extra = len(system), 1e-6
    for row in range(size):
        for column in range(size):
            system[row, column] += covariances[row, column]
        system[row, row] += nuggets[row]
    for _ in range(_ATTEMPTS):
        try:
            return np.linalg.cholesky(system)
        except Exception:
            # Rounding can outweigh a small nugget.
            extra *= 10
            for row in range(size):
                system[row, row] += extra * system[row, row]
    return np.eye(size)


@kernel
def kriging_shares(covariances: Array, trends: Array, nuggets: Array, to_query: Array) -> Array:
    """Each query's shares: simple kriging's, plus as much of the mean's as makes them add to 1."""
    n_queries, size = to_query.shape
    shares = np.empty((n_queries, size))
    sides = np.empty((2, size))
    for query in range(n_queries):
        for place in range(size):
            sides[0, place], sides[1, place] = to_query[query, place], 1.0
        _substitute(_factor(covariances[query], trends[query], nuggets[query]), sides)
        simple, even = 0.0, 0.0
        for place in range(size):
            simple += sides[0, place]
            even += sides[1, place]
        for place in range(size):
            shares[query, place] = sides[0, place] + (1 - simple) / even * sides[1, place]
    return shares


@kernel
def fill_basis(
    rows: Array,
    centres: Array,
    factors: Array,
    knots: Array,
    ranks: Array,
    widths: Array,
    columns: Array,
) -> None:
    """Each feature's `widths` columns: a bounded z-score, then a rank, then a ramp to each knot.

    A feature's knots ascend, and its last is repeated to fill its row.
    """
    for row in range(len(rows)):
        at = 0
        for feature in range(rows.shape[1]):
            value, width = rows[row, feature], widths[feature]
            score = min(max((value - centres[feature]) * factors[feature], -1e6), 1e6)
            columns[row, at] = score / np.sqrt(1 + score * score / 9)
            if width > 1:
                rank = ranks[feature, 0]
                for knot in range(1, knots.shape[1]):
                    low, high = knots[feature, knot - 1], knots[feature, knot]
                    ramp = 0.0
                    if value > low and high > low:
                        ramp = 1.0 if value >= high else (value - low) / (high - low)
                    rank += ramp * (ranks[feature, knot] - ranks[feature, knot - 1])
                    if knot + 1 < width:
                        columns[row, at + 1 + knot] = ramp * _RAMP
                columns[row, at + 1] = rank
            at += width
