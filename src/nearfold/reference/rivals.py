"""The class of each query's nearest row outside a given class."""

from collections.abc import Callable

import numpy as np

from nearfold.runtime.arrays import Array, Matrix
from nearfold.search.index import Index


def nearest_rivals(
    points: Matrix,
    classes: Array,
    queries: Matrix,
    winners: Array,
    build_index: Callable[[Matrix], Index],
    n_jobs: int | None,
) -> Array:
    """For each query, the nearest class other than its winner. There must be two classes or more.

    The classes are halved again and again, and a query searches the half without its winner. So it
    meets each row once, however many classes there are.
    """
    rivals, gaps = np.full(len(winners), -1), np.full(len(winners), np.inf)

    def search(rows: Array, asking: Array) -> None:
        present = np.unique(classes[rows])
        if len(present) == 1:
            return
        middle = present[len(present) // 2]
        is_low = classes[rows] < middle
        for side in (True, False):
            askers, others = asking[(winners[asking] < middle) == side], rows[is_low != side]
            if len(askers):
                distances, found = build_index(points[others]).nearest(queries[askers], 1, n_jobs)
                is_nearer = (distances[:, 0] < gaps[askers]) | (rivals[askers] < 0)
                gaps[askers[is_nearer]] = distances[is_nearer, 0]
                rivals[askers[is_nearer]] = classes[others[found[is_nearer, 0]]]
                search(rows[is_low == side], askers)

    search(np.arange(len(classes)), np.arange(len(winners)))
    return rivals
