"""From votes to probabilities and novelty, by what happened to rows that were held out.

    parts = [Witness(fold_model, train).evidence(test.values) for ...]
    calibration = Calibration(joined(parts), answers)  # Calibration(None, None) with no folds
    evidence = Witness(model, examples).evidence(query)
    calibration.probabilities(evidence), calibration.novelty(evidence)

All of this is for classes, not numbers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from nearfold.neighbors import vote
from nearfold.reference.discriminant import members
from nearfold.reference.examples import Examples
from nearfold.reference.model import Model
from nearfold.reference.novelty import Strangeness
from nearfold.runtime import Array, Matrix

# A row is novel if its novelty is above the first, or else ambiguous if its confidence is below
# the second.
NOVEL_ABOVE, AMBIGUOUS_BELOW = 1.0, 0.7

# At least this share of held-out rows have a novelty of 1 or less.
_ORDINARY_SHARE = 0.98
# The strangest of a few rows understates the limit, which is doubled for this many.
_FEW_ROWS = 4
# A class's distance is the mean over its nearest few rows, among a sample of them.
_NEAREST, _ROWS_OF_A_CLASS = 2, 2_000
_LEAST_CLOSENESS = 0.01
# The pull of the weights towards their starting values, beside one row's log loss.
_PENALTY = 0.01


class Evidence(NamedTuple):
    """What a model has to say of some rows. Only `votes`, from `Model.vote`, is for others' use.

    `closeness` is, for each class, the distance to the nearest class over the distance to it.
    """

    votes: Array
    closeness: Array
    strangeness: Array


def joined(parts: Sequence[Evidence]) -> Evidence:
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


class Witness:
    """Gathers evidence from a model and the examples that it was fitted to."""

    def __init__(self, model: Model, examples: Examples) -> None:
        self.model, self.strangeness = model, Strangeness(model, examples)

    def evidence(self, values: Matrix, adapted: Model | None = None) -> Evidence:
        """An `adapted` model places the rows and votes in place of the plain one."""
        model = adapted or self.model
        placed, rule = model.place(values), model.recipe.rule
        rule = rule._replace(k=min(rule.k, len(model.index)))
        votes = vote(model.index, placed, model.question, rule, model.row_weights, model.n_jobs)
        strangeness = self.strangeness(model, values, placed, votes.argmax(axis=1))
        return Evidence(votes, _closeness(model, placed), strangeness)


class Calibration:
    """Fitted to the evidence on held-out rows and their true classes, if there were any.

    Probabilities are a softmax of three signs, whose weights all the classes share. So a class of
    two rows is calibrated too, and a unanimous vote near a border is told from one far inside.
    """

    def __init__(self, held_out: Evidence | None, answers: Array | None) -> None:
        self.weights, self.limit = None, 2.0
        if held_out is not None and answers is not None:
            self.weights = _fit_weights(_signs(held_out), answers)
            limit = np.quantile(held_out.strangeness, _ORDINARY_SHARE, method="higher")
            self.limit = max(1.0, float(limit) * (1 + _FEW_ROWS / len(answers)))

    def probabilities(self, evidence: Evidence) -> Array:
        """Each class's probability. The vote's winner has the largest."""
        n_classes = evidence.votes.shape[1]
        weights = _starting_weights(n_classes) if self.weights is None else self.weights
        logits = sum(weight * sign for weight, sign in zip(weights, _signs(evidence), strict=True))
        # No held-out row vouches for a novel one, whose odds fade as it gets stranger.
        logits /= np.maximum(self.novelty(evidence), 1)[:, None]
        return with_winners(special.softmax(logits, axis=1), evidence.votes.argmax(axis=1))

    def novelty(self, evidence: Evidence) -> Array:
        """From 0 up, growing as a row gets stranger."""
        return evidence.strangeness / self.limit


def with_winners(probabilities: Array, winners: Array) -> Array:
    """The nearest probabilities that put each row's winner first: it pools with those above it."""
    rows = np.arange(len(winners))
    own, others = probabilities[rows, winners], probabilities.copy()
    others[rows, winners] = 0
    beaten = np.flatnonzero(others.max(axis=1) >= own)
    totals = own[beaten, None] + np.cumsum(-np.sort(-others[beaten], axis=1), axis=1)
    levels = (totals / np.arange(2, others.shape[1] + 2)).max(axis=1)
    others[beaten] = np.minimum(others[beaten], levels[:, None])
    own[beaten] = np.nextafter(levels, 1)
    others[rows, winners] = own
    return others


def _closeness(model: Model, placed: Matrix) -> Array:
    distances = np.full((placed.shape[0], model.question.n_columns), np.inf)
    for code, rows in members(model.answers, _ROWS_OF_A_CLASS).items():
        index, k = model.build_index(model.positions[rows]), min(_NEAREST, len(rows))
        distances[:, code] = index.nearest(placed, k, model.n_jobs)[0].mean(axis=1)
    nearest = distances.min(axis=1, keepdims=True)
    return np.asarray(
        np.divide(nearest, distances, out=np.ones(distances.shape), where=distances > nearest)
    )


def _signs(evidence: Evidence) -> list[Array]:
    return [evidence.votes, evidence.closeness, np.log(evidence.closeness + _LEAST_CLOSENESS)]


def _starting_weights(n_classes: int) -> Array:
    """With nothing held out, a unanimous vote is believed three times in four."""
    return np.array([np.log(3 * max(1, n_classes - 1)), 0, 0])


def _fit_weights(signs: list[Array], answers: Array) -> Array:
    """The weights of least log loss. None is negative, so no sign counts against its class."""
    stacked, (n_rows, n_classes) = np.stack(signs), signs[0].shape
    start = _starting_weights(n_classes)
    # Rows that were all right do not prove certainty: allow for one more that is wrong (Laplace).
    doubt = n_classes / max(1, n_classes - 1) / (n_rows + 2)
    truth = (1 - doubt) * (answers[:, None] == np.arange(n_classes)) + doubt / n_classes

    def loss(weights: Array) -> tuple[float, Array]:
        logs = special.log_softmax(np.einsum("s,src->rc", weights, stacked), axis=1)
        slope = np.einsum("src,rc->s", stacked, np.exp(logs) - truth)
        pull = _PENALTY * (weights - start)
        return pull @ (weights - start) / 2 - np.sum(truth * logs), slope + pull

    fit = optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(start), tol=1e-14
    )
    return np.asarray(fit.x)
