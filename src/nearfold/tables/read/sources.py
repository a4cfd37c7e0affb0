"""The one reader: any input to chunks of a Table."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.errors import InputError, argument
from nearfold.tables.files import source_name
from nearfold.tables.infer import ExpectedColumns, Sheet, is_upright, tabulate, transpose
from nearfold.tables.names import fold, numbered, split_lists, warn_of_lookalikes
from nearfold.tables.options import ReadOptions, is_path
from nearfold.tables.read.cells import (
    cells_of_anndata,
    find_matrix,
    h5ad_cells,
    has_var_column,
    is_anndata,
    matrices_in,
    table_of_cells,
)
from nearfold.tables.read.excel import EXCEL_SUFFIXES, has_sheet
from nearfold.tables.read.frames import frame_sheet, is_frame, load_npy, table_of_matrix
from nearfold.tables.read.name_pairs import read_name_pairs
from nearfold.tables.read.pairs import read_pairs
from nearfold.tables.read.sheets import ids_in, join_labels, read_labels, read_sheets
from nearfold.tables.read.tenx import read_counts
from nearfold.tables.table import Table, concatenate

# The column of answers, or one for each of their levels.
_Names = str | tuple[str, ...] | None
_DEFAULTS = ReadOptions()
# Any other extension is tried as text: tables come as .data, .dat, .tab and more.
_UNREADABLE = (".npz", ".rds", ".rdata", ".rda", ".loom", ".h5seurat", ".mat", ".pkl", ".feather")


def read_table(
    source: object,
    *,
    annotations: Sequence[str] = (),
    name: str | None = None,
    options: ReadOptions = _DEFAULTS,
) -> Table:
    """Read a path, an AnnData, a frame, records or a matrix. A Table passes through.

    `annotations` names columns that are not features; they may be absent. `name` is what messages
    call a source that is not a file.
    """
    _check_options([source], options)
    return _read(source, name or "the data", ExpectedColumns(options, tuple(map(str, annotations))))


def read_data(source: object, holds: str, label: _Names, options: ReadOptions = _DEFAULTS) -> Table:
    """A sole input, which `holds` "features", "distances" or "similarities".

    It must have every column that is named.
    """
    check_inputs([source], options)
    if options.gene_map is not None:
        raise InputError(f"{argument('gene_map')} is for data that meet a model's genes. Drop it.")
    expected = ExpectedColumns(options, _names(label))
    if holds == "features" or isinstance(source, Table):
        table = _read(source, "the data", expected)
    elif _holds_cells(source) or options.features or options.categorical:
        raise InputError(
            f"{argument(holds, True)} is for a matrix of pairs in a table or an array, and does "
            f"not go with {argument('features')} or {argument('categorical')}."
        )
    else:
        source, name = _located(source, "the data")
        table = read_pairs(source, name, holds, expected)
    _require_columns(expected.columns, table)
    return table


def read_references(
    paths: Sequence[Path], column: _Names, each: Sequence[ReadOptions]
) -> list[Table]:
    """Each with its own options. What those name need only be in one of them."""
    for options in each:
        check_inputs(paths, options)
    expected = (ExpectedColumns(options, _names(column)) for options in each)
    tables = [_read(path, "", its) for path, its in zip(paths, expected, strict=True)]
    _require_columns((*_names(column), *each[0].columns), *tables)
    return tables


def read_query(
    source: object, reference: Table, column: str | None, options: ReadOptions = _DEFAULTS
) -> Table:
    """A query for `reference`. Its own `column` of answers, if it has one, is not a feature."""
    return concatenate(list(_chunks(source, "the query", _for_query(reference, column, options))))


class RowSource:
    """A query as Tables of consecutive rows, which can be gone through any number of times.

    Only one is in memory at a time, besides `first`. If `is_whole`, that has all the rows. Chunks
    differ in their rows alone, except that each numbers the categories that it holds.
    """

    def __init__(
        self, source: object, reference: Table, column: _Names, options: ReadOptions = _DEFAULTS
    ) -> None:
        self._source, self._expected = source, _for_query(reference, column, options)
        parts = _chunks(source, "the query", self._expected)
        self.first = next(parts)
        self.is_whole = next(parts, None) is None
        parts.close()
        if options.gene_map is not None:
            pairs = read_name_pairs(options.gene_map, "gene_map", options)
            self.first = replace(self.first, gene_map=pairs)

    def __iter__(self) -> Iterator[Table]:
        if self.is_whole:
            return iter([self.first])
        return _chunks(self._source, "the query", self._expected)


def open_pair(
    reference: object, query: object, column: _Names, options: ReadOptions
) -> tuple[Table, RowSource]:
    """A reference, which must have `column`, and a query of any length, which may."""
    check_inputs([reference, query], options)
    options = share_options(reference, query, options)
    expected = ExpectedColumns(options, _names(column), is_paired=True)
    known = _read(reference, "the reference", expected)
    try:
        for name in expected.annotations:
            known.column(name)
    except InputError as error:
        hint = f" If the labels are in a second file, give it with {argument('labels')}."
        if not known.holds_cells:
            hint += f" If the features are in rows, add {argument('transpose', True)}."
        raise InputError(f"{error}{hint}") from None
    new = RowSource(query, known, column, options)
    _require_columns(options.columns, known, new.first)
    return known, new


def check_inputs(sources: Sequence[object], options: ReadOptions) -> None:
    """Refuse, before any is read, an input that is absent or an option that none can use."""
    if len(sources) == 1 and options.query is not None:
        raise InputError("A flag is given twice, which is for a reference and a query. Drop one.")
    _check_options(sources, options)


def _check_options(sources: Sequence[object], options: ReadOptions) -> None:
    paths = [Path(p) for p in (*sources, options.labels, options.for_query().labels) if is_path(p)]
    if paths.count(Path("-")) > 1:
        raise InputError("Only one input can be standard input. Give the other as a file.")
    for path in paths:
        require_readable(path.expanduser())
    formats = set(map(_format, sources))
    has_text = bool(paths) or any(map(os.path.isfile, options.features))
    is_layer = (options.use or "").startswith("layers/")
    for name, is_idle, inputs in (
        ("sheet", options.sheet and formats.isdisjoint(EXCEL_SUFFIXES), "Excel workbooks"),
        (
            "layer" if is_layer else "use",
            options.use and ".h5ad" not in formats,
            "AnnData and .h5ad files",
        ),
        (
            "genome",
            options.genome and not any(map(_holds_cells, sources)),
            "10x and AnnData inputs",
        ),
        ("gene_names", options.gene_names and ".h5ad" not in formats, "AnnData and .h5ad files"),
        ("encoding", options.encoding != "utf-8" and not has_text, "text files"),
        ("decimal", options.decimal and not has_text and not any(map(is_frame, sources)), "text"),
        ("categorical", options.categorical and all(map(_holds_cells, sources)), "tables"),
    ):
        if is_idle and not any(isinstance(source, Table) for source in sources):
            raise InputError(f"{argument(name)} is for {inputs}, and no input is such. Drop it.")


def share_options(reference: object, query: object, options: ReadOptions) -> ReadOptions:
    """A sheet, layer or column that is named once, and that only one input has, is for that one."""
    both = [options, options.for_query()]
    for name, has in (("sheet", _has_sheet), ("use", _has_counts), ("gene_names", _has_names)):
        value = getattr(options, name)
        if value is not None and value == getattr(both[1], name):
            found = [has(_located(source, "")[0], value) for source in (reference, query)]
            if found[0] != found[1]:
                at = found.index(False)
                both[at] = replace(both[at], **{name: None})  # type: ignore[arg-type]
    return replace(both[0], query=both[1])


def _has_sheet(source: Any, name: str) -> bool:
    return _format(source) in EXCEL_SUFFIXES and has_sheet(source, name)


def _has_names(source: Any, column: str) -> bool:
    return _format(source) == ".h5ad" and has_var_column(source, column)


def _has_counts(source: Any, use: str) -> bool:
    """X can stand in for a layer or for raw, but not for an embedding."""
    found = find_matrix(use, matrices_in(source)) if _format(source) == ".h5ad" else None
    return found is not None and not found.startswith("obsm/")


def require_readable(path: Path) -> None:
    if str(path) != "-" and not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() == ".nearfold":
        raise InputError(
            f"{path} is a model, not a table. Give it in place of a reference or a fit."
        )
    if path.suffix.lower() in _UNREADABLE:
        raise InputError(
            f"{path} is a {path.suffix.lower()} file. Save the table as CSV, Excel, Parquet, .npy "
            "or .h5ad, and give that."
        )


def _located(source: object, name: str) -> tuple[Any, str]:
    """The source, as a Path if it is a file, and what messages call it."""
    if not is_path(source):
        return source, name
    return (path := Path(source).expanduser()), source_name(path)


def _format(source: object) -> str | None:
    if is_path(source):
        return Path(source).suffix.lower()
    return ".h5ad" if is_anndata(source) else None


def _holds_cells(source: object) -> bool:
    """Whether the format is one for cells by genes."""
    if not is_path(source):
        return is_anndata(source)
    path = Path(source).expanduser()
    return path.is_dir() or path.name.lower().endswith((".h5ad", ".h5", ".mtx", ".mtx.gz"))


def _read(source: object, name: str, expected: ExpectedColumns) -> Table:
    (table,) = _chunks(source, name, expected)
    for column in expected.annotations:
        if column in table.annotations and table is not source:
            warn_of_lookalikes(table.column(column).unique(), table.source)
    return table


def _names(column: _Names) -> tuple[str, ...]:
    return column if isinstance(column, tuple) else () if column is None else (str(column),)


def _for_query(reference: Table, column: _Names, options: ReadOptions) -> ExpectedColumns:
    options = replace(options.for_query(), query=None)
    options = options if reference.group is None else options.ignoring(reference.group)
    return ExpectedColumns(options, _names(column), reference, is_paired=True)


def _require_columns(names: Sequence[str], *tables: Table) -> None:
    """A column may be absent from one file, but absent from all it is a slip of the finger."""
    parts = [part for table in tables for part in (table.annotations, table.rest, table.skipped)]
    known = [str(name) for part in parts if part is not None for name in part]
    for name in split_lists(names, known):
        if fold(name) not in map(fold, known):
            tables[-1].column(name)


def _chunks(given: object, name: str, expected: ExpectedColumns) -> Generator[Table, None, None]:
    """Only a query comes in several: the roles of a reference's columns depend on every row."""
    if isinstance(given, Table):
        yield given
        return
    source, name = _located(given, name)
    if is_file := isinstance(source, Path):
        require_readable(source)
    options, labels = expected.options, read_labels(expected)
    # A pipe cannot be read twice.
    can_stream = expected.reference is not None and labels is None and is_file and source.is_file()
    tables: Iterable[Table]
    if _holds_cells(source):
        if options.transpose and not expected.is_paired:
            remedy = f"Drop {argument('transpose', True)}."
            raise InputError(f"{name} says which are its cells and its genes. {remedy}")
        tables = _cells(source, name, expected, can_stream)
    elif _format(source) == ".npy" or not (is_file or is_frame(source)):
        tables = _matrix(load_npy(source) if is_file else source, name, expected, labels)
    elif options.transpose:
        (sheet,) = read_sheets(source, name, expected, True)
        if not is_upright(sheet, expected, () if labels is None else ids_in(labels)):
            sheet = transpose(sheet, expected)
        tables = tabulate(lambda: [sheet], expected)
    else:
        tables = tabulate(lambda: read_sheets(source, name, expected, not can_stream), expected)
    for table in tables:
        table = table if labels is None else join_labels(table, labels, expected)
        if options.ignore:
            asked = set(map(fold, (*options.kept, *expected.annotations, options.id or "")))
            names = split_lists(options.ignore, list(map(str, table.annotations)))
            table = table.withholding(
                [name for name in dict.fromkeys(names) if fold(name) not in asked]
            )
        is_private = expected.schema is not None and expected.schema.hides_ids
        yield replace(table, ids=np.arange(len(table.ids)) + 1) if is_private else table


