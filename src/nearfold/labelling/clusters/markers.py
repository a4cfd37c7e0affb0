"""The features that set some rows apart from others, from the sums of both."""

from typing import NamedTuple

import numpy as np

from nearfold.labelling.clusters.profiles import Profiles, Sums
from nearfold.linalg import reciprocal
from nearfold.runtime import Array

_LISTED = 10
# A marker's gap is at least this many standard deviations, and a gene's this share of its level.
_LEAST_EFFECT, _LEAST_SPECIFICITY = 0.5, 0.25


class Marker(NamedTuple):
    name: str
    # None for a gene, which marks cells only by being high.
    is_high: bool | None


def markers_of(profiles: Profiles, inside: Sums, outside: Sums, rival: Array) -> list[Marker]:
    """The best first. Each side is pooled. `rival` has the highest means of any other cluster."""
    sizes = [side.sizes.sum() for side in (inside, outside)]
    if not all(sizes):
        return []
    (ours, our_squares), (theirs, their_squares) = (
        side.moments.sum(axis=0) / size for side, size in zip((inside, outside), sizes, strict=True)
    )
    gaps, within = ours - theirs, (our_squares - ours**2).clip(0)
    without = (their_squares - theirs**2).clip(0)
    variances = (within + without) / 2
    # Among many features, some differ by chance, and a few rows understate their own variance.
    errors = np.sqrt(np.maximum(within, without) / sizes[0] + without / sizes[1])
    is_marker = np.abs(gaps) > np.sqrt(2 * np.log(4 * len(gaps))) * errors
    is_marker &= np.abs(gaps) > _LEAST_EFFECT * np.sqrt(variances)
    # What is left of a constant's gap is rounding.
    is_marker &= np.abs(gaps) > 1e-6 * np.abs(ours)
    scores = np.abs(gaps) * reciprocal(np.sqrt(variances + gaps**2 / 100))
    if profiles.is_expression:
        is_marker &= gaps > 0
    if profiles.are_levels:
        # A gene that every cell has can differ by many deviations, and still marks nothing.
        is_marker &= gaps > _LEAST_SPECIFICITY * ours
        elsewhere = (theirs + np.maximum(theirs, rival)) / 2
        specificity = ours * reciprocal(ours + elsewhere)
        scores = np.sqrt(scores * np.abs(gaps)) * specificity**4
    found = np.flatnonzero(is_marker)
    # In single precision, so that ties do not turn on the order in which rows were added.
    found = found[np.argsort(-scores[found].astype(np.float32), kind="stable")[:_LISTED]]
    signs = [None] * len(found) if profiles.is_expression else (gaps[found] > 0).tolist()
    return [Marker(profiles.titles[at], sign) for at, sign in zip(found, signs, strict=True)]
