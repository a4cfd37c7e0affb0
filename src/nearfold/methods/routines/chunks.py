"""Fitting in chunks: those given to `partial_fit`, and those of a Dask array."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import unique_labels

from nearfold.errors import InputError, NearfoldWarning
from nearfold.linalg import Moments, merge_moments, moments_of
from nearfold.runtime import (
    Array,
    Lazy,
    Matrix,
    Task,
    dense,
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


class ClassMoments(NamedTuple):
    """`head` holds the rows that class order would put first, one for each feature and class.

    They decide the axes' signs. While the rows are too few for a covariance, they are all of them.
    """

    labels: Array  # sorted
    moments: Moments
    head: Array
    head_groups: Array
    apart: bool  # whether each class has products of its own


def class_moments_of(X: Matrix, y: Array, apart: bool, fourths: bool) -> ClassMoments:
    labels, groups = np.unique(y, return_inverse=True)
    moments = moments_of(X, "LinearDiscriminantAnalysis", groups, apart=apart, fourths=fourths)
    return _with_head(labels, moments, X, groups, apart)


def merge_class_moments(first: ClassMoments, second: ClassMoments) -> ClassMoments:
    """Those of the first's rows followed by the second's. Each may lack classes of the other."""
    if (first.apart, len(first.moments.products)) != (second.apart, len(second.moments.products)):
        raise InputError(
            "The earlier chunks were summed for other priors or another shrinkage. "
            "Start again with a new estimator."
        )
    labels = unique_labels(first.labels, second.labels)
    placed, groups = [], []
    for each in (first, second):
        places = np.searchsorted(labels, each.labels)
        placed.append(each.moments.among(places, len(labels), each.apart))
        groups.append(places[each.head_groups])
    rows = np.vstack([first.head, second.head])
    return _with_head(labels, merge_moments(*placed), rows, np.concatenate(groups), first.apart)


def _with_head(
    labels: Array, moments: Moments, rows: Matrix, groups: Array, apart: bool
) -> ClassMoments:
    chosen = np.sort(np.argsort(groups, kind="stable")[: rows.shape[1] + len(labels)])
    return ClassMoments(labels, moments, dense(rows[chosen]), groups[chosen], apart)
