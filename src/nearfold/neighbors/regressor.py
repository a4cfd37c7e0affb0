"""Regression by the mean of the nearest rows."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.utils import assert_all_finite

from nearfold.neighbors.predictor import NeighborsPredictor
from nearfold.neighbors.vote import Targets
from nearfold.runtime import Matrix


class KNeighborsRegressor(RegressorMixin, NeighborsPredictor):
    """Predict the mean target of the nearest training rows, whatever the order of the rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        The places in the vote. Rows tied at the last place share it.
    weights : {"uniform", "distance", "kriging"}, callable or None, default="uniform"
        Equal votes, votes in inverse proportion to distance, the weights of least expected error
        (best with 30 neighbours or more), or a function from distances of shape
        (n_queries, n_neighbors) to weights of that shape.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, recall
        As in `NearestNeighbors`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.
    recall_ : float
        As in `NearestNeighbors`.
    """

    def fit(self, X: Matrix, y: Any) -> Self:
        """Index the rows of X, whose targets y has shape (n_samples,) or (n_samples, n_outputs)."""
        y = self._fit(X, y)
        if sparse.issparse(y):
            y = y.toarray()
        self._question = targets = Targets(y)
        if y.dtype.kind != "f":  # None, or "nan" as text, has only now become NaN
            assert_all_finite(targets.values, input_name="y")
        self._target_shape, self._target_dtype = y.shape[1:], y.dtype
        return self

    def predict(self, X: Matrix) -> Any:
        """The weighted mean of the neighbours' targets, for each query and output.

        `X=None` stands for the training rows, each leaving itself out.
        """
        means = self._vote(X)
        means = means if self._target_shape else means[:, 0]
        # As in scikit-learn, a plain mean keeps single precision and a weighted one does not.
        single = self._target_dtype == np.float32 and self.weights in ("uniform", None)
        return means.astype(np.float32) if single else means
