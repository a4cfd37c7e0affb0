"""What is particular to a learned metric: how well it sorts classes, and by which features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import nearfold
from nearfold.reference.dimension import Choice, Fitter
from nearfold.reference.features import Columns
from nearfold.reference.job import Job
from nearfold.reference.matrices import column_spreads
from nearfold.reference.scaling import Scaling
from nearfold.runtime import Array, Matrix
from nearfold.tables import Table

_VOTERS, _FEATURES_NAMED = 5, 5
_ROWS_MEASURED, _ROWS_FOR_DIMS = 10_000, 1_500
_DIMS_TRIED, _SLIGHT_LOSS = (1, 2, 3, 5, 10, 20, 50), 0.01


@dataclass(frozen=True)
class WeighedPlacer:
    """Places rows, and knows each feature's share of the weight."""

    place: Callable[[Matrix], Matrix]
    shares: Array

    def __call__(self, values: Matrix) -> Matrix:
        return self.place(values)


def weight_shares(learner: Any, pca: Any, values: Matrix) -> Array:
    """The diagonal of the metric on standardised `values`, over its sum."""
    axes = learner.components_ if pca is None else learner.components_ @ pca.components_
    weights = np.square(axes * column_spreads(values)).sum(axis=0)
    return np.asarray(weights / (weights.sum() or 1))


def scaled_names(table: Table, columns: Columns, scaling: Scaling) -> tuple[str, ...]:
    """What to call each of the features that `scaling` keeps."""
    names = table.feature_names
    called = [repr(names[at]) if names else f"feature {at + 1}" for at, *_ in columns]
    return tuple(called[at] for at in scaling.kept)


def describe_weights(shares: Array, names: tuple[str, ...]) -> list[str]:
    heaviest = np.argsort(-shares, kind="stable")[:_FEATURES_NAMED]
    listed = ", ".join(f"{names[at]} {shares[at]:.1%}" for at in heaviest if shares[at] > 0)
    return [f"Features weighed most, in standardised units: {listed}."] if listed else []


def describe_metric(model: Any, table: Table, columns: Columns) -> list[str]:
    """A line about a reference's space, if that is a learned metric."""
    if not isinstance(model.project, WeighedPlacer):
        return []
    return describe_weights(model.project.shares, scaled_names(table, columns, model.scaling))


def neighbor_accuracy(learner: Any, job: Job) -> list[str]:
    trial = _known(job, _ROWS_MEASURED)
    voter = nearfold.KNeighborsClassifier(min(_VOTERS, trial.n_rows - 1))
    accuracy = voter.fit(learner.transform(trial.values), trial.classes).score(None, trial.classes)
    return [
        f"Accuracy of a vote of {voter.n_neighbors} neighbours: {accuracy:.1%} (on "
        f"{trial.n_rows:,} rows that the metric was learned from, which flatters it)."
    ]


def by_accuracy(fit: Fitter, job: Job, most: int) -> Choice:
    trial = _known(job, _ROWS_FOR_DIMS)
    is_held = np.arange(trial.n_rows) < trial.n_rows // 3
    held, rest = trial.take(np.flatnonzero(is_held)), trial.take(np.flatnonzero(~is_held))

    def accuracy(dims: int) -> float:
        place = fit(rest, dims).transform
        voter = nearfold.KNeighborsClassifier(min(_VOTERS, rest.n_rows), weights="distance")
        voter.fit(place(rest.values), rest.classes)
        return float(voter.score(place(held.values), held.classes))

    scores = {dims: accuracy(dims) for dims in sorted({min(most, dims) for dims in _DIMS_TRIED})}
    enough = max(scores.values()) - _SLIGHT_LOSS
    each = ", ".join(f"{score:.1%} in {dims}" for dims, score in scores.items())
    return (
        next(dims for dims, score in scores.items() if score >= enough),
        f"the fewest within a point of the best accuracy on held-out rows; it is {each}",
    )


def _known(job: Job, size: int) -> Job:
    """At most `size` of the rows that have a class, shuffled."""
    assert job.classes is not None
    return job.take(np.random.default_rng(0).permutation(np.flatnonzero(job.classes >= 0))[:size])
