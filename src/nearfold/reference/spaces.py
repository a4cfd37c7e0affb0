"""The spaces that neighbours can be sought in. Every embedding method is one."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearfold.linalg import in_safe_units
from nearfold.methods import LinearDiscriminantAnalysis
from nearfold.reference.discriminant import ClassRidge, NumberRidge
from nearfold.reference.examples import Examples, count_distinct
from nearfold.reference.job import Job
from nearfold.reference.learned import WeighedPlacer, weight_shares
from nearfold.reference.methods import METHODS, Method
from nearfold.runtime import Matrix, dense

Placer = Callable[[Matrix], Matrix]

# More principal components, or axes of a metric, than this are seldom worth their time.
_MOST_COMPONENTS = 50
# The dimensions of the other methods' spaces: enough to keep a few dozen classes apart.
_DIMS_FOR_TABLES, _DIMS_FOR_CELLS = 10, 30
# Fewer rows can neither teach a metric much nor show that it has gained.
_FEWEST_ROWS_FOR_METRICS = 200


class Task(NamedTuple):
    """What a space is fitted to."""

    examples: Examples
    is_expression: bool
    n_jobs: int | None


class Space(NamedTuple):
    """`fit(task, setting)` gives the function that places rows.

    `option` names the one setting that the space takes, `settings(task)` lists values of it that
    are worth comparing, the usual one first, and `most_dims(examples)` bounds the dimensions.
    A space that is not quick is used only when it is asked for by name, and so is one that
    is not `worth_trying(task)`.
    """

    fit: Callable[[Task, Any], Placer]
    option: str | None = None
    settings: Callable[[Task], list[Any]] = lambda task: [None]
    most_dims: Callable[[Examples], int] = lambda examples: examples.values.shape[1]
    needs_classes: bool = False
    is_quick: bool = True
    worth_trying: Callable[[Task], bool] = lambda task: True


def _means_lda(job: Job, dims: int) -> Any:
    return LinearDiscriminantAnalysis("means", "auto", n_components=dims)


def _unchanged(values: Matrix) -> Matrix:
    return values


def _component_counts(task: Task) -> list[int]:
    most = min(*task.examples.values.shape, _MOST_COMPONENTS)
    if task.is_expression:
        return [most]
    halved = max(1, min(most, task.examples.values.shape[1] // 2))
    return sorted({halved, max(1, halved // 2)}, reverse=True)


def _job(examples: Examples, is_expression: bool = False) -> Job:
    classes = examples.answers if examples.has_classes else None
    return Job(examples.values, classes, is_expression=is_expression)


def _usual_dims(method: Method, task: Task) -> list[int]:
    job = _job(task.examples)
    if method.learns_metric:
        return [min(_MOST_COMPONENTS, method.most_dims(job))]
    if method.needs_classes:
        return [method.most_dims(job)]
    usual = _DIMS_FOR_CELLS if task.is_expression else _DIMS_FOR_TABLES
    return [min(usual, job.width, method.most_dims(job))]


def _fit_method(method: Method, task: Task, dims: int) -> Placer:
    job = _job(task.examples, task.is_expression)
    # With one class, or one row to each, there is no spread within classes to learn from.
    if method.needs_classes and not 1 < job.n_classes < job.n_rows:
        return _unchanged
    # A fold has fewer rows than the whole reference, which the dimensions were checked against.
    most = job.n_rows if method.is_linear else count_distinct(job.values) - 2
    if most < 1 + method.is_linear:
        return _unchanged
    job, pca = method.start(job, dims)
    estimator = method.fit(job, min(dims, most, method.most_dims(job)))
    if len(estimator.get_feature_names_out()) == 0:
        return _unchanged
    reduce = pca.transform if pca else _unchanged if sparse.issparse(job.values) else dense

    def place(values: Matrix) -> Matrix:
        return np.asarray(estimator.transform(reduce(values)))

    if method.learns_metric:
        return WeighedPlacer(place, weight_shares(estimator, pca, task.examples.values))
    return place


def _can_teach_a_metric(task: Task) -> bool:
    n_rows, width = task.examples.values.shape
    return n_rows >= _FEWEST_ROWS_FOR_METRICS and width > 1 and not task.is_expression


def _space_of(method: Method) -> Space:
    return Space(
        partial(_fit_method, method),
        "dims",
        partial(_usual_dims, method),
        lambda examples: method.most_dims(_job(examples)),
        method.needs_classes,
        is_quick=method.is_linear,
    )


def _penalties(task: Task) -> list[float]:
    # Cross-validation inside one study flatters weak penalties, so expression data get no choice.
    return [1.0] if task.is_expression else [1.0, 0.03]


def _fit_ridge(task: Task, penalty: float) -> Placer:
    kind = NumberRidge if task.examples.classes is None else ClassRidge
    ridge = kind(penalty, task.is_expression, task.n_jobs)
    # Ridge regression squares the values, which may overflow if they were not standardised.
    values, unit = in_safe_units(task.examples.values, "ridge")
    transform = ridge.fit(values, task.examples.answers).transform
    return transform if unit == 1 else lambda rows: transform(rows / unit)


# Simplest first, which is the order that near-ties are settled in.
SPACES = {
    "none": Space(lambda task, setting: _unchanged),
    "lda": _space_of(METHODS["lda"]._replace(build=_means_lda)),
    "ridge": Space(_fit_ridge, "penalty", _penalties),
    "pca": _space_of(METHODS["pca"])._replace(settings=_component_counts),
    "nca": _space_of(METHODS["nca"])._replace(worth_trying=_can_teach_a_metric),
    "lmnn": _space_of(METHODS["lmnn"])._replace(is_quick=False),
}
SPACES |= {name: _space_of(method) for name, method in METHODS.items() if name not in SPACES}
