"""Columns in which any rising or falling effect of a feature is linear, whatever its skew."""

from typing import NamedTuple, Self

import numpy as np

from nearfold.kernels import KNOTS, fill_basis
from nearfold.linalg import column_spreads, reciprocal
from nearfold.runtime import Array, frozen

# Ramps are rationed to keep to about this many columns, and to this many rows for each.
_MOST_COLUMNS, _ROWS_PER_RAMP = 1_000, 20
# Beyond the first count, features are pixels or spectra: they get no ramps, and then no ranks.
_MOST_WITH_RAMPS, _MOST_WITH_RANKS = 200, 350
# An indicator's two values lie this many z-scores from their middle, which the bound makes 1.
_HALF_STEP = 1.06


class Basis(NamedTuple):
    """The arguments of `fill_basis`."""

    centres: Array
    factors: Array
    knots: Array
    ranks: Array
    widths: Array

    @classmethod
    def fit(cls, rows: Array, sources: Array) -> Self:
        """Columns with one number in `sources` are of one feature, such as its categories."""
        ordered = np.sort(rows, axis=0)
        n_values = 1 + np.count_nonzero(ordered[1:] != ordered[:-1], axis=0)
        # A category's gaps were filled with its share, which makes a third value.
        is_indicator = n_values <= 2 + (np.bincount(sources)[sources] > 1)
        halves, spreads = ordered[-1] / 2 - ordered[0] / 2, column_spreads(rows)
        centres = np.where(is_indicator, ordered[0] + halves, (rows / len(rows)).sum(axis=0))
        factors = reciprocal(np.where(is_indicator, halves / _HALF_STEP, spreads))
        # However many indicators a feature has, they vary no more than a set of categories can.
        totals = np.bincount(sources, is_indicator * (spreads * factors) ** 2)[sources]
        factors /= np.where(is_indicator, np.sqrt(np.maximum(totals / (2 * _HALF_STEP) ** 2, 1)), 1)

        numbers = np.flatnonzero(~is_indicator)
        room = (_MOST_COLUMNS - len(factors)) // max(1, len(numbers)) - 1
        n_ramps = min(KNOTS - 1, max(room, 4), len(rows) // _ROWS_PER_RAMP)
        n_ramps = n_ramps if n_ramps > 1 and len(numbers) <= _MOST_WITH_RAMPS else 0
        knots, ranks = np.zeros((2, len(factors), KNOTS))
        widths = np.ones(len(factors), np.intp)
        for at in numbers if len(numbers) <= _MOST_WITH_RANKS else ():
            own = _knots(ordered[:, at], n_ramps or KNOTS - 1)
            places = ordered[:, at].searchsorted(own) + ordered[:, at].searchsorted(own, "right")
            padded = np.minimum(np.arange(KNOTS), len(own) - 1)
            knots[at], ranks[at] = own[padded], 12**0.5 * (places[padded] / len(rows) - 1) / 2
            widths[at] = 2 + (len(own) - 1) * bool(n_ramps)
        return cls(centres, factors, knots, ranks, widths)

    @property
    def inputs(self) -> Array:
        """For each column, the position of the one that it is made from."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    @property
    def is_ramp(self) -> Array:
        starts = np.cumsum(self.widths) - self.widths
        return np.asarray(np.arange(self.widths.sum()) - starts[self.inputs] > 1)

    def expand(self, rows: Array) -> Array:
        columns: Array = np.empty((len(rows), self.widths.sum()))
        centres, factors, knots, ranks, widths = map(frozen, self)
        fill_basis(frozen(rows, np.float64), centres, factors, knots, ranks, widths, columns)
        return columns


def _knots(ordered: Array, n_ramps: int) -> Array:
    """Quantiles, of which a value that many rows share takes only one."""
    values, counts = np.unique(ordered, return_counts=True)
    if len(values) <= n_ramps + 1:
        return values
    for _ in range(3):
        counts = np.minimum(counts, counts.sum() / n_ramps)
    below = np.cumsum(counts)
    inner = np.searchsorted(below, below[-1] * np.arange(1, n_ramps) / n_ramps)
    return np.unique(values[np.r_[0, inner, -1]])
