"""Kernel principal component analysis."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_array, check_is_fitted

from nearfold.errors import InputError
from nearfold.linalg import (
    Embedding,
    Placement,
    bytes_per_entry,
    embed_by_nystrom,
    positive_axes,
    project,
    warn_of_empty_axes,
)
from nearfold.methods.float_rows import FLOATS, float_rows
from nearfold.methods.identical import RowLookup
from nearfold.methods.kernel_functions import Kernel, median_scale, unit_length
from nearfold.methods.landmarks import LANDMARK_CONSTRAINT, choose_landmarks, count_landmarks
from nearfold.methods.precomputed import given_columns, symmetric_kernel
from nearfold.methods.preimage import ridge_coefficients
from nearfold.methods.spectral import (
    EXACT_ROWS,
    Comparison,
    centred_eigenpairs,
    compare_in_blocks,
    embed_linearly,
    narrowed,
    place_by_kernel,
    triangle_among,
)
from nearfold.runtime import Array, Matrix, default_jobs, jobs_for, lazy_on_dask

_FLAT = ("linear", "cosine")
# Enough to estimate what landmarks miss of an eigenvalue to a tenth of a percent or so.
_SAMPLE_ROWS = 4_000


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal components in the feature space of a kernel.

    Parameters
    ----------
    n_components : int, default=None
        None keeps every axis with a positive eigenvalue. Any other axis is 0, with a warning.
    kernel : {"linear", "poly", "rbf", "sigmoid", "cosine", "precomputed"} or callable
        "linear" by default. A callable takes two rows and gives a number.
    gamma : float or "median", default=None
        None is `1 / n_features`, and "median" 1 over the median squared distance between rows.
    degree, coef0 : float, default=3 and 1
        For the kernels `(gamma * x @ y + coef0)**degree` and `tanh(gamma * x @ y + coef0)`.
    kernel_params : dict, default=None
        Keyword arguments for a callable kernel.
    alpha : float, default=1.0
        The penalty of the ridge regression that `inverse_transform` uses.
    fit_inverse_transform : bool, default=False
        Also learn the map that `inverse_transform` needs.
    eigen_solver, tol, max_iter, iterated_power, random_state
        Have no effect: the one solver is accurate to rounding, and not random.
    remove_zero_eig : bool, default=False
        Drop the axes that would be 0.
    copy_X : bool, default=True
        Keep a copy of X, not a reference. X is never changed.
    n_jobs : int, default=None
        Threads. None is all cores, or one for a callable kernel.
    n_landmarks : int, "auto" or None, default="auto"
        How many rows to approximate from. None is exact. "auto" is exact up to 10,000 rows and
        for a precomputed kernel. The linear and cosine kernels need them only for the inverse.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
    eigenvectors_ : ndarray of shape (n_samples, n_components)
    dual_coef_, X_transformed_fit_ : ndarray
        With `fit_inverse_transform`: a row for each training row, or for each landmark.
    X_fit_ : ndarray or sparse matrix of shape (n_samples, n_features)
    gamma_ : float
        The value that `gamma` came to.
    n_landmarks_ : int or None
        None if the fit is exact.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "kernel": [StrOptions({*_FLAT, "poly", "rbf", "sigmoid", "precomputed"}), callable],
        "gamma": [Interval(Real, 0, None, closed="left"), StrOptions({"median"}), None],
        "degree": [Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "kernel_params": [dict, None],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "fit_inverse_transform": ["boolean"],
        "eigen_solver": [StrOptions({"auto", "dense", "arpack", "randomized"})],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "iterated_power": [Interval(Integral, 0, None, closed="left"), StrOptions({"auto"})],
        "remove_zero_eig": ["boolean"],
        "random_state": ["random_state"],
        "copy_X": ["boolean"],
        "n_jobs": [None, Integral],
        "n_landmarks": LANDMARK_CONSTRAINT,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: int | np.random.RandomState | None = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        n_landmarks: int | str | None = "auto",
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.n_landmarks = n_landmarks

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Fit to X, of shape (n_samples, n_features), or square if `kernel` is precomputed."""
        X = self.X_fit_ = self._check_training(X)
        compared = symmetric_kernel(X) if self.kernel == "precomputed" else X
        count = min(self.n_components or X.shape[0], X.shape[0])
        self._choose_gamma(X)
        self.n_landmarks_ = self._count_landmarks(count)

        with default_jobs(self.n_jobs):
            fit = self._embed(compared, count)
            self._lookup = RowLookup(X)
            trimmed = self.n_components is None or self.remove_zero_eig
            kept = slice(np.count_nonzero(fit.lengths) if trimmed else count)
            warn_of_empty_axes(fit.vectors[:, kept])

            self._centre, self._axes = fit.placement.centre, fit.placement.axes[:, kept].copy()
            vectors = fit.vectors[self._lookup.originals, kept]
            self._embedding = vectors * fit.lengths[kept]
            self.eigenvectors_ = vectors.astype(X.dtype, copy=False)
            self.eigenvalues_ = narrowed(fit.eigenvalues[kept], X.dtype)
            if self.fit_inverse_transform:
                self._fit_inverse(X)
        return self

    def fit_transform(self, X: Matrix, y: object = None) -> Array:
        """Fit to X as `fit` does, and give its coordinates, of shape (n_samples, n_components)."""
        return narrowed(self.fit(X)._embedding, self.X_fit_.dtype)

    @lazy_on_dask
    def transform(self, X: Matrix) -> Array:
        """Place X, of shape (n_queries, n_features), giving (n_queries, n_components).

        The fit is held fixed. With a precomputed kernel, X has a column for each training row.
        """
        check_is_fitted(self)
        X = float_rows(self, X)
        with default_jobs(self.n_jobs):
            placed = self._lookup.place(X, self._embedding, self._place)
        return narrowed(placed, np.result_type(X.dtype, self.X_fit_.dtype))

    @lazy_on_dask
    def inverse_transform(self, X: Matrix) -> Array:
        """Map X, of shape (n_samples, n_components), back to (n_samples, n_features).

        The map is a kernel ridge regression, which needs `fit_inverse_transform=True`.
        """
        if not self.fit_inverse_transform:
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        check_is_fitted(self, "dual_coef_")
        X = check_array(X, dtype=FLOATS, accept_sparse="csr", input_name="X")
        if X.shape[1] != self._n_features_out:
            raise InputError(
                f"X has {X.shape[1]} columns, and the fit has {self._n_features_out} components."
            )
        kernel = self._kernel(self._inverse_scale).against(self.X_transformed_fit_)
        features = compare_in_blocks(
            lambda rows: kernel(rows) @ self.dual_coef_, X, len(self.dual_coef_), self._jobs()
        )
        return features.astype(np.result_type(X.dtype, self.X_fit_.dtype), copy=False)

    def _check_training(self, X: Matrix) -> Matrix:
        self._validate_params()
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise InputError("Cannot fit_inverse_transform with a precomputed kernel.")
        if self.fit_inverse_transform and sparse.issparse(X):
            raise NotImplementedError("The inverse transform needs dense data. Pass X.toarray().")
        rows = float_rows(self, X, reset=True)
        return rows.copy() if self.copy_X else rows

    def _choose_gamma(self, X: Matrix) -> None:
        if isinstance(self.gamma, str):
            self._scale = median_scale(X)
            self.gamma_ = self._scale * self._scale
        else:
            self.gamma_ = 1 / X.shape[1] if self.gamma is None else self.gamma
            self._scale = float(self.gamma_) ** 0.5
        self._less_constant = self._kernel(self._scale).is_nearly_constant(X)

    def _count_landmarks(self, count: int) -> int | None:
        size = self.X_fit_.shape[0]
        if self._is_linear() and not self.fit_inverse_transform:
            return None
        return count_landmarks(
            self.n_landmarks,
            size,
            count if self.n_components else 1,
            "kernel PCA",
            exact_up_to=size if self.kernel == "precomputed" else EXACT_ROWS,
            exact_bytes=20 if self._is_linear() else bytes_per_entry(size, count),
        )

    def _embed(self, X: Matrix, count: int) -> Embedding:
        if self._is_linear():
            return embed_linearly(self._flat(X), count if self.n_components else min(X.shape))
        n_rows = X.shape[0]
        if not self.n_landmarks_:
            triangle = triangle_among(self._against, X, None, self._jobs())
            stored_as = X.dtype if self.kernel == "precomputed" else float
            return positive_axes(*centred_eigenpairs(triangle, count, stored_as), count)

        self._landmarks = choose_landmarks(n_rows, self.n_landmarks_)
        kernel = self._against(self._landmarks)
        sample = choose_landmarks(n_rows, min(n_rows, _SAMPLE_ROWS), seed=1)
        return embed_by_nystrom(
            lambda rows: kernel(X[rows]),
            n_rows,
            self._landmarks,
            sample,
            triangle_among(self._against, X, sample, self._jobs()),
            min(count, self.n_landmarks_),
            self._jobs(),
        )

    def _place(self, X: Matrix) -> Array:
        if self._is_linear():
            return project(self._flat(X), self._centre, self._axes)
        kernel = self._against(self._landmarks if self.n_landmarks_ else slice(None))
        return place_by_kernel(Placement(self._centre, self._axes), kernel, X, self._jobs())

    def _fit_inverse(self, X: Array) -> None:
        scores = self._embedding
        basis = scores[choose_landmarks(len(X), self.n_landmarks_ or len(X))]
        # The median of the features says nothing of the scale of the coordinates.
        self._inverse_scale = median_scale(scores) if self.gamma == "median" else self._scale
        kernel = self._kernel(self._inverse_scale)
        self.dual_coef_ = ridge_coefficients(kernel, scores, basis, X, self.alpha, self._jobs())
        self.X_transformed_fit_ = basis

    def _kernel(self, scale: float) -> Kernel:
        return Kernel(self.kernel, scale, self.degree, self.coef0, self.kernel_params or {})

    def _against(self, columns: slice | Array) -> Comparison:
        """The kernel with some of the training rows."""
        if self.kernel == "precomputed":
            return given_columns(columns)
        kernel = replace(self._kernel(self._scale), less_constant=self._less_constant)
        return kernel.against(self.X_fit_[columns])

    def _is_linear(self) -> bool:
        return self.kernel in _FLAT

    def _flat(self, X: Matrix) -> Matrix:
        return unit_length(X) if self.kernel == "cosine" else X

    def _jobs(self) -> int | None:
        return jobs_for(self.kernel, self.n_jobs)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
