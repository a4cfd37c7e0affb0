"""Weighted ridge regression with an intercept, on dense or CSR rows of any shape."""

import warnings

import numpy as np
from scipy import linalg, sparse

from nearfold.errors import InputError, NearfoldWarning, argument_name
from nearfold.kernels import LANES
from nearfold.linalg.entries import column_spreads, scale_rows, stored
from nearfold.linalg.lanczos import Operator
from nearfold.linalg.moments import centre_crowded_columns
from nearfold.linalg.sparse_scatter import uncentred_scatter
from nearfold.runtime import (
    Array,
    Matrix,
    block_rows,
    dense,
    iter_blocks,
    progress,
    require_memory,
    serial_blas,
    slices,
)

_TITLE = "Fitting the ridge space"
# A Gram matrix with the first side is always quick, and one with the second takes 0.5 GB.
_QUICK_GRAM, _LARGEST_GRAM = 1_000, 8_000
# Conjugate gradients stop once the residual has lost this many digits.
_DIGITS = 5
_MOST_STEPS, _USUAL_STEPS = 500, 25
# How many multiplications a dense matrix product does in the time that a sparse one does one.
_DENSE_ADVANTAGE = 6
_ENTRIES_PER_BLOCK = 500_000
_MOST_PIECES, _LEAST_PIECE = 16, 2_000_000


