"""Any source of rows and columns as sheets, and labels from a second one joined by id."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from nearfold.errors import InputError, argument
from nearfold.runtime import Array
from nearfold.tables.infer import ExpectedColumns, Sheet, is_padding
from nearfold.tables.names import (
    as_r_writes,
    feature_key,
    find_column,
    listing,
    no_such_column,
    numbered,
    split_lists,
    tidy,
)
from nearfold.tables.options import is_path
from nearfold.tables.read.delimited import text_sheets
from nearfold.tables.read.excel import EXCEL_SUFFIXES, excel_sheet
from nearfold.tables.read.frames import (
    frame_sheet,
    is_dask_frame,
    is_frame,
    load_npy,
    with_index_columns,
)
from nearfold.tables.read.partitions import Parquet, dask_sheets, parquet_files
from nearfold.tables.sizes import DECIDING_VALUES
from nearfold.tables.table import Table


def read_sheets(
    source: object, name: str, expected: ExpectedColumns, is_whole: bool, rows: slice | None = None
) -> Iterator[Sheet]:
    """A path or a frame, as one chunk of rows or several. Of Parquet, `rows` can be read alone."""
    options, features = expected.options, expected.wanted
    # A row that is called like the labels is no header of a table that is to be turned.
    named, features = ((), set()) if options.transpose else (expected.columns, features)
    if isinstance(source, Path) and source.suffix.lower() in EXCEL_SUFFIXES:
        yield excel_sheet(source, named, features, options)
    elif isinstance(source, Path) and not parquet_files(source):
        # Text has no types, so the roles of a reference's columns depend on every row.
        is_whole = is_whole or expected.reference is None
        yield from text_sheets(source, named, features, options, is_whole)
    else:
        for sheet in _typed_sheets(
            source, name, np.inf if is_whole else first_values(expected), rows
        ):
            if any(name is not None for name in sheet.frame.index.names) and not options.transpose:
                listed = split_lists((*named, *options.features, *options.categorical), ())
                keys = features | set(map(feature_key, listed))
                sheet = with_index_columns(sheet, keys)
            if options.decimal:
                sheet = replace(sheet, notation=replace(sheet.notation, decimal=options.decimal))
            # The numbers 0, 1, … are names after all if the reference has them.
            is_named = not sheet.has_header and features.issuperset(sheet.names)
            yield replace(sheet, has_header=True) if is_named else sheet


def first_values(expected: ExpectedColumns) -> int:
    return DECIDING_VALUES if expected.reference is None else 0


def _typed_sheets(source: object, name: str, n_first: float, rows: slice | None) -> Iterable[Sheet]:
    if isinstance(source, Path):
        parquet = Parquet(source)
        return parquet.sheets(parquet.spans(n_first) if rows is None else [rows])
    return (
        dask_sheets(source, name, n_first) if is_dask_frame(source) else [frame_sheet(source, name)]
    )


def read_labels(expected: ExpectedColumns) -> Sheet | None:
    source, name = expected.options.labels, "the labels"
    if source is None:
        return None
    if is_path(source):
        name = str(source := Path(source).expanduser())
        source = load_npy(source).ravel().astype(str) if source.suffix.lower() == ".npy" else source
    if isinstance(source, Mapping) and not any(map(pd.api.types.is_list_like, source.values())):
        source = pd.Series(source)
    if isinstance(source, pd.Series):
        sheet = frame_sheet(source.to_frame(0), name).with_row_names()
        return replace(sheet, names=[f"#{number}" for number in numbered(len(sheet.names))])
    if isinstance(source, Path) or is_frame(source):
        options = replace(expected.options, sheet=None, transpose=False)
        (sheet,) = read_sheets(source, name, ExpectedColumns(options, expected.annotations), True)
        # A file's rows are in the table's order unless it names them.
        is_bare = isinstance(source, Path) and sheet.row_names is None
        return replace(sheet, index=None) if is_bare else sheet.with_row_names()
    cells = np.asarray(source, dtype=object if isinstance(source, list | tuple) else None)
    if cells.ndim == 0 or cells.size != len(cells):
        raise InputError(f"{argument('labels')} takes a file, a frame, or one label for each row.")
    return replace(frame_sheet({0: cells.ravel().tolist()}, name), names=["#1"])


def ids_in(labels: Sheet) -> set[str]:
    """Whatever might be an id: the cells of the first columns."""
    first = range(min(2, len(labels.names)))
    return {tidy(cell) for at in first for cell in labels.text(at).to_pylist()}


def join_labels(table: Table, labels: Sheet, expected: ExpectedColumns) -> Table:
    """`table`, with the named columns that `labels` has. Rows that it lacks get empty cells."""
    expected = expected.among(labels.names)
    labels = _with_header_as_data(labels, table, expected)
    found = {name: find_column(name, labels.names, labels.source) for name in expected.columns}
    named = {name: at for name, at in found.items() if at is not None}
    answers = [named[name] for name in expected.annotations if name in named]
    used = [at for at in range(len(labels.names)) if not is_padding(labels, at)]
    keys = [at for at in used if at not in answers] if len(used) > 1 else []
    has_keys = any(
        at not in named.values() or at == named.get(expected.options.id or "") for at in keys
    )
    if (rows := _rows_by_index(table, labels, has_keys)) is None:
        key, rows = _pair_rows(table, labels, keys, named.values())
        how = "in their order, with no ids to match" if key is None else "by id"
    else:
        key, how = (0 if len(used) > 1 and not labels.has_header else None), "by index"

    for name in expected.annotations:
        if name not in named and not labels.has_header and len(rest := set(used) - {key}) == 1:
            named[name] = rest.pop()
    named = {name: at for name, at in named.items() if at != key or name not in table.annotations}
    if not named and expected.annotations and expected.reference is None:
        raise no_such_column(expected.annotations[0], labels.names, labels.source)
    if not named:
        raise InputError(f"Say which column of {labels.source} to use, with {argument('label')}.")
    annotations = table.annotations.copy()
    for name, at in named.items():
        cells = labels.labels(at)
        if (rows < 0).any():
            cells = pd.Series([*cells.astype(object), None], dtype=object)
        annotations[name] = cells.take(rows).reset_index(drop=True)

    note = f"{labels.source}: joined to the rows of {table.source} {how}."
    if n_absent := int((rows < 0).sum()):
        note += f" It lacks {n_absent:,} of the {len(rows):,}."
    joined = dict.fromkeys(named, (labels.source, labels.notation.take(rows)))
    return replace(table, annotations=annotations, joined=joined, notes=(*table.notes, note))


def _with_header_as_data(labels: Sheet, table: Table, expected: ExpectedColumns) -> Sheet:
    """Among words a header cannot be told from data, but the table's ids give it away."""
    is_named = any(find_column(name, labels.names, "") is not None for name in expected.annotations)
    if not labels.has_header or labels.is_typed or is_named:
        return labels
    is_one_short = len(labels.names) == 1 and labels.n_rows == len(table.ids) - 1
    if not is_one_short and set(map(tidy, table.ids)).isdisjoint(labels.names):
        return labels
    columns = [
        pa.chunked_array([[name], *labels.text(at).chunks], pa.string())
        for at, name in enumerate(labels.names)
    ]
    notation = replace(labels.notation, rows=None)
    return Sheet(labels.source, numbered(len(columns)), columns, False, notation=notation)


