"""The ridge space: rows placed by what ridge regression predicts for them."""

from typing import Self

import numpy as np

from nearfold.reference import matrices
from nearfold.reference.ridge import over_rows, row_blocks, solve_ridge
from nearfold.runtime import Array, Matrix

# Beside a predicted number, the space keeps this many of the terms that add up to it.
_TERMS = 30


class ClassRidge:
    """An axis for each class: the regression of its indicator. Classes are codes from 0."""

    def __init__(self, penalty: float, is_expression: bool, n_jobs: int | None) -> None:
        self.penalty, self.is_expression, self.n_jobs = penalty, is_expression, n_jobs

    def fit(self, values: Matrix, classes: Array) -> Self:
        indicators, weights = class_indicators(classes)
        if self.is_expression:
            self.gene_weights = gene_weights(values, indicators, weights)
        penalty = self.penalty * (1.0 if self.is_expression else _total_variance(self.rows(values)))
        self.coefficients, self.intercepts = solve_ridge(
            values, indicators, weights, penalty, self.n_jobs, self.rows
        )
        return self

    def transform(self, values: Matrix) -> Array:
        blocks = over_rows(lambda at: self.rows(values[at]) @ self.coefficients, values)
        scores: Array = np.vstack(list(blocks)) + self.intercepts
        # Cells of another study score lower all round, so only the direction is compared.
        return matrices.unit_rows(scores) if self.is_expression else scores

    def rows(self, values: Matrix) -> Matrix:
        """What the regression sees of the values."""
        if not self.is_expression:
            return values.astype(np.float64, copy=False)
        # In blocks, and at the values' own precision: these may be the largest arrays in memory.
        given = matrices.stored(values)
        entries, end = np.empty(given.size, np.result_type(given, np.float32)), 0
        for at in row_blocks(values):
            block = matrices.unit_rows(matrices.scale_columns(values[at], self.gene_weights))
            start, end = end, end + matrices.stored(block).size
            entries[start:end] = matrices.stored(block).ravel()
        return matrices.with_entries(values, entries.reshape(given.shape))


class NumberRidge:
    """The predicted number, and the features that move it most, each in the target's units.

    Neighbours then have a like prediction for like reasons, and so can correct what is not linear.
    """

    def __init__(self, penalty: float, is_expression: bool, n_jobs: int | None) -> None:
        self.penalty, self.is_expression, self.n_jobs = penalty, is_expression, n_jobs

    def fit(self, values: Matrix, numbers: Array) -> Self:
        rows = self._rows(values)
        penalty = self.penalty * (1.0 if self.is_expression else _total_variance(rows))
        weights = np.ones(len(numbers))
        slopes = solve_ridge(rows, numbers[:, None], weights, penalty, self.n_jobs)[0][:, 0]
        effects = np.abs(slopes) * matrices.column_spreads(rows)
        terms = np.argsort(-effects, kind="stable")[:_TERMS]
        self.coefficients = np.zeros((len(slopes), 1 + len(terms)))
        self.coefficients[:, 0] = slopes
        self.coefficients[terms, 1 + np.arange(len(terms))] = slopes[terms]
        return self

    def transform(self, values: Matrix) -> Array:
        return np.asarray(self._rows(values) @ self.coefficients)

    def _rows(self, values: Matrix) -> Matrix:
        rows = values.astype(np.float64, copy=False)
        return matrices.unit_rows(rows) if self.is_expression else rows


def class_indicators(classes: Array) -> tuple[Array, Array]:
    """A column for each class that has rows, and a weight for each row."""
    _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    # Halfway to equal classes: rare ones are heard, and their noise is not taken for signal.
    weights = sizes[classes] ** -0.5
    return (classes[:, None] == np.arange(len(sizes))).astype(np.float64), weights / weights.mean()


def members(classes: Array, most: int) -> dict[int, Array]:
    """The first rows of each class that has any. A reference's rows are shuffled."""
    order = np.argsort(classes, kind="stable")
    codes, starts = np.unique(classes[order], return_index=True)
    groups = np.split(order, starts[1:])
    return {int(code): rows[:most] for code, rows in zip(codes, groups, strict=True)}


def gene_weights(values: Matrix, indicators: Array, weights: Array) -> Array:
    """Weigh up the genes that mark classes, which carry over to other studies as noise does not.

    A weight is the root of the share of the gene's variance that the classes explain, over the
    root of its spread so that a few abundant genes do not decide everything.
    """
    shares = weights / weights.sum()
    class_shares, sizes = shares @ indicators, indicators.sum(axis=0)
    class_means, mean_squares = np.zeros((values.shape[1], len(sizes))), np.zeros(values.shape[1])
    for at in row_blocks(values):
        rows = matrices.unit_rows(values[at])
        class_means += rows.T @ (indicators[at] / sizes)
        mean_squares += matrices.squares(rows).T @ shares[at]
    means = class_means @ class_shares
    between = (class_means - means[:, None]) ** 2 @ class_shares
    variances = np.maximum(mean_squares - means**2, between)
    explained = between * matrices.reciprocal(variances)
    # Small classes explain some variance by chance, so shares near that level are shrunk.
    chance = np.sum(class_shares * (1 - class_shares) / sizes)
    explained *= explained * matrices.reciprocal(explained + chance)
    # Adding half a typical spread keeps a gene seen in a cell or two from being blown up.
    spreads = np.sqrt(variances)
    typical = variances.sum() / (spreads.sum() or 1.0)
    return np.asarray(np.sqrt(explained * matrices.reciprocal(spreads + typical / 2)))


def _total_variance(rows: Matrix) -> float:
    """The unit of the penalty, which makes it mean the same in any units and at any width."""
    return float(np.sum(matrices.column_spreads(rows) ** 2)) or 1.0
