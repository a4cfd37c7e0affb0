"""How unlike the reference a table's row is, before that is put on a common scale."""

from collections.abc import Callable

import numpy as np

from nearfold.linalg import by_column, column_ranges, stored, with_entries
from nearfold.runtime import Array, Matrix
from nearfold.search import Index

# A row's gap is its mean distance to the first few rows, and the second few say what is usual.
_NEAREST, _NEARBY = 3, 10
# The whole reference's mean gap has this share in what is usual, since a few gaps are noisy.
_GLOBAL_SHARE = 0.2
# A gap less than this many times the usual one is never strange.
_USUAL_RATIO = 1.2
# Nor is a value that lies outside its feature's range by less than this many times its width.
_RANGES_BEYOND = 2
_LARGEST_RATIO = 1e6
# Gaps are measured in a sample, of fewer rows if they are wide.
_MOST_ROWS, _MOST_ENTRIES, _FEWEST_ROWS = 20_000, 2_000_000, 2_000


def gaps_within(index: Index) -> Array:
    """Each of some distinct points' mean distance to its nearest few others."""
    k = min(_NEAREST, len(index) - 1)
    return np.asarray(index.nearest(index.points, k + 1)[0].sum(axis=1) / max(1, k))


def isolation(index: Index, gaps: Array, rows: Matrix) -> Array:
    """A row's gap from the points, over the gaps that the points near it have between them."""
    if not gaps.any():
        return np.full(rows.shape[0], 1 / _USUAL_RATIO)
    distances, found = index.nearest(rows, min(_NEARBY, len(index)))
    unit = gaps.mean()
    distances = np.minimum(distances, _LARGEST_RATIO * unit) / unit
    # Nearer points count for more, so a small class far from the rest sets its own standard.
    nearness = 1 / (distances + 1 / _LARGEST_RATIO)
    nearby = (gaps[found] * nearness).sum(axis=1) / nearness.sum(axis=1) / unit
    usual = _GLOBAL_SHARE + (1 - _GLOBAL_SHARE) * nearby
    own = distances[:, : min(_NEAREST, len(index) - 1)].mean(axis=1)
    return np.asarray(own / usual / _USUAL_RATIO)


def overshoot(known: Matrix, is_number: Array) -> Callable[[Matrix], Matrix]:
    """What measures how far outside the range of `known` each value lies.

    Distances miss this in a feature that is constant in the reference, or small beside the others.
    """
    lowest, highest = (np.nan_to_num(each.astype(np.float64)) for each in column_ranges(known))
    halves = highest / 2 - lowest / 2
    # A constant has no range of its own, so it borrows a typical one.
    typical = np.median(halves[varies]) if (varies := (halves > 0) & is_number).any() else 0.5
    middles, units = lowest + halves, np.where(halves > 0, halves, typical) * 2 * _RANGES_BEYOND
    halves = np.where(is_number, halves, np.inf)

    def measure(values: Matrix) -> Matrix:
        beyond = np.abs(stored(values) - by_column(values, middles)) - by_column(values, halves)
        ratios = np.fmin(np.fmax(beyond, 0) / by_column(values, units), _LARGEST_RATIO)
        return with_entries(values, ratios)

    return measure


def rows_to_search(values: Matrix) -> int:
    """How many rows like these make a sample that is quick to search."""
    width = max(1, stored(values).size / values.shape[0])
    return int(np.clip(_MOST_ENTRIES / width, _FEWEST_ROWS, _MOST_ROWS))
