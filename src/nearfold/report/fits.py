"""Charts of how well an embedding fits its data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearfold import views
from nearfold.diagnostics import Fit, neighbors_kept
from nearfold.linalg import count_missing
from nearfold.methods import PCA
from nearfold.report import charts
from nearfold.report.charts import PERCENTS, axis, named_axis
from nearfold.report.page import Chart
from nearfold.runtime import Array
from nearfold.views import BLUE, GREY, INK, RED, Shepard, Spectrum, percent, short

_AXES_LOADED, _FEATURES_SHOWN, _ROWS_SEARCHED = 3, 12, 5_000
_NEIGHBOR_COUNTS = (1, 2, 3, 5, 10, 20, 50)


def variance(fit: Fit, wider: Array | None) -> list[Chart]:
    return [_by_axis(fit, wider, "Explained variance", "Each axis's share of the variance.")]


def separation(fit: Fit, wider: Array | None) -> list[Chart]:
    note = "Each axis's share of the variance between the classes' means."
    return [_by_axis(fit, wider, "Explained variance", note)]


def eigenvalues(fit: Fit, wider: Array | None) -> list[Chart]:
    return [_by_axis(fit, wider, "Eigenvalues", "How much each axis holds.")]


def residual_variance(fit: Fit, wider: Array | None) -> list[Chart]:
    _, residuals, used = _spectrum(fit, wider)
    counts = np.arange(1, len(residuals) + 1)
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


def shepard(fit: Fit, _: object) -> list[Chart]:
    pairs, given, drawn, n_pairs, is_metric = Shepard.of(fit)
    hover = [
        f"{short(one, 40)} and {short(other, 40)}\n{x:.4g} in the data, {y:.4g} on the map"
        for (one, other), x, y in zip(pairs, given, drawn, strict=True)
    ]
    data = [charts.dots(given, drawn, hover)]
    note = "A dot for each pair of rows" if len(pairs) == n_pairs else "A sample of the pairs"
    if is_metric:
        ends = np.array([0, given.max(initial=0)])
        data.append(charts.line(ends, ends, None, line={"color": INK, "width": 1}))
        note += ". A perfect map would put them all on the line."
    else:
        note += ". A perfect map would put them on a curve that never falls."
    layout = {"xaxis": axis("Distance in the data"), "yaxis": axis("Distance on the map")}
    return [Chart("shepard", "Shepard diagram", note, data, layout)]


def neighbors(fit: Fit, _: object) -> list[Chart]:
    counts = [count for count in _NEIGHBOR_COUNTS if count < fit.rows.n_rows / 2]
    if len(counts) < 2 or count_missing(fit.rows.values):
        return []
    rows, space = fit.space(_ROWS_SEARCHED)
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
    note += f", within a sample of {len(rows):,}." if len(rows) < fit.rows.n_rows else "."
    data = [charts.line(np.arange(len(counts)), shares, hover, mode="lines+markers")]
    layout = {
        "xaxis": named_axis(list(map(str, counts)), title={"text": "Neighbours"}),
        "yaxis": axis("Kept", **PERCENTS, range=[0, 1.03]),
    }
    return [Chart("neighbors", "Neighbours kept", note, data, layout)]


def loadings(fit: Fit, _: object) -> list[Chart]:
    is_pca = isinstance(fit.estimator, PCA)
    axes = views.loadings(fit)[:_AXES_LOADED]
    note = (
        "The features that move a row most along this axis, one way (blue) or the other (orange)."
    )
    scale = axis("Loading" if is_pca else "Coefficient of the standardised feature")
    return [
        _by_feature(fit, f"loadings-{at}", f"Loadings of dim{at}", note, row, scale)
        for at, row in enumerate(axes, 1)
    ]


def weights(fit: Fit, _: object) -> list[Chart]:
    note = "The features that count most in the learned distance, once their units are evened out."
    scale = axis("Share of the weight", **PERCENTS)
    return [_by_feature(fit, "weights", "The metric's weights", note, fit.weights(), scale)]


# Each takes the fit, and the spectrum of a wider one if there is any.
CHARTS: dict[str, Callable[[Fit, Any], list[Chart]]] = {
    chart.__name__: chart
    for chart in (
        variance,
        separation,
        eigenvalues,
        residual_variance,
        shepard,
        neighbors,
        loadings,
        weights,
    )
}


def _words(value: float, scale: charts.Spec) -> str:
    return percent(value) if "tickformat" in scale else f"{value:.4g}"


def _spectrum(fit: Fit, wider: Array | None) -> Spectrum:
    spectrum = Spectrum.of(fit.estimator, wider)
    assert spectrum is not None
    return spectrum


def _by_axis(fit: Fit, wider: Array | None, title: str, note: str) -> Chart:
    measure, values, used = spectrum = _spectrum(fit, wider)
    scale = axis(measure, **PERCENTS) if spectrum.is_share else axis(measure)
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
    names = [fit.titles[at] for at in leaders]
    hover = [f"{short(fit.titles[at])}: {_words(values[at], scale)}" for at in leaders]
    data = [charts.bars(values[leaders], hover, [RED if x < 0 else BLUE for x in values[leaders]])]
    layout = {"xaxis": scale, "yaxis": named_axis(names, downward=True), "bargap": 0.35}
    return Chart(id, title, note, data, layout, height=max(150, 70 + 19 * len(names)))
