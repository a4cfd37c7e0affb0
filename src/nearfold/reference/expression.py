"""Expression values: what has been done to them, and how to bring them to one scale."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearfold.data.table import Table
from nearfold.errors import InputError
from nearfold.reference.features import Columns, take
from nearfold.reference.matrices import (
    gaps_as_zeros,
    reciprocal,
    row_sums,
    scale_rows,
    stored,
    with_entries,
)
from nearfold.runtime.arrays import Array, Matrix

_TOTAL = 10_000
# The base-2 logarithm of a billion. No normalised value's logarithm is larger.
_LARGEST_LOG = 30
# Enough cells to see what their totals have in common.
_SAMPLE_ROWS, _FEW_ROWS = 500, 10


@dataclass(frozen=True)
class Scale:
    """What a table's values are. `log_base` is None unless they are logarithms."""

    words: str
    log_base: float | None = None


COUNTS = Scale("counts")
LINEAR = Scale("normalised counts")
SCALED = Scale("scaled values")
_LOGS = (
    Scale("log-normalised values", np.e),
    Scale("log-normalised values (base 2)", 2),
    Scale("log-normalised values (base 10)", 10),
)


def detect_scale(values: Matrix) -> Scale:
    """Tell counts from normalised, log-normalised and scaled values."""
    entries = stored(values)
    if (entries < 0).any():
        return SCALED
    if not (np.rint(entries) != entries).any(where=~np.isnan(entries)):
        return COUNTS
    if (entries > _LARGEST_LOG).any():
        return LINEAR
    # Normalising gives each cell the same total, which shows again once it is rightly undone.
    sample = _sample(values).astype(np.float64)
    fitting = (scale for scale in (*_LOGS, LINEAR) if _is_even(row_sums(_unlog(sample, scale))))
    return next(fitting, _LOGS[0])


def log_normalise(values: Matrix, columns: Columns, scale: Scale) -> Matrix:
    """log1p of counts per 10,000 over the shared genes. Scaled values can only stay as they are.

    Logarithms are undone first, so they come out as their counts would, not normalised twice.
    """
    if scale == SCALED:
        return take(values, columns)
    counts = take(_unlog(sparse.csr_matrix(values), scale), columns)
    counts.eliminate_zeros()
    factors = _TOTAL * reciprocal(row_sums(counts))
    shares = scale_rows(counts, factors.astype(counts.dtype))
    np.log1p(shares.data, out=shares.data)
    return shares


def require_comparable(*sides: tuple[Table, Scale]) -> None:
    """Refuse scaled values beside any other kind: the means they lost cannot be put back."""
    for (table, scale), (other, other_scale) in (sides, sides[::-1]):
        if scale == SCALED and other_scale != SCALED:
            raise InputError(
                f"{table.source} has negative values, so it looks scaled, and {other.source} holds "
                f"{other_scale.words}. Give counts or log-normalised values for both (often in "
                ".raw or a layer) or, if these are not expression data, use --prepare standardize."
            )


def contrast(normalised: Matrix) -> float:
    """How far a typical cell's top gene stands above its other detected genes, as a logarithm."""
    sample = sparse.csr_matrix(gaps_as_zeros(_sample(normalised)))
    sample = sample[row_sums(sample) > 0]
    if sample.shape[0] == 0:
        return float("nan")
    peaks = np.expm1(sample.max(axis=1).toarray().ravel())
    return float(np.median(np.log(peaks * np.diff(sample.indptr) / _TOTAL)))


def _sample(values: Matrix) -> Matrix:
    return values[:: -(-values.shape[0] // _SAMPLE_ROWS)]


def _unlog(values: Matrix, scale: Scale) -> Matrix:
    if scale.log_base is None:
        return values
    return with_entries(values, np.expm1(stored(values) * float(np.log(scale.log_base))))


def _is_even(totals: Array) -> bool:
    """Whether cells have one total. A few may agree by chance, so theirs must be a power of ten."""
    digits = np.log10(totals[totals > 0])
    expected = np.round(digits) if len(digits) < _FEW_ROWS else digits[:1]
    return bool(np.allclose(digits, expected, rtol=0, atol=2e-3))
