"""Inputs whose features are already a matrix: arrays, sparse matrices and .npy files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.errors import InputError
from nearfold.runtime import Array, Matrix, block_rows, require_memory
from nearfold.tables.damage import reading_as
from nearfold.tables.numbers import Notation, infinite_value
from nearfold.tables.sizes import TOO_LARGE
from nearfold.tables.table import Table


def table_of_matrix(matrix: Matrix, source: str) -> Table:
    """An array or a sparse matrix, whose columns have no names."""
    values = as_floats(matrix, source)
    refuse_infinity(values, None, source, Notation())
    rows = pd.RangeIndex(values.shape[0])
    return Table(source, values, None, np.asarray(rows) + 1, pd.DataFrame(index=rows))


def load_npy(path: Path) -> Array:
    """Never an array of objects, since loading one can run code."""
    require_memory(path.stat().st_size, str(path), TOO_LARGE)
    with reading_as("an .npy file of numbers or text", path):
        mapped = np.lib.format.open_memmap(path, mode="r")
        array = np.empty(mapped.shape, mapped.dtype.newbyteorder("="))
        step = block_rows(mapped[:1].nbytes)
        for start in range(0, len(array), step):
            array[start : start + step] = mapped[start : start + step]
    return array


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float32 is exact for the smaller integer types, in half the memory."""
    is_small = dtype.kind in "biuf" and np.can_cast(dtype, np.float32)
    return np.dtype(np.float32 if is_small else np.float64)


def as_floats(matrix: Matrix, source: str) -> Matrix:
    """The matrix as float32 or float64, dense or CSR, copied only if it is not yet so."""
    try:
        matrix = matrix if sparse.issparse(matrix) else np.asarray(matrix)
        if matrix.dtype.kind == "c":
            raise ValueError("it holds complex numbers")
        if matrix.dtype != (dtype := float_type(matrix.dtype)):
            require_memory(matrix.size * dtype.itemsize, source, TOO_LARGE)
            matrix = matrix.astype(dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} is not a table of numbers: {error}") from None
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"{source} has shape {matrix.shape}, and needs rows by features.")
    if not sparse.issparse(matrix):
        return matrix
    matrix = sparse.csr_matrix(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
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
