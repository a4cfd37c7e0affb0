"""Thousands of classes, divided into branches of classes that are alike."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from nearfold.labelling.cells.sketch import CellSketch
from nearfold.labelling.examples import Examples, sample_evenly
from nearfold.labelling.levels import LevelHead
from nearfold.linalg import group_means
from nearfold.prepare import Expression
from nearfold.runtime import Array

# A level's nodes serve as branches unless they have fewer leaves than this, on average.
_FEWEST_LEAVES, _MOST_LEAVES = 8, 128
_CELLS_FOR_A_PROFILE, _STEPS = 10, 10


def branches_of(examples: Examples, kind: Expression) -> Array:
    """For each class, its branch. The levels say which go together or, failing them, the cells."""
    head, n_classes = examples.head, examples.head.question.n_columns
    levels = [*(head.nodes[:-1] if isinstance(head, LevelHead) else ()), np.arange(n_classes)]

    @cache
    def profiles() -> Array:
        rows = sample_evenly(head.answers, _CELLS_FOR_A_PROFILE)
        cells = kind.roots(kind.transform(examples.values[rows]))
        scores = CellSketch.fit(cells, np.zeros(len(rows), np.intp), 1)[0].scores
        return group_means(scores.astype(np.float64), head.answers[rows])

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


def _halves(points: Array) -> Array:
    """0 or 1 for each: two means, from a cut across the widest axis. Neither is a mere sliver."""
    points = points - points.mean(axis=0)
    along = (
        points @ np.linalg.eigh(points.T @ points)[1][:, -1]
        if points.size
        else np.zeros(len(points))
    )
    sides = np.argsort(np.argsort(along, kind="stable")) * 2 // len(points)
    for _ in range(_STEPS):
        first, second = group_means(points, sides)
        moved = ((points - (first + second) / 2) @ (second - first) > 0).astype(np.intp)
        if np.bincount(moved, minlength=2).min() * _FEWEST_LEAVES < len(points):
            break
        sides = moved
    return sides
