"""The least constant that, added to every dissimilarity, makes them Euclidean (Cailliez, 1983)."""

import numpy as np
import scipy.linalg

from nearfold.errors import argument_name
from nearfold.linalg.centering import as_kernel, double_center, unit_for
from nearfold.runtime import Array, require_memory


def additive_constant(distances: Array) -> float:
    """Cailliez's constant, without his unsymmetric eigenproblem of twice the size.

    With c added, the centred kernel is `squares + c * cross + c**2 / 2`. Each step raises c until
    the most negative direction has length 0, which never overshoots and converges quadratically.
    """
    size, unit = len(distances), unit_for(float(distances.max()))
    require_memory(
        40 * size**2,
        f"The additive constant of {size:,} rows",
        f"Leave out {argument_name('additive_constant')}.",
    )
    squares, cross = as_kernel(distances, unit), np.divide(distances, -unit, dtype=np.float64)
    double_center(squares)
    double_center(cross)
    constant = 0.0
    while True:
        kernel = squares + constant * cross
        rounding = 1e-14 * (np.linalg.norm(kernel) + size * constant**2)
        value, vectors = scipy.linalg.eigh(kernel, subset_by_index=(0, 0), overwrite_a=True)
        deficit = -(value[0] + constant**2 / 2)
        if deficit <= rounding:
            return constant * unit
        slope = vectors[:, 0] @ cross @ vectors[:, 0] + constant
        root = np.sqrt(slope**2 + 2 * deficit)
        constant += float(2 * deficit / (root + slope) if slope > 0 else root - slope)
