"""The check of the rows that a linear map is fitted to or places."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from nearfold.runtime import Matrix

FLOATS = [np.float64, np.float32]
# Below this many entries, scikit-learn's search for other kinds of input costs more than the map.
_SMALL = 50_000


def float_rows(estimator: Any, X: Matrix, reset: bool = False, check_finite: bool = True) -> Matrix:
    """`validate_data`, for dense or CSR floats."""
    is_small_array = type(X) is np.ndarray and X.ndim == 2 and 0 < X.size < _SMALL
    if (
        is_small_array
        and X.dtype in FLOATS
        and not hasattr(estimator, "feature_names_in_")
        and (reset or X.shape[1] == getattr(estimator, "n_features_in_", None))
        and np.isfinite(X).all()
    ):
        estimator.n_features_in_ = X.shape[1]
        return X
    return validate_data(
        estimator, X, reset=reset, dtype=FLOATS, accept_sparse="csr", ensure_all_finite=check_finite
    )
