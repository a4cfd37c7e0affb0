"""The `sample_size` argument: which rows a measure is taken on."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np

from nearfold.errors import InputError, NearfoldWarning
from nearfold.methods import choose_landmarks
from nearfold.runtime import Array

# The usual samples, for measures that take every distance of a row, and for those that search.
FOR_DISTANCES, FOR_SEARCHES = 2_000, 10_000
# A sample is worth its error once it is no more than a tenth of the rows.
WORTH_SAMPLING = 10


def sampled_rows(n_rows: int, sample_size: Any, usual: int, stacklevel: int = 3) -> Array:
    """Ascending row numbers, the same on every call."""
    if isinstance(sample_size, str) and sample_size == "auto":
        sample_size = None if n_rows <= WORTH_SAMPLING * usual else usual
        if sample_size:
            warnings.warn(
                f"By default this measure is exact up to {WORTH_SAMPLING * usual:,} rows, so it is "
                f"estimated from {usual:,} of these {n_rows:,}. Pass sample_size=None for the "
                f"exact answer, or sample_size={usual} to silence this warning.",
                NearfoldWarning,
                stacklevel=stacklevel,
            )
    if sample_size is None:
        return np.arange(n_rows)
    if not isinstance(sample_size, Integral) or int(sample_size) < 2:
        raise InputError(
            f'sample_size must be a whole number from 2 up, "auto" or None, not {sample_size!r}.'
        )
    return choose_landmarks(n_rows, min(n_rows, int(sample_size)))
