"""Predictions for reference rows from models that have not seen them."""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from nearfold.reference.examples import Examples, folds
from nearfold.reference.model import Model
from nearfold.reference.options import Recipe
from nearfold.reference.quiet import trial_fits
from nearfold.reference.spaces import SPACES
from nearfold.runtime.arrays import Array
from nearfold.runtime.progress import progress

FOLDS = 5
# This many held-out rows give an error rate to within a point, so later folds are skipped.
_ENOUGH_ROWS = 10_000


class HeldOut(NamedTuple):
    """True answers, and what `Model.vote` gave for their rows."""

    answers: Array
    votes: Array


def cross_validate(examples: Examples, recipe: Recipe, n_jobs: int | None) -> HeldOut | None:
    """Refit everything in each fold. A reference of one row has nothing to hold out."""
    # Not the folds that chose the recipe, which it suits by luck as well as by merit.
    splits = list(folds(examples, FOLDS, seed=0))
    if not splits:
        return None
    splits = splits[: -(-_ENOUGH_ROWS // len(splits[0][1]))]
    answers, votes = [], []
    with progress("Cross-validating", len(splits)) as advance:
        for train, test in splits:
            held_out = examples.take(test[:_ENOUGH_ROWS])
            votes.append(fit_fold(examples.take(train), recipe, n_jobs).vote(held_out.values))
            answers.append(held_out.answers)
            advance(1)
    return HeldOut(np.concatenate(answers), np.vstack(votes))


def fit_fold(examples: Examples, recipe: Recipe, n_jobs: int | None) -> Model:
    # Only the slow spaces have anything to warn of.
    with nullcontext() if SPACES[recipe.space].is_quick else trial_fits():
        return Model(examples, recipe, n_jobs)


def losses(held_out: HeldOut, has_classes: bool) -> Array:
    """For each row, 1 for a wrong class and 0 for the right one, or the squared error."""
    if has_classes:
        return np.asarray(held_out.votes.argmax(axis=1) != held_out.answers, dtype=np.float64)
    return np.asarray((held_out.votes[:, 0] - held_out.answers) ** 2)
