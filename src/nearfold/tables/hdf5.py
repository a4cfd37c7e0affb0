"""Arrays from an HDF5 file, read in pieces short enough for Ctrl-C."""

import math
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from nearfold.runtime import Array, Matrix, block_rows, progress, require_memory
from nearfold.tables.matrices import float_type
from nearfold.tables.sizes import TOO_LARGE


def read_plain(dataset: h5py.Dataset, rows: slice = slice(None)) -> Array:
    """A column of numbers or of text."""
    is_text = h5py.check_string_dtype(dataset.dtype) is not None
    return np.asarray((dataset.asstr("utf-8") if is_text else dataset)[rows])


def read_dense(dataset: h5py.Dataset, rows: slice, source: str, dtype: Any = None) -> Array:
    """These rows, as floats unless `dtype` says otherwise."""
    dtype = np.dtype(dtype or float_type(dataset.dtype))
    shape = (rows.stop - rows.start, *dataset.shape[1:])
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    require_memory(shape[0] * row_bytes, source, TOO_LARGE)
    values = np.empty(shape, dtype)
    # A compressed tile is unpacked whole, however few of its rows are asked for.
    tile = dataset.chunks[0] if dataset.chunks else 1
    step = math.ceil(block_rows(row_bytes) / tile) * tile
    with progress(f"Reading {source}" if shape[0] == len(dataset) else None, shape[0]) as advance:
        for start in range(0, shape[0], step):
            piece = values[start : start + step]
            piece[:] = dataset[rows.start + start : rows.start + start + len(piece)]
            advance(len(piece))
    return values


def read_compressed(group: h5py.Group, rows: slice, width: int, source: str) -> Matrix:
    """These rows of a matrix that is stored as `data`, `indices` and `indptr`."""
    ends = group["indptr"][rows.start : rows.stop + 1].astype(np.int64)
    entries = slice(int(ends[0]), int(ends[-1]))
    n_entries = entries.stop - entries.start
    index_type = np.dtype(np.int32 if max(n_entries, width) < 2**31 else np.int64)
    entry_bytes = float_type(group["data"].dtype).itemsize + index_type.itemsize
    require_memory(n_entries * entry_bytes, source, "Use fewer cells, or more memory.")
    parts = (
        read_dense(group["data"], entries, source),
        read_dense(group["indices"], entries, source, index_type),
        (ends - ends[0]).astype(index_type),
    )
    matrix = sparse.csr_matrix(parts, shape=(rows.stop - rows.start, width))
    # Compiled code trusts these indices.
    matrix.check_format()
    matrix.sum_duplicates()
    return matrix
