"""A symmetric matrix held as one triangle, which halves what is computed, kept and read."""

from collections.abc import Callable

import numpy as np

from nearfold.kernels import MIRRORED_LANES, mirrored_product
from nearfold.linalg.centering import padded
from nearfold.linalg.eigen import orient, top_eigenpairs
from nearfold.linalg.lanczos import lanczos, suits_lanczos
from nearfold.runtime import Array, frozen, iter_blocks, map_blocks, serial_blas, slices

# For a slice of the columns, gives a function from a slice of the rows to their entries.
Entries = Callable[[slice], Callable[[slice], Array]]

# A tile of this side stays in the processor's cache while it is worked out.
_TILE = 256


def bytes_per_entry(size: int, count: int) -> float:
    """The memory that `count` eigenpairs take, for each entry of the whole matrix."""
    return 4 if suits_lanczos(size, count) else 44


class Triangle:
    """Strips of columns, each from the first row down to the diagonal."""

    def __init__(self, entries: Entries, size: int, n_jobs: int | None = None) -> None:
        def fill(columns: slice) -> Array:
            strip = np.empty((columns.stop, columns.stop - columns.start))
            tile = entries(columns)
            for rows in slices(columns.start, _TILE):
                strip[rows] = tile(rows)
            corner = tile(columns) / 2
            strip[columns] = corner + corner.T
            return strip

        self.size = size
        self._strips = map_blocks(fill, size, _TILE, n_jobs, "Comparing rows")

    def dense(self) -> Array:
        matrix = np.empty((self.size, self.size))
        for columns, strip in zip(slices(self.size, _TILE), self._strips, strict=True):
            matrix[: columns.stop, columns], matrix[columns, : columns.stop] = strip, strip.T
        return matrix

    def diagonal(self) -> Array:
        return np.concatenate([strip[-strip.shape[1] :].diagonal() for strip in self._strips])

    def clear_diagonal(self) -> None:
        for strip in self._strips:
            np.fill_diagonal(strip[-strip.shape[1] :], 0)

    def times(self, vectors: Array) -> Array:
        """The matrix times some columns."""
        width = vectors.shape[1]
        if width > MIRRORED_LANES:
            starts = range(0, width, MIRRORED_LANES)
            return np.hstack(
                [self.times(vectors[:, start : start + MIRRORED_LANES]) for start in starts]
            )
        block = frozen(padded(vectors, MIRRORED_LANES))

        def share(columns: slice) -> Array:
            strip, image = (
                self._strips[columns.start // _TILE],
                np.empty((columns.stop, MIRRORED_LANES)),
            )
            image[columns] = strip[columns] @ block[columns]
            mirrored_product(strip[: columns.start], block, image)
            return image

        total = np.zeros_like(block)
        for image in iter_blocks(share, self.size, _TILE):
            total[: len(image)] += image
        return total[:, :width]

    def double_center(self) -> Array:
        """Bring the row and column means to 0. Returns the old means."""
        means = self.times(np.full((self.size, 1), 1 / self.size))[:, 0]
        excess = means - means.mean()

        def center(columns: slice) -> None:
            strip = self._strips[columns.start // _TILE]
            for rows in slices(columns.stop, _TILE):
                strip[rows] -= means[rows, None] + excess[columns]

        map_blocks(center, self.size, _TILE)
        return means

    def top_eigenpairs(self, count: int) -> tuple[Array, Array]:
        """The `count` largest eigenvalues by value, falling, and their oriented vectors."""
        if not suits_lanczos(self.size, count):
            return top_eigenpairs(self.dense(), count)
        with serial_blas():
            values, vectors = lanczos(self.times, self.size, count)
        return values, orient(vectors)
