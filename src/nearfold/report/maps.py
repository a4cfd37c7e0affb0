"""Flat views of a reference, with the query placed in each."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from nearfold.labelling import LabelModel
from nearfold.linalg import column_spreads, solve_ridge, unit_for
from nearfold.methods import MDS, PCA
from nearfold.report.page import compact, percent, short
from nearfold.report.thinning import thin
from nearfold.report.votes import Votes
from nearfold.runtime import Array, Matrix, dense, quietly

# A wider space could be turned to part any classes, by chance.
_MOST_AXES, _ROWS_TO_AN_AXIS = 50, 5
_ROWS_FITTED, _MOST_KNOTS, _ROWS_TO_A_KNOT = 3_000, 400, 5
_MOST_CLASSES_PARTED, _PENALTY, _REACH, _FAR = 300, 1e-2, 0.4, 30
_BENDS, _SLIGHT_GAIN, _STEPS = (0.0, 0.4, 0.8), 0.03, 30


def flat_maps(model: LabelModel, query: Matrix, shown: Array, n_drawn: int) -> list[dict[str, Any]]:
    """The space used, flattened to suit the first `n_drawn` of the voters `shown`; and PCA."""
    known, new, share = model.principal_view(shown, query)
    note = (
        f"The reference's first two principal components, which hold {percent(share)} of its "
        "variance. A shift between the query and the reference shows here."
    )
    if model.projection.preparation.is_expression:
        note += " The reference's cells are drawn without their noise, so they lie closer together."
    principal, name, codes = _map("PCA", note, known, new), model.chosen.space, model.head.codes
    if name == "none" and codes is None:
        return [principal]

    known, new = model.positions[shown], model.transform(query)
    width, space = known.shape[1], "features" if name == "none" else f"{name} space"
    note = f"Neighbours were sought in the {width:,} dimensions of the {space}. "
    flatten: Callable[[Matrix], Array]
    if width <= 2:
        flatten, note = dense, f"The {space}, where neighbours were sought."
    elif codes is not None and 2 < model.head.question.n_columns <= _MOST_CLASSES_PARTED:
        fitted = thin(codes[shown[:n_drawn]], _ROWS_FITTED)
        flatten = _parting(known[fitted], codes[shown[fitted]])
        note += "This flat view is chosen to keep the classes apart, so it distorts distances."
    else:
        flatten, share = _principal(known[:n_drawn], 2)
        note += f"These two hold {percent(share)} of the variance there."
    return [_map("Space used", note, flatten(known), flatten(new)), principal]


def placed_by_votes(name: str, coordinates: Array, votes: Votes, shown: Array) -> dict[str, Any]:
    """The reference's own coordinates, with each query row at the mean of its voters'."""
    note = (
        f"The reference's own coordinates, {name}. Each query row is put at the mean of its "
        "neighbours, so even a novel one lies among them."
    )
    title = short(name.removeprefix("obsm/").removeprefix("X_"), 20)
    return _map(title, note, coordinates[shown], votes.mean(coordinates))


def _map(name: str, note: str, reference: Array, query: Array) -> dict[str, Any]:
    both = np.vstack([reference, query])
    if both.shape[1] == 1:
        heights = np.random.default_rng(0).uniform(0, 0.3, len(both)) * np.ptp(both)
        both = np.column_stack([both, heights])
        note += " There is one axis, so the points are spread out at random heights."
    axes = [compact(axis) for axis in both.T]
    return {
        "name": name,
        "note": note,
        "reference": [axis[: len(reference)] for axis in axes],
        "query": [axis[len(reference) :] for axis in axes],
    }


def _principal(values: Matrix, most: int) -> tuple[Callable[[Matrix], Array], float]:
    """What puts rows on the principal axes of `values`, and the share of the variance kept."""
    spreads = column_spreads(values)
    if not spreads.any():
        return lambda rows: dense(rows[:, :most]), 1.0
    unit = unit_for(spreads.max())
    pca = PCA(min(most, *values.shape)).fit(values / unit)
    return lambda rows: pca.transform(rows / unit), float(pca.explained_variance_ratio_.sum())


def _parting(positions: Matrix, classes: Array) -> Callable[[Matrix], Array]:
    """A smooth map that sends each class towards a place of its own.

    Principal axes would lay most classes on top of one another. The places come from MDS of the
    class means, on the roots of their distances so that like classes are near but not hidden.
    A linear regression on to them keeps each class's shape, and one on radial functions parts
    the classes that no straight view can.
    """
    reduce = _principal(positions, np.clip(len(classes) // _ROWS_TO_AN_AXIS, 2, _MOST_AXES))[0]
    scores, (_, classes) = reduce(positions), np.unique(classes, return_inverse=True)
    sizes = np.bincount(classes)
    means = np.column_stack([np.bincount(classes, axis) / sizes for axis in scores.T])
    gaps = np.sqrt(cdist(means, means))
    if not gaps.any():
        return lambda rows: reduce(rows)[:, :2]
    with quietly():
        places = MDS(2, metric="precomputed", init="classical_mds", max_iter=_STEPS).fit_transform(
            gaps
        )
    knots = scores[thin(classes, np.clip(len(classes) // _ROWS_TO_A_KNOT, 1, _MOST_KNOTS))]
    reach = np.sqrt(_REACH * (scores.var(axis=0).sum() + (knots**2).sum(axis=1).mean()))
    knots = (knots / reach).astype(np.float32)

    def nearness(points: Array) -> Array:
        # By a product, which is many times quicker than `cdist`. A far point is near no knot.
        points = np.clip(points / reach, -_FAR, _FAR).astype(np.float32)
        powers = points @ (2 * knots.T) - (knots**2).sum(axis=1)
        powers -= (points**2).sum(axis=1)[:, None]
        return np.asarray(np.exp(np.maximum(powers, -_FAR, out=powers), out=powers))

    straight = _regression(scores, places[classes], 1 / sizes[classes])
    curved = _regression(near := nearness(scores), places[classes], 1 / sizes[classes])
    # Bending draws each class together, so use no more of it than parts them.
    flat, curve = straight(scores), curved(near)
    found = [
        np.mean(cdist(flat + bend * (curve - flat), places).argmin(axis=1) == classes)
        for bend in _BENDS
    ]
    bend = _BENDS[int(np.argmax(found >= max(found) - _SLIGHT_GAIN))]

    def bent(rows: Matrix) -> Array:
        points = reduce(rows)
        return (1 - bend) * straight(points) + (bend and bend * curved(nearness(points)))

    return bent


def _regression(inputs: Array, outputs: Array, weights: Array) -> Callable[[Array], Array]:
    weights = weights / weights.mean()
    penalty = _PENALTY * len(inputs) * inputs.var(axis=0, dtype=np.float64).mean()
    slopes, offsets = solve_ridge(inputs.astype(np.float64), outputs, weights, penalty)
    return lambda rows: np.asarray(rows @ slopes.astype(rows.dtype) + offsets)
