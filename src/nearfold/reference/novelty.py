"""How unlike the reference's classes a row is, before that is put on a common scale."""

import numpy as np

from nearfold.reference.examples import Examples
from nearfold.reference.model import Model
from nearfold.runtime.arrays import Array, Matrix


class Strangeness:
    """Measures rows against a model and the examples that it was fitted to."""

    def __init__(self, model: Model, examples: Examples) -> None:
        self.model = model

    def __call__(self, values: Matrix) -> Array:
        model = self.model
        k = min(model.recipe.rule.k, len(model.index))
        return np.asarray(model.index.nearest(model.place(values), k, model.n_jobs)[0].mean(axis=1))
