"""A table's columns, as colours for its rows on a page."""

from typing import Any

import numpy as np
import pandas as pd

from nearfold.linalg import column_spreads, gaps_as_zeros, stored, with_entries
from nearfold.report.page import compact
from nearfold.runtime import Array, dense
from nearfold.tables import Table, numbered
from nearfold.views import Coloring

# The columns offered hold this many values in all, which is about 4 MB.
_MOST_VALUES, _MOST_COLUMNS = 500_000, 500
_LARGEST_LOG = 30


def key_of(coloring: Coloring) -> dict[str, Any]:
    """For the scripts: what its values stand for."""
    if coloring.looks is not None:
        return {"name": coloring.name, "levels": coloring.looks}
    return {
        "name": coloring.name,
        "range": compact(np.array(coloring.ends)),
        "scale": coloring.scale,
    }


def with_values(coloring: Coloring) -> dict[str, Any]:
    if coloring.looks is None:
        return key_of(coloring) | {"values": compact(coloring.values)}
    return key_of(coloring) | {"values": [None if x < 0 else x for x in coloring.values.tolist()]}


def colorings_of(table: Table, rows: Array, label: str | None) -> tuple[list[dict[str, Any]], int]:
    """`label` first, the other annotations, and then features; and how many found no room."""
    room = min(_MOST_COLUMNS, _MOST_VALUES // len(rows))
    first, ids = label and str(table.column(label).name), table.ids[rows].astype(str)
    columns = [
        (str(name), column)
        for name, column in table.annotations.items()
        if str(name) == first or (column.iloc[rows].astype(str) != ids).any()
    ]
    columns.sort(key=lambda each: each[0] != first)
    decimal = table.notation.decimal
    colorings = [Coloring.of(name, column.iloc[rows], decimal) for name, column in columns[:room]]
    colorings += _by_features(table, rows, room - len(colorings))
    return list(map(with_values, colorings)), len(columns) + table.values.shape[1] - len(colorings)


def _by_features(table: Table, rows: Array, room: int) -> list[Coloring]:
    values = table.values[rows]
    names = table.feature_names or numbered(values.shape[1])
    # A few huge counts would otherwise take the whole scale.
    is_counts = table.holds_cells and values.min() >= 0 and values.max() > _LARGEST_LOG
    values = with_entries(values, np.log1p(stored(values))) if is_counts else values
    kept = np.sort(np.argsort(-column_spreads(gaps_as_zeros(values)), kind="stable")[:room])
    colorings = []
    for at, numbers in zip(kept, dense(values[:, kept]).T, strict=True):
        if at in table.categories:
            colorings.append(Coloring.by_class(names[at], pd.Series(table.texts(at)[rows])))
        else:
            colorings.append(Coloring.by_number(names[at] + " (log1p)" * bool(is_counts), numbers))
    return colorings
