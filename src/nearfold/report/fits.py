"""Charts of how well an embedding fits its data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from nearfold.diagnostics.quality import neighbors_kept
from nearfold.diagnostics.space import Space
from nearfold.methods import PCA, choose_landmarks
from nearfold.reference.dimension import separations
from nearfold.reference.job import Job
from nearfold.reference.learned import weight_shares
from nearfold.reference.matrices import column_spreads, count_missing
from nearfold.reference.quiet import trial_fits
from nearfold.report import charts
from nearfold.report.charts import PERCENTS, axis, named_axis
from nearfold.report.page import Chart, percent, short
from nearfold.report.palette import BLUE, GREY, INK, RED
from nearfold.report.thinning import thin
from nearfold.runtime import Array, Matrix

_AXES_SHOWN, _MOST_AXES, _AXES_LOADED, _FEATURES_SHOWN = 8, 30, 3, 12
_ROWS_PAIRED, _MOST_PAIRS, _ROWS_SEARCHED = 300, 2_500, 5_000
_NEIGHBOR_COUNTS = (1, 2, 3, 5, 10, 20, 50)
# Of the largest value: room for a solver that approximates.
_SAME_FIT = 0.01


class Fit(NamedTuple):
    """`coordinates` and `ids` are of the job's rows, whose `features` came before any `pca`."""

    estimator: Any
    job: Job
    coordinates: Array
    ids: Array
    features: Matrix
    feature_names: Sequence[str]
    pca: PCA | None = None


def variance(fit: Fit) -> list[Chart]:
    shares = _widened(fit, "explained_variance_ratio_", min(fit.job.n_rows, fit.job.width))
    note = "Each axis's share of the variance."
    return [_by_axis(fit, "Explained variance", note, shares, axis("Variance", **PERCENTS))]


def separation(fit: Fit) -> list[Chart]:
    note = "Each axis's share of the variance between the classes' means."
    scale = axis("Variance between classes", **PERCENTS)
    return [_by_axis(fit, "Explained variance", note, separations(fit.estimator), scale)]


def eigenvalues(fit: Fit) -> list[Chart]:
    values = _widened(fit, "eigenvalues_", fit.job.n_rows - 1)
    note = "How much each axis holds."
    return [_by_axis(fit, "Eigenvalues", note, values, axis("Eigenvalue"))]


def residual_variance(fit: Fit) -> list[Chart]:
    residuals = _widened(fit, "residual_variances_", fit.job.n_rows - 1)[:_MOST_AXES]
    counts, used = np.arange(1, len(residuals) + 1), min(fit.coordinates.shape[1], _MOST_AXES)
    hover = [f"In {count}: {value:.3g}" for count, value in zip(counts, residuals, strict=True)]
    note = (
        "What the map leaves unexplained of the distances along the data. The curve levels off at "
        "the number of dimensions that the data have."
    )
    layout = {
        "xaxis": axis("Dimensions", dtick=1, showgrid=False),
        "yaxis": axis("Residual variance", rangemode="tozero"),
        **charts.marked(used, f"{used}, as used"),
    }
    data = [charts.line(counts, residuals, hover, mode="lines+markers", cliponaxis=False)]
    return [Chart("residuals", "Residual variance by dimension", note, data, layout)]


def shepard(fit: Fit) -> list[Chart]:
    rows, space = _sampled_space(fit, _ROWS_PAIRED)
    everyone = np.arange(len(rows))
    first, second = np.triu_indices(len(rows), 1)
    given, drawn = (
        np.hstack(list(each.tiles(everyone, 0)))[first, second]
        for each in (space, Space(fit.coordinates[rows], "euclidean", {}))
    )
    known = np.flatnonzero(~np.isnan(given))
    pairs, names = known[thin(np.zeros(len(known)), _MOST_PAIRS)], fit.ids[rows]
    hover = [
        f"{short(names[first[at]], 40)} and {short(names[second[at]], 40)}\n"
        f"{given[at]:.4g} in the data, {drawn[at]:.4g} on the map"
        for at in pairs
    ]
    data = [charts.dots(given[pairs], drawn[pairs], hover)]
    note = "A dot for each pair of rows" if len(pairs) == len(known) else "A sample of the pairs"
    if getattr(fit.estimator, "metric_mds", True):
        ends = np.array([0, given[pairs].max(initial=0)])
        data.append(charts.line(ends, ends, None, line={"color": INK, "width": 1}))
        note += ". A perfect map would put them all on the line."
    else:
        note += ". A perfect map would put them on a curve that never falls."
    layout = {"xaxis": axis("Distance in the data"), "yaxis": axis("Distance on the map")}
    return [Chart("shepard", "Shepard diagram", note, data, layout)]


