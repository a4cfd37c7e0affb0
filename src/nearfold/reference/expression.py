"""Expression values: what has been done to them, and how to bring them to one scale."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar

from nearfold.errors import InputError
from nearfold.reference.excerpt import Excerpt
from nearfold.reference.features import Columns, take
from nearfold.reference.matrices import (
    gaps_as_zeros,
    gather,
    reciprocal,
    row_sums,
    runs,
    scale_rows,
    stored,
    with_entries,
)
from nearfold.runtime import Array, Matrix, iter_blocks
from nearfold.tables import Table

_TOTAL = 10_000
# The base-2 logarithm of a billion. No normalised value's logarithm is larger.
_LARGEST_LOG = 30
# Enough cells to see what their totals have in common.
SAMPLE_ROWS, _FEW_ROWS = 200, 10
_ENTRIES_PER_BLOCK = 500_000
_BASES_TRIED = np.geomspace(1.25, 100, 12)


@dataclass(frozen=True)
class Scale:
    """What a table's values are. `log_base` is None unless they are logarithms."""

    words: str
    log_base: float | None = None


COUNTS = Scale("counts")
LINEAR = Scale("normalised counts")
SCALED = Scale("scaled values")
GUESSED = Scale("logarithms (base e is assumed)", np.e)
_USUAL = (
    Scale("log-normalised values", np.e),
    Scale("log-normalised values (base 2)", 2),
    Scale("log-normalised values (base 10)", 10),
    LINEAR,
)


def detect_scale(values: Matrix) -> Scale:
    """Tell counts from normalised, log-normalised and scaled values."""
    return _scale_of(_signs(values), _sample(values))


def detect_scale_in(chunks: Iterable[Table]) -> Scale:
    """The same for all of a query's rows."""
    signs, excerpt = np.zeros(3, bool), None
    for table in chunks:
        signs |= _signs(table.values)
        own = Excerpt.of(table.values, table.ids, SAMPLE_ROWS)
        excerpt = own if excerpt is None else excerpt + own
    assert excerpt is not None
    return _scale_of(signs, excerpt.values)


def _signs(values: Matrix) -> Array:
    """Whether any value is negative, a fraction, and too large to be a logarithm."""
    entries, signs = stored(values).ravel("K"), np.zeros(3, bool)
    for at in runs(len(entries)):
        block = entries[at]
        signs |= [(block < 0).any(), (np.floor(block) < block).any(), (block > _LARGEST_LOG).any()]
    return signs


def _scale_of(signs: Array, sample: Matrix) -> Scale:
    has_negatives, has_fractions, has_large = signs
    if has_negatives:
        return SCALED
    if not has_fractions:
        return COUNTS
    if has_large:
        return LINEAR
    sample = sparse.csr_matrix(gaps_as_zeros(sample), dtype=np.float64)
    sample = sample[row_sums(sample) > 0]
    misfits = [partial(_unevenness, sample), partial(_misstep, _lowest_steps(sample))]
    for misfit in misfits:
        if misfit(best := min(_USUAL, key=misfit)) < 1:
            return best
    # A few cells could be made to fit by some base or other.
    for misfit in misfits if sample.shape[0] >= _FEW_ROWS else ():
        if misfit(best := _best_base(misfit)) < 1:
            return best
    return GUESSED


def log_normalise(values: Matrix, columns: Columns, scale: Scale) -> Matrix:
    """log1p of counts per 10,000 over the shared genes. Scaled values can only stay as they are.

    Logarithms are undone first, so they come out as their counts would, not normalised twice.
    """
    if scale == SCALED:
        return take(values, columns)
    n_rows, entries = values.shape[0], stored(values)
    size = max(1, _ENTRIES_PER_BLOCK * n_rows // max(1, entries.size))
    blocks = iter_blocks(lambda at: _log_shares(values[at], columns, scale), n_rows, size)
    return gather(blocks, int(np.count_nonzero(entries)), values.dtype)


def _log_shares(values: Matrix, columns: Columns, scale: Scale) -> Matrix:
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
                f"{other_scale.words}. Give counts or log-normalised values for both (--use raw "
                "and --layer NAME read them from an .h5ad file) or, if these are not expression "
                "data, use --prepare standardize."
            )


def looks_like_counts(values: Matrix) -> bool:
    """Whether a sample of the rows holds whole numbers, some too large to be logarithms."""
    entries = stored(gaps_as_zeros(_sample(values)))
    return bool(
        entries.max(initial=0) > _LARGEST_LOG and (entries == np.abs(np.rint(entries))).all()
    )


def looks_like_logs(values: Matrix) -> bool:
    """Whether a sample of the rows holds small numbers from 0 up, most of them fractions."""
    entries = stored(gaps_as_zeros(_sample(values)))
    is_small = ((entries >= 0) & (entries <= _LARGEST_LOG)).all()
    return bool(is_small and 2 * np.count_nonzero(entries % 1) > np.count_nonzero(entries))


def contrast(normalised: Matrix) -> float:
    """How far a typical cell's top gene stands above its other detected genes, as a logarithm."""
    sample = sparse.csr_matrix(gaps_as_zeros(_sample(normalised)))
    sample = sample[row_sums(sample) > 0]
    if sample.shape[0] == 0:
        return float("nan")
    peaks = np.expm1(sample.max(axis=1).toarray().ravel())
    return float(np.median(np.log(peaks * np.diff(sample.indptr) / _TOTAL)))


def _sample(values: Matrix) -> Matrix:
    return values[:: -(-values.shape[0] // SAMPLE_ROWS)]


def _unlog(values: Matrix, scale: Scale) -> Matrix:
    if scale.log_base is None:
        return values
    return with_entries(values, np.expm1(stored(values) * float(np.log(scale.log_base))))


def _unevenness(cells: Matrix, scale: Scale) -> float:
    """Below 1 if undoing `scale` gives the cells one total, as normalising did.

    A few may agree by chance, so theirs must be a power of ten.
    """
    digits = np.log10(row_sums(_unlog(cells, scale)))
    expected = np.round(digits) if len(digits) < _FEW_ROWS else digits[0]
    return float(np.abs(digits - expected).max(initial=0) / 2e-3)


def _lowest_steps(cells: Matrix) -> Array:
    """The two lowest values of each cell in which they repeat, as counts of 1 and 2 do."""
    steps = []
    for entries in np.split(cells.data, cells.indptr[1:-1]):
        levels, repeats = np.unique(entries[entries > 0], return_counts=True)
        if len(levels) > 1 and repeats[0] > 1:
            steps.append(levels[:2])
    return np.reshape(steps, (-1, 2))


def _misstep(steps: Array, scale: Scale) -> float:
    """Below 1 if undoing `scale` makes a typical cell's second value twice its first.

    This holds where totals differ: after size factors, or once some genes were dropped.
    """
    counts = _unlog(steps, scale)
    return (
        float(np.median(np.abs(counts[:, 1] / counts[:, 0] - 2)) / 1e-2) if len(steps) else np.inf
    )


def _best_base(misfit: Callable[[Scale], float]) -> Scale:
    def logarithms(base: float) -> Scale:
        return Scale(f"log-normalised values (base {base:.3g})", base)

    def capped(base: float) -> float:
        return min(misfit(logarithms(base)), np.finfo(np.float32).max.item())

    nearest = int(np.argmin([capped(base) for base in _BASES_TRIED]))
    bounds = _BASES_TRIED[np.clip([nearest - 1, nearest + 1], 0, len(_BASES_TRIED) - 1)]
    return logarithms(float(minimize_scalar(capped, bounds=bounds, method="bounded").x))
