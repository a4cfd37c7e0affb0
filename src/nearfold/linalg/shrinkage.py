"""The covariance within groups, shrunk towards a diagonal and kept in factored form."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from nearfold.linalg.deviations import Deviations
from nearfold.runtime.arrays import Array, Matrix
from nearfold.runtime.memory import require_memory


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


def _ledoit_wolf(X: Matrix, means: Array) -> tuple[float, Array]:
    """How far to shrink standardised columns, and towards which variances in the original units."""
    n_rows, n_columns = X.shape
    variances = Deviations(X, means).column_squares() / n_rows
    mean_variance = np.count_nonzero(variances) / n_columns
    variances[variances == 0] = 1
    standard = Deviations(X, means, column_weights=1 / np.sqrt(variances))

    # The products of rows and those of columns have the same norm, so take the smaller.
    products = (standard.transpose() if n_rows < n_columns else standard).scatter()
    norm = np.vdot(products, products) / n_rows**2
    fourths = standard.each_block(lambda block, _: np.sum(np.einsum("ij,ij->i", block, block) ** 2))
    sampling_error = (sum(fourths) / n_rows - norm) / n_rows
    distance_to_target = norm - n_columns * mean_variance**2
    # Two rows, for one, estimate an error of zero but for rounding.
    if min(sampling_error, distance_to_target) <= 1e-12 * norm:
        return 0.0, variances
    return min(1.0, sampling_error / distance_to_target), mean_variance * variances
