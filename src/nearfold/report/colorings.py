"""A table's columns, as colours for its rows."""

from typing import Any

import numpy as np
import pandas as pd

from nearfold.labelling import class_codes
from nearfold.linalg import column_spreads, gaps_as_zeros, stored, with_entries
from nearfold.report.page import compact, short
from nearfold.report.palette import COLORS, levels_of, shaded
from nearfold.runtime import Array, dense
from nearfold.tables import Table, numbered, parse_numbers

# The columns offered hold this many values in all, which is about 4 MB.
_MOST_VALUES, _MOST_COLUMNS = 500_000, 500
_MOST_LEVELS, _LARGEST_LOG = 200, 30


def numbers_in(column: pd.Series, decimal: str | None) -> Array | None:
    """The column's numbers if they are measurements, and not a few codes for classes."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    numbers, text_rows = parse_numbers(column, decimal)
    distinct = np.unique(numbers[np.isfinite(numbers)])
    is_measured = len(distinct) > len(COLORS) or np.any(distinct % 1)
    return numbers if is_measured and not len(text_rows) else None


def by_class(name: str, column: pd.Series) -> dict[str, Any]:
    """Rows with no class, or with one of very many rare ones, are left grey."""
    codes, classes = class_codes(column)
    sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
    kept = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
    levels, places = levels_of(classes[kept])
    place_of = dict(zip(kept.tolist(), places.tolist(), strict=True))
    return {
        "name": short(name),
        "levels": levels,
        "values": list(map(place_of.get, codes.tolist())),
    }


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
    colorings = []
    for name, column in columns[:room]:
        numbers = numbers_in(column.iloc[rows], table.notation.decimal)
        colorings.append(
            by_class(name, column.iloc[rows]) if numbers is None else by_number(name, numbers)
        )
    colorings += _by_features(table, rows, room - len(colorings))
    return colorings, len(columns) + table.values.shape[1] - len(colorings)


def _by_features(table: Table, rows: Array, room: int) -> list[dict[str, Any]]:
    values = table.values[rows]
    names = table.feature_names or numbered(values.shape[1])
    # A few huge counts would otherwise take the whole scale.
    is_counts = table.holds_cells and values.min() >= 0 and values.max() > _LARGEST_LOG
    values = with_entries(values, np.log1p(stored(values))) if is_counts else values
    kept = np.sort(np.argsort(-column_spreads(gaps_as_zeros(values)), kind="stable")[:room])
    colorings = []
    for at, numbers in zip(kept, dense(values[:, kept]).T, strict=True):
        if at in table.categories:
            colorings.append(by_class(names[at], pd.Series(table.texts(at)[rows])))
        else:
            colorings.append(by_number(names[at] + " (log1p)" * bool(is_counts), numbers))
    return colorings


def by_number(name: str, numbers: Array) -> dict[str, Any]:
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    return shaded(name, numbers) | {"values": compact(numbers)}
