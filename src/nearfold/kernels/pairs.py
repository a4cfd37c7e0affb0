"""Every distance between two sets of rows, as the search engine defines it."""

from nearfold.kernels.norm import Norm, row_distance
from nearfold.kernels.ranking import offer
from nearfold.runtime import Array, kernel


@kernel
def all_distances(queries: Array, points: Array, norm: Norm, distances: Array) -> None:
    for query in range(len(queries)):
        for row in range(len(points)):
            distances[query, row] = row_distance(queries, query, points, row, norm)


@kernel
def offer_rows(
    queries: Array, points: Array, chosen: Array, norm: Norm, best: Array, rows: Array
) -> None:
    """Offer every query's heap the `chosen` rows of `points`."""
    for query in range(len(queries)):
        for row in chosen:
            distance = row_distance(queries, query, points, row, norm)
            if distance <= best[query, 0]:
                offer(best, rows, query, distance, row)
