"""How far a search must reach for its recall to hold beyond the sample that it was tuned on."""

import math

import numpy as np

from nearfold.runtime import Array

_STANDARD_ERRORS = 4


def sample_size(recall: float) -> int:
    """Enough queries for the misses allowed to be counted, even with one neighbour each."""
    return min(max(500, math.ceil(25 / (1 - recall))), 5000)


def least_reach(needs: Array, recall: float) -> float:
    """`needs[i, j]` is the reach at which query i finds its neighbour j.

    Infinite if the sample is too small to vouch for `recall`.
    """
    count, k = needs.shape
    bare = np.quantile(needs, recall, method="higher")
    # A query's neighbours tend to be missed together, so the queries are what is counted.
    variance = max((needs <= bare).mean(axis=1).var(), recall * (1 - recall) / k)
    level = recall + _STANDARD_ERRORS * math.sqrt(variance / count)
    if level >= 1:
        return math.inf
    # Never 0, which times the infinite distance of an unfilled list has no meaning.
    return max(float(np.quantile(needs, level, method="higher")), 1e-3)
