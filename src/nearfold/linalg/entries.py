"""Operations that dense and CSR matrices spell differently. None changes its argument."""

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from nearfold.runtime import Array, Matrix, dense, slices

# Squares of values within two to this power, either way, add up safely even in float32.
_SAFE_POWER = 40
_ENTRIES_AT_ONCE = 2**16


def stored(values: Matrix) -> Array:
    """The entries that take up memory: all of them, or those of a sparse matrix's pattern."""
    entries: Array = values.data if sparse.issparse(values) else values
    return entries


def with_entries(values: Matrix, entries: Array) -> Matrix:
    """A matrix like `values` that stores `entries` in their place."""
    if not sparse.issparse(values):
        return entries
    return sparse.csr_matrix((entries, values.indices, values.indptr), shape=values.shape)


def stack(blocks: list[Matrix]) -> Matrix:
    """The rows of each block in turn."""
    return sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.vstack(blocks)


def by_column(values: Matrix, per_column: Array) -> Array:
    """One number a column, lined up with `stored(values)`."""
    return per_column[values.indices] if sparse.issparse(values) else per_column


def scale_columns(values: Matrix, factors: Array) -> Matrix:
    return with_entries(values, stored(values) * by_column(values, factors))


def scale_rows(values: Matrix, factors: Array) -> Matrix:
    is_sparse = sparse.issparse(values)
    lined_up = np.repeat(factors, np.diff(values.indptr)) if is_sparse else factors[:, None]
    return with_entries(values, stored(values) * lined_up)


def squares(values: Matrix) -> Matrix:
    return with_entries(values, np.square(stored(values), dtype=np.float64))


def row_sums(values: Matrix) -> Array:
    """Each row's total, without its missing values."""
    return np.asarray(gaps_as_zeros(values).sum(axis=1, dtype=np.float64)).ravel()


def unit_rows(values: Matrix) -> Matrix:
    return scale_rows(values, reciprocal(np.sqrt(row_sums(squares(values)))))


def shares_of(amounts: Array) -> Array:
    """Each one's part of their sum, or zeros if that is 0."""
    return np.asarray(amounts / (amounts.sum() or 1))


def reciprocal(numbers: Array) -> Array:
    """1 / x, and 0 for 0."""
    inverse: Array = np.divide(1.0, numbers, out=np.zeros(numbers.shape), where=numbers != 0)
    return inverse


def observed_means(values: Matrix) -> Array:
    """Each column's mean without its missing values, or 0 if it has no others."""
    values, units, _ = _in_own_units(values)
    if sparse.issparse(values):
        return np.asarray(np.nan_to_num(mean_variance_axis(values, axis=0)[0]) * units)
    present = ~np.isnan(values)
    totals = values.sum(axis=0, dtype=np.float64, where=present)
    return np.asarray(totals / np.maximum(present.sum(axis=0), 1) * units)


def column_spreads(values: Matrix) -> Array:
    """Each column's standard deviation: exactly 0 if it is constant, despite rounding."""
    values, units, is_constant = _in_own_units(values)
    if sparse.issparse(values):
        spreads = np.sqrt(mean_variance_axis(values, axis=0)[1], dtype=np.float64)
    else:
        spreads = values.std(axis=0, dtype=np.float64)
    return np.where(is_constant, 0.0, spreads * units)


def column_ranges(values: Matrix) -> tuple[Array, Array]:
    """Each column's lowest and highest value."""
    if not sparse.issparse(values):
        return np.fmin.reduce(values), np.fmax.reduce(values)
    lowest, highest = np.full((2, values.shape[1]), np.nan, np.result_type(values.dtype, "f4"))
    counts = np.zeros(values.shape[1], np.intp)
    for at in runs(values.nnz):
        columns = values.indices[at].astype(np.intp)
        np.fmin.at(lowest, columns, values.data[at])
        np.fmax.at(highest, columns, values.data[at])
        counts += np.bincount(columns, minlength=len(counts))
    zeros = np.where(counts < values.shape[0], 0, np.nan).astype(lowest.dtype)
    return np.fmin(lowest, zeros), np.fmax(highest, zeros)


def runs(n_entries: int) -> list[slice]:
    """Slices short enough that what is made of each stays in the cache."""
    return slices(n_entries, _ENTRIES_AT_ONCE)


def _in_own_units(values: Matrix) -> tuple[Matrix, Array, Array]:
    """The columns over units in which squares stay in range; the units; and which are constant."""
    lowest, highest = column_ranges(values)
    powers = np.frexp(np.nan_to_num(np.maximum(-lowest, highest)))[1]
    units = np.ldexp(1.0, np.where(np.abs(powers) > _SAFE_POWER, powers - 1, 0))
    if (units != 1).any():
        values = with_entries(values, stored(values) / by_column(values, units))
    return values, units, lowest == highest


def gaps_as_zeros(values: Matrix) -> Matrix:
    return with_entries(values, np.nan_to_num(stored(values))) if count_missing(values) else values


def count_missing(values: Matrix) -> int:
    return int(np.count_nonzero(np.isnan(stored(values))))


def blank_rows(values: Matrix) -> Array:
    """Whether each row is missing in every column."""
    gaps = with_entries(values, np.isnan(stored(values)))
    return np.asarray(np.asarray(gaps.sum(axis=1)).ravel() == values.shape[1])


def row_peaks(values: Matrix) -> Array:
    """Each row's largest value."""
    return dense(values.max(axis=1)).ravel()
