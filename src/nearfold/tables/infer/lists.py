"""A column of lists of numbers, as one column for each place."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nearfold.errors import InputError, argument
from nearfold.runtime import Array, require_memory
from nearfold.tables.infer.expected import ExpectedColumns, choose_features
from nearfold.tables.infer.sheet import Sheet
from nearfold.tables.names import feature_key, fold
from nearfold.tables.sizes import TOO_LARGE

# As pandas writes a list or an array to text.
_WRITTEN = re.compile(r"\s*\[[-+\d.e,\snaNone]*\]\s*")


def spread_lists(sheet: Sheet, expected: ExpectedColumns) -> Sheet:
    """The places of `name` are called `name[1]`, `name[2]`, …, and stand where it stood."""
    if expected.reference is None:
        widths = _widths_shown(sheet, expected)
    elif "]" in "".join(expected.wanted):
        widths = {at: _width_wanted(name, expected) for at, name in enumerate(sheet.names)}
    else:
        return sheet
    for at in sorted((at for at in widths if widths[at]), reverse=True):
        places = pd.DataFrame(_places(sheet, at, widths[at]))
        names = [f"{sheet.names[at]}[{place + 1}]" for place in range(widths[at])]
        names = [*sheet.names[:at], *names, *sheet.names[at + 1 :]]
        if sheet.is_typed:
            frame = sheet.frame
            parts = [frame.iloc[:, :at], places.set_axis(frame.index), frame.iloc[:, at + 1 :]]
            sheet = replace(sheet, names=names, frame=pd.concat(parts, axis=1))
        else:
            cells = pa.Table.from_pandas(places).columns
            sheet = replace(
                sheet, names=names, cells=[*sheet.cells[:at], *cells, *sheet.cells[at + 1 :]]
            )
    return sheet


def _width_wanted(name: str, expected: ExpectedColumns) -> int:
    if fold(name) in map(fold, expected.among([name]).columns):
        return 0
    return next(n for n in count() if feature_key(f"{name}[{n + 1}]") not in expected.wanted)


def _widths_shown(sheet: Sheet, expected: ExpectedColumns) -> dict[int, int]:
    if not sheet.has_header or sheet.notation.is_transposed or not sheet.n_rows:
        return {}
    if sheet.is_typed:
        asked = [at for at, kind in enumerate(sheet.frame.dtypes) if kind.kind == "O"]
    else:
        asked = [at for at in range(len(sheet.names)) if sheet.cell(at, 0)[:1] in "["]
    firsts = {
        at: next(filter(len, map(_items, _cells(sheet, at).dropna()[:20])), ()) for at in asked
    }
    widths = {at: len(first) for at, first in firsts.items() if len(first)}
    if not widths:
        return {}
    options = expected.among(sheet.names).options
    named = set(map(fold, (*expected.annotations, *options.columns, *options.categorical)))
    chosen, _ = choose_features(sheet.names, None, expected, sheet.source)
    return {
        at: width
        for at, width in widths.items()
        if fold(sheet.names[at]) not in named and (chosen is None or at in chosen)
    }


def _cells(sheet: Sheet, at: int) -> pd.Series:
    return sheet.frame.iloc[:, at].reset_index(drop=True) if sheet.is_typed else sheet.series(at)


def _items(cell: Any) -> Sequence[float] | Array:
    """None at all, unless the cell is a list of numbers."""
    if isinstance(cell, str) and _WRITTEN.fullmatch(cell):
        cell = cell.replace("None", "nan").replace(",", " ").strip()[1:-1].split()
    elif not isinstance(cell, list | tuple | np.ndarray) or any(
        isinstance(x, str) for x in cell[:1]
    ):
        return ()
    try:
        return np.asarray(cell, float).ravel()
    except (TypeError, ValueError):
        return ()


def _places(sheet: Sheet, at: int, width: int) -> Array:
    require_memory(24 * sheet.n_rows * width, sheet.source, TOO_LARGE)
    places, name = np.full((sheet.n_rows, width), np.nan), sheet.names[at]
    for row, cell in _cells(sheet, at).dropna().items():
        if len(items := _items(cell)) == width:
            places[row] = items
        elif len(items) or str(cell).lower() not in ("[]", "na", "nan"):
            raise InputError(
                f"{sheet.notation.place(sheet.source, row, name)}: this is not a list of {width:,} "
                "numbers, as the column's others are, and each place in a list is one feature. "
                f"Give the lists one length, or pass {argument('ignore', name)}."
            )
    return places
