"""How far an embedding's distances are from given ones, over a table of pairs of rows."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from nearfold.linalg import as_kernel, unit_for
from nearfold.runtime import Array


class Pairs(NamedTuple):
    """`distances[i, j]` lies between the rows `sources[i]` and `targets[j]`."""

    sources: Array
    targets: Array
    distances: Array


def residual_variances(pairs: Pairs, embedding: Array) -> Array:
    """1 - r² of the distances with those in the first 1, 2, ... columns of the embedding."""
    unit = unit_for(pairs.distances.max())
    apart = pairs.sources[:, None] != pairs.targets
    wanted, squares = _standardized(pairs.distances[apart] / unit), 0.0
    residuals = []
    for axis in embedding.T:
        axis = np.divide(axis, unit, dtype=np.float64)
        squares += np.subtract.outer(axis[pairs.sources], axis[pairs.targets])[apart] ** 2
        found = _standardized(np.sqrt(squares))
        # Distances that are all equal are explained by others that are all equal.
        residuals.append(1 - (wanted @ found) ** 2 if wanted.any() or found.any() else 0)
    return np.clip(residuals, 0.0, 1.0)


def kernel_error(pairs: Pairs, embedding: Array) -> float:
    """The root mean square difference between the two doubly centred kernels."""
    unit = unit_for(pairs.distances.max())
    ends = (np.divide(embedding[rows], unit, dtype=np.float64) for rows in pairs[:2])
    errors = as_kernel(pairs.distances, unit) - as_kernel(cdist(*ends))
    errors -= errors.mean(axis=0)
    errors -= errors.mean(axis=1, keepdims=True)
    return float(np.sqrt(np.mean(errors**2))) * unit * unit


def _standardized(values: Array) -> Array:
    """Centred and of length 1, or 0 where only rounding tells the values apart."""
    deviations = values - values.mean()
    length = np.linalg.norm(deviations)
    varied = length > 1e-12 * np.linalg.norm(values)
    return np.asarray(deviations / length if varied else 0 * deviations)
