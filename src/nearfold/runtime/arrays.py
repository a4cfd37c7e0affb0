"""The array types that annotations use, and the layouts that computations ask for."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
# An array or a SciPy sparse matrix. SciPy ships no types to say so with.
Matrix: TypeAlias = Any

_CACHE_LINE = 64


def frozen(values: Array, dtype: DTypeLike | None = None) -> Array:
    """A C-ordered, read-only view. Numba compiles anew for each layout and for writable arrays."""
    view = np.require(values, dtype, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view


def dense(values: Matrix) -> Array:
    """A sparse matrix filled in. An array is not copied."""
    return np.asarray(values.toarray() if sparse.issparse(values) else values)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size, item = math.prod(shape), np.dtype(dtype).itemsize
    space = np.zeros(size + _CACHE_LINE // item, dtype)
    skip = -space.ctypes.data % _CACHE_LINE // item
    return space[skip : skip + size].reshape(shape)


def slices(total: int, size: int) -> list[slice]:
    """Consecutive slices of `range(total)`, each of `size` but the last."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
