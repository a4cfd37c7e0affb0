"""The tuned metrics, each as a map of the rows followed by a weighted p-norm."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearfold.kernels import COSINE, Norm, project_rows, unit_rows, unit_sparse_rows
from nearfold.runtime import Array, Matrix, block_rows, dense, frozen, in_memory, map_blocks

OVERFLOW = "The differences between rows overflow float64. Scale the data down."


@dataclass(frozen=True)
class Geometry:
    p: float
    weights: Array
    report: int
    # For correlation: each row loses its own mean first.
    centred: bool = False
    # For Mahalanobis: rows become (row - origin) @ projection.
    origin: Array | None = None
    projection: Array | None = None

    @property
    def norm(self) -> Norm:
        return Norm(float(self.p), frozen(self.weights, np.float64), self.report)

    @property
    def keeps_zeros(self) -> bool:
        return not self.centred and self.projection is None

    def place(self, rows: Matrix) -> Array:
        """The dense rows that the norm applies to."""
        filled = frozen(dense(rows))
        if self.report != COSINE and self.projection is None:
            return filled
        width = filled.shape[1] + 1 if self.projection is None else self.projection.shape[1]
        placed = np.empty((len(filled), width))

        def place_block(block: slice) -> None:
            if self.origin is None or self.projection is None:
                unit_rows(filled[block], self.centred, placed[block])
            else:
                origin, projection = frozen(self.origin), frozen(self.projection)
                project_rows(filled[block], origin, projection, placed[block])

        map_blocks(place_block, len(filled), block_rows(32 * width))
        if not np.isfinite(placed).all():
            raise ValueError(OVERFLOW)
        return frozen(placed)

    def place_sparse(self, rows: Matrix) -> Matrix:
        """The same as canonical CSR, for a geometry that keeps zeros."""
        placed = sparse.csr_array(rows, dtype=np.float64, copy=True)
        placed.sum_duplicates()
        placed.eliminate_zeros()
        if self.report != COSINE:
            return placed
        unit_sparse_rows(placed.indptr.astype(np.int64), placed.data)
        directionless = sparse.csr_array((np.diff(placed.indptr) == 0)[:, None].astype(float))
        return sparse.hstack([placed, directionless], format="csr")


def typical_row(points: Matrix) -> Array:
    """The medians of a sample: a centre that outliers do not move."""
    wanted = min(101, block_rows(8 * points.shape[1]))
    sample = in_memory(points[:: max(1, points.shape[0] // wanted)])
    sample = np.sort(dense(sample), axis=0)
    return np.array(sample[len(sample) // 2], dtype=np.float64)
