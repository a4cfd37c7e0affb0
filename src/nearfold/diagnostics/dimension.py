"""The curse of dimensionality, measured. Copies of a row count once."""

from typing import Any

import numpy as np

from nearfold.diagnostics.sampling import FOR_DISTANCES, FOR_SEARCHES, sampled_rows
from nearfold.diagnostics.space import Space, check_neighbors, checked_space
from nearfold.errors import InputError
from nearfold.methods import RowLookup
from nearfold.runtime import Array, Matrix

# These metrics are proportional to the square of a length.
_SQUARED = ("sqeuclidean", "cosine", "correlation")


def intrinsic_dimension(
    X: Matrix,
    *,
    n_neighbors: int = 10,
    metric: Any = "euclidean",
    sample_size: int | str | None = "auto",
) -> float:
    """The dimension of the surface that the rows lie on, from how their neighbours thin out.

    This is Levina and Bickel's (2004) maximum-likelihood estimate, pooled over the rows: one over
    the mean of log(r_k / r_j), where r_j is a row's distance to its j-th neighbour and j < k.
    It runs low above about ten dimensions, where no table has rows enough.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features) or (n_samples, n_samples)
        The data or, if `metric` is "precomputed", their distances. Copies of a row count once.
    n_neighbors : int, default=10
        From 2 up. More of them look past noise, at a larger scale.
    metric : str or callable, default="euclidean"
        As in `NearestNeighbors`.
    sample_size : int, "auto" or None, default="auto"
        How many rows to average over; their neighbours are sought among all the others. None is
        all of them. "auto" is all of up to 100,000 rows, and beyond that 10,000, with a warning.

    Returns
    -------
    float
        Infinite if each row's neighbours are all equally far.
    """
    space = _distinct(X, metric)
    k = check_neighbors(n_neighbors, len(space) - 1, f"the {len(space):,} distinct rows", least=2)
    distances = space.neighbors(sampled_rows(len(space), sample_size, FOR_SEARCHES), k)[0]
    # Different rows may still be at no distance, as those of one direction are by the cosine.
    apart = distances[distances[:, 0] > 0]
    if not len(apart):
        raise InputError(f"By the metric {metric!r} every row has a copy. Keep one of each.")
    growth = np.mean(np.log(apart[:, -1:] / apart[:, :-1])) / (2 if metric in _SQUARED else 1)
    return float(1 / growth) if growth else np.inf


def distance_concentration(
    X: Matrix, *, metric: Any = "euclidean", sample_size: int | str | None = "auto"
) -> float:
    """The standard deviation of the distances between rows, over their mean.

    Near 0, all rows are about equally far apart and "nearest" means little. Normal noise in d
    dimensions gives about 1 / sqrt(2 d).

    Parameters
    ----------
    X, metric
        As in `intrinsic_dimension`.
    sample_size : int, "auto" or None, default="auto"
        How many rows to take the pairs of. None is all of them. "auto" is all of up to 20,000
        rows, and beyond that 2,000, with a warning.

    Returns
    -------
    float
    """
    space = _distinct(X, metric)
    space = space.take(sampled_rows(len(space), sample_size, FOR_DISTANCES))
    unit = space.unit()

    def powers(block: Array) -> Array:
        tiles = (tile.ravel() / unit for tile in space.tiles(block, 0))
        return np.asarray(np.sum([(tile.sum(), tile @ tile) for tile in tiles], axis=0))

    total, squares = np.sum(space.map_rows(powers, np.arange(len(space))), axis=0)
    n_pairs = len(space) * (len(space) - 1)
    return float(np.sqrt(max(0, n_pairs * squares / total**2 - 1))) if total else 0.0


def hubness(
    X: Matrix,
    *,
    n_neighbors: int = 10,
    metric: Any = "euclidean",
    sample_size: int | str | None = "auto",
) -> float:
    """The skewness of how often each row is among the nearest of the others.

    In many dimensions a few central rows, the hubs, are neighbours to most and sway their votes
    (Radovanović, Nanopoulos and Ivanović, 2010). About 0 means none; above 1 they matter.

    Parameters
    ----------
    X, metric
        As in `intrinsic_dimension`.
    n_neighbors : int, default=10
        How many of each row's nearest to count. Equal distances are ordered by row.
    sample_size : int, "auto" or None, default="auto"
        How many rows to keep, as if there were no others. None is all of them. "auto" is all of
        up to 100,000 rows, and beyond that 10,000, with a warning.

    Returns
    -------
    float
    """
    space = _distinct(X, metric)
    space = space.take(sampled_rows(len(space), sample_size, FOR_SEARCHES))
    k = check_neighbors(n_neighbors, len(space) - 1, f"the {len(space):,} distinct rows")
    neighbors = space.index().nearest(None, k)[1]
    surplus = np.bincount(neighbors.ravel(), minlength=len(space)) - float(k)
    return float(np.mean(surplus**3) / np.mean(surplus**2) ** 1.5) if surplus.any() else 0.0


def _distinct(X: Matrix, metric: Any) -> Space:
    space = checked_space(X, metric)
    first = RowLookup(space.points).distinct()[0]
    if len(first) == 1:
        raise InputError("The rows of X are all alike, so they have no distances to measure.")
    return space.take(first)
