"""Pairs of row numbers that should be near or far: the user's, or drawn from classes."""

from collections.abc import Iterator, Set
from typing import Any

import numpy as np

from nearfold.runtime import Array, Matrix, block_rows, dense


def checked_pairs(pairs: Any, name: str, n_rows: int) -> Array:
    array = np.asarray(list(pairs) if isinstance(pairs, Set | Iterator) else pairs)
    if pairs is None or array.size == 0:
        return np.empty((0, 2), np.intp)
    if array.ndim != 2 or array.shape[1] != 2 or array.dtype.kind not in "iu":
        raise ValueError(f"{name} must be pairs of whole row numbers, such as [(0, 5), (2, 3)].")
    if (outside := array[(array < 0) | (array >= n_rows)]).size:
        raise ValueError(f"{name} names row {outside[0]}, and X has rows 0 to {n_rows - 1}.")
    return array.astype(np.intp)


def require_consistent(must_link: Array, cannot_link: Array) -> None:
    together = {frozenset(pair) for pair in must_link.tolist()}
    for a, b in cannot_link.tolist():
        if a == b or frozenset((a, b)) in together:
            cause = "the same row" if a == b else "in must_link too"
            raise ValueError(
                f"cannot_link parts rows {a} and {b}, which are {cause}. Drop the pair."
            )


def draw_pairs(classes: Array, count: int, random: np.random.RandomState) -> tuple[Array, Array]:
    """About `count` pairs: half within classes, half across. A kind that cannot exist is empty."""
    n_rows, order, sizes = len(classes), np.argsort(classes, kind="stable"), np.bincount(classes)
    # In class order, a class is one run of places, and so is the rest once it wraps round.
    size, start = sizes[classes[order]], (np.cumsum(sizes) - sizes)[classes[order]]

    def some(eligible: Array, wanted: int) -> Array:
        places = np.flatnonzero(eligible)
        return random.choice(places, wanted) if len(places) else places

    a = some(size > 1, count // 2)
    mates = start[a] + (a - start[a] + random.randint(1, size[a])) % size[a]
    b = some(size < n_rows, count - count // 2)
    others = (start[b] + random.randint(size[b], n_rows)) % n_rows
    return order[np.column_stack([a, mates])], order[np.column_stack([b, others])]


def differences(rows: Matrix, pairs: Array) -> Array:
    gaps = rows[pairs[:, 0]].astype(np.float64) - rows[pairs[:, 1]]
    return np.ascontiguousarray(dense(gaps))


def near_and_far(rows: Matrix, random: np.random.RandomState) -> Array:
    """The 5th and 95th percentiles of the squared distances between distinct rows."""
    pairs = random.randint(rows.shape[0], size=(min(5000, block_rows(8 * rows.shape[1])), 2))
    squares = np.square(differences(rows, pairs)).sum(axis=1)
    return np.asarray(np.percentile(squares[squares > 0], [5, 95])) if squares.any() else np.ones(2)
