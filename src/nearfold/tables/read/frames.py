"""Sources in memory that have types: frames of any library, records and arrays."""

import sys
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from nearfold.errors import InputError
from nearfold.runtime import Array, Matrix, require_memory
from nearfold.tables.files import reading_as
from nearfold.tables.infer import Sheet
from nearfold.tables.names import feature_key, tidy
from nearfold.tables.numbers import Notation, infinite_value
from nearfold.tables.sizes import TOO_LARGE
from nearfold.tables.table import Table


def is_frame(source: object) -> bool:
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(row, Mapping) for row in source)
    kinds = (pd.DataFrame, pd.Series, Mapping, pa.Table, pa.RecordBatch)
    return isinstance(source, kinds) or _is_polars(source) or is_dask_frame(source)


def is_dask_frame(source: object) -> bool:
    return all(hasattr(type(source), name) for name in ("npartitions", "columns"))


def _is_polars(source: object) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(source, polars.DataFrame | polars.LazyFrame)


def frame_sheet(source: Any, name: str) -> Sheet:
    """The columns of anything that `is_frame`. A Series, or a dict of scalars, is one row."""
    if _is_polars(source):
        source = source.lazy().collect().to_arrow()
    source = source.compute() if is_dask_frame(source) else source
    if isinstance(source, pd.DataFrame):
        return sheet_of(source, name, True)
    if isinstance(source, pa.Table | pa.RecordBatch):
        return sheet_of(from_arrow(source), name, bool(index_columns(source.schema)))
    if isinstance(source, pd.Series):
        index = None if source.name is None else pd.Index([source.name])
        frame = pd.DataFrame(source.to_numpy()[None], index, source.index)
        return sheet_of(frame, name, index is not None)
    if isinstance(source, Mapping) and any(map(pd.api.types.is_list_like, source.values())):
        try:
            frame = pd.DataFrame(dict(source))
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} needs columns of one length: {error}.") from None
        return sheet_of(frame, name, any(isinstance(cells, pd.Series) for cells in source.values()))
    # As objects, whole numbers stay whole beside a gap.
    frame = pd.DataFrame([source] if isinstance(source, Mapping) else list(source), dtype=object)
    return sheet_of(frame, name, False)


def sheet_of(frame: pd.DataFrame, source: str, has_index: bool, start: int = 0) -> Sheet:
    """The numbering that pandas supplies, of rows or of columns, does not count as names."""
    labels, rows = frame.columns.tolist(), pd.RangeIndex(start, start + len(frame))
    has_names = has_index and (frame.index.name is not None or not frame.index.equals(rows))
    return Sheet(
        source,
        list(map(tidy, labels)),
        [],
        has_header=labels != list(range(len(labels))),
        frame=frame,
        index=frame.index if has_index else None,
        row_names=frame.index.to_numpy() if has_names else None,
        notation=Notation(rows=np.asarray(rows) + 1 if start else None),
        start=start,
    )


def with_index_columns(sheet: Sheet, keys: Set[str]) -> Sheet:
    """A level of the index that is asked for by name is a column, and names no rows."""
    index = sheet.frame.index
    names = ["" if name is None else tidy(name) for name in index.names]
    levels = [
        at
        for at, name in enumerate(names)
        if name and name not in sheet.names and feature_key(name) in keys
    ]
    if not levels:
        return sheet
    columns = [pd.Series(index.get_level_values(at), index) for at in levels]
    frame = pd.concat([sheet.frame, *columns], axis=1)
    others = None if len(levels) == len(names) else index.droplevel(levels).to_numpy()
    return replace(
        sheet, names=sheet.names + [names[at] for at in levels], frame=frame, row_names=others
    )


def from_arrow(table: Any) -> pd.DataFrame:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = pa.table(table).flatten()
    for at, kind in enumerate(table.schema.types):
        # polars numbers its categories without a sign, which older pyarrows cannot give to pandas.
        if pa.types.is_dictionary(kind) and pa.types.is_unsigned_integer(kind.index_type):
            signed = table.schema[at].with_type(pa.dictionary(pa.int32(), kind.value_type))
            table = pa.table(table).cast(table.schema.set(at, signed))
    # Whole numbers with a gap would turn into floats, and label 7 into 7.0.
    return table.to_pandas(integer_object_nulls=True, use_threads=False)


def index_columns(schema: pa.Schema) -> list[Any]:
    """pandas names the columns that hold its index, or describes it if it is a range."""
    return list((schema.pandas_metadata or {}).get("index_columns", ()))


def load_npy(path: Path) -> Array:
    """Never an array of objects, since loading one can run code."""
    require_memory(path.stat().st_size, str(path), TOO_LARGE)
    with reading_as("an .npy file of numbers or text", path), path.open("rb") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)


def table_of_matrix(matrix: Matrix, source: str) -> Table:
    """An array or a sparse matrix, whose columns have no names."""
    values = as_floats(matrix, source)
    refuse_infinity(values, None, source, Notation())
    rows = pd.RangeIndex(values.shape[0])
    return Table(source, values, None, np.asarray(rows) + 1, pd.DataFrame(index=rows))


def as_floats(matrix: Matrix, source: str) -> Matrix:
    """The matrix as float32 or float64, dense or CSR, copied only if it is not yet so."""
    try:
        matrix = matrix if sparse.issparse(matrix) else np.asarray(matrix)
        if matrix.dtype.kind == "c":
            raise ValueError("it holds complex numbers")
        # float32 is exact for the smaller integer types, in half the memory.
        is_small = matrix.dtype.kind in "biuf" and np.can_cast(matrix.dtype, np.float32)
        dtype = np.dtype(np.float32 if is_small else np.float64)
        if matrix.dtype != dtype:
            require_memory(matrix.size * dtype.itemsize, source, TOO_LARGE)
        if not sparse.issparse(matrix):
            matrix = matrix.astype(dtype, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} is not a table of numbers: {error}") from None
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"{source} has shape {matrix.shape}, and needs rows by features.")
    if not sparse.issparse(matrix):
        return matrix
    # SciPy remembers the answer on the matrix that was asked, so only the first call pays.
    is_canonical = (matrix := matrix.tocsr()).has_canonical_format
    parts = (matrix.data.astype(dtype, copy=False), matrix.indices, matrix.indptr)
    matrix = sparse.csr_matrix(parts, matrix.shape, copy=not is_canonical)
    if is_canonical:
        matrix.has_canonical_format = True
    matrix.sum_duplicates()
    return matrix


def refuse_infinity(
    values: Matrix, names: Sequence[str] | None, source: str, notation: Notation
) -> None:
    is_infinite = np.isinf(values.data if sparse.issparse(values) else values)
    if not is_infinite.any():
        return
    at = int(is_infinite.argmax())
    if sparse.issparse(values):
        row, column = int(np.searchsorted(values.indptr, at, side="right")) - 1, values.indices[at]
    else:
        row, column = divmod(at, values.shape[1])
    name = str(column + 1) if names is None else names[column]
    raise infinite_value(notation.place(source, row, name))
