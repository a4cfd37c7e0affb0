"""The one reader: any input to a Table."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from nearfold.data.delimited import read_delimited
from nearfold.data.matrices import read_h5ad, table_of_cells, table_of_matrix
from nearfold.data.names import warn_of_lookalikes
from nearfold.data.options import ReadOptions as ReadOptions
from nearfold.data.proximities import read_proximities
from nearfold.data.roles import table_of_sheet
from nearfold.data.sheet import sheet_of_frame
from nearfold.data.table import Table
from nearfold.errors import InputError

_DEFAULTS = ReadOptions()
# Any other extension is tried as text: tables come as .data, .dat, .tab and more.
_NOT_TEXT = {".xlsx", ".xls", ".ods", ".parquet", ".npy", ".npz", ".h5", ".mtx", ".rds", ".zip"}


def read_table(
    source: object,
    *,
    annotations: Sequence[str] = (),
    name: str | None = None,
    options: ReadOptions = _DEFAULTS,
    wanted: Sequence[str] | None = None,
) -> Table:
    """Read a path, an AnnData, a DataFrame, an array or a sparse matrix. A Table passes through.

    `annotations` names columns that are not features; they may be absent. `name` is what messages
    call a source that is not a file. For a query, `wanted` names the reference's features: they
    are never taken for ids, and other columns may hold text.
    """
    if isinstance(source, Table):
        return source
    name = name or "the data"
    if isinstance(source, str | os.PathLike):
        table = _read_file(Path(source).expanduser(), annotations, options, wanted)
    elif isinstance(source, pd.DataFrame):
        table = table_of_sheet(sheet_of_frame(source, name), annotations, options, wanted)
    elif hasattr(source, "obs_names"):
        table = table_of_cells(source, name, annotations, options)
    else:
        table = table_of_matrix(source, name)
    for column in annotations:
        if column in table.annotations and wanted is None:
            warn_of_lookalikes(table.column(column).unique(), table.source)
    return table


def _read_file(
    path: Path, annotations: Sequence[str], options: ReadOptions, wanted: Sequence[str] | None
) -> Table:
    name = str(path)
    _require_readable(path, "CSV, TSV or .h5ad", _NOT_TEXT)
    if path.suffix.lower() == ".h5ad":
        return table_of_cells(read_h5ad(path, name), name, annotations, options)
    sheet = read_delimited(path, name, (*annotations, *options.columns), options.encoding)
    return table_of_sheet(sheet, annotations, options, wanted)


def _require_readable(path: Path, formats: str, refused: set[str]) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir() or path.suffix.lower() in refused:
        kind = "a folder" if path.is_dir() else f"a {path.suffix.lower()} file"
        raise InputError(f"{path} is {kind}. Save the table as {formats}, and give that.")


def read_data(path: Path, holds: str, label: str | None, options: ReadOptions) -> Table:
    """A command's one input, which `holds` "features", "distances" or "similarities".

    It must have every column that is named.
    """
    annotations = [] if label is None else [label]
    if holds == "features":
        table = read_table(path, annotations=annotations, options=options)
    else:
        _require_readable(path.expanduser(), "CSV or TSV", {*_NOT_TEXT, ".h5ad"})
        table = read_proximities(path.expanduser(), holds, annotations, options)
    for name in (*annotations, *options.columns):
        table.column(name)
    return table


def read_query(
    source: object, reference: Table, column: str, options: ReadOptions = _DEFAULTS
) -> Table:
    """A query for `reference`. Its own `column` of answers, if it has one, is not a feature."""
    read = partial(read_table, source, name="the query", options=options)
    query = read(annotations=[column], wanted=reference.feature_names or ())
    # With no header, a column's number means the label only if the query is wide enough for one.
    if query.feature_names is None and query.values.shape[1] == reference.values.shape[1] - 1:
        return read()
    return query


def read_pair(
    reference: Path, query: Path, column: str, options: ReadOptions
) -> tuple[Table, Table]:
    """A reference, which must have `column`, and a query, which may."""
    known = read_table(reference, annotations=[column], options=options)
    known.column(column)
    new = read_query(query, known, column, options)
    # A column may be absent from one file, but absent from both it is a slip of the finger.
    for name in options.columns:
        if name not in known.annotations:
            new.column(name)
    return known, new
