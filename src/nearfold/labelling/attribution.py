"""The features that put a row nearer to one class than to another.

Let a and b be the positions of two classes. A row at z is nearer to a by
2 (z - (a + b) / 2) . (a - b), in squared distance. Where positions are linear in the features,
that is a sum with a term for each feature: its offset from the middle, times its pull.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nearfold.runtime import Array

_FEATURES_LISTED = 5
# A feature with less than this part of the leading one's effect is not worth naming.
_LEAST_PART = 0.1


def in_words(offsets: Array, pulls: Array, names: Sequence[str]) -> Array:
    """For each row a tuple, such as ("GCG (high)", "INS (low)"), the strongest feature first."""
    # Each row's pulls are scaled to at most 1, so that the terms stay in range.
    largest = np.abs(pulls).max(axis=-1, keepdims=True)
    terms = offsets * (pulls / np.where(largest > 0, largest, 1))
    count, rows = min(_FEATURES_LISTED, len(names)), np.arange(len(terms))[:, None]
    leaders = np.sort(np.argpartition(terms, -count, axis=1)[:, -count:], axis=1)
    leaders = leaders[rows, np.argsort(-terms[rows, leaders], axis=1, kind="stable")]
    effects = terms[rows, leaders]
    is_named = effects > _LEAST_PART * np.maximum(effects[:, :1], 0)
    # Of very many features, only a few ever lead.
    used, at = np.unique(
        (2 * leaders + (offsets[rows, leaders] > 0))[is_named], return_inverse=True
    )
    phrases = [f"{names[each // 2]} ({('low', 'high')[each % 2]})" for each in used.tolist()]
    words, ends = tuple(np.array(phrases, object)[at]), np.cumsum(is_named.sum(axis=1)).tolist()
    return np.fromiter((words[start:end] for start, end in pairwise([0, *ends])), object)
