"""The leading singular values and axes of centred data, by whichever exact route is cheapest.

Every route works on the shorter side of the data, so wide data is handled as its transpose.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfold.errors import argument_name, names_flags
from nearfold.linalg.deviations import Deviations
from nearfold.linalg.eigen import orient, scatter_root, top_eigenpairs
from nearfold.linalg.lanczos import Operator, lanczos, suits_lanczos
from nearfold.linalg.moments import centre_crowded_columns, column_means, means_and_scatter
from nearfold.runtime import Array, Matrix, require_memory, serial_blas

# A scatter matrix holds its eigenvalues to about 1e-16 of the largest. One above this share of the
# largest thus has nine good digits.
_RESOLVED = 1e-7
# After a call, BLAS's threads spin for a tenth of a second and slow the pool's. So they stay asleep
# during an iteration, and for matrices that are large enough to wake them but too small to gain.
_SERIAL_SIZES = range(25, 400)
_EPSILON = float(np.finfo(np.float64).eps)

# How many axes to keep: a number, or a rule that reads the whole spectrum of sums of squares.
Count = int | Callable[[Array], int]


class Spectrum(NamedTuple):
    squares: Array  # the sum of squares along each kept axis, falling
    axes: Array  # as columns
    remainder: float  # the sum of squares that they leave


def principal_axes(X: Matrix, count: Count, by_svd: bool = False) -> tuple[Array, Spectrum]:
    """The means of X and its leading axes. `by_svd` skips the routes that square the data."""
    wide = X.shape[0] < X.shape[1]
    if by_svd:
        means, spectrum = column_means(X), None
    elif isinstance(count, int) and _iterating_is_cheaper(X, count):
        means = column_means(X)
        with serial_blas():
            spectrum = _by_iteration(X, means, count, wide)
    else:
        means, spectrum = _by_scatter(X, count, wide)

    squares, axes, remainder = _denoised(spectrum or _by_svd(_tall(X, means), count), *X.shape)
    if wide:
        axes = _feature_axes(X, means, axes, squares)
    return means, Spectrum(squares, orient(axes), remainder)


def axes_of_scatter(scatter: Array, n_rows: int, count: Count) -> Spectrum:
    """The leading axes of rows that are known only by their scatter about the mean."""
    rule = count if isinstance(count, int) else lambda squares: count(squares[:n_rows])
    rank = min(n_rows - 1, int(np.count_nonzero(scatter.diagonal())))
    spectrum = _resolved(scatter, rule, rank) or _of_factor(
        scatter_root(scatter, np.sqrt(scatter.diagonal().clip(0))), rule
    )
    squares, axes, remainder = _denoised(spectrum, n_rows, len(scatter))
    return Spectrum(squares, orient(axes), remainder)


def _denoised(spectrum: Spectrum, n_rows: int, n_columns: int) -> Spectrum:
    squares, axes, remainder = spectrum
    # What the rounding of the arithmetic alone could produce is no variance at all.
    noise = (4 * _EPSILON) ** 2 * min(n_rows, n_columns) * (squares.sum() + remainder)
    squares = np.where(squares > noise, squares, 0.0)
    # Centring leaves n rows with n - 1 directions.
    squares[n_rows - 1 :] = 0
    if remainder <= noise or len(squares) >= n_rows - 1:
        remainder = 0.0
    return Spectrum(squares, axes, remainder)


def _tall(X: Matrix, means: Array) -> Deviations:
    deviations = Deviations(X, means)
    return deviations.transpose() if X.shape[0] < X.shape[1] else deviations


def _iterating_is_cheaper(X: Matrix, count: int) -> bool:
    short, long = sorted(X.shape)
    if count == 0 or not suits_lanczos(short, count):
        return False
    # Costs are in multiplications of a dense matrix product. One pass over an entry takes about
    # as long as a hundred, and the passes needed grow with the count.
    entries = 1.5 * X.nnz if sparse.issparse(X) else short * long
    return bool(100 * (30 + count) * entries + 1e10 < long * short**2)


def _by_scatter(X: Matrix, count: Count, wide: bool) -> tuple[Array, Spectrum | None]:
    size = min(X.shape)
    few = isinstance(count, int) and suits_lanczos(size, count)
    _require_squares(X, 3 if few else 5)
    if wide:
        means = column_means(X)
        scatter = _tall(X, means).scatter()
    else:
        means, scatter = means_and_scatter(X)
    # Directions known to be empty need no resolving: those of constant columns, or the one that
    # centring takes from wide data.
    rank = size - 1 if wide else int(np.count_nonzero(scatter.diagonal()))
    return means, _resolved(scatter, count, rank)


def _resolved(scatter: Array, count: Count, rank: int) -> Spectrum | None:
    """The spectrum, unless the scatter matrix cannot resolve a variance in it."""
    size = len(scatter)
    with serial_blas() if size in _SERIAL_SIZES else nullcontext():
        squares, axes = top_eigenpairs(scatter, max(1, count) if isinstance(count, int) else size)
    limit = _RESOLVED * squares[0]
    if not isinstance(count, int):
        count = count(np.maximum(squares, 0))
    remainder = float(np.trace(scatter) - squares[:count].sum())
    if np.any(squares[: min(count, rank)] <= limit) or (count < rank and remainder <= limit):
        return None
    squares[rank:] = 0
    return Spectrum(squares[:count], axes[:, :count], remainder if count < rank else 0.0)


def _by_svd(tall: Deviations, count: Count) -> Spectrum:
    _require_squares(tall.X, 8 + 3 * min(4, tall.shape[0] / tall.shape[1]))
    return _of_factor(tall.triangle(), count)


def _of_factor(factor: Array, count: Count) -> Spectrum:
    _, lengths, axes = np.linalg.svd(factor)
    squares = lengths**2
    count = count if isinstance(count, int) else count(squares)
    return Spectrum(squares[:count], axes[:count].T, float(squares[count:].sum()))


def _by_iteration(X: Matrix, means: Array, count: int, wide: bool) -> Spectrum:
    scatter_times, total = _scatter_operator(X, means, wide)
    size = min(X.shape)
    squares, axes = np.empty(0), np.empty((size, 0))

    def outside_found_axes(block: Array) -> Array:
        image = scatter_times(block - axes @ (axes.T @ block))
        return np.asarray(image - axes @ (axes.T @ image))

    # With the larger axes projected out, the operator resolves those that they drowned.
    while len(squares) < count:
        values, vectors = lanczos(outside_found_axes, size, count - len(squares))
        if values[0] > _EPSILON**2 * size * total:
            resolved = values > _RESOLVED * values[0]
            values, vectors = values[resolved], vectors[:, resolved]
        squares = np.concatenate([squares, values])
        axes = np.linalg.qr(np.hstack([axes, vectors]))[0]

    remainder = total - float(squares.sum())
    if remainder <= _RESOLVED * total:
        tall = _tall(X, means)
        leftovers = tall.each_block(lambda block, _: np.sum((block - block @ axes @ axes.T) ** 2))
        remainder = float(sum(leftovers))
    return Spectrum(squares, axes, remainder)


def _scatter_operator(X: Matrix, means: Array, wide: bool) -> tuple[Operator, float]:
    if sparse.issparse(X):
        # Imported here because it loads Numba, which nothing else in a PCA waits for.
        from nearfold.linalg.sparse_scatter import sparse_scatter

        return sparse_scatter(X, means, wide)
    tall = _tall(X, means)
    return tall.scatter_times, float(tall.column_squares().sum())


def _feature_axes(X: Matrix, means: Array, row_axes: Array, squares: Array) -> Array:
    """Turn the left singular vectors into the right ones."""
    require_memory(
        32 * X.shape[1] * len(squares),
        f"Keeping {len(squares):,} components of {X.shape[1]:,} features",
        f"Pass a smaller {argument_name('n_components')}.",
    )
    if sparse.issparse(X):
        shifted, rest = centre_crowded_columns(X, means)
        axes = shifted.T @ row_axes - np.outer(rest, row_axes.sum(axis=0))
    else:
        axes = Deviations(X, means).transpose().times(row_axes)
    if len(squares) and squares[-1] > 1e-4 * squares[0]:
        return np.asarray(axes / np.linalg.norm(axes, axis=0))
    # Short axes have picked up some of the long ones, and empty ones have no direction yet.
    return np.linalg.qr(axes)[0]


def _require_squares(X: Matrix, copies: float) -> None:
    n_rows, n_columns = X.shape
    require_memory(
        8 * copies * min(X.shape) ** 2,
        f"Decomposing {n_rows:,} rows of {n_columns:,} features",
        f"Pass a small whole number as {argument_name('n_components')}"
        + ("." if names_flags() else ', with svd_solver="auto".'),
    )
