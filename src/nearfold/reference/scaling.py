"""The preparation that is learned from the reference: filling gaps, and standardising."""

import numpy as np
from scipy import sparse

from nearfold.reference import matrices
from nearfold.runtime import Array, Matrix, dense


class Scaling:
    """Gives rows the reference's layout (dense or CSR), its means for gaps, and its units.

    Columns with one number in `features` are the categories of one feature. They are standardised
    together, so that it weighs what a numeric feature does and a rare category is not magnified.
    """

    def __init__(self, values: Matrix, standardize: bool, features: Array | None = None) -> None:
        self.is_sparse = sparse.issparse(values)
        self.means = matrices.column_means(values)
        self.factors = None
        if standardize:
            spreads = matrices.column_spreads(self._fill(values))
            if features is not None:
                pooled = np.zeros(features.max() + 1)
                np.hypot.at(pooled, features, spreads)
                spreads = np.where(spreads > 0, pooled[features], 0)
            self.factors = matrices.reciprocal(spreads)

    @property
    def kept(self) -> Array:
        """The features that `transform` keeps. A constant one has no unit to be measured in."""
        if self.factors is None or not self.factors.any():
            return np.arange(len(self.means))
        return np.flatnonzero(self.factors)

    def transform(self, values: Matrix) -> Matrix:
        values = self._fill(sparse.csr_matrix(values) if self.is_sparse else dense(values))
        if self.factors is None:
            return values
        # Centring would fill a sparse matrix in, and it changes no difference between rows.
        centred = values if self.is_sparse else values - self.means
        scaled = matrices.scale_columns(centred, self.factors)
        return scaled if len(kept := self.kept) == len(self.means) else scaled[:, kept]

    def _fill(self, values: Matrix) -> Matrix:
        entries = matrices.stored(values)
        missing = np.isnan(entries)
        if not missing.any():
            return values
        means = matrices.by_column(values, self.means.astype(entries.dtype))
        return matrices.with_entries(values, np.where(missing, means, entries))
