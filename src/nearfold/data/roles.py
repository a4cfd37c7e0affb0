"""Which columns of a sheet are annotations, which name the rows, and which are features."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nearfold.data.names import feature_key, find_column, fold, listing, no_such_column
from nearfold.data.numbers import require_numbers
from nearfold.data.options import ReadOptions
from nearfold.data.recognize import (
    find_identifiers,
    has_text,
    is_called_id,
    is_padding,
    only_text_column,
)
from nearfold.data.sheet import Sheet
from nearfold.data.table import Table
from nearfold.errors import InputError
from nearfold.runtime.arrays import Array
from nearfold.runtime.memory import require_memory
from nearfold.runtime.progress import progress

TOTALS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "итого", "合计", "合計")
# Columns are copied a few at a time, so that each pass over the rows fills whole cache lines.
_COLUMNS_AT_ONCE = 16


def table_of_sheet(
    sheet: Sheet, annotations: Sequence[str], options: ReadOptions, wanted: Sequence[str] | None
) -> Table:
    """Set aside the columns that are not features, and read the rest as numbers.

    A column named in `wanted` is a feature whatever it looks like, and text in others is no error.
    """
    n_rows = len(sheet.columns[0]) if sheet.columns else 0
    if n_rows == 0:
        raise InputError(f"{sheet.source} has no rows of data.")
    found = {name: find_column(name, sheet.names, sheet.source) for name in annotations}
    given = {name: find_column(name, sheet.names, sheet.source) for name in options.columns}
    aside = {name: at for name, at in (found | given).items() if at is not None}
    free = [at for at in range(len(sheet.names)) if at not in aside.values()]
    free = [at for at in free if not is_padding(sheet, at)]
    notes = list(sheet.notes)

    if not sheet.has_header and len(found) == 1 and annotations[0] not in aside:
        at = only_text_column(sheet, free)
        if at is not None:
            aside[annotations[0]] = at
            free.remove(at)
            notes.append(f"{sheet.source}: took column {at + 1}, its text, as {annotations[0]!r}.")

    sure = set(map(feature_key, wanted or ())) if sheet.has_header else set()
    doubtful = [at for at in free if feature_key(sheet.names[at]) not in sure]
    identifiers = find_identifiers(sheet, free, set(doubtful))
    id_at = aside.get(options.id) if options.id is not None else None
    if id_at is None:
        # A DataFrame's index outranks a column that merely counts.
        named = [at for at in identifiers if sheet.index is None or is_called_id(sheet, at)]
        id_at = next((at for at in named if sheet.series(at).is_unique), None)
    reasons = identifiers.copy()
    if len(doubtful) < len(free):
        remarks = [at for at in doubtful if at not in reasons and has_text(sheet, at)]
        reasons |= dict.fromkeys(remarks, "holds text and is not in the reference")
    for at, reason in reasons.items():
        role = "gives the ids" if at == id_at else "is left out"
        notes.append(f"{sheet.source}: column {_called(sheet, at)} {reason}, so it {role}.")
        aside.setdefault(sheet.names[at] or str(at + 1), at)

    features = [at for at in free if at not in reasons]
    kept = {
        name: sheet.labels(at) if name in found else sheet.series(at) for name, at in aside.items()
    }
    # A query need not have them.
    absent = [name for name in annotations if name not in aside and wanted is None]
    feature_names = _feature_names(sheet, features)
    values = _values(sheet, features, n_rows, absent)
    _refuse_totals(sheet, kept, values)
    return Table(
        source=sheet.source,
        values=values,
        feature_names=feature_names,
        ids=_ids(sheet, id_at, n_rows),
        annotations=pd.DataFrame(kept, index=pd.RangeIndex(n_rows)),
        notes=tuple(notes),
        notation=sheet.notation,
    )


def _called(sheet: Sheet, at: int) -> str:
    return repr(sheet.names[at]) if sheet.has_header and sheet.names[at] else str(at + 1)


def _feature_names(sheet: Sheet, features: list[int]) -> tuple[str, ...] | None:
    if not features:
        raise InputError(f"{sheet.source} has no features: its columns are {listing(sheet.names)}.")
    if not sheet.has_header:
        return None
    names = tuple(sheet.names[at] for at in features)
    if "" in names:
        number = features[names.index("")] + 1
        raise InputError(f"{sheet.source}: column {number} has no name. Name it, or remove it.")
    return names


def _values(sheet: Sheet, features: list[int], n_rows: int, absent: list[str]) -> Array:
    is_single = all(getattr(sheet.columns[at], "dtype", None) == "float32" for at in features)
    dtype = np.dtype(np.float32 if is_single else np.float64)
    require_memory(n_rows * len(features) * dtype.itemsize, sheet.source, "Use fewer rows.")

    def numbers(at: int) -> Array:
        name = sheet.names[at]
        remedy = (
            f"Correct the cell or, if the column is not a feature, pass --ignore {name!r} "
            f"(--id {name!r} if it names the rows)."
        )
        try:
            return require_numbers(sheet.columns[at], name, sheet.source, sheet.notation, remedy)
        except InputError as error:
            if not absent:
                raise
            # A mistyped --label leaves the labels among the features, and shows up here first.
            lack = no_such_column(absent[0], sheet.names, sheet.source)
            raise InputError(f"{error}\n{lack}") from None

    values = np.empty((n_rows, len(features)), dtype=dtype)
    with progress(f"Reading {sheet.source}", len(features)) as advance:
        for start in range(0, len(features), _COLUMNS_AT_ONCE):
            group = features[start : start + _COLUMNS_AT_ONCE]
            values[:, start : start + len(group)] = np.array([numbers(at) for at in group]).T
            advance(len(group))
    return values


def _refuse_totals(sheet: Sheet, kept: dict[str, pd.Series], values: Array) -> None:
    """A spreadsheet's row of totals is not a sample, and would swamp the scale of each feature."""
    for name, cells in kept.items():
        if len(cells) > 2 and fold(cells.iloc[-1]).rstrip(":") in TOTALS:
            sums = np.nansum(values[:-1], axis=0)
            if np.isclose(values[-1], sums, rtol=1e-3, atol=0)[sums != 0].any():
                place = sheet.notation.place(sheet.source, len(cells) - 1, name)
                raise InputError(f"{place}: this row holds the totals of the others. Remove it.")


def _ids(sheet: Sheet, at: int | None, n_rows: int) -> Array:
    if at is not None:
        return np.asarray(sheet.series(at))
    return np.arange(1, n_rows + 1) if sheet.index is None else sheet.index
