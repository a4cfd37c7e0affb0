"""Thousands of classes, divided into branches of classes that are alike."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from scipy import sparse

from nearfold.labelling.cells.sketch import leading_axes
from nearfold.labelling.examples import Examples, sample_evenly
from nearfold.labelling.levels import LevelHead
from nearfold.linalg import group_means, reciprocal, unit_rows
from nearfold.prepare import Expression
from nearfold.runtime import Array, Matrix

# A level's nodes serve as branches unless they have fewer leaves than this, on average.
_FEWEST_LEAVES, _MOST_LEAVES = 32, 128
# Neither half of a node has less than this share of it.
_LEAST_SHARE = 1 / 8
_CELLS_FOR_A_PROFILE, _GENES, _STEPS = 10, 4_000, 10


def branches_of(examples: Examples, kind: Expression) -> Array:
    """For each class, its branch. The levels say which go together or, failing them, the cells."""
    head, n_classes = examples.head, examples.head.question.n_columns
    levels = [*(head.nodes[:-1] if isinstance(head, LevelHead) else ()), np.arange(n_classes)]

    @cache
    def profiles() -> Array:
        rows = sample_evenly(head.answers, _CELLS_FOR_A_PROFILE)
        return _profiles(kind.roots(kind.transform(examples.values[rows])), head.answers[rows])

    branches = np.empty(n_classes, np.intp)
    # The classes are numbered by what they hold, so the branches are too.
    for at, leaves in enumerate(sorted(_divided(levels[-1], levels, profiles), key=np.min)):
        branches[leaves] = at
    return branches


def _divided(leaves: Array, levels: list[Array], profiles: Callable[[], Array]) -> Iterator[Array]:
    if len(leaves) <= _MOST_LEAVES:
        yield leaves
        return
    nodes = next(level[leaves] for level in levels if np.ptp(level[leaves]))
    parts = np.unique(nodes, return_inverse=True)[1]
    if len(leaves) < _FEWEST_LEAVES * (parts.max() + 1):
        parts = _halves(group_means(profiles()[leaves], parts))[parts]
    for part in np.unique(parts):
        yield from _divided(leaves[parts == part], levels, profiles)


def _profiles(cells: Matrix, classes: Array) -> Array:
    """The classes' means on the genes that part them by more than chance, weighted by how much."""
    sizes, rows = np.bincount(classes), np.arange(len(classes))
    means = sparse.csr_matrix(((1 / sizes)[classes].astype(np.float32), (classes, rows))) @ cells
    level = sizes @ means / len(rows)
    between = sizes @ means.power(2) / len(rows) - level**2
    whole = np.ones(len(rows), np.float32) @ cells.power(2) / len(rows) - level**2
    chance = (len(sizes) - 1) / len(rows) if len(sizes) < len(rows) else 0
    shares = ((between - chance * whole) * reciprocal(whole + whole.mean())).clip(0)
    genes = np.argsort(-shares, kind="stable")[:_GENES]
    weights = np.sqrt(shares * reciprocal(whole.clip(0)))[genes].astype(np.float32)
    return np.asarray(unit_rows(means[:, genes].toarray() * weights), np.float32)


def _halves(points: Array) -> Array:
    """0 or 1 for each: two means, from a cut across the widest axis."""
    points = np.asarray(points - points.mean(axis=0), np.float32)
    along = (points @ leading_axes(points, 1)[0]).sum(axis=1)
    sides = np.argsort(np.argsort(along, kind="stable")) * 2 // len(points)
    for _ in range(_STEPS):
        first, second = (points[sides == side].mean(axis=0) for side in (0, 1))
        moved = (points @ (second - first) > (second @ second - first @ first) / 2).astype(np.intp)
        if np.bincount(moved, minlength=2).min() < _LEAST_SHARE * len(points):
            break
        sides = moved
    return sides
