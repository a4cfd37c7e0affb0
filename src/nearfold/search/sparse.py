"""The index for sparse rows."""

from typing import Any

import numpy as np

from nearfold.kernels import Lines, own_totals, search_sparse
from nearfold.runtime import Array, Matrix, frozen, require_memory
from nearfold.search.blocks import NO_HEAPS, NO_RADII, BlockIndex
from nearfold.search.geometry import Geometry


class SparseIndex(BlockIndex):
    def __init__(self, points: Matrix, geometry: Geometry) -> None:
        super().__init__(points)
        require_memory(24 * points.nnz, f"Indexing {points.nnz:,} values", "Use fewer rows.")
        self._geometry, self._norm = geometry, geometry.norm
        placed = geometry.place_sparse(points)
        self._rows, self._columns = _lines(placed), _lines(placed.tocsc())
        self._totals = own_totals(self._rows, self._norm)
        column_sizes = np.diff(self._columns.starts).astype(float)
        self._shared_per_query = float(column_sizes @ column_sizes) / len(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.points, self._geometry)

    def _cycles(self, k: int) -> float:
        if self._norm.p == np.inf:
            return 5.0 * (int(self.points.nnz) + len(self))
        return 10 * len(self) + self._shared_per_query * (3 if self._norm.p in (1, 2) else 100)

    def _rank_block(self, queries: Matrix, distances: Array, rows: Array) -> None:
        self._search(queries, NO_RADII, distances, rows)

    def _gather_block(self, queries: Matrix, radii: Array) -> Array:
        return self._search(queries, radii, *NO_HEAPS)

    def _search(self, queries: Matrix, radii: Array, distances: Array, rows: Array) -> Array:
        asked = _lines(self._geometry.place_sparse(queries))
        return search_sparse(
            self._rows, self._columns, self._totals, asked, self._norm, radii, distances, rows
        )


def _lines(matrix: Matrix) -> Lines:
    kind = np.int32 if max(matrix.shape) < 2**31 else np.int64
    return Lines(frozen(matrix.indptr, np.int64), frozen(matrix.indices, kind), frozen(matrix.data))