def solve_ridge(
    rows: Matrix, targets: Array, weights: Array, penalty: float
) -> tuple[Array, Array]:
    """The W and b that minimise Σ weight · |target − row W − b|² + penalty · |W|²."""
    shares = weights / weights.sum()
    centre, level = rows.T @ shares, shares @ targets
    short, long = sorted(rows.shape)
    direct_cost = short**2 * (long / 2 + short / 6)
    width = targets.shape[1]
    if sparse.issparse(rows):
        width = _DENSE_ADVANTAGE * LANES * -(-width // LANES)
    step_cost = 2 * stored(rows).size * width
    is_slow = short > _QUICK_GRAM and _USUAL_STEPS * step_cost < direct_cost
    solve = _solve_iteratively if is_slow or short > _LARGEST_GRAM else _solve_directly
    coefficients = solve(rows, centre, targets - level, weights, penalty)
    return coefficients, level - centre @ coefficients


def inverse_root(matrix: Array) -> Array:
    """The triangle R for which `R.T @ R` is the inverse of this positive definite matrix."""
    lower = np.linalg.cholesky(matrix)
    return np.asarray(linalg.lapack.dtrtri(lower.T, lower=False, overwrite_c=True)[0].T)


def _solve_directly(
    rows: Matrix, centre: Array, targets: Array, weights: Array, penalty: float
) -> Array:
    """Factor the Gram matrix of the shorter side. `targets` are centred."""
    roots = np.sqrt(weights)[:, None]
    short, long = sorted(rows.shape)
    is_tall = rows.shape[0] == long
    lines = rows if is_tall else rows.T.tocsr() if sparse.issparse(rows) else rows.T
    gram = np.zeros((short, short), order="F")
    size = block_rows(8 * short)
    with progress(_TITLE, long) as advance:
        for at in slices(long, size):
            block = dense(lines[at])
            block = (
                (block - centre) * roots[at] if is_tall else (block - centre[at, None]) * roots.T
            )
            gram = linalg.blas.dsyrk(1.0, block.T, beta=1.0, c=gram, overwrite_c=True)
            advance(len(block))
    gram[np.diag_indices(short)] += penalty
    try:
        factor = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise InputError(
            f"The ridge space has no solution. Use a larger {argument_name('penalty')}."
        ) from None

    def correlate(per_row: Array) -> Array:
        weighted = roots * per_row
        return np.asarray(rows.T @ weighted - np.outer(centre, weighted.sum(axis=0)))

    if is_tall:
        return np.asarray(linalg.cho_solve(factor, correlate(roots * targets), check_finite=False))
    return correlate(linalg.cho_solve(factor, roots * targets, check_finite=False))


def _solve_iteratively(
    rows: Matrix, centre: Array, targets: Array, weights: Array, penalty: float
) -> Array:
    """Block conjugate gradients. `targets` are centred."""
    residual = np.asarray(rows.T @ (weights[:, None] * targets))
    weighted_scatter = _sparse_scatter if sparse.issparse(rows) else _dense_scatter
    scatter = weighted_scatter(rows, centre, weights)
    # Evening out the columns' spreads halves the steps for tall rows, and adds to them for wide.
    diagonal = np.full((rows.shape[1], 1), float(penalty))
    if rows.shape[0] > rows.shape[1]:
        sample = rows[:: max(1, stored(rows).size // _LEAST_PIECE)]
        diagonal[:, 0] += weights.sum() * column_spreads(sample) ** 2
    solution, step = np.zeros_like(residual), residual / diagonal
    start_size, digits_gained = np.linalg.norm(residual), 0
    # Between its small products here, BLAS's idle threads would spin on the scatter's cores.
    with progress(_TITLE, _DIGITS) as advance, serial_blas():
        for _ in range(_MOST_STEPS):
            left = np.linalg.norm(residual)
            if left <= start_size * 10.0**-_DIGITS:
                advance(_DIGITS - digits_gained)
                return solution
            digits = max(digits_gained, int(np.log10(start_size / left)))
            advance(digits - digits_gained)
            digits_gained = digits
            # Class indicators sum to one, so their directions are dependent: keep a basis only.
            basis, sizes, _ = np.linalg.svd(step, full_matrices=False)
            directions = np.ascontiguousarray(basis[:, sizes > 1e-9 * sizes[0]])
            pulled = scatter(directions) + penalty * directions
            curvature = directions.T @ pulled
            lengths = np.linalg.solve(curvature, directions.T @ residual)
            solution += directions @ lengths
            residual = residual - pulled @ lengths
            step = residual / diagonal
            step -= directions @ np.linalg.solve(curvature, pulled.T @ step)
    warnings.warn(
        f"The ridge space had not settled after {_MOST_STEPS} steps. "
        f"Use a larger {argument_name('penalty')}.",
        NearfoldWarning,
        stacklevel=2,
    )
    return solution


def _sparse_scatter(rows: Matrix, centre: Array, weights: Array) -> Operator:
    """A sum over a few pieces, so that the copies made on the way are only a piece's size."""
    require_memory(12 * rows.nnz, f"Arranging {rows.nnz:,} entries", "Use fewer rows.")
    size = max(_LEAST_PIECE, rows.nnz // _MOST_PIECES)
    blocks = slices(rows.shape[0], max(1, size * rows.shape[0] // max(1, rows.nnz)))
    pieces = [_piece_scatter(rows[at], centre, weights[at]) for at in blocks]
    return lambda block: np.asarray(sum(piece(block) for piece in pieces))


def _piece_scatter(rows: Matrix, centre: Array, weights: Array) -> Operator:
    """The plain scatter of the weighted rows, moved from the origin to the weighted centre."""
    precision = np.result_type(rows.dtype, np.float32)
    rows, centre = centre_crowded_columns(rows, centre)
    weighted = scale_rows(rows, np.sqrt(weights)).astype(precision, copy=False)
    scatter = uncentred_scatter(weighted)
    shifts = np.column_stack([rows.T @ weights, centre])
    mixing = np.array([[0, -1], [-1, weights.sum()]])
    return lambda block: scatter(block) + shifts @ (mixing @ (shifts.T @ block))


def _dense_scatter(rows: Array, centre: Array, weights: Array) -> Operator:
    size = max(1, _ENTRIES_PER_BLOCK // rows.shape[1])

    def apply(block: Array) -> Array:
        shift = centre @ block

        def part(at: slice) -> Array:
            # Weighted, centred scores sum to zero, so the second product needs no centring.
            return np.asarray(rows[at].T @ (weights[at, None] * (rows[at] @ block - shift)))

        return np.asarray(sum(iter_blocks(part, len(rows), size)))

    return apply
