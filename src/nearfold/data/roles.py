"""Which columns of a sheet are annotations, which name the rows, and which are features."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from nearfold.data.names import find_column, listing, no_such_column
from nearfold.data.numbers import parse_numbers, require_numbers
from nearfold.data.options import ReadOptions
from nearfold.data.sheet import Sheet
from nearfold.data.table import Table
from nearfold.errors import InputError
from nearfold.runtime.arrays import Array
from nearfold.runtime.memory import require_memory
from nearfold.runtime.progress import progress

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z](Id|ID)")
_NO_NAME = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
# In fewer rows than these, a real feature could run 1, 2, 3 by chance: in order, or in any order.
_COUNTER_ROWS, _SHUFFLED_COUNTER_ROWS = 5, 20
# Columns are copied a few at a time, so that each pass over the rows fills whole cache lines.
_COLUMNS_AT_ONCE = 16


def table_of_sheet(sheet: Sheet, annotations: Sequence[str], options: ReadOptions) -> Table:
    """Set aside the columns that are not features, and read the rest as numbers."""
    n_rows = len(sheet.columns[0]) if sheet.columns else 0
    if n_rows == 0:
        raise InputError(f"{sheet.source} has no rows of data.")
    found = {name: find_column(name, sheet.names, sheet.source) for name in annotations}
    given = {name: find_column(name, sheet.names, sheet.source) for name in options.columns}
    aside = {name: at for name, at in (found | given).items() if at is not None}
    free = [at for at in range(len(sheet.names)) if at not in aside.values()]
    free = [at for at in free if not _is_padding(sheet, at)]
    notes = list(sheet.notes)

    if not sheet.has_header and len(found) == 1 and annotations[0] not in aside:
        at = _only_text_column(sheet, free)
        if at is not None:
            aside[annotations[0]] = at
            free.remove(at)
            notes.append(f"{sheet.source}: took column {at + 1}, its text, as {annotations[0]!r}.")

    identifiers = _identifiers(sheet, free)
    id_at = aside.get(options.id) if options.id is not None else None
    if id_at is None:
        # A DataFrame's index outranks a column that merely counts.
        named = [at for at in identifiers if sheet.index is None or _is_called_id(sheet, at)]
        id_at = next((at for at in named if sheet.series(at).is_unique), None)
    for at, reason in identifiers.items():
        role = "gives the ids" if at == id_at else "is left out"
        notes.append(f"{sheet.source}: column {_called(sheet, at)} {reason}, so it {role}.")
        aside.setdefault(sheet.names[at] or str(at + 1), at)

    features = [at for at in free if at not in identifiers]
    kept = {name: sheet.series(at) for name, at in aside.items()}
    absent = [name for name in annotations if name not in aside]
    return Table(
        source=sheet.source,
        feature_names=_feature_names(sheet, features),
        values=_values(sheet, features, n_rows, absent),
        ids=_ids(sheet, id_at, n_rows),
        annotations=pd.DataFrame(kept, index=pd.RangeIndex(n_rows)),
        notes=tuple(notes),
        notation=sheet.notation,
    )


def _is_unnamed(sheet: Sheet, at: int) -> bool:
    return _NO_NAME.fullmatch(sheet.names[at]) is not None


def _is_called_id(sheet: Sheet, at: int) -> bool:
    return _ID_NAME.fullmatch(sheet.names[at]) is not None


def _called(sheet: Sheet, at: int) -> str:
    return repr(sheet.names[at]) if sheet.has_header and sheet.names[at] else str(at + 1)


def _is_padding(sheet: Sheet, at: int) -> bool:
    """Whether this is an empty column that a spreadsheet or a final delimiter left behind."""
    is_last = (
        not sheet.has_header and at == len(sheet.names) - 1 and sheet.notation.rows is not None
    )
    return (is_last or _is_unnamed(sheet, at)) and bool(sheet.series(at).isna().all())


def _is_text(sheet: Sheet, at: int) -> bool:
    """Whether a column has words and no numbers."""
    numbers, text_rows = parse_numbers(sheet.columns[at], sheet.notation.decimal)
    return len(text_rows) > 0 and bool(np.isnan(numbers).all())


def _only_text_column(sheet: Sheet, free: list[int]) -> int | None:
    """The one column that could hold labels, where no header says which does."""
    text = [at for at in free if _is_text(sheet, at)]
    if text and text[0] == free[0] and sheet.series(text[0]).is_unique:
        del text[0]
    return text[0] if len(text) == 1 else None


def _identifiers(sheet: Sheet, free: list[int]) -> dict[int, str]:
    """The columns that identify rows, each with the reason to think so, the best ids first."""
    reasons = {at: "is named as an id" for at in free if _is_called_id(sheet, at)}
    rest = [at for at in free if at not in reasons]
    unnamed = []
    while rest and _is_unnamed(sheet, rest[0]):
        unnamed.append(rest.pop(0))
    if len(rest) > 1 and _is_text(sheet, rest[0]) and sheet.series(rest[0]).is_unique:
        reasons[rest.pop(0)] = "names each row"
    reasons |= dict.fromkeys(unnamed, "has no name")
    counters = [at for at in rest if _counts_rows(sheet, at, is_first=at == rest[0])]
    if len(counters) < len(rest):
        reasons |= dict.fromkeys(counters, "counts the rows")
    return reasons


def _counts_rows(sheet: Sheet, at: int, *, is_first: bool) -> bool:
    """Whether a column runs up by one from 0 or 1 or, if it comes first, from anywhere."""
    column = sheet.columns[at]
    if len(column) < _COUNTER_ROWS:
        return False
    if not is_first:
        start = column.iloc[1] if isinstance(column, pd.Series) else column[1]
        if str(start).strip().lstrip("0") not in ("1", "2", "1.0", "2.0"):
            return False
    numbers, _ = parse_numbers(column, sheet.notation.decimal)
    if is_first and len(numbers) >= _SHUFFLED_COUNTER_ROWS:
        numbers = np.sort(numbers)
    return bool(
        np.isfinite(numbers).all() and numbers[0] % 1 == 0 and (np.diff(numbers) == 1).all()
    )


def _feature_names(sheet: Sheet, features: list[int]) -> tuple[str, ...] | None:
    if not features:
        raise InputError(f"{sheet.source} has no features: its columns are {listing(sheet.names)}.")
    if not sheet.has_header:
        return None
    names = tuple(sheet.names[at] for at in features)
    if "" in names:
        number = features[names.index("")] + 1
        raise InputError(f"{sheet.source}: column {number} has no name. Name it, or remove it.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{sheet.source} has {count} columns called {name!r}. Rename one.")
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
            if not (absent and _is_text(sheet, at)):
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


def _ids(sheet: Sheet, at: int | None, n_rows: int) -> Array:
    if at is not None:
        return np.asarray(sheet.series(at))
    return np.arange(1, n_rows + 1) if sheet.index is None else sheet.index
