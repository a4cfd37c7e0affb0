"""Whether a table holds expression values, and what has been done to them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar

from nearfold.kernels import entry_signs
from nearfold.linalg import gaps_as_zeros, row_sums, stored, with_entries
from nearfold.prepare.excerpt import Excerpt
from nearfold.runtime import Array, Matrix, frozen
from nearfold.tables import Table

# The base-2 logarithm of a billion. No normalised value's logarithm is larger.
_LARGEST_LOG = 30
# Enough cells to see what their totals have in common.
SAMPLE_ROWS, _FEW_ROWS = 200, 10
# Counts are told from other measurements in a table of this many genes, or this many unnamed
# features. From the third number up, cells by genes are expression data unless they have a limit.
_FEWEST_GENES, _FEWEST_COUNTED, _SURELY_GENES = 20, 100, 500
# Counts thin out upwards, where pixels and scores pile up against their limit.
_MOST_IN_UPPER_HALF, _MOST_AT_LIMIT = 0.05, 0.1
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


def expression_scale(table: Table) -> Scale | None:
    """None unless the values look like expression data. Cytometry and the like are tables."""
    width = table.values.shape[1]
    least = _FEWEST_GENES if table.holds_cells else _FEWEST_COUNTED
    if width < least or table.categories or table.is_embedding:
        return None
    scale = detect_scale([table])
    sample = sparse.csr_matrix(gaps_as_zeros(_sample(table.values)))
    entries = sample.data[sample.data != 0]
    if table.holds_cells and width >= _SURELY_GENES:
        # Peaks that are open or not are all at the limit, and are still relative to a depth.
        at_limit = np.mean(entries == entries.max()) if len(entries) else 0
        return None if _MOST_AT_LIMIT < at_limit < 1 and scale != SCALED else scale
    if scale == SCALED or not len(entries):
        return None
    filled = len(entries) / sample.shape[0] / width
    counts = unlog(entries.astype(np.float64), scale)
    thins_out = np.mean(counts > counts.max() / 2) < _MOST_IN_UPPER_HALF
    # Fractions that no test has traced back to counts could be anything that is never negative.
    is_traced = scale == COUNTS or (scale.log_base is not None and scale != GUESSED)
    if table.holds_cells:
        is_panel = width >= _FEWEST_COUNTED and filled < 0.9
        return scale if thins_out and (is_traced or is_panel) else None
    return scale if thins_out and is_traced and filled < 0.5 else None


def detect_scale(chunks: Iterable[Table], known: Array | None = None) -> Scale:
    """Tell counts from normalised, log-normalised and scaled values, by all of a table's rows.

    If the chunks are a sample, the `value_signs` of the whole are `known`.
    """
    signs, excerpt, last = np.zeros(3, bool) if known is None else known.copy(), None, None
    for table in chunks:
        signs |= value_signs(table.values)
        # The last chunk is sampled only if the signs leave a doubt.
        excerpt, last = None if last is None else _with_rows_of(last, excerpt), table
    assert last is not None
    has_negatives, has_fractions, has_large = signs
    if has_negatives:
        return SCALED
    if not has_fractions:
        return COUNTS
    return LINEAR if has_large else _scale_of_fractions(_with_rows_of(last, excerpt).values)


def _with_rows_of(table: Table, excerpt: Excerpt | None) -> Excerpt:
    own = Excerpt.of(table.values, table.ids, SAMPLE_ROWS)
    return own if excerpt is None else excerpt + own


def value_signs(values: Matrix) -> Array:
    """Whether any value is negative, a fraction, and too large to be a logarithm."""
    return np.array(entry_signs(frozen(stored(values).ravel("K"), values.dtype), _LARGEST_LOG))


def _scale_of_fractions(sample: Matrix) -> Scale:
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


def contrast(counts: Matrix) -> float:
    """How far a typical cell's top gene stands above its other detected genes, as a logarithm."""
    sample = _sample(counts)
    is_filled, sums = np.diff(sample.indptr) > 0, row_sums(sample)
    if not is_filled.any():
        return 0.0
    peaks = np.maximum.reduceat(sample.data, sample.indptr[:-1][is_filled])
    return float(np.median(np.log(peaks * np.diff(sample.indptr)[is_filled] / sums[is_filled])))


def _sample(values: Matrix) -> Matrix:
    return values[:: -(-values.shape[0] // SAMPLE_ROWS)]


def unlog(values: Matrix, scale: Scale) -> Matrix:
    """The counts, or multiples of them, that `values` on this scale stand for."""
    if scale.log_base is None:
        return values
    return with_entries(values, np.expm1(stored(values) * float(np.log(scale.log_base))))


def _unevenness(cells: Matrix, scale: Scale) -> float:
    """Below 1 if undoing `scale` gives the cells one total, as normalising did.

    A few may agree by chance, so theirs must be a power of ten.
    """
    digits = np.log10(row_sums(unlog(cells, scale)))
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
    counts = unlog(steps, scale)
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
