"""The spaces that neighbours can be sought in. A new space is one more entry in `SPACES`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearfold.embedding.lda import LinearDiscriminantAnalysis
from nearfold.embedding.pca import PCA
from nearfold.reference.discriminant import ClassRidge, NumberRidge
from nearfold.reference.examples import Examples
from nearfold.runtime.arrays import Matrix

Placer = Callable[[Matrix], Matrix]

# Past this many features a covariance matrix is slow, and LDA starts from principal components.
_WIDEST_FOR_LDA, _COMPONENTS_FOR_LDA = 2_000, 100
# More principal components than this are seldom worth their time.
_MOST_COMPONENTS = 50


class Task(NamedTuple):
    """What a space is fitted to."""

    examples: Examples
    is_expression: bool
    n_jobs: int | None


class Space(NamedTuple):
    """`fit(task, setting)` gives the function that places rows.

    `option` names the one setting that the space takes, `settings(task)` lists values of it that
    are worth comparing, the usual one first, and `most_dims(examples)` bounds the dimensions.
    """

    fit: Callable[[Task, Any], Placer]
    option: str | None = None
    settings: Callable[[Task], list[Any]] = lambda task: [None]
    most_dims: Callable[[Examples], int] = lambda examples: examples.values.shape[1]
    needs_classes: bool = False


def _unchanged(values: Matrix) -> Matrix:
    return values


def _most_components(examples: Examples) -> int:
    return int(min(examples.values.shape))


def _component_counts(task: Task) -> list[int]:
    most = min(_most_components(task.examples), _MOST_COMPONENTS)
    if task.is_expression:
        return [most]
    halved = max(1, min(most, task.examples.values.shape[1] // 2))
    return sorted({halved, max(1, halved // 2)}, reverse=True)


def _fit_pca(task: Task, dims: int) -> Placer:
    examples = task.examples
    if len(examples) < 2:
        return _unchanged
    pca = PCA(min(dims, _most_components(examples)), random_state=0).fit(examples.values)
    return lambda values: np.asarray(pca.transform(values))


def _most_discriminants(examples: Examples) -> int:
    return max(1, min(examples.count_classes() - 1, int(examples.values.shape[1])))


def _fit_lda(task: Task, dims: int) -> Placer:
    examples = task.examples
    # With one class, or one row to each, there is no spread within classes to learn from.
    if not 1 < examples.count_classes() < len(examples):
        return _unchanged
    is_wide = examples.values.shape[1] > _WIDEST_FOR_LDA
    reduce = _fit_pca(task, max(dims, _COMPONENTS_FOR_LDA)) if is_wide else _unchanged
    reduced = reduce(examples.values)
    dims = min(dims, _most_discriminants(examples), reduced.shape[1])
    lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto", n_components=dims)
    lda.fit(reduced, examples.answers)
    if lda.scalings_.shape[1] == 0:
        return _unchanged
    return lambda values: np.asarray(lda.transform(reduce(values)))


def _penalties(task: Task) -> list[float]:
    # Cross-validation inside one study flatters weak penalties, so expression data get no choice.
    return [1.0] if task.is_expression else [1.0, 0.03]


def _fit_ridge(task: Task, penalty: float) -> Placer:
    kind = NumberRidge if task.examples.classes is None else ClassRidge
    ridge = kind(penalty, task.is_expression, task.n_jobs)
    return ridge.fit(task.examples.values, task.examples.answers).transform


# Simplest first, which is the order that near-ties are settled in.
SPACES = {
    "none": Space(lambda task, setting: _unchanged),
    "lda": Space(
        _fit_lda,
        "dims",
        lambda task: [_most_discriminants(task.examples)],
        _most_discriminants,
        needs_classes=True,
    ),
    "ridge": Space(_fit_ridge, "penalty", _penalties),
    "pca": Space(_fit_pca, "dims", _component_counts, _most_components),
}
