"""Correcting a shift between a query and the reference."""

from copy import copy

from nearfold.reference.examples import Examples
from nearfold.reference.matrices import dense
from nearfold.reference.model import Model
from nearfold.runtime.arrays import Matrix


def adapt(model: Model, examples: Examples, values: Matrix) -> Model:
    """A model of classes for this query alone, whose voters are the same rows in the same order.

    Use it as the plain one: `place`, `vote`, `runners_up`, `index` and `positions` all agree.
    """
    placed = dense(model.place(values))
    nearest = model.index.nearest(model.place(values), 1, model.n_jobs)[1][:, 0]
    shift = (dense(model.positions[nearest]) - placed).mean(axis=0)
    adapted = copy(model)
    if not model.scaling.is_sparse or model.recipe.space != "none":
        adapted.project = lambda rows: model.project(rows) + shift
    return adapted
