"""Each kind of source to its Tables: one for the whole, or one for each chunk of rows."""

import os
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nearfold.errors import InputError
from nearfold.tables.cells import Cells, cells_of_anndata, table_of_cells
from nearfold.tables.delimited import read_delimited
from nearfold.tables.excel import EXCEL_SUFFIXES
from nearfold.tables.labels_file import ids_in, join_labels, read_labels
from nearfold.tables.matrices import load_npy, table_of_matrix
from nearfold.tables.parquet import PARQUET_SUFFIXES, parquet_frames
from nearfold.tables.purpose import Purpose
from nearfold.tables.sheet import Sheet, sheet_of_frame
from nearfold.tables.table import Table
from nearfold.tables.tabulate import tabulate
from nearfold.tables.transposed import is_upright, transpose

# Any other extension is tried as text: tables come as .data, .dat, .tab and more.
_UNREADABLE = (".npz", ".rds", ".rdata", ".rda", ".loom", ".h5seurat", ".mat", ".pkl", ".feather")


def read_parts(
    source: object, name: str, purpose: Purpose, is_whole: bool
) -> Generator[Table, None, None]:
    """`name` is what messages call a source that is not a file."""
    if isinstance(source, Table):
        yield source
    elif isinstance(source, str | os.PathLike):
        yield from _read_file(Path(source).expanduser(), purpose, is_whole)
    elif isinstance(source, pd.DataFrame):
        yield from tabulate([sheet_of_frame(source, name)], purpose)
    elif hasattr(source, "obs_names"):
        yield table_of_cells(cells_of_anndata(source, name, purpose.options.use), purpose)
    else:
        yield table_of_matrix(source, name)


def require_readable(path: Path) -> None:
    if str(path) != "-" and not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() == ".nearfold":
        raise InputError(
            f"{path} is a model, not a table. Give it as the REFERENCE of `nearfold label`, or to "
            "`nearfold embed --model`."
        )
    if path.suffix.lower() in _UNREADABLE:
        raise InputError(
            f"{path} is a {path.suffix.lower()} file. Save the table as CSV, Excel, Parquet, .npy "
            "or .h5ad, and give that."
        )


def holds_counts(path: Path) -> bool:
    """Whether the format is one for cells by genes."""
    return path.is_dir() or path.name.lower().endswith((".h5ad", ".h5", ".mtx", ".mtx.gz"))


def _read_file(path: Path, purpose: Purpose, is_whole: bool) -> Iterator[Table]:
    require_readable(path)
    options, suffix = purpose.options, path.suffix.lower()
    labels = None if options.labels is None else read_labels(options.labels.expanduser(), purpose)
    # A pipe cannot be read twice.
    is_whole = is_whole or labels is not None or not path.is_file() or suffix in EXCEL_SUFFIXES
    tables: Iterable[Table]
    if holds_counts(path):
        if options.transpose and not purpose.is_paired:
            raise InputError(f"{path} says which are its cells and its genes. Drop --transpose.")
        origin = path if suffix == ".h5ad" else None
        parts = _cells(path, purpose, is_whole)
        tables = (replace(table_of_cells(cells, purpose), h5ad=origin) for cells in parts)
    elif suffix == ".npy":
        tables = _read_npy(path, purpose, labels)
    else:
        tables = tabulate(_sheets(path, purpose, labels, is_whole), purpose)
    for table in tables:
        yield table if labels is None else join_labels(table, labels, purpose)


def _cells(path: Path, purpose: Purpose, is_whole: bool) -> Iterable[Cells]:
    # HDF5 is slow to import, and of no use to those who bring tables.
    from nearfold.tables.h5ad import h5ad_cells
    from nearfold.tables.tenx import read_10x_folder, read_10x_h5

    if path.suffix.lower() == ".h5ad":
        return h5ad_cells(path, purpose.options.use, is_whole)
    if path.suffix.lower() == ".h5":
        return [read_10x_h5(path, purpose.options.genome)]
    return [read_10x_folder(path, purpose.options)]


def _sheets(path: Path, purpose: Purpose, labels: Sheet | None, is_whole: bool) -> Iterator[Sheet]:
    if purpose.options.transpose:
        # A row that is called like the labels is then no header.
        (sheet,) = read_delimited(path, (), purpose.options)
        is_turned = not is_upright(sheet, purpose, () if labels is None else ids_in(labels))
        sheet = transpose(sheet, purpose.columns) if is_turned else sheet
        yield sheet
    elif path.suffix.lower() in PARQUET_SUFFIXES:
        start = 0
        for frame in parquet_frames(path, is_whole):
            yield sheet_of_frame(frame, str(path), start)
            start += len(frame)
    else:
        yield from read_delimited(path, purpose.columns, purpose.options, is_whole, purpose.wanted)


def _read_npy(path: Path, purpose: Purpose, labels: Sheet | None) -> Iterable[Table]:
    """Columns go by their numbers from 1, unless the array has named fields."""
    array, options, reference = load_npy(path), purpose.options, purpose.reference
    if options.transpose and array.ndim == 2:
        # Of two inputs, one that already fits the reference or its labels is left as it is.
        fits_labels = labels is not None and labels.n_rows == len(array)
        fits = fits_labels if reference is None else reference.values.shape[1] == array.shape[1]
        array = array if purpose.is_paired and fits and len(set(array.shape)) > 1 else array.T
    names_columns = (
        options.features or options.categorical or any(map(str.isdecimal, purpose.columns))
    )
    has_categories = reference is not None and reference.categories
    if (array.dtype.names and array.ndim == 1) or (
        (names_columns or has_categories) and array.ndim == 2
    ):
        return tabulate([sheet_of_frame(pd.DataFrame(array), str(path))], purpose)
    return [table_of_matrix(array, str(path))]
