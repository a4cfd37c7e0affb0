"""Checking and reading square matrices of distances, similarities or kernel values."""

import warnings

import numpy as np

from nearfold.errors import InputError, NearfoldWarning
from nearfold.methods.spectral import Comparison
from nearfold.runtime import Array, Matrix, dense, map_blocks

_TILE = 256
# What float32 arithmetic may leave, as a share of the greatest value.
_ROUNDING = 1e-5
_IF_SIMILARITIES = (
    "If these are similarities, turn them into distances first: the root of "
    "s(i,i) + s(j,j) - 2 s(i,j)."
)


def given_columns(columns: Array | slice) -> Comparison:
    """For rows that hold their own comparisons with every training row."""

    def read(rows: Matrix) -> Array:
        return np.asarray(dense(rows[:, columns]), np.float64)

    return read


def check_symmetric(X: Matrix, what: str) -> tuple[float, float]:
    """Refuse a matrix that is not square and symmetric. Returns its least and greatest values."""
    least, greatest, gap = _survey(X, what)
    if gap:
        raise InputError(
            f"Array must be symmetric, but these {what} differ from their mirror images by up to "
            f"{gap:.3g}. Pass (X + X.T) / 2 to average the two."
        )
    return least, greatest


def symmetric_kernel(X: Matrix) -> Matrix:
    """A square kernel as it is or, with a warning, averaged with its transpose."""
    if not (gap := _survey(X, "kernel values")[2]):
        return X
    warnings.warn(
        f"The kernel is not symmetric: values differ from their mirror images by up to {gap:.3g}, "
        "so the two were averaged.",
        NearfoldWarning,
        stacklevel=3,
    )
    return X / 2 + X.T / 2


def _survey(X: Matrix, what: str) -> tuple[float, float, float]:
    """The least and greatest values, and the widest gap to a mirror image if not just rounding."""
    if X.shape[0] != X.shape[1]:
        raise InputError(
            f"The array must be 2-dimensional and square to hold {what}, and this is "
            f"{X.shape[0]:,} by {X.shape[1]:,}. Pass a row and a column for each item."
        )

    def survey(rows: slice) -> Array:
        found = []
        for start in range(rows.start, X.shape[0], _TILE):
            tile, mirror = X[rows, start : start + _TILE], X[start : start + _TILE, rows].copy()
            found.append([-tile.min(), tile.max(), abs(tile - mirror.T).max()])
        return np.asarray(np.max(found, axis=0))

    deepest, greatest, gap = np.max(map_blocks(survey, X.shape[0], _TILE), axis=0)
    return -float(deepest), float(greatest), float(gap * (gap > _ROUNDING * max(deepest, greatest)))


def check_distances(X: Matrix) -> float:
    """Refuse what cannot be distances. Returns the greatest."""
    least, greatest = check_symmetric(X, "distances")
    refuse_negative(least, greatest)
    warn_of_diagonal(X, greatest)
    return greatest


def warn_of_diagonal(X: Matrix, greatest: float) -> None:
    """Distances have a diagonal of 0, and similarities do not."""
    if (to_itself := X.diagonal().max()) > 1e-3 * greatest:
        warnings.warn(
            f"A row is at distance {to_itself:.3g} from itself. {_IF_SIMILARITIES}",
            NearfoldWarning,
            stacklevel=5,
        )


def check_similarities(X: Matrix) -> float:
    """Refuse what cannot be similarities. Returns the greatest magnitude."""
    least, greatest = check_symmetric(X, "similarities")
    if greatest - (to_itself := X.diagonal().max()) > _ROUNDING * max(-least, greatest):
        raise InputError(
            f"These similarities reach {greatest:.3g}, and their diagonal only {to_itself:.3g}. "
            'Give each row its similarity to itself or, for distances, pass metric="precomputed".'
        )
    return max(-least, greatest)


def refuse_negative(least: float, greatest: float) -> None:
    if least < -_ROUNDING * greatest:
        raise InputError(
            f"Negative values in data passed as distances, down to {least:.3g}. {_IF_SIMILARITIES}"
        )
