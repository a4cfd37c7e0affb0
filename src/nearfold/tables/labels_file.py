"""Labels that are kept in a second file, joined to a table's rows by id."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from nearfold.errors import InputError
from nearfold.runtime import Array
from nearfold.tables.delimited import read_delimited
from nearfold.tables.margins import as_r_writes
from nearfold.tables.matrices import load_npy
from nearfold.tables.names import find_column, listing, no_such_column, tidy
from nearfold.tables.purpose import Purpose
from nearfold.tables.recognize import is_padding
from nearfold.tables.sheet import Sheet, numbered
from nearfold.tables.table import Table


def read_labels(path: Path, purpose: Purpose) -> Sheet:
    if path.suffix.lower() == ".npy":
        cells = pa.chunked_array([load_npy(path).ravel().astype(str).tolist()], pa.string())
        return Sheet(str(path), numbered(1), [cells], has_header=False)
    (sheet,) = read_delimited(path, purpose.columns, replace(purpose.options, sheet=None))
    return sheet


def ids_in(labels: Sheet) -> set[str]:
    """Whatever might be an id: the cells of the first columns."""
    return {tidy(cell) for column in labels.columns[:2] for cell in column.to_pylist()}


def join_labels(table: Table, labels: Sheet, purpose: Purpose) -> Table:
    """`table`, with the named columns that `labels` has. Rows that it lacks get empty cells."""
    purpose = purpose.among(labels.names)
    labels = _with_header_as_data(labels, table, purpose)
    found = {name: find_column(name, labels.names, labels.source) for name in purpose.columns}
    named = {name: at for name, at in found.items() if at is not None}
    answers = [named[name] for name in purpose.annotations if name in named]
    used = [at for at in range(len(labels.names)) if not is_padding(labels, at)]
    keys = [at for at in used if at not in answers] if len(used) > 1 else []
    key, rows = _pair_rows(table, labels, keys, named.values())

    for name in purpose.annotations:
        if name not in named and not labels.has_header and len(rest := set(used) - {key}) == 1:
            named[name] = rest.pop()
    named = {name: at for name, at in named.items() if at != key or name not in table.annotations}
    if not named and purpose.annotations and purpose.reference is None:
        raise no_such_column(purpose.annotations[0], labels.names, labels.source)
    if not named:
        raise InputError(f"Say which column of {labels.source} to use, with --label.")
    columns = {
        name: np.append(labels.labels(at), np.array([None]))[rows] for name, at in named.items()
    }
    annotations = table.annotations.copy()
    for name, cells in columns.items():
        annotations[name] = pd.Series(cells, dtype=object)

    how = "in their order, with no ids to match" if key is None else "by id"
    note = f"{labels.source}: joined to the rows of {table.source} {how}."
    if n_absent := int((rows < 0).sum()):
        note += f" It lacks {n_absent:,} of the {len(rows):,}."
    joined = dict.fromkeys(named, (labels.source, labels.notation.take(rows)))
    return replace(table, annotations=annotations, joined=joined, notes=(*table.notes, note))


def _with_header_as_data(labels: Sheet, table: Table, purpose: Purpose) -> Sheet:
    """Among words a header cannot be told from data, but the table's ids give it away."""
    is_named = any(find_column(name, labels.names, "") is not None for name in purpose.annotations)
    if not labels.has_header or is_named:
        return labels
    is_one_short = len(labels.names) == 1 and labels.n_rows == len(table.ids) - 1
    if not is_one_short and set(map(tidy, table.ids)).isdisjoint(labels.names):
        return labels
    columns = [
        pa.chunked_array([[name], *column.chunks], pa.string())
        for name, column in zip(labels.names, labels.columns, strict=True)
    ]
    notation = replace(labels.notation, rows=None)
    return Sheet(labels.source, numbered(len(columns)), columns, False, notation=notation)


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
    is_from_0 = is_numbered and "0" in set(labels.series(keys[0]))
    ids = table.ids - 1 if is_from_0 else table.ids
    spellings: tuple[Callable[[str], str], ...] = (tidy, as_r_writes)
    pairings = []
    for spell in spellings:
        ours = [spell(str(name)) for name in ids]
        for at in keys:
            theirs = pd.Index([spell(cell) for cell in labels.columns[at].to_pylist()])
            pairings.append((len(set(ours).intersection(theirs) - {""}), at, ours, theirs))
            if pairings[-1][0] == len(ours):
                return at, _rows_of(ours, theirs, labels, named)
    n_shared, at, ours, theirs = max(pairings, key=lambda pairing: pairing[0])
    if n_shared == 0:
        raise InputError(
            f"{labels.source} has none of the ids of {table.source}, which are "
            f"{listing(list(map(str, ids[:3])))} and so on. Name their column with --id or, if "
            "the features are in rows, use --transpose."
        )
    return at, _rows_of(ours, theirs, labels, named)


def _numbers_rows(labels: Sheet, at: int, n_rows: int) -> bool:
    cells = labels.series(at)
    is_number = [cell and cell.isdecimal() and int(cell) <= n_rows for cell in cells]
    return all(is_number) and bool(cells.is_unique)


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
