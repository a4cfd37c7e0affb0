"""The diagnostics of the data and the recommendation, in plain lines."""

import numpy as np
import pandas as pd

from nearfold import diagnostics
from nearfold.reference.examples import count_distinct
from nearfold.reference.job import Job
from nearfold.reference.methods import METHODS
from nearfold.reference.summary import counted
from nearfold.runtime import Array

_NEIGHBORS = 10
# Normal noise passes these at about 20 and 10 dimensions.
_CONCENTRATED, _MANY_HUBS = 0.15, 1.0
# A method within this of the best score is as good, and the simpler one is chosen.
_AS_GOOD = 0.01
# By luck alone, the best of ten methods may be this many standard errors above guessing.
_LUCKY_ERRORS = 2.5


def diagnose(job: Job, table: pd.DataFrame) -> list[str]:
    """`job` has five distinct rows or more, and `table` the methods that worked."""
    job, pca = METHODS["isomap"].start(job, 1)
    X, k = job.values, min(_NEIGHBORS, count_distinct(job.values) // 2)
    columns = counted(job.width, "feature" if pca is None else "principal component")
    dimension = diagnostics.intrinsic_dimension(X, n_neighbors=k)
    spread, skewness = diagnostics.distance_concentration(X), diagnostics.hubness(X, n_neighbors=k)
    lines = [
        f"Diagnostics, on {counted(job.n_rows, 'row')} and {columns}:",
        f"Intrinsic dimension: about {dimension:.1f}."
        if np.isfinite(dimension)
        else "Intrinsic dimension: unknown, as each row's neighbours are all equally far.",
        f"Distance concentration: distances vary by {spread:.0%} of their mean"
        + (
            ", so the nearest rows are hardly nearer than the rest."
            if spread < _CONCENTRATED
            else "."
        ),
        f"Hubness: {skewness:.2f}"
        + (
            ", so a few rows are neighbours to many."
            if skewness > _MANY_HUBS
            else ", which is low."
        ),
    ]
    return lines if job.classes is None else [*lines, *_errors(job, table)]


def _errors(job: Job, table: pd.DataFrame) -> list[str]:
    assert job.classes is not None
    job = job.take(np.flatnonzero(job.classes >= 0))
    error = diagnostics.misclassification_rate(job.values, job.classes)
    lower, upper = diagnostics.bayes_error_bounds(job.values, job.classes)
    best = table.loc[table["accuracy"].idxmax()]
    caveat = "They are too high where rows are few or features noisy"
    if 1 - best["accuracy"] < lower:
        caveat += f", as here: {best['method']} errs on {1 - best['accuracy']:.1%}"
    return [
        f"Misclassification rate: {error:.1%} (of the nearest neighbour, on rows left out).",
        f"Cover and Hart's bounds on the least error of any classifier: {lower:.1%} to "
        f"{upper:.1%}. {caveat}.",
    ]


def recommend(table: pd.DataFrame, plain_accuracy: float | None, classes: Array | None) -> str:
    """`table` has the methods that worked, simplest first."""
    scores = table["neighbors_kept" if plain_accuracy is None else "accuracy"]
    chosen = table[scores >= scores.max() - _AS_GOOD].iloc[0]
    rank = "the best" if chosen[scores.name] == scores.max() else "within a point of the best"
    lead = (
        f"Recommendation: {chosen['method']}, which in {counted(int(chosen['dims']), 'dimension')}"
    )
    if plain_accuracy is None or classes is None:
        rival = table.loc[table["stress"].idxmin()]
        is_better = rival["stress"] < chosen["stress"] - _AS_GOOD
        other = f"; for the overall distances, {rival['method']}" if is_better else ""
        return f"{lead} keeps {chosen['neighbors_kept']:.1%} of the neighbours, {rank}{other}."
    advice = ", so try a larger --dims" if plain_accuracy > scores.max() + _AS_GOOD else ""
    sizes = np.bincount(classes[classes >= 0])
    guessing = sizes.max() / sizes.sum()
    if scores.max() <= guessing + _LUCKY_ERRORS * np.sqrt(guessing * (1 - guessing) / sizes.sum()):
        advice += f"; no method clearly beats guessing the commonest class ({guessing:.1%})"
    return (
        f"{lead} labels {chosen['accuracy']:.1%} of held-out rows rightly, {rank}; with no "
        f"embedding it is {plain_accuracy:.1%}{advice}."
    )
