"""An additive model: ridge regression with a penalty for each group of columns."""

from typing import NamedTuple

import numpy as np

from nearfold.linalg import inverse_root
from nearfold.runtime import Array

_ROUNDS = 6
# A group's prior variance is drawn towards the common one, as if by this many more coefficients.
_POOLING = 1.0


class Trend(NamedTuple):
    """Columns by outputs of `slopes`; and each row's error, had it been left out."""

    slopes: Array
    errors: Array


def fit_trend(columns: Array, gram: Array, answers: Array, groups: Array) -> Trend:
    """`columns` are centred. A number that is never negative may add up as a root or a log."""
    inverse = _inverse(gram, columns, answers, groups)
    scales = [answers]
    if answers.shape[1] == 1 and answers.min() >= 0 and answers.std() > 0:
        least = answers[answers > 0].min() if answers.min() == 0 else 0
        scales += [np.sqrt(answers), np.log(answers + least)]
    leverages = _leverages(columns, inverse)
    trends = [_left_out(columns, inverse, leverages, scale, answers) for scale in scales]
    best = int(np.argmin([np.sum(each.errors**2) for each in trends]))
    if best == 0:
        return trends[0]
    inverse = _inverse(gram, columns, scales[best], groups)
    return _left_out(columns, inverse, _leverages(columns, inverse), scales[best], answers)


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


def _left_out(
    columns: Array, inverse: Array, leverages: Array, scale: Array, answers: Array
) -> Trend:
    """The trend of `scale`, which is `answers` or rises with them, in the answers' units."""
    centred = scale - scale.mean(axis=0)
    slopes = inverse @ _moments(columns, centred)
    errors = (centred - columns @ slopes.astype(columns.dtype)) / (1 - leverages)
    if scale is answers:
        return Trend(slopes, errors)
    order = np.argsort(scale[:, 0])
    guesses = np.interp((scale - errors)[:, 0], scale[order, 0], answers[order, 0])
    design = np.column_stack([guesses, np.ones(len(guesses))])
    errors = answers - design @ np.linalg.lstsq(design, answers, rcond=None)[0]
    return Trend(slopes * answers.std() / scale.std(), errors)
