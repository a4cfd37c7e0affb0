"""Some rows of a matrix that is in memory, in an AnnData's file, or a Dask array."""

import math
import pickle
import weakref
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from scipy import sparse

from nearfold.runtime import Array, Matrix, slices
from nearfold.tables.sizes import CHUNK_VALUES


def is_sparse(matrix: Any) -> bool:
    return _format(matrix) is not None


def is_by_columns(matrix: Any) -> bool:
    return _format(matrix) == "csc"


def has_row_ends(matrix: Any) -> bool:
    """A Dask array has none at hand, even if its blocks are stored by rows."""
    return getattr(matrix, "format", None) == "csr"


def row_ends(matrix: Any, rows: slice) -> Array:
    """How many values are stored above each of `rows`, and above the next."""
    ends = matrix.group["indptr"] if hasattr(matrix, "group") else matrix.indptr
    return np.asarray(ends[rows.start : rows.stop + 1], np.int64)


def values_in_row(matrix: Any) -> int:
    """How many are stored, on average. For a sparse Dask array, that is in its first block."""
    if not is_sparse(matrix):
        return math.prod(matrix.shape[1:])
    part = matrix.blocks[0, 0].compute() if hasattr(matrix, "blocks") else matrix
    count = part.group["data"].shape[0] if hasattr(part, "group") else part.nnz
    return int(1 + count * matrix.shape[1] // max(1, math.prod(part.shape)))


def loaded(matrix: Any, part: Any = None) -> Matrix:
    """`matrix[part]`, or all of it, in memory."""
    if part is None and hasattr(matrix, "to_memory"):
        values = matrix.to_memory()
    elif isinstance(part, slice) and hasattr(matrix, "group") and has_row_ends(matrix):
        # anndata would first read where every row ends, and a worker opens the file for each part.
        ends = row_ends(matrix, part)
        parts = (matrix.group[name][ends[0] : ends[-1]] for name in ("data", "indices"))
        values = sparse.csr_matrix((*parts, ends - ends[0]), (len(ends) - 1, matrix.shape[1]))
    else:
        values = matrix[slice(None) if part is None else part]
    values = values.compute() if hasattr(values, "compute") else values
    if sparse.issparse(values) and not sparse.issparse(matrix):
        # Compiled code trusts these indices.
        values.check_format()
        values.sum_duplicates()
    return values


class ByRows:
    """A matrix that is stored by columns, rewritten to a nameless file so that `spans` are quick.

    Otherwise each span of rows would take a pass over the whole matrix.
    """

    def __init__(self, matrix: Any, spans: list[slice]) -> None:
        self.shape, self.dtype = matrix.shape, matrix.dtype
        self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[int, list[int]] = {rows.start: [] for rows in spans}
        in_column = values_in_row(matrix) * self.shape[0] / self.shape[1]
        for columns in slices(self.shape[1], max(1, int(CHUNK_VALUES / in_column))):
            block = loaded(matrix, (slice(None), columns)).tocsr()
            for rows in spans:
                self._places[rows.start].append(self._file.tell())
                pickle.dump(block[rows], self._file, pickle.HIGHEST_PROTOCOL)

    def __getitem__(self, rows: slice) -> Matrix:
        blocks = []
        for place in self._places[rows.start]:
            self._file.seek(place)
            blocks.append(pickle.load(self._file))
        return sparse.hstack(blocks, "csr")


def _format(matrix: Any) -> str | None:
    """A Dask array keeps an empty block, to show what the others are."""
    return getattr(getattr(matrix, "_meta", matrix), "format", None)
