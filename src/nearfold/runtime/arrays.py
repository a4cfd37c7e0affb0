"""The array types that annotations use, and the one layout that kernels are compiled for."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
# An array or a SciPy sparse matrix. SciPy ships no types to say so with.
Matrix: TypeAlias = Any


def frozen(values: Array, dtype: DTypeLike | None = None) -> Array:
    """A C-ordered, read-only view. Numba compiles anew for each layout and for writable arrays."""
    view = np.require(values, dtype, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view
