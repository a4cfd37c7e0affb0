"""Finding the rows that repeat earlier ones."""

import numpy as np

from nearfold.runtime import Array, block_rows


def earlier_copies(points: Array) -> Array:
    """For each row of a C-ordered array, how many rows before it have the same bits."""
    keys = points.view(f"V{points.itemsize * points.shape[1]}").ravel()
    order, places = np.argsort(keys, kind="stable"), np.arange(len(keys))
    firsts, size = places.copy(), block_rows(keys.itemsize)
    for start in range(1, len(keys), size):
        run = keys[order[start - 1 : start + size]]
        firsts[start : start + size][run[1:] == run[:-1]] = 0
    counts = np.empty_like(places)
    counts[order] = places - np.maximum.accumulate(firsts)
    return counts
