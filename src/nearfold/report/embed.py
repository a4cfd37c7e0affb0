"""The report of `nearfold embed`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearfold.catalogue import Method
from nearfold.diagnostics import Fit
from nearfold.labelling import class_codes
from nearfold.report.colorings import colorings_of, numbers_in
from nearfold.report.fits import CHARTS
from nearfold.report.origin import Origin
from nearfold.report.page import Page, compact, render, short
from nearfold.report.palette import BLUE
from nearfold.report.thinning import thin
from nearfold.runtime import Array
from nearfold.tables import Table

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
    classes = _classes(table, label)
    rows = thin(np.zeros(len(coordinates)) if classes is None else classes, _MOST_ROWS)
    if fit.rows.holds != "features":
        table = replace(table, values=table.values[:, :0], feature_names=())
    colorings, n_left_out = colorings_of(table, rows, label)
    data = {
        "ids": [short(name) for name in table.ids[rows]],
        "axes": [compact(axis) for axis in coordinates[rows, :_MOST_DIMS].T],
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
        [chart for name in method.charts for chart in CHARTS[name](fit, spectrum)],
        doubts=doubts,
        n_rows=len(coordinates),
        dims=coordinates.shape[1],
        method=method,
        measure=measure,
        is_by_class=classes is not None,
        n_left_out=n_left_out,
    )


def _classes(table: Table, label: str | None) -> Array | None:
    if label is None or numbers_in(table.column(label), table.notation.decimal) is not None:
        return None
    return class_codes(table.column(label))[0]