def neighbors(fit: Fit) -> list[Chart]:
    counts = [count for count in _NEIGHBOR_COUNTS if count < fit.job.n_rows / 2]
    if len(counts) < 2 or count_missing(fit.job.values):
        return []
    rows, space = _sampled_space(fit, _ROWS_SEARCHED)
    shares = np.array(
        [
            neighbors_kept(space.points, fit.coordinates[rows], n_neighbors=k, metric=space.metric)
            for k in counts
        ]
    )
    hover = [
        f"{percent(share)} of the nearest {k}" for k, share in zip(counts, shares, strict=True)
    ]
    note = "The share of each row's nearest rows in the data that are its nearest on the map"
    note += f", within a sample of {len(rows):,}." if len(rows) < fit.job.n_rows else "."
    data = [charts.line(np.arange(len(counts)), shares, hover, mode="lines+markers")]
    layout = {
        "xaxis": named_axis(list(map(str, counts)), title={"text": "Neighbours"}),
        "yaxis": axis("Kept", **PERCENTS, range=[0, 1.03]),
    }
    return [Chart("neighbors", "Neighbours kept", note, data, layout)]


def loadings(fit: Fit) -> list[Chart]:
    is_pca = isinstance(fit.estimator, PCA)
    axes = fit.estimator.components_ if is_pca else fit.estimator.scalings_.T
    axes = axes[: min(fit.coordinates.shape[1], _AXES_LOADED)]
    axes = axes if fit.pca is None else axes @ fit.pca.components_
    if not is_pca:
        axes = axes * column_spreads(fit.features)
    note = (
        "The features that move a row most along this axis, one way (blue) or the other (orange)."
    )
    scale = axis("Loading" if is_pca else "Coefficient of the standardised feature")
    return [
        _by_feature(fit, f"loadings-{at}", f"Loadings of dim{at}", note, row, scale)
        for at, row in enumerate(axes, 1)
    ]


def weights(fit: Fit) -> list[Chart]:
    shares = weight_shares(fit.estimator, fit.pca, fit.features)
    note = "The features that count most in the learned distance, once their units are evened out."
    scale = axis("Share of the weight", **PERCENTS)
    return [_by_feature(fit, "weights", "The metric's weights", note, shares, scale)]


def _widened(fit: Fit, measure: str, most: int) -> Array:
    """The estimator's `measure` of each axis, and of further ones to show what they would add."""
    own: Array = getattr(fit.estimator, measure)
    if n_landmarks := getattr(fit.estimator, "n_landmarks_", None):
        most = min(most, n_landmarks - 1)
    if (count := min(_AXES_SHOWN, most)) <= fit.coordinates.shape[1]:
        return own
    with trial_fits(), np.errstate(over="ignore"):
        refitted = clone(fit.estimator).set_params(n_components=count).fit(fit.job.values)
    wider: Array = getattr(refitted, measure)
    # A refit that disagrees was given other rows than the estimator was, and does not describe it.
    shared = min(len(own), len(wider))
    slack = _SAME_FIT * np.abs(own).max()
    return wider if np.allclose(wider[:shared], own[:shared], rtol=0, atol=slack) else own


def _sampled_space(fit: Fit, most: int) -> tuple[Array, Space]:
    """Some of the rows, with the distances between them that the estimator saw."""
    rows = choose_landmarks(fit.job.n_rows, min(most, fit.job.n_rows))
    values = fit.job.take(rows).values
    if fit.job.holds == "features":
        metric = getattr(fit.estimator, "metric", "euclidean")
        return rows, Space(values, metric, getattr(fit.estimator, "metric_params", None) or {})
    if fit.job.holds == "similarities":
        own = values.diagonal()
        values = np.sqrt(np.maximum(own[:, None] + own - 2 * values, 0))
    return rows, Space(values, "precomputed", {})


def _words(value: float, scale: charts.Spec) -> str:
    return percent(value) if "tickformat" in scale else f"{value:.4g}"


def _by_axis(fit: Fit, title: str, note: str, values: Array, scale: charts.Spec) -> Chart:
    values, used = values[:_MOST_AXES], fit.coordinates.shape[1]
    counts = np.arange(1, len(values) + 1)
    hover = [f"Axis {at}: {_words(value, scale)}" for at, value in zip(counts, values, strict=True)]
    colors = [BLUE if at <= used else GREY for at in counts]
    data = [charts.trace("bar", counts, values, hover, marker={"color": colors})]
    note += " The grey axes are not in the result." * (used < len(values))
    return Chart("axes", title, note, data, {"xaxis": axis("Axis", dtick=1), "yaxis": scale})


def _by_feature(
    fit: Fit, id: str, title: str, note: str, values: Array, scale: charts.Spec
) -> Chart:
    leaders = np.argsort(-np.abs(values), kind="stable")[:_FEATURES_SHOWN]
    names = [fit.feature_names[at] for at in leaders]
    hover = [f"{short(fit.feature_names[at])}: {_words(values[at], scale)}" for at in leaders]
    data = [charts.bars(values[leaders], hover, [RED if x < 0 else BLUE for x in values[leaders]])]
    layout = {"xaxis": scale, "yaxis": named_axis(names, downward=True), "bargap": 0.35}
    return Chart(id, title, note, data, layout, height=max(150, 70 + 19 * len(names)))
