"""Inputs whose features are already a matrix: arrays, AnnData objects and .h5ad files."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.data.names import find_column, tidy
from nearfold.data.numbers import Notation, infinite_value
from nearfold.data.options import ReadOptions
from nearfold.data.table import Table
from nearfold.errors import InputError
from nearfold.runtime.arrays import Matrix


def table_of_matrix(matrix: Matrix, source: str) -> Table:
    """An array or a sparse matrix, whose columns have no names."""
    values = _floats(matrix, source)
    _refuse_infinity(values, None, source)
    rows = pd.RangeIndex(values.shape[0])
    return Table(source, values, None, np.asarray(rows) + 1, pd.DataFrame(index=rows))


def read_h5ad(path: Path, source: str) -> Any:
    """The AnnData object in a file."""
    # Slow to import, and of no use to those who bring tables.
    import anndata

    try:
        # Its warnings are about old layouts and repeated names, which do no harm here.
        with warnings.catch_warnings(action="ignore"):
            return anndata.read_h5ad(path)
    except MemoryError:
        raise
    except Exception as error:  # anndata and h5py raise many types for a damaged file.
        raise InputError(f"{source} is damaged, or is not an .h5ad file: {error}") from None


def table_of_cells(
    cells: Any, source: str, annotations: Sequence[str], options: ReadOptions
) -> Table:
    """An AnnData object: `X` holds the features, and all of `obs` is annotations."""
    if cells.X is None:
        raise InputError(f"{source} has no matrix X. Copy the layer to use into X.")
    values = _floats(cells.X[:] if cells.isbacked else cells.X, source)
    genes = [tidy(name) for name in cells.var_names]
    # AnnData numbers the genes of a bare matrix, and such numbers match nothing by name.
    is_named = genes != [str(at) for at in range(len(genes))]
    obs = cells.obs.reset_index(drop=True)
    names = [str(name) for name in obs.columns]
    for name in (*annotations, *options.columns):
        if (at := find_column(name, names, source)) is not None:
            names[at] = name
    obs.columns = names
    ids = np.asarray(obs[options.id] if options.id in names else cells.obs_names)

    for name in options.ignore:
        if (at := find_column(name, genes, source)) is not None:
            obs[name] = sparse.csr_matrix(values[:, [at]]).toarray().ravel()
            values = values[:, np.arange(len(genes)) != at]
            del genes[at]
    _refuse_infinity(values, genes, source)
    return Table(source, values, tuple(genes) if is_named else None, ids, obs, holds_cells=True)


def _floats(matrix: Matrix, source: str) -> Matrix:
    """The matrix as float32 or float64, dense or CSR, copied only if it is not yet so."""
    try:
        matrix = matrix if sparse.issparse(matrix) else np.asarray(matrix)
        if matrix.dtype.kind == "c":
            raise ValueError("it holds complex numbers")
        # float32 is exact for the smaller integer types, in half the memory.
        is_small = matrix.dtype.kind in "biuf" and np.can_cast(matrix.dtype, np.float32)
        matrix = matrix.astype(np.float32 if is_small else np.float64, copy=False)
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


def _refuse_infinity(values: Matrix, names: Sequence[str] | None, source: str) -> None:
    is_infinite = np.isinf(values.data if sparse.issparse(values) else values)
    if not is_infinite.any():
        return
    at = int(is_infinite.argmax())
    if sparse.issparse(values):
        row, column = int(np.searchsorted(values.indptr, at, side="right")) - 1, values.indices[at]
    else:
        row, column = divmod(at, values.shape[1])
    name = str(column + 1) if names is None else names[column]
    raise infinite_value(Notation().place(source, row, name))
