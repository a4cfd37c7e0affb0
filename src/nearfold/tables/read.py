"""The one reader: any input to a Table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from nearfold.errors import InputError
from nearfold.tables.flags import check_inputs, share_options
from nearfold.tables.formats import read_parts
from nearfold.tables.names import warn_of_lookalikes
from nearfold.tables.options import ReadOptions as ReadOptions
from nearfold.tables.proximities import read_proximities
from nearfold.tables.purpose import Purpose, split_lists
from nearfold.tables.table import Table

_DEFAULTS = ReadOptions()


def read_table(
    source: object,
    *,
    annotations: Sequence[str] = (),
    name: str | None = None,
    options: ReadOptions = _DEFAULTS,
) -> Table:
    """Read a path, an AnnData, a DataFrame, an array or a sparse matrix. A Table passes through.

    `annotations` names columns that are not features; they may be absent. `name` is what messages
    call a source that is not a file.
    """
    return _read(source, name or "the data", Purpose(options, tuple(annotations)))


def read_data(path: Path, holds: str, label: str | None, options: ReadOptions) -> Table:
    """A command's one input, which `holds` "features", "distances" or "similarities".

    It must have every column that is named.
    """
    check_inputs([path], options)
    purpose = Purpose(options, () if label is None else (label,))
    if holds == "features":
        table = _read(path, "", purpose)
    else:
        table = read_proximities(path.expanduser(), holds, purpose)
    _require_columns(purpose.columns, table)
    return table


def read_query(
    source: object, reference: Table, column: str | None, options: ReadOptions = _DEFAULTS
) -> Table:
    """A query for `reference`. Its own `column` of answers, if it has one, is not a feature."""
    (table,) = read_parts(source, "the query", _for_query(reference, column, options), True)
    return table


class RowSource:
    """A query as Tables of consecutive rows, which can be gone through any number of times.

    Only one is in memory at a time, besides `first`. If `is_whole`, that has all the rows. Chunks
    differ in their rows alone, except that each numbers the categories that it holds.
    """

    def __init__(
        self, source: object, reference: Table, column: str | None, options: ReadOptions = _DEFAULTS
    ) -> None:
        self._source, self._purpose = source, _for_query(reference, column, options)
        parts = read_parts(source, "the query", self._purpose, False)
        self.first = next(parts)
        self.is_whole = next(parts, None) is None
        parts.close()

    def __iter__(self) -> Iterator[Table]:
        if self.is_whole:
            return iter([self.first])
        return read_parts(self._source, "the query", self._purpose, False)


def open_pair(
    reference: Path, query: Path, column: str, options: ReadOptions
) -> tuple[Table, RowSource]:
    """A reference, which must have `column`, and a query of any length, which may."""
    known, options = _read_reference(reference, query, column, options)
    new = RowSource(query, known, column, options)
    _require_columns(options.columns, known, new.first)
    return known, new


def _read(source: object, name: str, purpose: Purpose) -> Table:
    (table,) = read_parts(source, name, purpose, True)
    for column in purpose.annotations:
        if column in table.annotations and table is not source:
            warn_of_lookalikes(table.column(column).unique(), table.source)
    return table


def _read_reference(
    reference: Path, query: Path, column: str, options: ReadOptions
) -> tuple[Table, ReadOptions]:
    check_inputs([reference, query], options)
    options = share_options(reference, query, options)
    known = _read(reference, "", Purpose(options, (column,), is_paired=True))
    try:
        known.column(column)
    except InputError as error:
        hint = " If the labels are in a second file, give it with --labels."
        hint += " If the features are in rows, add --transpose." * (not known.holds_cells)
        raise InputError(f"{error}{hint}") from None
    return known, options


def _for_query(reference: Table, column: str | None, options: ReadOptions) -> Purpose:
    annotations = () if column is None else (column,)
    return Purpose(replace(options.for_query(), query=None), annotations, reference, is_paired=True)


def _require_columns(names: Sequence[str], *tables: Table) -> None:
    """A column may be absent from one file, but absent from all it is a slip of the finger."""
    known = [str(name) for table in tables for name in table.annotations.columns]
    for name in split_lists(names, known):
        if name not in known:
            tables[-1].column(name)
