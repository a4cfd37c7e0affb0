"""Every distance between two sets of rows, as the search engine defines it."""

from nearfold.kernels.norm import Norm, row_distance
from nearfold.runtime.arrays import Array
from nearfold.runtime.jit import kernel


@kernel
def all_distances(queries: Array, points: Array, norm: Norm, distances: Array) -> None:
    for query in range(len(queries)):
        for row in range(len(points)):
            distances[query, row] = row_distance(queries, query, points, row, norm)
