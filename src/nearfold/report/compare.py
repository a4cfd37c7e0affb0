"""The report of `nearfold compare`."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from nearfold.catalogue import METHODS
from nearfold.report.colorings import by_class, by_number
from nearfold.report.origin import Origin
from nearfold.report.page import Page, compact, render, short
from nearfold.report.palette import BLUE
from nearfold.report.thinning import thin

if TYPE_CHECKING:
    from nearfold.workflows import Comparison

_MOST_ROWS = 2_000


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
    table, labels = comparison.table, comparison.labels
    has_classes = "accuracy" in table and labels is not None
    rows = thin(labels if has_classes else np.zeros(len(comparison.ids)), _MOST_ROWS)  # type: ignore[arg-type]
    coloring = None
    if labels is not None:
        name, shown = str(label), labels[rows]
        coloring = by_class(name, pd.Series(shown)) if has_classes else by_number(name, shown)
    measures = {column: measure for column, measure in _MEASURES.items() if column in table}
    cells = [_cells(table[column].astype(float), measure) for column, measure in measures.items()]
    methods = [
        {"method": method, "title": _title(method), "note": note, "cells": row}
        for method, note, *row in zip(table["method"], table["note"], *cells, strict=True)
    ]
    data = {
        "ids": [short(name) for name in comparison.ids[rows]],
        "pictures": {
            method: [compact(axis) for axis in points[rows].T]
            for method, points in comparison.maps.items()
        },
        "coloring": coloring,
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
        measures=list(measures.values()),
    )


def _title(method: str) -> str:
    name = METHODS[method].title
    return name[0].upper() + name[1:]


def _cells(values: pd.Series, measure: _Measure) -> list[tuple[str, bool]]:
    """Each value as text, and whether it reads the same as the best."""
    best = format(values.agg(measure.best), measure.pattern) if measure.best else None
    texts = ["–" if np.isnan(value) else format(value, measure.pattern) for value in values]
    return [(text, text == best) for text in texts]
