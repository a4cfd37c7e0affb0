"""The report of `nearfold compare`."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from nearfold.report.colorings import with_values
from nearfold.report.origin import Origin
from nearfold.report.page import Page, compact, render
from nearfold.views import BLUE, Gallery, short, title_of

if TYPE_CHECKING:
    from nearfold.workflows import Comparison


class _Measure(NamedTuple):
    """`best` is "max" or "min", or "" where neither is better."""

    heading: str
    pattern: str
    best: str = ""
    meaning: str = ""


_MEASURES = {
    "dims": _Measure("Dims", ".0f"),
    "accuracy": _Measure(
        "Accuracy", ".1%", "max", "Held-out rows that their neighbours label rightly."
    ),
    "r2": _Measure("R²", ".3f", "max", "How much of the held-out numbers' variance is predicted."),
    "trustworthiness": _Measure(
        "Trustworthiness", ".3f", "max", "1 if no strangers are brought together."
    ),
    "continuity": _Measure("Continuity", ".3f", "max", "1 if no neighbours are torn apart."),
    "neighbors_kept": _Measure(
        "Neighbours kept", ".1%", "max", "A row's nearest rows that are still its nearest."
    ),
    "stress": _Measure("Stress", ".3f", "min", "0 if all distances, long ones too, are kept."),
    "seconds": _Measure("Seconds", ".2f"),
}


def compare_page(comparison: "Comparison", source: str, label: str | None, origin: Origin) -> Page:
    table, gallery = comparison.table, Gallery.of(comparison, label)
    measures = {column: measure for column, measure in _MEASURES.items() if column in table}
    cells = [_cells(table[column].astype(float), measure) for column, measure in measures.items()]
    methods = [
        {"method": method, "title": title_of(method), "note": note, "cells": row}
        for method, note, *row in zip(table["method"], table["note"], *cells, strict=True)
    ]
    data = {
        "ids": [short(name) for name in gallery.ids],
        "pictures": {method: list(map(compact, xy.T)) for method, xy in gallery.maps.items()},
        "coloring": gallery.coloring and with_values(gallery.coloring),
        "plain_color": BLUE,
    }
    return render(
        "compare",
        origin,
        [source],
        comparison.summary,
        data,
        doubts=(),
        comparison=comparison,
        methods=methods,
        best=title_of(comparison.best),
        measures=list(measures.values()),
    )


def _cells(values: pd.Series, measure: _Measure) -> list[tuple[str, bool]]:
    """Each value as text, and whether it reads the same as the best."""
    best = format(values.agg(measure.best), measure.pattern) if measure.best else None
    texts = ["–" if np.isnan(value) else format(value, measure.pattern) for value in values]
    return [(text, text == best) for text in texts]
