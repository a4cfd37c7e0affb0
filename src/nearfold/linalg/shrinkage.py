"""The covariance within groups, shrunk towards a diagonal and kept in factored form."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from nearfold.linalg.deviations import Deviations
from nearfold.linalg.running import Moments
from nearfold.runtime import Array, Matrix, require_memory


@dataclass(frozen=True)
class FactoredCovariance:
    """`factor.T @ factor + diag(ridge)`."""

    factor: Deviations
    ridge: Array

    def matrix(self) -> Array:
        size = len(self.ridge)
        require_memory(24 * size**2, f"The covariance of {size:,} features", "Use fewer features.")
        matrix = self.factor.scatter()
        matrix[np.diag_indices(size)] += self.ridge
        return matrix

    def solve(self, columns: Array) -> Array:
        """The inverse times `columns`, by Woodbury's identity. The ridge must be positive."""
        weights = 1 / np.sqrt(self.ridge)
        factor = replace(self.factor, column_weights=weights)
        transposed = factor.transpose()
        core = transposed.scatter()
        core[np.diag_indices_from(core)] += 1
        scaled = columns * weights[:, None]
        inner = scipy.linalg.cho_solve(scipy.linalg.cho_factor(core), factor.times(scaled))
        return np.asarray((scaled - transposed.times(inner)) * weights[:, None])


def shrunk_covariance(
    within: Deviations, groups: Array, shares: Array, shrinkage: float | str | None
) -> FactoredCovariance:
    """The groups' covariances, each shrunk, averaged by `shares`.

    A number shrinks towards the mean variance. "auto" shrinks a group's correlations by Ledoit and
    Wolf's amount.
    """
    weights = shares / np.bincount(groups)
    ridge = np.zeros(within.shape[1])
    if isinstance(shrinkage, str):
        for group, share in enumerate(shares):
            rows = within.X if len(shares) == 1 else within.X[groups == group]
            amount, target = _ledoit_wolf(rows, within.means[group])
            ridge += share * amount * target
            weights[group] *= 1 - amount
    elif shrinkage:
        unshrunk = replace(within, row_weights=np.sqrt(weights)[groups])
        ridge += shrinkage * unshrunk.column_squares().mean()
        weights *= 1 - shrinkage
    return FactoredCovariance(replace(within, row_weights=np.sqrt(weights)[groups]), ridge)


def shrunk_from_moments(moments: Moments, shares: Array, shrinkage: float | str | None) -> Array:
    """The matrix of `shrunk_covariance`. Pooled products serve for the shares of the rows alone."""
    products, counts = moments.central_products(), moments.counts
    pooled = products.shape[1] < len(counts)
    weights = np.array([1 / moments.n_rows]) if pooled else shares / counts
    ridge = np.zeros(products.shape[-1])
    if isinstance(shrinkage, str):
        for group, share in enumerate(shares):
            seconds, _, fourths = products[:, group] / counts[group]
            variances, mean_variance = _divisors(seconds.diagonal())
            norm, fourth = (
                1 / variances @ each @ (1 / variances) for each in (seconds**2, fourths)
            )
            amount = _amount(norm, fourth, mean_variance, counts[group], len(ridge))
            ridge += share * amount * mean_variance * variances
            weights[group] *= 1 - amount
    elif shrinkage:
        ridge += shrinkage * weights @ np.einsum("gjj->g", products[0]) / len(ridge)
        weights *= 1 - shrinkage
    return np.asarray(np.tensordot(weights, products[0], 1) + np.diag(ridge))


def _ledoit_wolf(X: Matrix, means: Array) -> tuple[float, Array]:
    """How far to shrink standardised columns, and towards which variances in the original units."""
    n_rows, n_columns = X.shape
    variances, mean_variance = _divisors(Deviations(X, means).column_squares() / n_rows)
    standard = Deviations(X, means, column_weights=1 / np.sqrt(variances))

    # The products of rows and those of columns have the same norm, so take the smaller.
    products = (standard.transpose() if n_rows < n_columns else standard).scatter()
    norm = np.vdot(products, products) / n_rows**2
    fourths = standard.each_block(lambda block, _: np.sum(np.einsum("ij,ij->i", block, block) ** 2))
    amount = _amount(norm, sum(fourths) / n_rows, mean_variance, n_rows, n_columns)
    return amount, mean_variance * variances


def _divisors(variances: Array) -> tuple[Array, float]:
    """The variances with 1 for 0, and the mean variance of columns standardised by those."""
    return np.where(variances > 0, variances, 1), float(np.mean(variances > 0))


def _amount(norm: float, fourth: float, mean_variance: float, n_rows: int, n_columns: int) -> float:
    """From the correlations' sum of squares, and the mean fourth power of a row's length."""
    sampling_error = (fourth - norm) / n_rows
    distance_to_target = norm - n_columns * mean_variance**2
    # Two rows, for one, estimate an error of zero but for rounding.
    if min(sampling_error, distance_to_target) <= 1e-12 * norm:
        return 0.0
    return min(1.0, sampling_error / distance_to_target)
