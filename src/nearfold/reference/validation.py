"""Predictions for reference rows from models that have not seen them."""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from nearfold.reference.calibration import Evidence, Witness, joined
from nearfold.reference.examples import Examples, folds, sample_rows
from nearfold.reference.matrices import stored
from nearfold.reference.model import Model
from nearfold.reference.options import Recipe
from nearfold.reference.quiet import trial_fits
from nearfold.reference.spaces import SPACES
from nearfold.runtime import Array, progress

FOLDS = 5
# This many held-out rows give an error rate to within a point, so later folds are skipped.
_ENOUGH_ROWS = 10_000
# A fold of cells is fitted to this many stored values, or this many rows if that is more.
_ENTRIES_FITTED, _ROWS_FITTED = 10_000_000, 10_000


class HeldOut(NamedTuple):
    """True answers, and what `Model.vote` gave for their rows.

    From `cross_validate` it also has the rows' positions among the examples and, for classes, the
    evidence on them and whether the model that gave it had met their class.
    """

    answers: Array
    votes: Array
    rows: Array | None = None
    evidence: Evidence | None = None
    is_known: Array | None = None


def cross_validate(examples: Examples, recipe: Recipe, n_jobs: int | None) -> HeldOut | None:
    """Refit everything in each fold. A reference of one row has nothing to hold out."""
    splits = enough_folds(examples, recipe)
    if not splits:
        return None
    votes, evidence, is_known = [], [], []
    with progress("Cross-validating", len(splits)) as advance:
        for train, test in splits:
            fitting, held_out = examples.take(train), examples.take(test)
            model = fit_fold(fitting, recipe, n_jobs)
            if examples.has_classes:
                evidence.append(Witness(model, fitting).evidence(held_out.values))
                is_known.append(np.isin(held_out.answers, fitting.answers))
            else:
                votes.append(model.vote(held_out.values))
            advance(1)
    rows = np.concatenate([test for _, test in splits])
    if not examples.has_classes:
        return HeldOut(examples.answers[rows], np.vstack(votes), rows)
    whole = joined(evidence)
    return HeldOut(examples.answers[rows], whole.votes, rows, whole, np.concatenate(is_known))


def enough_folds(examples: Examples, recipe: Recipe) -> list[tuple[Array, Array]]:
    """Rows to fit and rows to hold out, for as many folds as it takes to measure the error."""
    # Not the folds that chose the recipe, which it suits by luck as well as by merit.
    most = most_fitted(examples, recipe)
    splits = [
        (sample_rows(examples, most, train), test) for train, test in folds(examples, FOLDS, seed=0)
    ]
    if examples.groups is not None:
        # Groups differ in how well they carry over, so every fold has its say.
        return [(train, test[: _ENOUGH_ROWS // len(splits)]) for train, test in splits]
    count = -(-_ENOUGH_ROWS // len(splits[0][1])) if splits else 0
    return [(train, test[:_ENOUGH_ROWS]) for train, test in splits[:count]]


def most_fitted(examples: Examples, recipe: Recipe) -> int:
    """The rows that a fold may learn from. An atlas's fold would cost as much as the atlas."""
    if recipe.prepare != "expression":
        return len(examples)
    width = max(1, stored(examples.values).size / len(examples))
    return max(_ROWS_FITTED, int(_ENTRIES_FITTED / width))


def fit_fold(examples: Examples, recipe: Recipe, n_jobs: int | None) -> Model:
    # Only the slow spaces have anything to warn of.
    with nullcontext() if SPACES[recipe.space].is_quick else trial_fits():
        return Model(examples, recipe, n_jobs)


def losses(held_out: HeldOut, has_classes: bool) -> Array:
    """For each row, 1 for a wrong class and 0 for the right one, or the squared error."""
    if has_classes:
        return np.asarray(held_out.votes.argmax(axis=1) != held_out.answers, dtype=np.float64)
    return np.asarray((held_out.votes[:, 0] - held_out.answers) ** 2)
