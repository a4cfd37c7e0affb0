"""How often neighbours are of the wrong class, and what that says of any classifier."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from nearfold.diagnostics.sampling import FOR_SEARCHES, WORTH_SAMPLING, sampled_rows
from nearfold.diagnostics.space import check_neighbors, checked_space
from nearfold.errors import InputError
from nearfold.neighbors import Classes, Rule, vote
from nearfold.runtime import Matrix


class Bounds(NamedTuple):
    """The range in which the least possible error rate lies."""

    lower: float
    upper: float


def misclassification_rate(
    X: Matrix,
    y: Any,
    *,
    n_neighbors: int = 1,
    metric: Any = "euclidean",
    sample_size: int | str | None = "auto",
) -> float:
    """The share of rows that the vote of their nearest other rows puts in the wrong class.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features) or (n_samples, n_samples)
        The data or, if `metric` is "precomputed", their distances.
    y : array-like of shape (n_samples,)
        The classes.
    n_neighbors : int, default=1
        The places in the vote, which is that of `KNeighborsClassifier`.
    metric : str or callable, default="euclidean"
        As in `NearestNeighbors`.
    sample_size : int, "auto" or None, default="auto"
        How many rows to hold out together. With None, or more than a tenth of the rows, each row
        is left out in turn. "auto" is None up to 100,000 rows, and beyond that 10,000, with a
        warning.

    Returns
    -------
    float
    """
    return _error_and_classes(X, y, n_neighbors, metric, sample_size)[0]


def bayes_error_bounds(
    X: Matrix, y: Any, *, metric: Any = "euclidean", sample_size: int | str | None = "auto"
) -> Bounds:
    """Cover and Hart's (1967) bounds on the least error that any classifier could reach.

    With c classes, the error R of one neighbour and the least error B satisfy
    B ≤ R ≤ B (2 - B c / (c - 1)) in the limit of many rows. With too few rows for their
    dimension, or with noisy features, R is above its limit and both bounds are too high.

    Parameters
    ----------
    X, y, metric, sample_size
        As in `misclassification_rate`.

    Returns
    -------
    lower, upper : float
        A named tuple.
    """
    error, n_classes = _error_and_classes(X, y, 1, metric, sample_size)
    # Guessing the commonest class is never wrong more often than this.
    guessing = 1 - 1 / n_classes
    if error >= guessing:
        return Bounds(guessing, guessing)
    return Bounds(guessing * (1 - (1 - error / guessing) ** 0.5), error)


def _error_and_classes(
    X: Matrix, y: Any, n_neighbors: Any, metric: Any, sample_size: Any
) -> tuple[float, int]:
    space, y = checked_space(X, metric), column_or_1d(y, warn=True)
    check_consistent_length(space.points, y)
    if n_missing := np.count_nonzero(pd.isna(y)):
        raise InputError(
            f"y has no class for {n_missing:,} of its {len(y):,} rows. Leave those out of X and y."
        )
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    held = sampled_rows(len(space), sample_size, FOR_SEARCHES, stacklevel=4)
    if WORTH_SAMPLING * len(held) > len(space):
        held = rest = np.arange(len(space))
        queries = None
    else:
        rest = np.delete(np.arange(len(space)), held)
        queries = space.queries(held, among=rest)
    index = space.take(rest).index()
    k = check_neighbors(n_neighbors, index.most_neighbors(queries), f"the {len(rest):,} voters")
    shares = vote(index, queries, Classes(codes[rest], len(classes)), Rule(k))
    return float(np.mean(shares.argmax(axis=1) != codes[held])), len(classes)
