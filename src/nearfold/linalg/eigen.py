"""The largest eigenpairs of a symmetric matrix, and the convention for their signs."""

import numpy as np

from nearfold.linalg.lanczos import lanczos, suits_lanczos
from nearfold.runtime.arrays import Array


def top_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """The `count` largest eigenvalues by value, falling, and their vectors as oriented columns."""
    size = len(matrix)
    if suits_lanczos(size, count):
        values, vectors = lanczos(lambda block: (block.T @ matrix).T, size, count)
        return values, orient(vectors)
    # LAPACK's drivers for a subset can return too few pairs when eigenvalues coincide.
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], orient(vectors[:, ::-1][:, :count])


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
