"""Which rows to draw, where there are too many."""

import numpy as np

from nearfold.runtime import Array

# Enough of a rare class to be seen as a cluster.
_OF_EACH_KIND = 50


def thin(kinds: Array, most: int, needed: Array | None = None) -> Array:
    """At most `most` rows, ascending: those `needed`, some of each kind, the rest in proportion."""
    if len(kinds) <= most:
        return np.arange(len(kinds))
    _, kinds, sizes = np.unique(kinds, return_inverse=True, return_counts=True)
    shuffled = np.random.default_rng(0).permutation(len(kinds))
    by_kind = shuffled[np.argsort(kinds[shuffled], kind="stable")]
    rank = np.empty(len(kinds))
    rank[by_kind] = np.arange(len(kinds)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    rank -= np.clip(most // (2 * len(sizes)), 1, _OF_EACH_KIND)
    depth = np.where(rank < 0, rank, rank / sizes[kinds])
    if needed is not None:
        depth[needed] = -np.inf
    return np.sort(np.argpartition(depth, most)[:most])
