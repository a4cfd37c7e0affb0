"""The report of `nearfold embed`."""

from collections.abc import Sequence
from dataclasses import replace

from nearfold.catalogue import Method
from nearfold.diagnostics import Fit
from nearfold.report.charts import Spec
from nearfold.report.colorings import colorings_of
from nearfold.report.fits import CHARTS
from nearfold.report.origin import Origin
from nearfold.report.page import Chart, Page, compact, render
from nearfold.runtime import Array
from nearfold.tables import Table
from nearfold.views import BLUE, Coloring, Points, short

_MOST_ROWS, _MOST_DIMS = 10_000, 6


def embed_page(
    table: Table,
    coordinates: Array,
    label: str | None,
    method: Method,
    fit: Fit,
    spectrum: Array | None,
    summary: Sequence[str],
    origin: Origin,
    measure: str = "",
    doubts: Sequence[str] = (),
) -> Page:
    """`coordinates` are in the order of `table`, whose every column may be shown."""
    charts = [chart for name in method.charts for chart in CHARTS[name](fit, spectrum)]
    words = {"measure": measure, "doubts": doubts, "n_rows": len(coordinates), "is_placed": False}
    return _page(table, coordinates, label, method, fit, charts, summary, origin, words)


def placed_page(
    table: Table,
    coordinates: Array,
    label: str | None,
    method: Method,
    fit: Fit,
    n_rows: int,
    summary: Sequence[str],
    origin: Origin,
) -> Page:
    """Of `n_rows` that a saved model placed, of which `table` is a random sample."""
    names = [name for name in method.charts if name not in ("loadings", "weights")]
    # New rows of a matrix of pairs come without their distances to one another.
    if fit.rows.holds != "features" or fit.rows.n_rows < 2:
        names = [name for name in names if name not in ("shepard", "neighbors")]
    charts = [chart for name in names for chart in CHARTS[name](fit, None)]
    words = {"measure": "", "doubts": (), "n_rows": n_rows, "is_placed": True}
    return _page(table, coordinates, label, method, fit, charts, summary, origin, words)


def _page(
    table: Table,
    coordinates: Array,
    label: str | None,
    method: Method,
    fit: Fit,
    charts: list[Chart],
    summary: Sequence[str],
    origin: Origin,
    words: Spec,
) -> Page:
    points = Points.of(coordinates, table.ids, Coloring.of_table(table, label), _MOST_ROWS)
    if fit.rows.holds != "features":
        table = replace(table, values=table.values[:, :0], feature_names=())
    colorings, n_left_out = colorings_of(table, points.rows, label)
    data = {
        "ids": [short(name) for name in points.ids],
        "axes": [compact(axis) for axis in points.coordinates[:, :_MOST_DIMS].T],
        "colorings": colorings,
        "first_coloring": None if label is None else 0,
        "plain_color": BLUE,
    }
    return render(
        "embed",
        origin,
        [table.source],
        summary,
        data,
        charts,
        dims=coordinates.shape[1],
        method=method,
        is_by_class=points.coloring and points.coloring.looks and not words["is_placed"],
        n_left_out=n_left_out,
        **words,
    )
