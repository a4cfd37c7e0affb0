"""The largest eigenpairs of a symmetric matrix, and the convention for their signs."""

from contextlib import suppress

import numpy as np
import scipy.linalg

from nearfold.linalg.lanczos import lanczos, suits_lanczos
from nearfold.runtime import Array

_FEWEST_FOR_SUBSET = 50


def top_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """The `count` largest eigenvalues by value, falling, and their vectors as oriented columns."""
    size = len(matrix)
    if suits_lanczos(size, count):
        values, vectors = lanczos(lambda block: (block.T @ matrix).T, size, count)
        return values, orient(vectors)
    values, vectors = _decomposed(matrix, count)
    return values[::-1][:count], orient(vectors[:, ::-1][:, :count])


def _decomposed(matrix: Array, count: int) -> tuple[Array, Array]:
    """At least the `count` largest pairs, rising. A few take half the time that all do."""
    size = len(matrix)
    if size >= _FEWEST_FOR_SUBSET and 0 < 10 * count <= size:
        # When eigenvalues coincide, LAPACK's driver for a subset can fail or return too few.
        with suppress(np.linalg.LinAlgError):
            wanted = (size - count, size - 1)
            values, vectors = scipy.linalg.eigh(matrix, subset_by_index=wanted, check_finite=False)
            if len(values) == count:
                return values, vectors
    return np.linalg.eigh(matrix)


def scatter_root(scatter: Array, lengths: Array) -> Array:
    """A square R with `R.T @ R == scatter`, as accurate for short columns as for long ones.

    `lengths` are those of the columns whose products were summed, which set the rounding.
    """
    divisors = np.where(lengths > 0, lengths, 1)
    squares, directions = top_eigenpairs(scatter / np.outer(divisors, divisors), len(scatter))
    squares[squares < 1e-14 * max(1, squares[0])] = 0
    return np.asarray((directions * np.sqrt(squares)).T * lengths)


def orient(axes: Array) -> Array:
    """Flip each column so that its entry of largest magnitude is positive.

    Among entries that only rounding tells apart the first decides, so symmetric data gets the same
    signs from every solver.
    """
    sizes = np.abs(axes)
    leaders = np.argmax(sizes >= sizes.max(axis=0) * (1 - 1e-10), axis=0)
    return axes * np.where(axes[leaders, np.arange(axes.shape[1])] < 0, -1.0, 1.0)
