"""Names for the array types that annotations use."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# An array or a SciPy sparse matrix. SciPy ships no types to say so with.
Matrix: TypeAlias = Any
