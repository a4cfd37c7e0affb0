"""Sheets to Tables: turned if need be, the features as numbers, and the rest as they are."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from nearfold.errors import InputError, argument
from nearfold.runtime import Array, block_rows, progress, require_memory
from nearfold.tables.infer.expected import ExpectedColumns
from nearfold.tables.infer.lists import spread_lists
from nearfold.tables.infer.schema import Schema, infer_schema
from nearfold.tables.infer.sheet import Sheet, as_typed
from nearfold.tables.names import (
    are_ensembl_ids,
    category_name,
    fold,
    no_such_column,
    numbered,
    warn_of_lookalikes,
)
from nearfold.tables.numbers import MISSING, require_numbers
from nearfold.tables.sizes import TOO_LARGE
from nearfold.tables.table import Table
from nearfold.tables.times import DATES, parse_times

TOTALS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "итого", "合计", "合計")
_MEANS = ("mean", "average", "avg", "mittelwert", "среднее", "平均", "平均值")
# Columns are copied a few at a time, so that each pass over the rows fills whole cache lines.
_COLUMNS_AT_ONCE = 16
# "None" and "NAT" are as likely to be among the categories.
_NO_CATEGORY = set(MISSING) - {"none", "nat"}
# Up to here it is quicker to go through a frame's cells than to take out its columns.
_FEW_ROWS = 100
_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_, type(None))


def tabulate(sheets: Callable[[], Iterable[Sheet]], expected: ExpectedColumns) -> Iterator[Table]:
    """A Table for each chunk of one source. Each call of `sheets` starts from the top."""

    def spread() -> Iterator[Sheet]:
        return map(partial(spread_lists, expected=expected), sheets())

    sums = np.zeros(1)
    for sheet in spread():
        if expected.schema is None:
            later = tuple if sheet.is_last else lambda: islice(spread(), 1, None)
            expected.schema = infer_schema(sheet, later, expected)
        table = _table(expected.schema.applied_to(sheet), expected.schema, expected)
        n_rows, is_last = sheet.start + sheet.n_rows, sheet.is_last
        # Its text is larger than the table, and would be held for as long as that is in use.
        del sheet
        if len(table.annotations.columns) and (n_rows > 2 or not is_last):
            sums = sums + _sums(table.values[:-1])
            if is_last:
                _refuse_totals(table, sums, n_rows - 1)
            sums += np.nan_to_num(table.values[-1])
        yield table


def _table(sheet: Sheet, schema: Schema, expected: ExpectedColumns) -> Table:
    values, categories = _values(sheet, schema, expected)
    kept = {
        name: sheet.labels(at) if name in schema.answers else sheet.series(at)
        for name, at in schema.aside.items()
    }
    names = tuple(sheet.names[at] for at in schema.features) if sheet.has_header else None
    aliases = sheet.aliases and tuple(sheet.aliases[at] for at in schema.features)
    called = names or numbered(len(schema.features))
    pairs = zip(called, schema.features, strict=True) if schema.times else ()
    rest = [*schema.omitted, *schema.times]
    return Table(
        source=sheet.source,
        values=values,
        feature_names=names,
        ids=_ids(sheet, schema.id_at),
        annotations=pd.DataFrame(kept, index=pd.RangeIndex(sheet.n_rows)),
        holds_cells=are_ensembl_ids(names or ()) or are_ensembl_ids(aliases or ()),
        notes=tuple(schema.notes),
        notation=sheet.notation,
        categories=categories,
        feature_aliases=aliases or None,
        index=sheet.index,
        times={name: schema.times[at] for name, at in pairs if at in schema.times},
        group=None if schema.group_at is None else sheet.names[schema.group_at],
        rest=sheet.part(rest) if rest else None,
        skipped=sheet.skipped,
    )


def _values(
    sheet: Sheet, schema: Schema, expected: ExpectedColumns
) -> tuple[Array, dict[int, tuple[str, ...]]]:
    features, categories = schema.features, {}
    types = sheet.frame.dtypes.tolist() if sheet.is_typed else None
    is_single = types is not None and all(types[at] == np.float32 for at in features)
    dtype = np.dtype(np.float32 if is_single else np.float64)
    require_memory(sheet.n_rows * len(features) * dtype.itemsize, sheet.source, TOO_LARGE)
    values = np.empty((sheet.n_rows, len(features)), dtype=dtype)
    numeric = [place for place, at in enumerate(features) if at not in schema.categorical]
    for place in [place for place in numeric if features[place] in schema.times]:
        values[:, place] = _days(sheet, features[place], schema)
        numeric.remove(place)

    cells = None
    if sheet.is_typed and sheet.n_rows <= _FEW_ROWS:
        cells = _objects(sheet.frame)[:, features]
        cells[pd.isna(cells)] = None
        if (numbers := _plain_numbers(cells[:, numeric])) is not None:
            values[:, numeric], numeric = numbers, []

    for place, at in enumerate(features):
        if at in schema.categorical:
            if cells is None:
                rows, distinct = pd.factorize(sheet.labels(at))
                codes, categories[place] = _codes([*distinct.astype(object), None])
                values[:, place] = np.array(codes)[rows]
            else:
                values[:, place], categories[place] = _codes(cells[:, place])
            if expected.reference is None:
                warn_of_lookalikes(categories[place], sheet.source, "categories")

    step = min(_COLUMNS_AT_ONCE, block_rows(8 * sheet.n_rows))
    title = f"Reading {sheet.source}" if numeric and not sheet.start else None
    with progress(title, len(numeric)) as advance:
        for start in range(0, len(numeric), step):
            group = numeric[start : start + step]
            columns = np.array([_numbers(sheet, features[at], schema, expected) for at in group])
            is_run = group[-1] - group[0] < len(group)
            values[:, slice(group[0], group[-1] + 1) if is_run else group] = columns.T
            advance(len(group))
    return values, categories


def _objects(frame: pd.DataFrame) -> Array:
    """pandas is slow to convert categorical columns, and quick to take one row of them."""
    # A row of any other type has had its numbers converted.
    if len(frame) == 1 and (row := frame.iloc[0]).dtype == object:
        return np.asarray(row)[None]
    return np.asarray(frame.to_numpy(object))


def _plain_numbers(cells: Array) -> Array | None:
    """Objects as floats, or None if any needs parsing or a message."""
    if all(issubclass(kind, _NUMBER_TYPES) for kind in set(map(type, cells.flat))):
        with suppress(OverflowError):
            if not np.isinf(numbers := cells.astype(np.float64)).any():
                return numbers
    return None


def _numbers(sheet: Sheet, at: int, schema: Schema, expected: ExpectedColumns) -> Array:
    if at in schema.unused:
        return sheet.numbers(at)[0]
    name = sheet.names[at]
    remedy = (
        f"Correct the cell or, if the column is not a feature, pass {argument('ignore', name)} "
        f"({argument('id', name)} if it names the rows, {argument('categorical', name)} if it "
        "holds categories)."
    )
    try:
        return require_numbers(sheet.column(at), name, sheet.source, sheet.notation, remedy)
    except InputError as error:
        absent = sorted(schema.answers - set(schema.aside))
        if not absent or expected.reference is not None or expected.options.labels is not None:
            raise
        # A mistyped name leaves the labels among the features, and shows up here first.
        lack = no_such_column(absent[0], sheet.names, sheet.source)
        raise InputError(f"{error}\n{lack}") from None


def _days(sheet: Sheet, at: int, schema: Schema) -> Array:
    kind, name = schema.times[at], sheet.names[at]
    days, strays = parse_times(sheet.series(at), kind, at in schema.day_first)
    if len(strays):
        place, cell = sheet.notation.place(sheet.source, strays[0], name), sheet.cell(at, strays[0])
        example = "2024-01-31" if kind == DATES else "13:05:00"
        raise InputError(
            f"{place}: the column holds {kind}, and {cell[:60]!r} is not one, or is not written "
            f"like the others. Write them as in {example}, or name the column in "
            f"{argument('ignore')} or {argument('categorical')}."
        )
    return days


def _codes(cells: Iterable[object]) -> tuple[list[float], tuple[str, ...]]:
    """Each cell's position among the sorted categories, or NaN; and the categories."""
    texts = [category_name(as_typed(cell)) for cell in cells]
    categories = sorted({text for text in texts if text.lower() not in _NO_CATEGORY})
    places = {text: place for place, text in enumerate(categories)}
    return [places.get(text, np.nan) for text in texts], tuple(categories)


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
    names = sheet.row_names
    return sheet.start + np.arange(1, sheet.n_rows + 1) if names is None else names
