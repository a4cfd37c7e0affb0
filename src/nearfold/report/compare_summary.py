"""What comparing the methods did and found, in plain lines."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nearfold.catalogue import Columns, methods_that
from nearfold.diagnostics import VOTERS, Figures
from nearfold.errors import argument, argument_name
from nearfold.prepare import Rows
from nearfold.report.summary import counted
from nearfold.runtime import Array

# Normal noise passes these at about 20 and 10 dimensions.
_CONCENTRATED, _MANY_HUBS = 0.15, 1.0
# A method within this of the best score is as good, and the simpler one is chosen.
_AS_GOOD = 0.01
# By luck alone, the best of ten methods may be this many standard errors above guessing.
_LUCKY_ERRORS = 2.5


def describe_trial(
    rows: Rows, n_rows: int, original: Rows, k: int, n_folds: int, columns: Columns, prepare: str
) -> Iterator[str]:
    """The methods ran on `rows`, of `n_rows` in all. Structure was judged in `original`."""
    if rows.n_rows < n_rows:
        yield (
            f"Sample: the methods ran on {rows.n_rows:,} of the {n_rows:,} rows, spread evenly "
            f"(see {argument_name('sample')})."
        )
    among = f", among {counted(original.width, 'principal component')}" * (original is not rows)
    yield (
        f"Structure: of each row's {counted(k, 'nearest neighbour')}, and of all distances "
        f"(stress){among}."
    )
    if not columns.answers:
        learners = methods_that(lambda method: method.needs_classes)
        yield f"Give {argument('label', 'COLUMN')} to score accuracy, and to try {learners}."
        return
    score, answer = ("R²", "number") if rows.classes is None else ("Accuracy", "class")
    if n_unknown := rows.n_rows - rows.with_answers().n_rows:
        yield f"Placed but not scored: {counted(n_unknown, 'row')} with no {answer}."
    groups = "" if columns.group is None else f" that keep each {columns.group!r} whole"
    vote = {"prepare": prepare, "k": VOTERS, "weights": "uniform", "balance": False}
    yield (
        f"{score}: of a vote on {columns.answers[0]!r} in {n_folds} folds{groups}, the space "
        "fitted inside each, as in labelling with "
        f"{' '.join(argument(*each) for each in vote.items())}."
    )


def describe_diagnostics(
    rows: Rows, is_reduced: bool, figures: Figures, table: pd.DataFrame
) -> Iterator[str]:
    """`table` has the methods that worked."""
    dimension, spread, skewness = (figures[x] for x in ("dimension", "concentration", "hubness"))
    columns = counted(rows.width, "principal component" if is_reduced else "feature")
    yield f"Diagnostics, on {counted(rows.n_rows, 'row')} and {columns}:"
    unknown = "unknown, as each row's neighbours are all equally far"
    yield f"Intrinsic dimension: {f'about {dimension:.1f}' if np.isfinite(dimension) else unknown}."
    effect = (
        ", so the nearest rows are hardly nearer than the rest" if spread < _CONCENTRATED else ""
    )
    yield f"Distance concentration: distances vary by {spread:.0%} of their mean{effect}."
    effect = "so a few rows are neighbours to many" if skewness > _MANY_HUBS else "which is low"
    yield f"Hubness: {skewness:.2f}, {effect}."
    if rows.classes is None:
        return
    (lower, upper), best = figures["bounds"], table.loc[table["accuracy"].idxmax()]
    caveat = "They are too high where rows are few or features noisy"
    if 1 - best["accuracy"] < lower:
        caveat += f", as here: {best['method']} errs on {1 - best['accuracy']:.1%}"
    yield (
        f"Misclassification rate: {figures['error']:.1%} (of the nearest neighbour, on rows left "
        "out)."
    )
    yield (
        f"Cover and Hart's bounds on the least error of any classifier: {lower:.1%} to "
        f"{upper:.1%}. {caveat}."
    )


def recommend(table: pd.DataFrame, plain: float | None, classes: Array | None) -> tuple[str, str]:
    """A method of `table`, which is simplest first, and why. `plain` is the accuracy with none."""
    scores = table["neighbors_kept" if plain is None else "r2" if classes is None else "accuracy"]
    chosen = table[scores >= scores.max() - _AS_GOOD].iloc[0]
    name, score = chosen["method"], chosen[scores.name]
    rank = "the best" if score == scores.max() else "within a point of the best"
    lead = f"Recommendation: {name}, which in {counted(int(chosen['dims']), 'dimension')}"
    if plain is None:
        rival = table.loc[table["stress"].idxmin()]
        is_better = rival["stress"] < chosen["stress"] - _AS_GOOD
        other = f"; for the overall distances, {rival['method']}" if is_better else ""
        return name, f"{lead} keeps {score:.1%} of the neighbours, {rank}{other}."
    advice = f", so try a larger {argument_name('dims')}" if plain > scores.max() + _AS_GOOD else ""
    if classes is None:
        return name, (
            f"{lead} predicts held-out rows with an R² of {score:.3f}, {rank}; with no embedding "
            f"it is {plain:.3f}{advice}."
        )
    sizes = np.bincount(classes[classes >= 0])
    guessing = sizes.max() / sizes.sum()
    if scores.max() <= guessing + _LUCKY_ERRORS * np.sqrt(guessing * (1 - guessing) / sizes.sum()):
        advice += f"; no method clearly beats guessing the commonest class ({guessing:.1%})"
    return name, (
        f"{lead} labels {score:.1%} of held-out rows rightly, {rank}; with no embedding it is "
        f"{plain:.1%}{advice}."
    )
