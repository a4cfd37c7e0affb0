"""Fitting a space to prepared rows: a method of the catalogue, or a ridge regression."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from nearfold.catalogue import METHODS, USUAL_PCS, Choices, Hyperparameters, Method, given_in
from nearfold.errors import InputError, argument, naming
from nearfold.labelling.examples import Examples
from nearfold.linalg import column_spreads, in_safe_units, observed_means, solve_ridge
from nearfold.methods import PCA
from nearfold.prepare import (
    LinearMap,
    Rows,
    Steps,
    folded,
    measured_as,
    metric_parameters,
    preparations_for,
)
from nearfold.runtime import Array, Matrix, block_rows, dense

_PRECOMPUTED = {"distances": "precomputed", "similarities": "precomputed_similarity"}
_DEFAULTS = Hyperparameters()
# Beside a predicted number, the ridge space keeps this many of the terms that add up to it.
_TERMS = 30


def fit_space(examples: Examples, chosen: Choices) -> Steps:
    """The steps of the space that was chosen, learned from these prepared rows alone."""
    if chosen.space == "none":
        return ()
    if chosen.space != "ridge":
        method = METHODS[chosen.space]
        rows = (examples.without_copies() if method.takes_numbers else examples).rows
        return folded(_method_space(method, rows, chosen.dims))
    # Ridge regression squares the values, which may overflow if they were not standardised.
    rows, unit = in_safe_units(examples.values.astype(np.float64, copy=False), "ridge")
    # The total variance is the penalty's unit, so that it means the same at any scale and width.
    penalty = (chosen.penalty or 1) * (float(np.sum(column_spreads(rows) ** 2)) or 1)
    ridge = _number_ridge if examples.head.codes is None else _class_ridge
    axes = ridge(rows, examples.head.answers, penalty)
    return (LinearMap(observed_means(examples.values), axes / unit),)


def starting_rows(
    method: Method, rows: Rows, dims: int, given: Hyperparameters = _DEFAULTS
) -> tuple[Rows, tuple[PCA, ...]]:
    """What the method is to be fitted to, and the PCA that leads there if one does.

    Sparse rows that it would need dense start from principal components, as cells do.
    """
    count = given.pcs
    must_fill = sparse.issparse(rows.values) and method.needs_dense(given)
    if count in (None, "auto"):
        usual = method.usual_pcs(replace(rows, is_expression=True) if must_fill else rows)
        is_wanted = usual and not preparations_for(given.metric)
        count = min(max(usual or 0, dims), rows.n_rows, rows.width) if is_wanted else "none"
    if isinstance(count, str):
        return (_filled(rows) if must_fill else rows), ()
    assert count is not None
    if count > min(rows.n_rows, rows.width):
        raise InputError(
            f"{argument('pcs', count)} is too many for {rows.n_rows:,} rows of {rows.width:,} "
            f"features. Use a smaller {argument('pcs')}."
        )
    pca = PCA(count)
    return replace(rows, values=pca.fit_transform(rows.values), groups=None), (pca,)


def fit_method(
    method: Method, rows: Rows, dims: int | None, given: Hyperparameters = _DEFAULTS
) -> Any:
    """The method's estimator, fitted to what `starting_rows` gave."""
    estimator = method.cls(n_components=dims, **_arguments(method, rows, dims or 1, given))
    aliases = {name: option for option, name in method.options.items() if name}
    # A variance beyond 1e308 is reported as infinite, and spoils no coordinate.
    with naming(flags=None, n_components="dims", **aliases), np.errstate(over="ignore"):
        if not method.needs_classes:
            return estimator.fit(rows.values)
        known = rows.with_answers()
        answers = known.numbers if known.classes is None else known.classes
        return estimator.fit(known.values, answers, *[rows.groups] * method.takes_numbers)


def _method_space(method: Method, rows: Rows, dims: int | None) -> Steps:
    """With its default options, in up to `dims` dimensions. Empty with nothing to learn."""
    # With one class, or one row to each, there is no spread within classes to learn from.
    if method.needs_classes and rows.numbers is None and not 1 < rows.n_classes < rows.n_rows:
        return ()
    # A fold has fewer rows than the whole reference, which the dimensions were checked against.
    needs_no_graph = method.is_linear or method.takes_numbers
    most = rows.n_rows if needs_no_graph else rows.n_distinct - 2
    if most < 1 + needs_no_graph:
        return ()
    rows, start = starting_rows(method, rows, dims or 1)
    estimator = fit_method(method, rows, dims and min(dims, most, method.most_dims(rows)))
    return (*start, estimator) if len(estimator.get_feature_names_out()) else ()


def _arguments(method: Method, rows: Rows, dims: int, given: Hyperparameters) -> dict[str, Any]:
    arguments = method.defaults(rows, dims, given)
    if "landmarks" in method.options:
        arguments["n_landmarks"] = "auto"
    if "metric" in method.options:
        metric = _PRECOMPUTED.get(rows.holds) or measured_as(given.metric or "euclidean")
        parameters = metric_parameters(metric, rows.values) or None
        arguments |= {"metric": metric, method.metric_arguments: parameters}
    if given.approximate:
        arguments["neighbors_algorithm"] = "approximate"
    for option, value in given_in(given).items():
        if option != "metric" and (name := method.options.get(option)):
            arguments[name] = None if value == "none" else value
    return arguments


def _filled(rows: Rows) -> Rows:
    """Sparse rows made dense, if they are narrow or no more than one block."""
    if rows.width > USUAL_PCS and rows.n_rows > block_rows(8 * rows.width):
        raise InputError(
            f"This method and metric need dense rows, and these {rows.n_rows:,} rows of "
            f"{rows.width:,} features are sparse. Start from principal components with "
            f"{argument('pcs', USUAL_PCS)} and a metric of measurements, or use isomap, which "
            "keeps them sparse."
        )
    return replace(rows, values=rows.values.toarray())


def _class_ridge(rows: Matrix, classes: Array, penalty: float) -> Array:
    """An axis for each class: the regression of its indicator."""
    _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    # Halfway to equal classes: rare ones are heard, and their noise is not taken for signal.
    weights = sizes[classes] ** -0.5
    if len(sizes) <= rows.shape[1]:
        targets = np.eye(len(sizes))
    else:
        # The scores span no more axes than there are features, and any basis of those will do.
        sums = sparse.csr_matrix((weights, (classes, np.arange(len(classes))))) @ rows
        centred = dense(sums) - np.outer(sizes**0.5, rows.T @ weights / weights.sum())
        targets = np.linalg.svd(centred, full_matrices=False)[0]
    return solve_ridge(rows, targets[classes], weights / weights.mean(), penalty)[0]


def _number_ridge(rows: Matrix, numbers: Array, penalty: float) -> Array:
    """The predicted number, and the features that move it most, each in the target's units.

    Neighbours then have a like prediction for like reasons, and so can correct what is not linear.
    """
    slopes = solve_ridge(rows, numbers[:, None], np.ones(len(numbers)), penalty)[0][:, 0]
    terms = np.argsort(-np.abs(slopes) * column_spreads(rows), kind="stable")[:_TERMS]
    axes = np.zeros((len(slopes), 1 + len(terms)))
    axes[:, 0], axes[terms, 1 + np.arange(len(terms))] = slopes, slopes[terms]
    return axes
