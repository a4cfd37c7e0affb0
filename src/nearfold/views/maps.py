"""Flat views of a reference, with the query placed in each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from nearfold.linalg import column_spreads, unit_for
from nearfold.methods import PCA, UMAP
from nearfold.runtime import Array, Matrix, dense, quietly
from nearfold.views.thinning import thin

_ROWS_FITTED, _MOST_AXES, _NEIGHBORS, _MIN_DIST, _EPOCHS = 3_000, 50, 15, 0.5, 150
# In parts of the map's width: the least and the largest radius of an island, and the gap round it.
_SMALLEST, _LARGEST, _GAP = 0.015, 0.2, 0.04
_SPOTS_ACROSS = 60


class Map(NamedTuple):
    """Rows by two coordinates. One on the query's own coordinates has no `reference` rows.

    `kind` is "umap", "space" or "pca"; or whose own coordinates these are, "reference" or "query".
    """

    kind: str
    name: str
    reference: Array
    query: Array
    # Of the variance, if the axes are principal.
    share: float | None = None
    # Whether there is one axis, so that the heights are random.
    is_spread: bool = False

    def flat(self) -> "Map":
        if self.query.shape[1] > 1:
            return self
        both = np.vstack([self.reference, self.query])
        heights = np.random.default_rng(0).uniform(0, 0.3, len(both)) * np.ptp(both)
        known, new = np.split(np.column_stack([both, heights]), [len(self.reference)])
        return self._replace(reference=known, query=new, is_spread=True)


def space_map(known: Matrix, new: Matrix, n_drawn: int) -> Map:
    """The space itself, or the principal axes of the first `n_drawn` of its `known` rows."""
    if known.shape[1] <= 2:
        return Map("space", "Space used", dense(known), dense(new)).flat()
    flatten, share = _principal(known[:n_drawn], 2)
    return Map("space", "Space used", flatten(known), flatten(new), share).flat()


def umap_map(known: Matrix, new: Matrix, kinds: Array, groups: Array, metric: str) -> Map:
    """Fitted to a sample of the first `known` rows, whose `kinds` these are, and to no query.

    `groups` names each new row's group of novel rows, or is "".
    """
    fitted = thin(kinds, _ROWS_FITTED)
    if sparse.issparse(known) or known.shape[1] > 2 * _MOST_AXES:
        reduce, metric = _principal(known[fitted], _MOST_AXES)[0], "euclidean"
        known, new = reduce(known), reduce(new)
    metric = metric if metric in ("cosine", "correlation", "manhattan") else "euclidean"
    k = min(_NEIGHBORS, len(fitted) - 1)
    with quietly():
        umap = UMAP(n_neighbors=k, min_dist=_MIN_DIST, metric=metric, n_epochs=_EPOCHS)
        umap.set_params(random_state=0).fit(known[fitted])
        reference, query = (np.array(umap.transform(rows), float) for rows in (known, new))
    return Map("umap", "UMAP", reference, set_apart(reference[: len(kinds)], query, new, groups))


def set_apart(reference: Array, query: Array, positions: Matrix, groups: Array) -> Array:
    """`query` with each group moved to the nearest empty place, in its own principal shape.

    A row is placed among its nearest reference rows, however far those are, so a new class would
    hide in a known one.
    """
    query, taken = query.copy(), np.vstack([reference, query[groups == ""]])
    width = np.ptp(reference, axis=0).max() or 1.0
    names, sizes = np.unique(groups[groups != ""], return_counts=True)
    for name in names[np.argsort(-sizes, kind="stable")]:
        rows = np.flatnonzero(groups == name)
        radius = width * np.clip(np.sqrt(len(rows) / len(query)) / 4, _SMALLEST, _LARGEST)
        clearance = radius + _GAP * width
        ends = taken.min(axis=0) - clearance, taken.max(axis=0) + clearance
        spots = np.stack(np.meshgrid(*np.linspace(*ends, _SPOTS_ACROSS).T), axis=-1).reshape(-1, 2)
        spots = spots[KDTree(taken).query(spots)[0] >= 0.99 * clearance]
        spot = spots[np.linalg.norm(spots - np.median(query[rows], axis=0), axis=1).argmin()]
        query[rows] = spot + radius * _in_unit_disc(positions[rows])
        taken = np.vstack([taken, query[rows]])
    return query


def _in_unit_disc(rows: Matrix) -> Array:
    """Each row keeps its direction from the middle, and its rank by distance."""
    points = _principal(rows, 2)[0](rows)
    points = np.pad(points - np.median(points, axis=0), ((0, 0), (0, 2 - points.shape[1])))
    points = points / np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
    radii = np.sqrt(np.argsort(np.argsort(np.hypot(*points.T))) / len(points))
    angles = np.arctan2(*points.T[::-1])
    return np.asarray(radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))


def _principal(values: Matrix, most: int) -> tuple[Callable[[Matrix], Array], float]:
    """What puts rows on the principal axes of `values`, and the share of the variance kept."""
    spreads = column_spreads(values)
    if not spreads.any():
        return lambda rows: dense(rows[:, :most]), 1.0
    unit = unit_for(spreads.max())
    pca = PCA(min(most, *values.shape)).fit(values / unit)
    return lambda rows: pca.transform(rows / unit), float(pca.explained_variance_ratio_.sum())
