"""From votes to probabilities, by what happened to rows that were held out.

Probabilities are a softmax of three signs, whose weights all the classes share. So a class of two
rows is calibrated too, and a unanimous vote near a border is told from one far inside.
"""

import numpy as np
from scipy import optimize, special

from nearfold.runtime import Array, serial_blas

_LEAST_CLOSENESS, _LEAST_VOTE, _LEAST_TREND = 0.01, 0.03, -20.0
# The pull of the weights towards their starting values, beside one row's log loss.
_PENALTY = 0.01


def signs_of(votes: Array, closeness: Array) -> Array:
    """Signs by rows by classes."""
    return np.stack([votes, closeness, np.log(closeness + _LEAST_CLOSENESS)])


def kriged_signs(votes: Array, trend: Array) -> Array:
    """Such a vote is graded already, though its smallest shares are noise."""
    return np.stack([votes, np.log(votes.clip(0) + _LEAST_VOTE), np.maximum(trend, _LEAST_TREND)])


def starting_weights(n_classes: int) -> Array:
    """With nothing held out, a unanimous vote alone is believed three times in four."""
    return np.array([np.log(3 * max(1, n_classes - 1)), 0, 0])


def fit_weights(signs: Array, answers: Array) -> Array:
    """The weights of least log loss. None is negative, so no sign counts against its class."""
    _, n_rows, n_classes = signs.shape
    start, flat = starting_weights(n_classes), signs.reshape(len(signs), -1)
    # Rows that were all right do not prove certainty: allow for one more that is wrong (Laplace).
    doubt = n_classes / max(1, n_classes - 1) / (n_rows + 2)
    wanted = (1 - doubt) * signs[:, np.arange(n_rows), answers].sum(axis=1)
    wanted += doubt * flat.sum(axis=1) / n_classes

    def loss(weights: Array) -> tuple[float, Array]:
        logits = np.einsum("s,src->rc", weights, signs)
        peaks = logits.max(axis=1, keepdims=True)
        odds = np.exp(logits - peaks)
        totals = odds.sum(axis=1, keepdims=True)
        pull = _PENALTY * (weights - start)
        value = np.sum(np.log(totals) + peaks) - weights @ wanted + pull @ (weights - start) / 2
        return value, np.einsum("sn,n->s", flat, (odds / totals).ravel()) - wanted + pull

    bounds = [(0, None)] * len(start)
    with serial_blas():
        return np.asarray(optimize.minimize(loss, start, jac=True, bounds=bounds, tol=1e-12).x)


def probabilities_of(signs: Array, weights: Array, novelty: Array | None) -> Array:
    logits = np.einsum("s,src->rc", weights, signs)
    if novelty is not None:
        # No held-out row vouches for a novel one, whose odds fade as it gets stranger.
        logits /= np.maximum(novelty, 1)[:, None]
    return np.asarray(special.softmax(logits, axis=1))


def under_ceiling(probabilities: Array, ceilings: Array, even: Array) -> Array:
    """Mixed with `even` chances, as far as brings each row's largest down to its ceiling."""
    peaks = probabilities.max(axis=1)
    shares = ((peaks - ceilings).clip(0) / np.maximum(peaks - even.max(axis=1), 1e-9))[:, None]
    return np.asarray(probabilities + shares * (even - probabilities))


def with_winners(probabilities: Array, winners: Array) -> Array:
    """The nearest probabilities that put each row's winner first: it pools with those above it."""
    rows = np.arange(len(winners))
    own, others = probabilities[rows, winners], probabilities.copy()
    others[rows, winners] = 0
    beaten = np.flatnonzero(others.max(axis=1) >= own)
    if len(beaten):
        totals = own[beaten, None] + np.cumsum(-np.sort(-others[beaten], axis=1), axis=1)
        levels = (totals / np.arange(2, others.shape[1] + 2)).max(axis=1)
        others[beaten] = np.minimum(others[beaten], levels[:, None])
        own[beaten] = np.nextafter(levels, 1)
    others[rows, winners] = np.minimum(own, 1)
    return others
