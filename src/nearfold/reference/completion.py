"""Estimates for the features that a query lacks, from those that it has."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from nearfold.methods import PCA, choose_landmarks
from nearfold.runtime import Array, Matrix

_MOST_FACTORS, _MOST_ROWS = 50, 5_000
# With fewer, the estimates would follow the noise of the training rows.
_ROWS_PER_FACTOR = 10


class Completion(NamedTuple):
    """Probabilistic PCA: a row is `centre + z @ loadings + noise * e`, for standard normal z, e.

    Means alone would pull every row towards the middle of the picture.
    """

    centre: Array
    loadings: Array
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

    def filler(self, is_absent: Array) -> Callable[[Array], Array]:
        """From rows, the expected values of their absent features. It ignores what those hold."""
        known = self.loadings[:, ~is_absent]
        factors, sizes, features = np.linalg.svd(known, full_matrices=False)
        # Slighter directions are the rounding of features that depend on each other.
        kept = sizes > 1e-6 * sizes.max(initial=0)
        gains = 1 / (sizes[kept] + self.noise * (self.noise / sizes[kept]))
        to_factors = features[kept].T * gains
        to_absent = factors[:, kept].T @ self.loadings[:, is_absent]

        def fill(rows: Array) -> Array:
            scores = (rows[:, ~is_absent] - self.centre[~is_absent]) @ to_factors
            return np.asarray(scores @ to_absent + self.centre[is_absent])

        return fill
