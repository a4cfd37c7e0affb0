"""The steps that kernel PCA and classical MDS share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearfold.errors import InputError
from nearfold.linalg import (
    Axes,
    Placement,
    Triangle,
    from_scores,
    in_safe_units,
    padded,
    principal_axes,
    project,
    without_rounding,
)
from nearfold.runtime import Array, Matrix, block_rows, map_blocks

# Gives the kernel, or the distances, of some rows with a fixed set of others.
Comparison = Callable[[Matrix], Array]

# The exact methods hold 400 MB at this many rows.
EXACT_ROWS = 10_000


def embed_linearly(X: Matrix, count: int) -> Axes:
    """The axes of the linear kernel, which are PCA's. Rows are placed by `project`."""
    scaled, unit = in_safe_units(X, "PCA")
    means, (squares, axes, _) = principal_axes(scaled, min(count, *X.shape))
    # An axis no longer than the rounding of its features is no axis.
    feature_squares = axes**2 @ squares + X.shape[0] * means**2
    axes = axes[:, squares > np.finfo(X.dtype).eps ** 2 * (feature_squares @ axes**2) / 4]
    axes = padded(axes[:, : np.count_nonzero(squares)], count)
    fit = from_scores(project(scaled, means, axes), Placement(means * unit, axes))
    return fit._replace(lengths=fit.lengths * unit)


def triangle_among(
    against: Callable[[Array | slice], Comparison],
    X: Matrix,
    chosen: Array | None,
    n_jobs: int | None,
) -> Triangle:
    """The kernel among the chosen rows of X, or all. `against(rows)` compares with those rows."""

    def entries(columns: slice) -> Callable[[slice], Array]:
        compare = against(columns if chosen is None else chosen[columns])
        return lambda rows: compare(X[rows if chosen is None else chosen[rows]])

    return Triangle(entries, X.shape[0] if chosen is None else len(chosen), n_jobs)


def centred_eigenpairs(kernel: Triangle, count: int, stored_as: Any) -> tuple[Array, Array, Array]:
    """Centre the kernel: its leading eigenvalues less rounding, their vectors, its old means."""
    means = kernel.double_center()
    values, vectors = kernel.top_eigenpairs(count)
    return without_rounding(values, means, stored_as), vectors, means


def comparison_rows(n_columns: int) -> int:
    """How many rows to compare at a time."""
    return max(16, block_rows(8 * n_columns, 2**21))


def compare_in_blocks(
    work: Comparison, X: Matrix, n_columns: int, n_jobs: int | None = None
) -> Array:
    """`work(X)`, where each row costs `n_columns` values along the way."""
    size = comparison_rows(max(n_columns, X.shape[1]))
    blocks = map_blocks(lambda rows: work(X[rows]), X.shape[0], size, n_jobs, "Placing rows")
    return np.concatenate(blocks)


def place_by_kernel(
    placement: Placement, kernel: Comparison, X: Matrix, n_jobs: int | None
) -> Array:
    """Coordinates for X, where `kernel` compares rows with the fitted rows or landmarks."""

    def place(rows: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return placement.place(kernel(rows))

    return refuse_lost(compare_in_blocks(place, X, len(placement.axes), n_jobs))


def refuse_lost(placed: Array) -> Array:
    """`placed`, if every row has finite coordinates."""
    if lost := np.count_nonzero(~np.isfinite(placed).all(axis=1)):
        raise InputError(
            f"{lost:,} of the rows are at an undefined or overflowing distance from the "
            "training data. Drop them, or check their units."
        )
    return placed


def narrowed(values: Array, dtype: Any) -> Array:
    """A copy in `dtype`, or in their own type where they would overflow it."""
    fits = np.abs(values).max(initial=0) <= np.finfo(dtype).max
    return values.astype(dtype if fits else values.dtype)
