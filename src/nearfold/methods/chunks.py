"""Fitting in chunks: those given to `partial_fit`, and those of a Dask array."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils import check_consistent_length

from nearfold.errors import InputError, NearfoldWarning
from nearfold.runtime import (
    Lazy,
    Matrix,
    Task,
    is_lazy,
    literal,
    merged,
    row_chunks,
    task,
    with_known_rows,
)

Sums = TypeVar("Sums")


def forget_fit(estimator: Any, fitted_attribute: str) -> None:
    """Drop what `fit` found, which keeps no sums that more rows could be added to."""
    if hasattr(estimator, fitted_attribute):
        warnings.warn(
            "partial_fit cannot add to what fit found or a model file held, so it starts again "
            "from this chunk. Call partial_fit for every chunk, the first included.",
            NearfoldWarning,
            stacklevel=3,
        )
        for name in [name for name in vars(estimator) if name.endswith("_")]:
            delattr(estimator, name)


def sum_chunks(
    sums_of: Callable[..., Sums], merge: Callable[[Sums, Sums], Sums], X: Lazy, y: Any = None
) -> Sums:
    """Merge `sums_of(rows)`, or `sums_of(rows, their y)`, over the chunks of a Dask array."""
    if y is None:
        arguments = [row_chunks(X)]
    else:
        X = with_known_rows(X)
        arguments = [row_chunks(X), _cut_like(X, y)]
    summed = task(partial(_sums_unless_empty, sums_of))
    parts = [summed(*chunk) for chunk in zip(*arguments, strict=True)]
    total = merged(partial(_merge_present, merge), parts).compute()
    if total is None:
        raise InputError("The Dask array has no rows to fit.")
    return cast(Sums, total)


def _cut_like(X: Lazy, y: Any) -> list[Task]:
    y = with_known_rows(y) if is_lazy(y) else np.asarray(y)
    check_consistent_length(X, y)
    if is_lazy(y):
        return list(y.rechunk((X.chunks[0], *y.shape[1:])).to_delayed().ravel())
    return [literal(y[start:stop]) for start, stop in pairwise(np.cumsum([0, *X.chunks[0]]))]


def _sums_unless_empty(sums_of: Callable[..., Sums], rows: Matrix, *y: Any) -> Sums | None:
    return sums_of(rows, *y) if rows.shape[0] else None


def _merge_present(merge: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else merge(first, second)
