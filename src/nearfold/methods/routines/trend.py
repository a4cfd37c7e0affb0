"""An additive model: ridge regression with a penalty for each group of columns."""

from typing import NamedTuple

import numpy as np
from scipy import special

from nearfold.linalg import inverse_root
from nearfold.runtime import Array

_ROUNDS = 6
# Box and Cox's powers for a root and a logarithm, which a table of so many stops undoes.
_POWERS, _STOPS = (0.5, 0.0), 100
# An error counts as this share of the mean error, at least.
_LEAST_ERROR = 0.25
# A group's prior variance is drawn towards the common one, as if by this many more coefficients.
_POOLING = 1.0


class Trend(NamedTuple):
    """Columns by outputs of `slopes`; and each row's error, had it been left out.

    `link`, if there is one, has some outputs in its first row and their answers in its second.
    """

    slopes: Array
    errors: Array
    link: Array | None = None


def fit_trend(columns: Array, gram: Array, answers: Array, groups: Array) -> Trend:
    """`columns` are centred. A number that is never negative may add up as a root or a log."""
    inverse = _inverse(gram, columns, answers, groups)
    leverages = _leverages(columns, inverse)
    plain = _left_out(columns, inverse, leverages, answers)
    if answers.shape[1] > 1 or answers.min() < 0 or not np.ptp(answers):
        return plain
    least = answers[answers > 0].min() if answers.min() == 0 else 0

    def bent(power: float, inverse: Array, leverages: Array) -> Trend:
        scale = special.boxcox(answers + least, power)
        slopes, errors, _ = _left_out(columns, inverse, leverages, scale)
        stops = np.linspace(scale.min(), scale.max(), _STOPS)
        link = np.array([stops - scale.mean(), special.inv_boxcox(stops, power)])
        guesses = np.interp(scale - errors, stops, link[1])
        # The mean of a root or a log is less than that of the number.
        link[1] *= (factor := np.sum(answers + least) / guesses.sum())
        return Trend(slopes, answers + least - factor * guesses, link)

    losses = [np.sum(bent(power, inverse, leverages).errors ** 2) for power in _POWERS]
    if np.sum(plain.errors**2) <= min(losses):
        return plain
    power = _POWERS[np.argmin(losses)]
    inverse = _inverse(gram, columns, special.boxcox(answers + least, power), groups)
    return bent(power, inverse, _leverages(columns, inverse))


def linked(outputs: Array, link: Array | None) -> Array:
    """With the first column brought to the answer's own scale, in place."""
    if link is not None:
        outputs[:, 0] = np.interp(outputs[:, 0], link[0], link[1])
    return outputs


def fit_spread(columns: Array, gram: Array, errors: Array, groups: Array) -> Trend:
    """The trend of the logarithm of the errors' size. Its `errors` are these over that size."""
    logs = np.log(np.abs(errors) + _LEAST_ERROR * (np.abs(errors).mean() or 1))
    inverse = _inverse(gram, columns, logs, groups)
    slopes, left, _ = _left_out(columns, inverse, _leverages(columns, inverse), logs)
    return Trend(slopes, errors / np.exp(logs - logs.mean() - left))


def _inverse(gram: Array, columns: Array, answers: Array, groups: Array) -> Array:
    """Of the Gram matrix plus the penalties under which the answers are likeliest (MacKay 1992)."""
    centred = answers - answers.mean(axis=0)
    moments, total = _moments(columns, centred), np.sum(centred**2) or 1.0
    penalties = np.full(len(gram), 10.0)
    # The columns are in single precision, whose rounding a smaller penalty would magnify.
    least = 1e-6 * max(1, gram.diagonal().max())
    for _ in range(_ROUNDS):
        root = inverse_root(gram + np.diag(penalties))
        slopes = root.T @ (root @ moments)
        used = (1 - penalties * np.einsum("ij,ij->j", root, root)).clip(1e-9)
        squares = np.sum(slopes**2, axis=1)
        missed = max(total - np.sum(slopes * moments) - penalties @ squares, 1e-9 * total)
        noise = missed / max(1, len(answers) - 1 - used.sum())
        common = max(squares.sum() / used.sum(), 1e-9 * noise)
        priors = (np.bincount(groups, squares) + _POOLING * common) / (
            np.bincount(groups, used) + _POOLING
        )
        penalties = np.maximum(noise / priors[groups], least)
    root = inverse_root(gram + np.diag(penalties))
    return np.asarray(root.T @ root)


def _moments(columns: Array, centred: Array) -> Array:
    return np.asarray(columns.T @ centred.astype(columns.dtype), np.float64)


def _leverages(columns: Array, inverse: Array) -> Array:
    own = np.einsum("ij,ij->i", columns @ inverse.astype(columns.dtype), columns)
    return np.asarray(np.minimum(own + 1 / len(columns), 0.95)[:, None])


def _left_out(columns: Array, inverse: Array, leverages: Array, answers: Array) -> Trend:
    centred = answers - answers.mean(axis=0)
    slopes = inverse @ _moments(columns, centred)
    return Trend(slopes, (centred - columns @ slopes.astype(columns.dtype)) / (1 - leverages))