def _rows_by_index(table: Table, labels: Sheet, has_keys: bool) -> Array | None:
    """Two pandas objects align as in pandas, unless the labels bring their ids in a column."""
    ours, theirs = table.index, labels.index
    if ours is None or theirs is None or (has_keys and theirs.equals(pd.RangeIndex(len(theirs)))):
        return None
    if ours.equals(theirs):
        return np.arange(len(ours))
    if not theirs.is_unique or ours.nlevels != theirs.nlevels:
        return None
    rows = np.asarray(theirs.get_indexer(ours))
    # Labels that are merely numbered, one for each row of a filtered frame, are in its order.
    is_in_order = theirs.equals(pd.RangeIndex(len(ours))) and (rows < 0).any()
    return None if is_in_order or (rows < 0).all() else rows


def _pair_rows(
    table: Table, labels: Sheet, keys: list[int], named: Iterable[int]
) -> tuple[int | None, Array]:
    """The column of ids, if any, and each of the table's rows in `labels`, or -1."""
    is_numbered = table.ids.dtype.kind == "i" and (table.ids == np.arange(len(table.ids)) + 1).all()
    if is_numbered:
        keys = [at for at in keys[:1] if _numbers_rows(labels, at, len(table.ids))]
    if not keys:
        if labels.n_rows != len(table.ids):
            raise InputError(
                f"{table.source} has {len(table.ids):,} rows and {labels.source} has "
                f"{labels.n_rows:,}, and they share no ids. Give both a column of ids."
            )
        return None, np.arange(labels.n_rows)

    # Rows that have no names count from 1, and pandas counts them from 0.
    is_from_0 = is_numbered and "0" in labels.text(keys[0]).to_pylist()
    ids = table.ids - 1 if is_from_0 else table.ids
    spellings: tuple[Callable[[str], str], ...] = (tidy, as_r_writes)
    pairings = []
    for spell in spellings:
        ours = [spell(str(name)) for name in ids]
        for at in keys:
            theirs = pd.Index([spell(cell) for cell in labels.text(at).to_pylist()])
            pairings.append((len(set(ours).intersection(theirs) - {""}), at, ours, theirs))
            if pairings[-1][0] == len(ours):
                return at, _rows_of(ours, theirs, labels, named)
    n_shared, at, ours, theirs = max(pairings, key=lambda pairing: pairing[0])
    if n_shared == 0:
        raise InputError(
            f"{labels.source} has none of the ids of {table.source}, which are "
            f"{listing(list(map(str, ids[:3])))} and so on. Name their column with "
            f"{argument('id')} or, if the features are in rows, use {argument('transpose', True)}."
        )
    return at, _rows_of(ours, theirs, labels, named)


def _numbers_rows(labels: Sheet, at: int, n_rows: int) -> bool:
    cells = [cell.strip() for cell in labels.text(at).to_pylist()]
    return len(set(cells)) == len(cells) and all(c.isdecimal() and int(c) <= n_rows for c in cells)


def _rows_of(ours: list[str], theirs: pd.Index, labels: Sheet, named: Iterable[int]) -> Array:
    """An id may be repeated only with the same labels."""
    cells = pd.DataFrame({at: labels.series(at) for at in named} | {-1: theirs}).drop_duplicates()
    repeated = cells[-1].duplicated() & cells[-1].isin(ours)
    if repeated.any():
        row = int(repeated.idxmax())
        number = labels.notation.take(np.array([row])).rows
        assert number is not None
        raise InputError(
            f"{labels.source}, row {number[0]}: the id {theirs[row]!r} is also in an earlier row, "
            "with other labels. Keep one row for each id."
        )
    rows = dict(zip(theirs, range(len(theirs)), strict=True))
    return np.array([rows.get(name, -1) for name in ours])
