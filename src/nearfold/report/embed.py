"""The report of `nearfold embed`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearfold.reference.answers import class_codes
from nearfold.reference.embed import Embedded
from nearfold.reference.encoding import encode
from nearfold.reference.features import all_columns
from nearfold.report.colorings import colorings_of, numbers_in
from nearfold.report.fits import Fit
from nearfold.report.methods import PORTRAITS
from nearfold.report.origin import Origin
from nearfold.report.page import Page, compact, doubts_of_scale, render, short
from nearfold.report.palette import BLUE
from nearfold.report.thinning import thin
from nearfold.runtime import Array
from nearfold.tables import Table, numbered

_MOST_ROWS, _MOST_DIMS = 10_000, 6


def embed_page(table: Table, embedded: Embedded, origin: Origin) -> Page:
    job, order = embedded.job, slice(None) if embedded.order is None else embedded.order
    names = []
    if job.scaling is not None:
        encoded = encode(table)
        columns, given = (
            all_columns(encoded),
            encoded.feature_names or numbered(table.values.shape[1]),
        )
        names = [given[columns[at][0]] for at in job.scaling.kept]
    coordinates, ids = embedded.coordinates[order], table.ids[order]
    fit = Fit(embedded.estimator, job, coordinates, ids, embedded.features, names, embedded.pca)
    described = embedded.method, fit, embedded.summary, origin, embedded.doubts
    return fit_page(table, embedded.coordinates, embedded.label, *described)


def fit_page(
    table: Table,
    coordinates: Array,
    label: str | None,
    method: str,
    fit: Fit,
    summary: list[str],
    origin: Origin,
    doubts: Sequence[str] = (),
) -> Page:
    """`coordinates` are in the table's order."""
    portrait, classes = PORTRAITS[method], _classes(table, label)
    rows = thin(np.zeros(len(coordinates)) if classes is None else classes, _MOST_ROWS)
    if fit.job.holds != "features":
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
        [chart for charts in portrait.charts for chart in charts(fit)],
        doubts=[*doubts_of_scale(summary), *doubts],
        n_rows=len(coordinates),
        dims=coordinates.shape[1],
        method=portrait,
        measure=next((line for line in summary if line.startswith(portrait.measure)), ""),
        is_by_class=classes is not None,
        n_left_out=n_left_out,
    )


def _classes(table: Table, label: str | None) -> Array | None:
    if label is None or numbers_in(table.column(label), table.notation.decimal) is not None:
        return None
    return class_codes(table.column(label))[0]