def _cells(source: Any, name: str, expected: ExpectedColumns, can_stream: bool) -> Iterator[Table]:
    if is_anndata(source):
        yield table_of_cells(cells_of_anndata(source, name, expected), expected)
    elif _format(source) == ".h5ad":
        for cells in h5ad_cells(source, expected, not can_stream):
            yield replace(table_of_cells(cells, expected), h5ad=source)
    else:
        read = partial(read_counts, source, replace(expected.options, labels=None, query=None))
        yield replace(table_of_cells(read(), expected), read_counts=read)


def _matrix(
    matrix: Any, name: str, expected: ExpectedColumns, labels: Sheet | None
) -> Iterable[Table]:
    """Columns go by their numbers from 1, unless the array has named fields."""
    options, reference = expected.options, expected.reference
    is_named = options.features or options.categorical or any(map(str.isdecimal, expected.columns))
    by_column = is_named or (reference is not None and reference.categories)
    if not hasattr(matrix, "shape") and (by_column or options.transpose):
        matrix = np.array(matrix, dtype=object)
    shape: tuple[int, ...] = getattr(matrix, "shape", ())
    if options.transpose and len(shape) == 2:
        # Of two inputs, one that already fits the reference or its labels is left as it is.
        fits_labels = labels is not None and labels.n_rows == shape[0]
        fits = fits_labels if reference is None else reference.values.shape[1] == shape[1]
        matrix = matrix if expected.is_paired and fits and shape[0] != shape[1] else matrix.T
    if is_named and sparse.issparse(matrix) and reference is None:
        raise InputError(f"{name} is sparse, so its columns cannot be named. Slice the matrix.")
    has_fields = isinstance(matrix, np.ndarray) and matrix.dtype.names and len(shape) == 1
    if not (has_fields or (by_column and len(shape) == 2 and not sparse.issparse(matrix))):
        return [table_of_matrix(matrix, name)]
    sheet = replace(frame_sheet(pd.DataFrame(np.asarray(matrix)), name), index=None)
    sheet = sheet if has_fields else replace(sheet, names=numbered(len(sheet.names)))
    return tabulate(lambda: [sheet], expected)
