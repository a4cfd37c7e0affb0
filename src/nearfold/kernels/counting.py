"""Ranks without sorting: how many distances lie below each of a few limits."""

import numpy as np

from nearfold.runtime import Array, kernel


@kernel
def count_below(distances: Array, limits: Array) -> Array:
    """`counts[i, j]` is how many of `distances[i]` are less than `limits[i, j]`."""
    counts = np.zeros(limits.shape, np.int64)
    near = np.empty(distances.shape[1])
    for query in range(len(distances)):
        # Most distances are beyond every limit. They are dropped without a branch.
        farthest, n_near = limits[query].max(), 0
        for column in range(distances.shape[1]):
            near[n_near] = distances[query, column]
            n_near += distances[query, column] < farthest
        for place in range(limits.shape[1]):
            limit, count = limits[query, place], 0
            for at in range(n_near):
                count += near[at] < limit
            counts[query, place] = count
    return counts
