"""Columns that follow from a feature: whether it is missing or new, and where in a cycle it is."""

import numpy as np

from nearfold.prepare.features import UNSEEN, Features
from nearfold.runtime import Array

# In days, which is what dates are counted in.
_PERIODS = {"time of day": 1.0, "day of week": 7.0, "time of year": 365.2425}
# A model file holds positions in this list, so add to its end.
KINDS = ("missing", "new", *(f"{name}{x}" for name in _PERIODS for x in ("", ", sine", ", cosine")))
MISSING, NEW, _FIRST_CYCLE = range(3)
# With fewer gaps, or values, nothing could be learned of what a gap means.
_FEWEST_GAPS = 10
# Day 0 was a Thursday, and weeks start on Monday.
_SHIFTS = np.array([0, 3, 0])


def worth_deriving(features: Features, values: Array) -> list[tuple[int, int]]:
    """Pairs of a feature and a kind: its gaps, if it has many, and the cycles that it spans."""
    n_gaps = np.isnan(values).sum(axis=0)
    is_marked = np.minimum(n_gaps, len(values) - n_gaps) >= _FEWEST_GAPS
    found = [(int(at), MISSING) for at in np.flatnonzero(is_marked)]
    for at, name in enumerate(features.titles if features.times else ()):
        days = values[~np.isnan(values[:, at]), at]
        if features.times.get(name) != "dates" or not len(days):
            continue
        for cycle, period in enumerate(_PERIODS.values()):
            if np.ptp(days) > period and np.ptp(days % period) > 1e-6:
                found += [(at, _FIRST_CYCLE + 3 * cycle + part) for part in range(3)]
    return found


def derive(values: Array, kinds: Array) -> Array:
    """A column of each kind, from the column of `values` in the same place."""
    cycles, parts = np.divmod((kinds - _FIRST_CYCLE).clip(0), 3)
    phases = (
        (values.astype(np.float64) + _SHIFTS[cycles]) / np.array([*_PERIODS.values()])[cycles] % 1
    )
    angles = 2 * np.pi * phases
    tests = kinds == MISSING, kinds == NEW, parts == 0, parts == 1
    choices = np.isnan(values), values == UNSEEN, phases, np.sin(angles)
    return np.asarray(np.select(tests, choices, np.cos(angles)))
