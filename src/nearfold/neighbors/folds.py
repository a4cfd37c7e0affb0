"""Score many rules for the vote on a fold, from one search."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearfold.neighbors.predictor import NeighborsPredictor
from nearfold.neighbors.vote import Rule
from nearfold.runtime import Array, Matrix
from nearfold.sklearn_private import safe_indexing


class Fold(NamedTuple):
    """Rows to fit and rows to score. If `left_out`, they are the same, each leaving itself out."""

    train_X: Matrix
    train_y: Any
    test_X: Matrix
    test_y: Any
    left_out: bool = False


def take_fold(X: Matrix, y: Any, split: tuple[Array, Array] | None, pairwise: bool) -> Fold:
    """The fold for a splitter's row numbers, or for None, which is pooled leave-one-out."""
    if split is None:
        return Fold(X, y, X, y, left_out=True)
    train, test = split
    train_X, test_X = safe_indexing(X, train), safe_indexing(X, test)
    if pairwise:
        train_X, test_X = train_X[:, train], test_X[:, train]
    return Fold(train_X, safe_indexing(y, train), test_X, safe_indexing(y, test))


def score_rules(
    model: NeighborsPredictor, fold: Fold, rules: Sequence[Rule], scorer: Callable[..., Any]
) -> Iterator[tuple[int, Any]]:
    """Yield the number and the score of each rule that the fitted `model` has enough rows for."""
    queries = None if fold.left_out else model._check_queries(fold.test_X)
    room = model._index.most_neighbors(queries)
    numbers = [number for number, rule in enumerate(rules) if rule.k <= room]
    if numbers:
        variants = model._variants([rules[number] for number in numbers], fold.test_X, queries)
        for number, variant in zip(numbers, variants, strict=True):
            yield number, scorer(variant, fold.test_X, fold.test_y)


def accuracy(model: Any, X: Matrix, y: Any) -> float:
    """The usual scorer, without its checks of y, which would cost more than the vote does."""
    predicted = model.predict(X)
    right = predicted == np.asarray(y).reshape(predicted.shape)
    return float(np.mean(right if right.ndim == 1 else right.all(axis=1)))
