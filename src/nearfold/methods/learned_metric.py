"""What every metric learner offers once it has a linear map."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from nearfold.linalg import project
from nearfold.methods.float_rows import FLOATS, float_rows
from nearfold.runtime import Array, Matrix, lazy_on_dask


class LinearMetric(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The distance between two rows is the length of `components_` times their difference."""

    components_: Array

    @lazy_on_dask
    def transform(self, X: Matrix) -> Array:
        """Map X, of shape (n_samples, n_features), to (n_samples, n_components).

        This is `X @ components_.T`, where the learned distance is Euclidean.
        """
        check_is_fitted(self)
        X = float_rows(self, X)
        return project(X, np.zeros(X.shape[1]), self.components_.T)

    def get_mahalanobis_matrix(self) -> Array:
        """The matrix M of the distance, of shape (n_features, n_features).

        It serves as `VI` for `metric="mahalanobis"`.
        """
        check_is_fitted(self)
        return np.asarray(self.components_.T @ self.components_)

    def pair_distance(self, pairs: ArrayLike) -> Array:
        """The learned distance within each of `pairs`, of shape (n_pairs, 2, n_features)."""
        check_is_fitted(self)
        ends = check_array(pairs, dtype=np.float64, allow_nd=True, input_name="pairs")
        if ends.shape[1:] != (2, self.n_features_in_):
            raise ValueError(
                f"pairs must have the shape (n_pairs, 2, {self.n_features_in_}), not {ends.shape}."
            )
        return np.asarray(np.linalg.norm((ends[:, 0] - ends[:, 1]) @ self.components_.T, axis=1))

    def _labelled(self, X: Matrix, y: Any) -> tuple[Matrix, Array]:
        """Validated rows, and their classes as codes from 0."""
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=FLOATS, ensure_min_samples=2)
        check_classification_targets(y)
        return X, np.unique(y, return_inverse=True)[1]

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags
