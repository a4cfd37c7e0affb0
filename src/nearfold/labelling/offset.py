"""The one offset that best lays a query over the reference, whatever its mix of classes."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse

from nearfold.errors import NearfoldWarning, argument
from nearfold.labelling.model import LabelModel
from nearfold.linalg import column_spreads, group_means
from nearfold.prepare import LinearMap, Projection
from nearfold.runtime import Array, Matrix
from nearfold.search import build_index

# A shift is learned from a sample of the query, and needs a few rows to be told from noise.
ROWS_TO_ADAPT, FEWEST_TO_ADAPT = 10_000, 10
_MOST_ROWS, _MOST_STEPS = 2_000, 20
# An offset must shorten the distances to the reference by this share, beside any smaller one.
_LEAST_GAIN = 0.05
# Rows that are nearly all of one class could as well be a new class as a shifted one.
_ONE_CLASS = 0.9


def find_offset(known: Array, classes: Array, query: Array) -> Array | None:
    """What to subtract from the query's rows, which are shuffled. None if nothing clearly helps."""
    known, classes, query = known[:ROWS_TO_ADAPT], classes[:ROWS_TO_ADAPT], query[:_MOST_ROWS]
    index = build_index(known)
    classes = np.unique(classes, return_inverse=True)[1]
    centres = group_means(known, classes)

    def match(offset: Array) -> tuple[Array, Array]:
        distances, found = index.nearest(query - offset, 1)
        return distances[:, 0], classes[found[:, 0]]

    def settle(offset: Array) -> Array:
        """Give each row its nearest class, line it up with that class's centre, and repeat."""
        for _ in range(_MOST_STEPS):
            last, offset = offset, (query - centres[match(offset)[1]]).mean(axis=0)
            if np.array_equal(last, offset):
                break
        return offset

    best, still = None, np.zeros(known.shape[1])
    distances = match(still)[0]
    gaps = index.nearest(known[:_MOST_ROWS], 2)[0][:, 1:]
    # A query that lies as near as the reference's rows do to each other has not shifted.
    if distances.mean() <= gaps.mean() + 2 * column_spreads(gaps)[0] / np.sqrt(len(query)):
        return None
    # From no offset, a large shift would stick at the nearest class, so also start from the means.
    for offset in map(settle, (still, query.mean(axis=0) - known.mean(axis=0))):
        moved, found = match(offset)
        if moved.mean() < (1 - _LEAST_GAIN) * distances.mean():
            distances = moved
            best = offset if np.bincount(found).max() < _ONE_CLASS * len(found) else None
    return best


def moved_in_space(model: LabelModel, values: Matrix) -> Projection:
    """The model's projection, less an offset in its space, where rows are not sparse."""
    projection = model.projection
    if sparse.issparse(model.positions):
        warnings.warn(
            f"{argument('adapt')} cannot move sparse rows, so it changed nothing. Use it with a "
            f"space, such as {argument('space', 'pca')}.",
            NearfoldWarning,
            stacklevel=2,
        )
        return projection
    offset = find_offset(model.positions, model.head.answers, model.transform(values))
    if offset is None:
        return projection
    return replace(projection, steps=(*projection.steps, LinearMap(offset, np.eye(len(offset)))))
