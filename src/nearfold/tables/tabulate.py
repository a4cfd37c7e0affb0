"""Sheets to Tables: the features as numbers, and the rest as they are."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from nearfold.errors import InputError
from nearfold.runtime import Array, block_rows, progress, require_memory
from nearfold.tables.genes import are_ensembl_ids
from nearfold.tables.names import fold, no_such_column, warn_of_lookalikes
from nearfold.tables.numbers import MISSING, parse_numbers, require_numbers
from nearfold.tables.purpose import Purpose
from nearfold.tables.roles import Roles, assign_roles
from nearfold.tables.sheet import Sheet
from nearfold.tables.sizes import TOO_LARGE
from nearfold.tables.table import Table

TOTALS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "итого", "合计", "合計")
_MEANS = ("mean", "average", "avg", "mittelwert", "среднее", "平均", "平均值")
# Columns are copied a few at a time, so that each pass over the rows fills whole cache lines.
_COLUMNS_AT_ONCE = 16
# "None" is as likely to be one of the categories.
_NO_CATEGORY = set(MISSING) - {"none"}


def tabulate(sheets: Iterable[Sheet], purpose: Purpose) -> Iterator[Table]:
    """A Table for each part of one source. The first part settles the roles of the columns."""
    roles, sums = None, np.zeros(1)
    for sheet in sheets:
        roles = roles or assign_roles(sheet, purpose)
        table = _table(sheet, roles, purpose)
        start = sheet.start
        # Its text is larger than the table, and would be held for as long as that is in use.
        del sheet
        if len(table.annotations.columns):
            sums = sums + _sums(table.values[:-1])
            if start + len(table.ids) > 2:
                _refuse_totals(table, sums, start + len(table.ids) - 1)
            sums += np.nan_to_num(table.values[-1])
        yield table


def _table(sheet: Sheet, roles: Roles, purpose: Purpose) -> Table:
    values, categories = _values(sheet, roles, purpose)
    kept = {
        name: sheet.labels(at) if name in roles.answers else sheet.series(at)
        for name, at in roles.aside.items()
    }
    names = tuple(sheet.names[at] for at in roles.features) if sheet.has_header else None
    aliases = sheet.aliases and tuple(sheet.aliases[at] for at in roles.features)
    return Table(
        source=sheet.source,
        values=values,
        feature_names=names,
        ids=_ids(sheet, roles.id_at),
        annotations=pd.DataFrame(kept, index=pd.RangeIndex(sheet.n_rows)),
        holds_cells=are_ensembl_ids(names or ()) or are_ensembl_ids(aliases or ()),
        notes=tuple(roles.notes),
        notation=sheet.notation,
        categories=categories,
        feature_aliases=aliases or None,
    )


def _values(
    sheet: Sheet, roles: Roles, purpose: Purpose
) -> tuple[Array, dict[int, tuple[str, ...]]]:
    features, categories = roles.features, {}
    is_single = all(getattr(sheet.columns[at], "dtype", None) == "float32" for at in features)
    dtype = np.dtype(np.float32 if is_single else np.float64)
    require_memory(sheet.n_rows * len(features) * dtype.itemsize, sheet.source, TOO_LARGE)

    def numbers(place: int) -> Array:
        at = features[place]
        if at in roles.categorical:
            codes, categories[place] = _codes(sheet, at)
            if purpose.reference is None:
                warn_of_lookalikes(categories[place], sheet.source, "categories")
            return codes
        if at in roles.unused:
            return parse_numbers(sheet.columns[at], sheet.notation.decimal)[0]
        return _numbers(sheet, at, roles, purpose)

    values = np.empty((sheet.n_rows, len(features)), dtype=dtype)
    step = min(_COLUMNS_AT_ONCE, block_rows(8 * sheet.n_rows))
    with progress(None if sheet.start else f"Reading {sheet.source}", len(features)) as advance:
        for start in range(0, len(features), step):
            group = range(len(features))[start : start + step]
            values[:, start : group.stop] = np.array([numbers(place) for place in group]).T
            advance(len(group))
    return values, categories


def _numbers(sheet: Sheet, at: int, roles: Roles, purpose: Purpose) -> Array:
    name = sheet.names[at]
    remedy = (
        f"Correct the cell or, if the column is not a feature, pass --ignore {name!r} "
        f"(--id {name!r} if it names the rows, --categorical {name!r} if it holds categories)."
    )
    try:
        return require_numbers(sheet.columns[at], name, sheet.source, sheet.notation, remedy)
    except InputError as error:
        absent = sorted(roles.answers - set(roles.aside))
        if not absent or purpose.reference is not None or purpose.options.labels is not None:
            raise
        # A mistyped --label leaves the labels among the features, and shows up here first.
        lack = no_such_column(absent[0], sheet.names, sheet.source)
        raise InputError(f"{error}\n{lack}") from None


def _codes(sheet: Sheet, at: int) -> tuple[Array, tuple[str, ...]]:
    """Each cell's position among the sorted categories, or NaN; and the categories."""
    codes, cells = pd.factorize(sheet.labels(at))
    # pandas turns whole numbers into floats where one is missing.
    texts = [
        str(cell).removesuffix(".0" if isinstance(cell, float) else "").strip() for cell in cells
    ]
    categories = sorted({text for text in texts if text.lower() not in _NO_CATEGORY})
    places = {text: place for place, text in enumerate(categories)}
    return np.array([*(places.get(text, np.nan) for text in texts), np.nan])[codes], tuple(
        categories
    )


def _sums(values: Array) -> Array:
    sums = values.sum(axis=0, dtype=np.float64)
    for at in np.flatnonzero(np.isnan(sums)):
        sums[at] = np.nansum(values[:, at])
    return np.asarray(sums)


def _refuse_totals(table: Table, sums: Array, n_summed: int) -> None:
    """A spreadsheet's row of totals is not a sample, and would swamp the scale of each feature."""
    last, cells = table.values[-1], table.annotations.iloc[-1]
    is_used = (sums != 0) & ~np.isnan(last)
    is_total = np.isclose(last, sums, rtol=1e-3, atol=0)[is_used]
    is_mean = np.isclose(last, sums / n_summed, rtol=1e-2, atol=0)[is_used]
    # With no name, it takes more than chance to show what the row is.
    is_unnamed_total = cells.isna().all() and n_summed > 3 and len(is_total) > 1 and is_total.all()
    for name, cell in cells.items():
        called = fold(cell).rstrip(":")
        # "Average" may as well be a class, but not one of a single row.
        is_alone = called in _MEANS and table.annotations[name].isin([cell]).sum() == 1
        are_means = is_alone and 2 * is_mean.sum() > len(is_mean)
        if are_means or is_unnamed_total or (called in TOTALS and is_total.any()):
            place = table.notation.place(table.source, len(table.ids) - 1, name)
            kind = "means" if are_means else "totals"
            raise InputError(f"{place}: this row holds the {kind} of the others. Remove it.")


def _ids(sheet: Sheet, at: int | None) -> Array:
    if at is not None:
        cells = sheet.series(at)
        # As floats, whole numbers with a gap would gain a ".0", and long ones lose digits.
        has_gaps = cells.dtype.kind in "iu" and cells.hasnans
        return np.asarray(cells.to_numpy(object, na_value=None) if has_gaps else cells)
    return sheet.start + np.arange(1, sheet.n_rows + 1) if sheet.index is None else sheet.index
