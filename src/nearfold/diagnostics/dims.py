"""The rules of `--dims auto`, under the names that the catalogue gives them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearfold.diagnostics.fit import VOTERS, Figures, separations, with_classes
from nearfold.linalg import column_spreads, count_missing, shares_of
from nearfold.neighbors import KNeighborsClassifier
from nearfold.runtime import Array

if TYPE_CHECKING:
    from nearfold.prepare import Rows

# From rows and dimensions, and optionally the name of another method, a fitted estimator.
Fitter = Callable[..., Any]

_MOST_AXES, _MOST_BEFORE_A_FALL, _MOST_CURVED = 50, 20, 10
_SHARP_FALL, _NEGLIGIBLE, _ENOUGH_SHARE = 5, 1e-3, 0.9
# Kruskal calls a stress of 5% good.
_GOOD_STRESS, _LEAST_GAIN, _SLIGHT_RESIDUAL = 0.05, 0.01, 0.003
_ROWS_FOR_STRESS, _ROWS_FOR_ACCURACY, _DIMS_TRIED = 500, 1_500, (1, 2, 3, 5, 10, 20, 50)


class Dims(NamedTuple):
    """A number of dimensions, the name of the reason for it, and the figures behind that."""

    n_dims: int
    reason: str
    figures: Figures


def _by_variance(fit: Fitter, rows: "Rows", most: int) -> Dims:
    return _of_spectrum(fit(rows, min(most, _MOST_AXES)).explained_variance_ratio_, rows.n_rows)


def _by_eigenvalues(fit: Fitter, rows: "Rows", most: int) -> Dims:
    # From the coordinates, since the eigenvalues themselves may overflow.
    spreads = column_spreads(fit(rows, min(most, _MOST_AXES)).transform(rows.values))
    values = (spreads / (spreads.max() or 1)) ** 2
    return _of_spectrum(shares_of(values), rows.n_rows)


def _of_spectrum(shares: Array, n_rows: int) -> Dims:
    """Stop where the axes' shares fall sharply, or hold most of the whole, or level off."""
    figures = {"n_axes": np.count_nonzero(shares)}
    if figures["n_axes"] < 2:
        return Dims(1, "one axis", figures)
    # Falls among axes that hold next to nothing say nothing about the data.
    # Nor does the last: n rows span n - 1 axes, and n - 2 once a constant makes them Euclidean.
    first = shares[: min(_MOST_BEFORE_A_FALL + 1, n_rows - 2)]
    floored = np.maximum(first, _NEGLIGIBLE * shares[0])
    falls, held = floored[:-1] / floored[1:], np.cumsum(shares)
    if falls.max(initial=0) >= _SHARP_FALL:
        dims = int(falls.argmax()) + 1
        return Dims(dims, "fall", figures | {"above": shares[dims - 1], "below": shares[dims]})
    if held[-1] < _ENOUGH_SHARE:
        dims = max(2, int(np.sum(shares >= 2 * shares[-1])))
        return Dims(dims, "level", figures | {"last": shares[-1]})
    dims = int(np.argmax(held >= _ENOUGH_SHARE)) + 1
    return Dims(dims, "enough", figures | {"bound": _ENOUGH_SHARE})


def _by_stress(fit: Fitter, rows: "Rows", most: int) -> Dims:
    # A sample of a matrix with gaps might leave a row with no pair.
    trial = rows if count_missing(rows.values) else rows.sample(_ROWS_FOR_STRESS)
    stresses: list[float] = []
    figures = {"curve": stresses, "n_sampled": trial.n_rows * (trial is not rows)}
    for count in range(1, min(most, _MOST_CURVED) + 1):
        stresses.append(float(fit(trial, count).stress1_))
        if stresses[-1] <= _GOOD_STRESS:
            return Dims(count, "low stress", figures | {"bound": _GOOD_STRESS})
        if count > 1 and stresses[-2] - stresses[-1] < _LEAST_GAIN:
            return Dims(count - 1, "slight gain", figures | {"bound": _LEAST_GAIN})
    return Dims(len(stresses), "most tried", figures)


def _by_residual_variance(fit: Fitter, rows: "Rows", most: int) -> Dims:
    """The elbow of Isomap's curve. It serves LLE too, whose own error grows with each axis."""
    residuals = fit(rows, min(most, _MOST_CURVED), "isomap").residual_variances_
    excess = residuals - residuals.min()
    dims = int(np.argmax(excess <= excess[0] / 10 + _SLIGHT_RESIDUAL)) + 1
    return Dims(dims, "elbow", {"curve": residuals[: dims + 2]})


def _by_accuracy(fit: Fitter, rows: "Rows", most: int) -> Dims:
    trial = with_classes(rows, _ROWS_FOR_ACCURACY)
    held, rest = map(trial.take, np.split(np.arange(trial.n_rows), [trial.n_rows // 3]))
    scores = {}
    for dims in sorted({min(most, dims) for dims in _DIMS_TRIED}):
        place = fit(rest, dims).transform
        voter = KNeighborsClassifier(min(VOTERS, rest.n_rows), weights="distance")
        voter.fit(place(rest.values), rest.classes)
        scores[dims] = voter.score(place(held.values), held.classes)
    enough = max(scores.values()) - _LEAST_GAIN
    return Dims(min(dims for dims in scores if scores[dims] >= enough), "votes", {"scores": scores})


DIMS_RULES: dict[str, Callable[[Fitter, "Rows", int], Dims]] = {
    "variance": _by_variance,
    "separation": lambda fit, rows, most: _of_spectrum(separations(fit(rows, most)), rows.n_rows),
    "eigenvalues": _by_eigenvalues,
    "stress": _by_stress,
    "residual_variance": _by_residual_variance,
    "accuracy": _by_accuracy,
}
