"""The metric under which kriging best predicts each row from the others, by stochastic descent.

A row is placed at `[columns * scales, smooth columns @ mixing]`: a weight for each column, and a
few directions that combine them. Each step takes a batch, alternately drawn at random and a
neighbourhood, whose errors and their gradient have a closed form (Dubrule 1983).
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from nearfold.linalg import inverse_root
from nearfold.runtime import Array

# A batch is this part of the rows, within these sizes. Its cost grows as its cube.
_PART, _BATCH = 6, (256, 512)
# Adam's rates: for logarithms, and for the directions.
_RATE, _MIXING_RATE = 0.12, 0.03
# The pulls towards no change, each beside one row: on features, on columns, and on directions.
_PRIORS = (2, 20, 50)
_LEAST_NUGGET = 1e-3
# An error in a number beyond this many times the usual counts by its size, not by its square.
_OUTLIER = 2.0


class Metric(NamedTuple):
    """`mixing` has a row for each column, which is 0 for a ramp."""

    scales: Array
    mixing: Array
    power: float
    nugget: float


def learn_metric(
    columns: Array,
    answers: Array,
    features: Array,
    is_ramp: Array,
    rank: int,
    n_steps: int,
    random: np.random.RandomState,
) -> Metric:
    """`columns` are centred, in single precision, and `features` says whose each is."""
    n_rows, width = columns.shape
    count = int(np.clip(n_rows // _PART, *_BATCH))
    squares, smooth = columns**2, np.ascontiguousarray(columns[:, ~is_ramp])
    unit = 1 / (3 * np.sqrt(2 * float(squares.sum(dtype=np.float64)) / n_rows) or 1)
    # Logarithms for all, for the power and the nugget; for features; for columns; the directions.
    state = [
        np.array([0.0, 0.13, np.log(0.1)]),
        np.zeros(features.max() + 1),
        np.zeros(width),
        0.1 * random.standard_normal((smooth.shape[1], rank)),
    ]
    means, sizes = ([np.zeros_like(each) for each in state] for _ in range(2))

    def current() -> Metric:
        (overall, power, nugget), by_feature, by_column, mixing = state
        scales = unit * np.exp(overall + by_feature[features] + by_column)
        power = 0.5 + 1.5 * special.expit(power)
        mixing = unit * np.exp(overall) * mixing
        return Metric(scales, mixing, float(power), float(_LEAST_NUGGET + np.exp(nugget)))

    for step in range(1, n_steps + 1):
        metric = current()
        scales, mixing = metric.scales.astype(np.float32), metric.mixing.astype(np.float32)
        if n_rows <= count:
            batch = np.arange(n_rows)
        elif step % 2:
            batch = random.choice(n_rows, count, replace=False)
        else:
            at, mixed = random.randint(n_rows), smooth @ mixing
            gaps = squares @ scales**2 - columns @ (2 * scales**2 * columns[at])
            gaps += np.sum((mixed - mixed[at]) ** 2, axis=1)
            batch = np.argpartition(gaps, count)[:count]
        placed = np.hstack([columns[batch] * scales, smooth[batch] @ mixing])
        slopes, by_power, by_nugget = gradients(placed, answers[batch], *metric[2:])
        stretches = np.einsum("ij,ij->j", slopes, placed).astype(np.float64)
        by_power *= (metric.power - 0.5) * (2 - metric.power) / 1.5
        pulls = [
            np.array([stretches.sum(), by_power, by_nugget * np.exp(state[0][2])]),
            np.bincount(features, stretches[:width]),
            stretches[:width],
            unit * np.exp(state[0][0]) * (smooth[batch].T @ slopes[:, width:]),
        ]
        pace = min(1, 2 * (1 - (step - 1) / n_steps))
        for part, prior in enumerate((0, *_PRIORS)):
            pull = pulls[part] + prior / n_rows * state[part]
            means[part] += 0.2 * (pull - means[part])
            # Columns and directions share one size, so that a slight pull moves them slightly.
            sizes[part] += 0.05 * ((pull**2 if part < 2 else np.mean(pull**2)) - sizes[part])
            size = np.sqrt(sizes[part] / (1 - 0.95**step)) + 1e-8
            rate = _MIXING_RATE if part == 3 else _RATE
            state[part] = state[part] - pace * rate * means[part] / (1 - 0.8**step) / size
    metric, padded = current(), np.zeros((width, rank))
    padded[~is_ramp] = metric.mixing
    return metric._replace(mixing=padded)


def gradients(
    placed: Array, answers: Array, power: float, nugget: float
) -> tuple[Array, float, float]:
    """Of the logarithm of the batch's loss: by `placed`, by the power, and by the nugget."""
    centred = placed - placed.mean(axis=0)
    products = centred @ centred.T
    lengths = products.diagonal()
    squares = np.maximum(lengths[:, None] + lengths - 2 * products, 1e-12)
    logs = np.log(squares)
    exponents = np.minimum(np.exp(logs * (power / 2)), 60)
    covariances = np.exp(-exponents)
    precision = _precision(covariances, nugget)
    if precision is None or not np.ptp(answers, axis=0).any():
        return np.zeros_like(placed), 0.0, 0.0
    pivots = precision.diagonal()[:, None]
    weighted = precision @ (answers - answers.mean(axis=0))
    errors = weighted / pivots
    usual = np.mean(errors**2)
    if answers.shape[1] > 1:
        by_error = 2 * errors / (usual * errors.size)
    else:
        roots = np.sqrt(1 + errors**2 / (_OUTLIER**2 * usual))
        by_error = errors / roots / (_OUTLIER**2 * usual * np.sum(roots - 1))
    by_error /= pivots
    crossed = ((precision @ by_error) @ weighted.T).astype(placed.dtype)
    precision, own = precision.astype(placed.dtype), (by_error * errors).sum(axis=1)
    by_covariance = (precision * own.astype(placed.dtype)) @ precision - (crossed + crossed.T) / 2
    by_log = by_covariance * covariances * exponents
    # Between equal rows the covariance has a cusp, and nothing to pull apart.
    by_log[squares < 1e-5 * (lengths[:, None] + lengths) + 2e-12] = 0
    by_square = by_log / squares * (-power / 2)
    slopes = 4 * (by_square.sum(axis=1)[:, None] * centred - by_square @ centred)
    return slopes, -float(np.sum(by_log * logs)) / 2, float(np.trace(by_covariance))


def _precision(covariances: Array, nugget: float) -> Array | None:
    """The inverse, with an unknown mean taken out. None if rounding has outweighed the nugget."""
    system = covariances.astype(np.float64)
    np.fill_diagonal(system, 1 + nugget)
    try:
        root = inverse_root(system)
    except np.linalg.LinAlgError:
        return None
    inverse = root.T @ root
    totals = inverse.sum(axis=1)
    return np.asarray(inverse - np.outer(totals, totals / totals.sum()))
