"""Correcting a shift between a query and the reference.

Between studies each cell type shifts in its own way, so the ridge space is taught by the query's
surest cells. Elsewhere the whole query is moved by one offset.
"""

import warnings
from copy import copy
from typing import cast

import numpy as np
from scipy import sparse

from nearfold.errors import NearfoldWarning
from nearfold.methods import PCA
from nearfold.reference.discriminant import ClassRidge, members
from nearfold.reference.examples import Examples, in_canonical_order, sample
from nearfold.reference.markers import has_markers
from nearfold.reference.matrices import unit_rows
from nearfold.reference.model import Model
from nearfold.reference.offset import find_offset
from nearfold.reference.scaling import Scaling
from nearfold.runtime import Array, Matrix
from nearfold.search import build_index

# The shift is learned from a sample of the query, and needs a few rows to be told from noise.
ROWS_TO_ADAPT, _FEWEST_ROWS = 10_000, 10
# A teacher has this share of the vote at least.
_SURE_VOTE = 0.8
# A cell's peers are its nearest hundredth of the query, within these bounds.
_CELLS_PER_PEER, _FEWEST_PEERS, _MOST_PEERS = 100, 2, 30
_PEER_COMPONENTS = 20


def adapt(model: Model, examples: Examples, values: Matrix) -> Model:
    """A model of classes for this query alone, whose voters are the same rows in the same order.

    Use it as the plain one: `place`, `vote`, `index` and `positions` all agree.
    """
    if values.shape[0] < _FEWEST_ROWS or examples.count_classes() < 2:
        return model
    query = in_canonical_order(Examples(values, np.zeros(values.shape[0]), None))
    values = sample(query, ROWS_TO_ADAPT).values
    if model.recipe.space == "ridge" and has_markers(model, examples):
        return _taught(model, examples, values)
    return _moved(model, examples, values)


def _taught(model: Model, examples: Examples, values: Matrix) -> Model:
    """Refit the space with the query's surest cells, and draw each cell towards its peers."""
    known, cells = (
        sparse.csr_matrix(model.scaling.transform(each)) for each in (examples.values, values)
    )
    votes = model.vote(values)
    teachers, winners = _teachers(votes, model.place(values)), votes.argmax(axis=1)
    ridge = ClassRidge(cast(float, model.recipe.setting), True, model.n_jobs).fit(
        sparse.vstack([known, cells[teachers]], "csr"),
        np.concatenate([examples.answers, winners[teachers]]),
    )

    weighted, positions = ridge.rows(cells), ridge.transform(cells)
    pca = PCA(max(1, min(_PEER_COMPONENTS, min(cells.shape) - 1))).fit(weighted)
    peers = build_index(np.asarray(pca.transform(weighted)))
    k = 1 + int(np.clip(len(votes) // _CELLS_PER_PEER, _FEWEST_PEERS, _MOST_PEERS))

    def project(rows: Matrix) -> Matrix:
        found = peers.nearest(np.asarray(pca.transform(ridge.rows(rows))), k, model.n_jobs)[1]
        return unit_rows(ridge.transform(rows) + sum(positions[each] for each in found.T) / k)

    adapted = copy(model)
    adapted.project, adapted.positions = project, ridge.transform(known)
    adapted.index = model.build_index(adapted.positions)
    return adapted


def _teachers(votes: Array, scores: Array) -> Array:
    """Whether each cell is sure, and in the better half of its class by its lead in the scores."""
    winners = votes.argmax(axis=1)
    leads = scores[np.arange(len(scores)), winners] - np.partition(scores, -2, axis=1)[:, -2]
    is_teacher: Array = votes.max(axis=1) > _SURE_VOTE
    for rows in members(winners, len(winners)).values():
        is_teacher[rows] &= leads[rows] >= np.median(leads[rows])
    return is_teacher


class _MovedScaling(Scaling):
    def __init__(self, scaling: Scaling, offset: Array) -> None:
        vars(self).update(vars(scaling))
        self.offset = offset

    def transform(self, values: Matrix) -> Matrix:
        return super().transform(values) - self.offset


def _moved(model: Model, examples: Examples, values: Matrix) -> Model:
    """Take an offset from the features or, since that would fill sparse rows in, the positions."""
    adapted, known = copy(model), sample(examples, ROWS_TO_ADAPT)
    if sparse.issparse(model.positions):
        warnings.warn(
            "--adapt cannot move sparse rows, so it changed nothing. Use it with a space, such as "
            "--space pca.",
            NearfoldWarning,
            stacklevel=2,
        )
        return model
    place = model.place if model.scaling.is_sparse else model.scaling.transform
    offset = find_offset(place(known.values), known.answers, place(values), model.n_jobs)
    if offset is None:
        return model
    if model.scaling.is_sparse:
        adapted.project = lambda rows: model.project(rows) - offset
    else:
        adapted.scaling = _MovedScaling(model.scaling, offset)
    return adapted
