"""What every metric learner offers once it has a linear map."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from nearfold.methods.base import FLOAT_TYPES, LinearMap
from nearfold.runtime import COUNT, FLOATS, Array, Layout, Matrix, Quantity


class LinearMetric(LinearMap):
    """The distance between two rows is the length of `components_` times their difference.

    `transform(X)` is `X @ components_.T`, where that distance is Euclidean.
    """

    _layout: ClassVar[Layout] = {
        "map": Quantity(FLOATS, "axes features", "components_"),
        "n_iterations": Quantity(COUNT, "", "n_iter_"),
    }
    components_: Array

    def linear_map(self) -> tuple[Array, Array]:
        self._check_fitted()
        return np.zeros(self.n_features_in_), np.asarray(self.components_.T, np.float64)

    def get_mahalanobis_matrix(self) -> Array:
        """The matrix M of the distance, of shape (n_features, n_features).

        It serves as `VI` for `metric="mahalanobis"`.
        """
        self._check_fitted()
        return np.asarray(self.components_.T @ self.components_)

    def pair_distance(self, pairs: ArrayLike) -> Array:
        """The learned distance within each of `pairs`, of shape (n_pairs, 2, n_features)."""
        self._check_fitted()
        ends = check_array(pairs, dtype=np.float64, allow_nd=True, input_name="pairs")
        if ends.shape[1:] != (2, self.n_features_in_):
            raise ValueError(
                f"pairs must have the shape (n_pairs, 2, {self.n_features_in_}), not {ends.shape}."
            )
        return np.asarray(np.linalg.norm((ends[:, 0] - ends[:, 1]) @ self.components_.T, axis=1))

    def _labelled(self, X: Matrix, y: Any) -> tuple[Matrix, Array]:
        """Validated rows, and their classes as codes from 0."""
        X, y = validate_data(
            self, X, y, accept_sparse="csr", dtype=FLOAT_TYPES, ensure_min_samples=2
        )
        check_classification_targets(y)
        return X, np.unique(y, return_inverse=True)[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
