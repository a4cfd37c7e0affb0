"""The magnitude, means and scatter of data, accurate at any offset and scale."""

import math

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from nearfold.linalg.deviations import Deviations, add_up
from nearfold.runtime import Array, Matrix, block_rows, dense, map_blocks


def in_safe_units(X: Matrix, estimator_name: str) -> tuple[Matrix, float]:
    """`X / unit` and `unit`: 1, or else a power of two that keeps fourth powers within float64.

    The same pass refuses NaN and infinity, in scikit-learn's words.
    """
    values = X.data[:, None] if sparse.issparse(X) else X.T if X.flags.f_contiguous else X
    size = block_rows(values.itemsize * values.shape[1])
    # A sum of squares is the quickest pass that there is, and it clears nearly all data.
    squares = map_blocks(lambda rows: float(np.vdot(values[rows], values[rows])), len(values), size)
    if 1e-80 < sum(squares) < 1e80:
        return X, 1.0
    peak = float(max(values.max(initial=0), -values.min(initial=0)))
    if not math.isfinite(peak):
        assert_all_finite(X, estimator_name=estimator_name, input_name="X")
    if peak == 0 or 1e-40 < peak < 1e40:
        return X, 1.0
    unit = power_of_two(peak)
    return X.astype(np.float64, copy=False) / unit, unit


def power_of_two(peak: float) -> float:
    """The greatest not above `peak`, and never a denormal. Dividing by it rounds nothing."""
    return float(2.0 ** max(math.frexp(peak)[1] - 1, -1022))


def column_means(X: Matrix) -> Array:
    """Means in float64. That of a constant column is its value exactly."""
    n_rows = X.shape[0]
    if sparse.issparse(X):
        rough = X.T @ np.ones(n_rows) / n_rows
        shifted, rest = centre_crowded_columns(X, rough)
        return np.asarray(rough + (shifted.T @ np.ones(n_rows) / n_rows - rest))
    first = X[0].astype(np.float64)
    sums = Deviations(X, first).each_block(lambda block, _: np.ones(len(block)) @ block)
    return np.asarray(first + add_up(sums) / n_rows)


def means_and_scatter(X: Matrix) -> tuple[Array, Array]:
    """The column means, and the sums of products of the deviations from them, in one pass."""
    n_rows = X.shape[0]
    sample = dense(X[:: 1 + n_rows // 256]).astype(np.float64)
    # Sums about a point this near the mean lose nothing when they are moved onto it.
    shift = sample[0] + (sample - sample[0]).sum(axis=0) / len(sample)

    def products_then_sums(block: Array, _: slice) -> Array:
        moments = np.empty((len(shift) + 1, len(shift)))
        np.matmul(block.T, block, out=moments[:-1])
        moments[-1] = np.ones(len(block)) @ block
        return moments

    moments = add_up(Deviations(X, shift).each_square(products_then_sums))
    scatter, residue = moments[:-1], moments[-1] / n_rows
    scatter -= moments[-1][:, None] * residue
    return shift + residue, scatter


def group_means(X: Matrix, groups: Array) -> Array:
    """A row of means for each group, numbered from 0. Exact where a group's rows agree."""
    return group_means_and_residues(X, groups)[0]


def group_means_and_residues(X: Matrix, groups: Array) -> tuple[Array, Array]:
    """The groups' means, and what rounding them at a large offset has left out."""
    counts = np.bincount(groups)
    members = np.empty(len(counts), np.intp)
    members[groups] = np.arange(len(groups))
    anchors = dense(X[members]).astype(np.float64)

    def group_sums(block: Array, rows: slice) -> Array:
        size = len(block)
        # Building a sparse matrix takes longer than a small dense product.
        if len(counts) * block.size < 10**6:
            return np.asarray((groups[rows] == np.arange(len(counts))[:, None]) @ block)
        entries = np.ones(size), groups[rows], np.arange(size + 1)
        return np.asarray(sparse.csc_array(entries, shape=(len(counts), size)) @ block)

    sums = Deviations(X, anchors, groups).each_block(group_sums, min_rows=max(16, len(counts)))
    offsets = add_up(sums) / counts[:, None]
    means = anchors + offsets
    return means, (anchors - means) + offsets


def centre_crowded_columns(X: Matrix, means: Array) -> tuple[Matrix, Array]:
    """Subtract `means` from sparse columns that are nearly full; also return the means left over.

    Only such a column can have a mean far above its spread, so the other means can be taken off
    after a product without losing digits.
    """
    X = X.tocsr()
    n_rows, n_columns = X.shape
    pattern = sparse.csr_array((np.ones(X.nnz, np.float32), X.indices, X.indptr), shape=X.shape)
    crowded = np.flatnonzero(pattern.T @ np.ones(n_rows, np.float32) > min(0.9 * n_rows, 2**23))
    if not len(crowded):
        return X, means
    starts = np.arange(n_rows + 1) * len(crowded)
    entries = np.tile(means[crowded], n_rows), np.tile(crowded, n_rows), starts
    rest = means.copy()
    rest[crowded] = 0
    return X - sparse.csr_array(entries, shape=(n_rows, n_columns)), rest
