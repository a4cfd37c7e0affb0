"""Estimates for the features that a query lacks, from those that it has."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from nearfold.methods import PCA, choose_landmarks
from nearfold.prepare.metrics import DISCRETE
from nearfold.prepare.steps import LinearMap, Steps, folded
from nearfold.runtime import DOUBLES, Array, Frozen, Matrix, Quantity, dense

_MOST_FACTORS, _MOST_ROWS = 50, 5_000
# With fewer, the estimates would follow the noise of the training rows.
_ROWS_PER_FACTOR = 10


class Completion(Frozen):
    """Probabilistic PCA: a row is `centre + z @ loadings + noise * e`, for standard normal z, e.

    Means alone would pull every row towards the middle of the picture.
    """

    centre: Annotated[Array, Quantity(DOUBLES, "prepared")]
    loadings: Annotated[Array, Quantity(DOUBLES, "factors prepared")]
    noise: float

    @classmethod
    def fit(cls, values: Matrix) -> Self:
        n_rows = values.shape[0]
        sample = values[choose_landmarks(n_rows, min(n_rows, _MOST_ROWS))]
        count = min(_MOST_FACTORS, values.shape[1], max(1, n_rows // _ROWS_PER_FACTOR))
        with np.errstate(over="ignore"):
            return cls.of(PCA(count).fit(sample))

    @classmethod
    def of(cls, pca: PCA) -> Self:
        # Through shares, since the variances themselves may overflow.
        shares = pca.explained_variance_ratio_.astype(np.float64)
        total = float(pca.singular_values_[0]) / np.sqrt(
            max(1, pca.n_samples_ - 1) * (shares[0] or 1)
        )
        n_left_out = pca.n_features_in_ - len(shares)
        left = max(0.0, 1 - shares.sum()) / n_left_out if n_left_out else 0.0
        spreads = total * np.sqrt((shares - left).clip(0))
        loadings = spreads[:, None] * pca.components_
        return cls(pca.mean_.astype(np.float64), loadings, float(total * np.sqrt(left)))

    def before(self, steps: Steps, is_known: Array) -> Steps:
        """`steps`, for rows that have only the known columns. The others get expected values."""
        factors, sizes, features = np.linalg.svd(self.loadings[:, is_known], full_matrices=False)
        # Slighter directions are the rounding of features that depend on each other.
        kept = sizes > 1e-6 * sizes.max(initial=0)
        gains = 1 / (sizes[kept] + self.noise * (self.noise / sizes[kept]))
        to_factors = LinearMap(self.centre[is_known], features[kept].T * gains)
        to_absent = factors[:, kept].T @ self.loadings[:, ~is_known]
        if not steps or not isinstance(first := folded(steps[:1])[0], LinearMap):
            is_discrete = any(getattr(step, "metric", None) in DISCRETE for step in steps[:1])
            return Filling(~is_known, to_factors, to_absent, self.centre, is_discrete), *steps
        axes = first.axes[is_known] + to_factors.axes @ (to_absent @ first.axes[~is_known])
        offset = first.transform(self.centre[None])[0]
        return LinearMap(to_factors.centre, axes, offset), *steps[1:]


class Filling(NamedTuple):
    """The step that puts absent columns back."""

    is_absent: Array
    to_factors: LinearMap
    to_absent: Array
    centre: Array
    is_discrete: bool

    def transform(self, rows: Matrix) -> Array:
        full, rows = np.empty((rows.shape[0], len(self.centre))), dense(rows)
        scores = (rows - self.to_factors.centre) @ self.to_factors.axes
        expected = scores @ self.to_absent + self.centre[self.is_absent]
        full[:, self.is_absent] = np.rint(expected) if self.is_discrete else expected
        full[:, ~self.is_absent] = rows
        return full
