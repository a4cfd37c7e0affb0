"""What an embedding keeps: each row's neighbours, and the distances of all pairs."""

from typing import Any

import numpy as np

from nearfold.diagnostics.sampling import FOR_DISTANCES, FOR_SEARCHES, sampled_rows
from nearfold.diagnostics.space import Space, check_neighbors, checked_space
from nearfold.errors import InputError
from nearfold.kernels import count_below
from nearfold.runtime import Array, Matrix, frozen

# Distances that differ by less than this share are tied.
_TIED = 1e-10


def trustworthiness(
    X: Matrix,
    X_embedded: Matrix,
    *,
    n_neighbors: int = 5,
    metric: Any = "euclidean",
    sample_size: int | str | None = "auto",
) -> float:
    """How far the neighbours that an embedding shows are neighbours in the data too.

    Each of a row's nearest rows in the embedding costs as many places as its rank in the data lies
    beyond `n_neighbors` (Venna and Kaski, 2001). Tied rows cost nothing if one of them is among
    the nearest, and otherwise have their mean rank.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features) or (n_samples, n_samples)
        The data or, if `metric` is "precomputed", their distances.
    X_embedded : {array-like, sparse matrix} of shape (n_samples, n_components)
        The embedding, where distances are Euclidean.
    n_neighbors : int, default=5
        Less than half the number of rows.
    metric : str or callable, default="euclidean"
        The distance in X, as in `NearestNeighbors`.
    sample_size : int, "auto" or None, default="auto"
        How many rows to average over; each is ranked against all the others. None is all of them.
        "auto" is all of up to 20,000 rows, and beyond that 2,000, with a warning.

    Returns
    -------
    float
        From 0 to 1, which is best. A random embedding gets about 0.5.
    """
    data, embedding = _checked_pair(X, X_embedded, metric)
    return rank_agreement(embedding, data, n_neighbors, sample_size)


def continuity(
    X: Matrix,
    X_embedded: Matrix,
    *,
    n_neighbors: int = 5,
    metric: Any = "euclidean",
    sample_size: int | str | None = "auto",
) -> float:
    """How far neighbours in the data stay together in an embedding.

    This is `trustworthiness` with the two spaces exchanged.

    Parameters
    ----------
    X, X_embedded, n_neighbors, metric, sample_size
        As in `trustworthiness`.

    Returns
    -------
    float
        From 0 to 1, which is best. A random embedding gets about 0.5.
    """
    data, embedding = _checked_pair(X, X_embedded, metric)
    return rank_agreement(data, embedding, n_neighbors, sample_size)


def neighbors_kept(
    X: Matrix,
    X_embedded: Matrix,
    *,
    n_neighbors: int = 5,
    metric: Any = "euclidean",
    sample_size: int | str | None = "auto",
) -> float:
    """The share of each row's nearest rows in the data that are its nearest in an embedding.

    Parameters
    ----------
    X, X_embedded, metric
        As in `trustworthiness`.
    n_neighbors : int, default=5
        Less than the number of rows. Equal distances are ordered by row.
    sample_size : int, "auto" or None, default="auto"
        How many rows to average over; their neighbours are sought among all the others. None is
        all of them. "auto" is all of up to 100,000 rows, and beyond that 10,000, with a warning.

    Returns
    -------
    float
        From 0 to 1. A random embedding gets `n_neighbors / (n_samples - 1)`.
    """
    spaces = _checked_pair(X, X_embedded, metric)
    n_rows = len(spaces[0])
    k = check_neighbors(n_neighbors, n_rows - 1, f"n_samples ({n_rows})")
    rows = sampled_rows(n_rows, sample_size, FOR_SEARCHES)
    both = np.sort(np.hstack([space.neighbors(rows, k)[1] for space in spaces]), axis=1)
    return float(np.sum(both[:, 1:] == both[:, :-1]) / (k * len(rows)))


def stress(
    X: Matrix,
    X_embedded: Matrix,
    *,
    metric: Any = "euclidean",
    sample_size: int | str | None = "auto",
) -> float:
    """How far an embedding's distances are from the data's, once it is scaled to fit them best.

    This is Kruskal's stress-1: the root of sum((δ - s d)²) / sum(δ²) over pairs of rows, where δ
    is the distance in the data, d that in the embedding, and s the factor that makes it least.

    Parameters
    ----------
    X, X_embedded, metric
        As in `trustworthiness`.
    sample_size : int, "auto" or None, default="auto"
        How many rows to take the pairs of. None is all of them. "auto" is all of up to 20,000
        rows, and beyond that 2,000, with a warning.

    Returns
    -------
    float
        From 0, which is best, to 1.
    """
    spaces = _checked_pair(X, X_embedded, metric)
    rows = sampled_rows(len(spaces[0]), sample_size, FOR_DISTANCES)
    data, embedding = (space.take(rows) for space in spaces)
    data_unit, embedding_unit = data.unit(), embedding.unit()

    def products(block: Array) -> Array:
        sums = np.zeros(3)
        for wanted, found in zip(data.tiles(block, 0), embedding.tiles(block, 0), strict=True):
            wanted, found = wanted.ravel() / data_unit, found.ravel() / embedding_unit
            sums += wanted @ wanted, wanted @ found, found @ found
        return sums

    wanted, shared, found = sum(data.map_rows(products, np.arange(len(rows))), np.zeros(3))
    if not (wanted and found):
        # A single point is a perfect picture of a single point, and of nothing else.
        return float(wanted != found)
    return float(np.sqrt(max(0, 1 - (shared / wanted) * (shared / found))))


def _checked_pair(X: Matrix, X_embedded: Matrix, metric: Any) -> tuple[Space, Space]:
    data, embedding = checked_space(X, metric), checked_space(X_embedded, name="X_embedded")
    if len(data) != len(embedding):
        raise InputError(
            f"X has {len(data):,} rows and X_embedded has {len(embedding):,}. "
            "Pass the same rows, in the same order."
        )
    return data, embedding


def rank_agreement(shown: Space, ranked: Space, n_neighbors: Any, sample_size: Any) -> float:
    """1, less the scaled excess of the ranks in `ranked` of the neighbours in `shown`."""
    n_rows = len(shown)
    k = check_neighbors(n_neighbors, (n_rows - 1) // 2, f"n_samples / 2 ({n_rows / 2})")
    rows = sampled_rows(n_rows, sample_size, FOR_DISTANCES, stacklevel=4)
    neighbors = shown.neighbors(rows, k)[1]

    def excess(block: Array) -> float:
        distances = ranked.to_listed(block, neighbors[np.searchsorted(rows, block)])
        limits = np.hstack([distances * (1 - _TIED), np.nextafter(distances * (1 + _TIED), np.inf)])
        tiles = ranked.tiles(block, np.inf)
        counts = sum(count_below(frozen(tile), frozen(limits)) for tile in tiles)
        nearer, no_farther = np.hsplit(np.asarray(counts), 2)
        return float(np.sum((nearer + 1 + no_farther) / 2 - k, where=nearer >= k))

    total = sum(ranked.map_rows(excess, rows))
    return 1 - 2 * total / (len(rows) * k * (2 * n_rows - 3 * k - 1))
