"""What multidimensional scaling is asked to fit, and the places that it starts from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_array

from nearfold.errors import InputError, argument
from nearfold.kernels import with_detours
from nearfold.linalg import as_kernel, embed_exactly
from nearfold.methods.routines.dissimilarity import check_distances, check_symmetric
from nearfold.methods.routines.landmarks import choose_landmarks
from nearfold.runtime import Array, frozen, map_blocks

# How many rows get their unknown dissimilarities filled in for a start.
_PIVOTS = 100
_BLOCK_ROWS = 256


class Problem(NamedTuple):
    """The pairs of distinct rows, each row standing for all its copies."""

    matrix: Array  # NaN for each pair that is unknown or has no weight
    weights: Array  # square, or one row of masses whose products are the weights
    total: float  # the weight of all pairs, those of copies included
    first: Array  # the row that each distinct row came from
    copies: Array  # the distinct row that each row became


def check_dissimilarities(matrix: Array) -> None:
    """Refuse what cannot be dissimilarities, of which some may be missing."""
    if np.isnan(matrix.max()):
        matrix = np.nan_to_num(mirrored(matrix) if len(matrix) == matrix.shape[1] else matrix)
    check_distances(matrix)


def mirrored(matrix: Array) -> Array:
    """A square matrix in which a pair given on one side of the diagonal is known on both."""
    return np.where(np.isnan(matrix), matrix.T, matrix) if np.isnan(matrix.max()) else matrix


def check_start(init: ArrayLike, n_rows: int) -> Array:
    start: Array = check_array(init, dtype=np.float64, input_name="init")
    if len(start) != n_rows:
        raise InputError(f"init matrix should be of shape {n_rows, start.shape[1]}.")
    return start


def check_weights(weights: ArrayLike, n_rows: int) -> tuple[Array, float]:
    """Pair weights as shares of the greatest, and that greatest. The diagonal is ignored."""
    shares = check_array(
        weights, dtype=np.float64, copy=True, ensure_all_finite=False, input_name="weights"
    )
    if shares.shape != (n_rows, n_rows):
        raise InputError(
            f"weights has shape {shares.shape}. Give one for each pair of rows, in a {n_rows:,} by "
            f"{n_rows:,} matrix."
        )
    np.fill_diagonal(shares, 0)
    if not (shares.min() >= 0 and shares.max() < np.inf):
        raise InputError("weights must be finite and not negative. Give 0 to leave a pair out.")
    greatest = check_symmetric(shares, "weights")[1] or 1.0
    shares /= greatest
    return shares, greatest


def pose(matrix: Array, weights: Array | None, originals: Array) -> Problem:
    """Merge identical rows and weigh unknown pairs as 0. `matrix` is overwritten."""
    _, first, copies = np.unique(originals, return_index=True, return_inverse=True)
    size, distinct = len(matrix), len(first)
    np.fill_diagonal(matrix, 0)
    if weights is None and not np.isnan(matrix.max()):
        weights, total = np.bincount(copies)[None].astype(np.float64), size * (size - 1) / 2
    else:
        weights = np.where(np.isnan(matrix), 0.0, 1.0 if weights is None else weights)
        np.fill_diagonal(weights, 0)
        total = float(weights.sum()) / 2
        if distinct < size:
            merge = sparse.csr_array((np.ones(size), (copies, np.arange(size))))
            weights = merge @ (merge @ weights).T
        weights = np.minimum(weights, weights.T)
        np.fill_diagonal(weights, 0)
    if distinct < size:
        matrix = matrix[np.ix_(first, first)]
    if len(weights) > 1:
        matrix[weights == 0] = np.nan
        np.fill_diagonal(matrix, 0)
        _require_links(matrix, first, copies)
    return Problem(matrix, weights, total, first, copies)


def classical_start(problem: Problem, count: int) -> Array:
    """The classical solution. With unknown pairs, that of some rows completed by detours."""
    matrix, copies = problem.matrix, problem.copies
    if np.isnan(matrix.max()):
        pivots = choose_landmarks(len(matrix), min(len(matrix), max(_PIVOTS, 4 * count)))
        rows = map_blocks(lambda at: with_detours(frozen(matrix), pivots[at][0]), len(pivots), 1)
        kernel = as_kernel(np.transpose(rows))
        fit = embed_exactly((kernel[pivots] + kernel[pivots].T) / 2, count)
        return fit.placement.place(kernel)
    kernel = np.empty((len(copies), len(copies)))

    def fill(at: slice) -> None:
        # Copies weigh in the classical solution as they do in the stress.
        rows = matrix[at] if len(copies) == len(matrix) else matrix[np.ix_(copies[at], copies)]
        as_kernel(rows, out=kernel[at])

    map_blocks(fill, len(kernel), _BLOCK_ROWS)
    return np.asarray(embed_exactly(kernel, count).coordinates[problem.first])


def parted(start: Array) -> Array:
    """A start about the origin and of unit size, in which no two rows coincide."""
    points = start - start[0]
    points /= np.abs(points).max() or 1
    # Nothing would ever push apart rows that coincide, as no direction is better than another.
    _, places, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    shared = counts[places.ravel()] > 1
    points[shared] += np.random.RandomState(0).normal(0, 1e-6, points[shared].shape)
    return np.asarray(points - points.mean(axis=0))


def _require_links(matrix: Array, first: Array, copies: Array) -> None:
    cut_off = np.isinf(with_detours(frozen(matrix), 0))
    if cut_off.any():
        raise InputError(
            f"No chain of known, weighted pairs links row {first[cut_off][0]} to row 0: "
            f"{cut_off[copies].sum():,} of {len(copies):,} fitted rows are cut off from it. Give "
            "a pair that joins the groups, embed each on its own, or pass "
            f"{argument('n_landmarks', None)}."
        )
