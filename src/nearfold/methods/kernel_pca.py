"""Kernel principal component analysis."""

from dataclasses import KW_ONLY, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, check_is_fitted

from nearfold.errors import InputError
from nearfold.linalg import (
    Axes,
    bytes_per_entry,
    embed_by_nystrom,
    positive_axes,
    warn_of_empty_axes,
)
from nearfold.methods.base import FLOAT_TYPES
from nearfold.methods.kernel_base import KernelEmbedding
from nearfold.methods.parameters import (
    LANDMARKS,
    Seed,
    parameter,
    real,
    whole,
    with_parameters,
    words,
)
from nearfold.methods.routines import (
    Comparison,
    Kernel,
    choose_landmarks,
    dissimilarity,
    kernel_functions,
    spectral,
)
from nearfold.runtime import (
    DOUBLES,
    FLAG,
    FLOATS,
    NUMBER,
    ROWS,
    Array,
    Layout,
    Matrix,
    Quantities,
    Quantity,
    Sizes,
    jobs_for,
    lazy_on_dask,
    require_present,
)
from nearfold.sklearn_private import Interval

_FLAT = ("linear", "cosine")
# Enough to estimate what landmarks miss of an eigenvalue to a tenth of a percent or so.
_SAMPLE_ROWS = 4_000
_INVERSE = {
    "inverse_basis": Quantity(DOUBLES, "basis axes", "X_transformed_fit_", optional=True),
    "inverse_coefficients": Quantity(FLOATS, "basis features", "dual_coef_", optional=True),
    "inverse_root_of_gamma": Quantity(NUMBER, "", "_inverse_scale", optional=True),
}


@with_parameters
class KernelPCA(KernelEmbedding):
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

    Notes
    -----
    The coordinates are √λ v for the leading eigenpairs of the centred kernel, which for "rbf" is
    exp(-γ‖x - y‖²). The "poly" and "sigmoid" kernels depend on the origin, so standardise the
    features for them.

    An exact fit of a few components takes n² time and 4 n² bytes. All of them take n³ and 44 n².
    Landmarks take time and memory linear in n, and "auto" takes 1,000. They are an even sample, so
    they miss a very small group, and can mix axes whose eigenvalues nearly coincide.

    Differences from scikit-learn
    -----------------------------
    - An axis without a positive eigenvalue is no error, since the other axes are valid.
    - An unsymmetric precomputed kernel is averaged with its transpose, with a warning.
    - The answer is float64 where float32 would overflow.
    """

    n_components: int | None = parameter(None, whole(), None)
    _: KW_ONLY
    kernel: Any = parameter(
        "linear", words(*_FLAT, "poly", "rbf", "sigmoid", "precomputed"), callable
    )
    gamma: float | str | None = parameter(None, real(), words("median"), None)
    degree: float = parameter(3, real())
    coef0: float = parameter(1, Interval(Real, None, None, closed="neither"))
    kernel_params: dict[str, Any] | None = parameter(None, dict, None)
    alpha: float = parameter(1.0, real())
    fit_inverse_transform: bool = parameter(False, "boolean")
    eigen_solver: str = parameter("auto", words("auto", "dense", "arpack", "randomized"))
    tol: float = parameter(0, real())
    max_iter: int | None = parameter(None, whole(), None)
    iterated_power: int | str = parameter("auto", whole(0), words("auto"))
    remove_zero_eig: bool = parameter(False, "boolean")
    random_state: Seed = parameter(None, "random_state")
    copy_X: bool = parameter(True, "boolean")
    n_jobs: int | None = parameter(None, None, Integral)
    n_landmarks: int | str | None = parameter("auto", *LANDMARKS)

    _layout: ClassVar[Layout] = {
        **KernelEmbedding._layout,
        "rows": Quantity(ROWS, "rows features", "X_fit_"),
        "coordinates": Quantity(DOUBLES, "rows axes", "_embedding"),
        "eigenvectors": Quantity(FLOATS, "rows axes", "eigenvectors_"),
        "gamma": Quantity(NUMBER, "", "gamma_"),
        # Kept beside gamma, which may have overflowed.
        "root_of_gamma": Quantity(NUMBER, "", "_scale"),
        "kernel_less_its_value_at_0": Quantity(FLAG, "", "_less_constant"),
        **_INVERSE,
    }
    _result = "_embedding"
    _keeps_float32 = True

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Fit to X, of shape (n_samples, n_features), or square if `kernel` is precomputed."""
        self._start_fit()
        X = self.X_fit_ = self._check_training(X)
        compared = dissimilarity.symmetric_kernel(X) if self.kernel == "precomputed" else X
        size, self.n_landmarks_ = X.shape[0], None
        count = min(self.n_components or size, size)
        self._choose_gamma(X)
        if self.fit_inverse_transform or not self._is_linear():
            self._choose_landmarks(
                size,
                count if self.n_components else 1,
                "kernel PCA",
                exact_up_to=size if self.kernel == "precomputed" else spectral.EXACT_ROWS,
                exact_bytes=20 if self._is_linear() else bytes_per_entry(size, count),
            )

        with self._threads():
            fit = self._embed(compared, count)
            trimmed = self.n_components is None or self.remove_zero_eig
            kept = slice(np.count_nonzero(fit.lengths) if trimmed else count)
            warn_of_empty_axes(fit.vectors[:, kept])

            self._centre, self._axes = fit.placement.centre, fit.placement.axes[:, kept].copy()
            vectors = fit.vectors[self._recognise(X), kept]
            self._embedding = vectors * fit.lengths[kept]
            self.eigenvectors_ = vectors.astype(X.dtype, copy=False)
            self.eigenvalues_ = spectral.narrowed(fit.eigenvalues[kept], X.dtype)
            if self.fit_inverse_transform:
                self._fit_inverse(X)
        return self

    def fit_transform(self, X: Matrix, y: object = None) -> Array:
        """Fit to X as `fit` does, and give its coordinates, of shape (n_samples, n_components)."""
        return spectral.narrowed(self.fit(X)._embedding, self.X_fit_.dtype)

    @lazy_on_dask
    def inverse_transform(self, X: Matrix) -> Array:
        """Map X, of shape (n_samples, n_components), back to (n_samples, n_features).

        The map is a kernel ridge regression, which needs `fit_inverse_transform=True`.
        """
        if not self.fit_inverse_transform:
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        check_is_fitted(self, "dual_coef_")
        X = check_array(X, dtype=FLOAT_TYPES, accept_sparse="csr", input_name="X")
        if X.shape[1] != self.n_axes():
            raise InputError(
                f"X has {X.shape[1]} columns, and the fit has {self.n_axes()} components."
            )
        kernel = self._kernel(self._inverse_scale).against(self.X_transformed_fit_)
        features = spectral.compare_in_blocks(
            lambda rows: kernel(rows) @ self.dual_coef_, X, len(self.dual_coef_), self._jobs()
        )
        return features.astype(np.result_type(X.dtype, self.X_fit_.dtype), copy=False)

    def _check_training(self, X: Matrix) -> Matrix:
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise InputError("Cannot fit_inverse_transform with a precomputed kernel.")
        if self.fit_inverse_transform and sparse.issparse(X):
            raise NotImplementedError("The inverse transform needs dense data. Pass X.toarray().")
        rows = self._check_rows(X, reset=True)
        return rows.copy() if self.copy_X else rows

    def _choose_gamma(self, X: Matrix) -> None:
        if isinstance(self.gamma, str):
            self._scale = kernel_functions.median_scale(X)
            self.gamma_ = self._scale * self._scale
        else:
            self.gamma_ = 1 / X.shape[1] if self.gamma is None else self.gamma
            self._scale = float(self.gamma_) ** 0.5
        self._less_constant = self._kernel(self._scale).is_nearly_constant(X)

    def _embed(self, X: Matrix, count: int) -> Axes:
        if self._is_linear():
            return spectral.embed_linearly(
                self._flat(X), count if self.n_components else min(X.shape)
            )
        n_rows = X.shape[0]
        if not self.n_landmarks_:
            triangle = spectral.triangle_among(self._against, X, None, self._jobs())
            stored_as = X.dtype if self.kernel == "precomputed" else float
            return positive_axes(*spectral.centred_eigenpairs(triangle, count, stored_as), count)

        kernel = self._against(self._landmarks)
        sample = choose_landmarks(n_rows, min(n_rows, _SAMPLE_ROWS), seed=1)
        return embed_by_nystrom(
            lambda rows: kernel(X[rows]),
            n_rows,
            self._landmarks,
            sample,
            spectral.triangle_among(self._against, X, sample, self._jobs()),
            min(count, self.n_landmarks_),
            self._jobs(),
        )

    def _fit_inverse(self, X: Array) -> None:
        scores = self._embedding
        basis = scores[self._landmarks]
        # The median of the features says nothing of the scale of the coordinates.
        self._inverse_scale = (
            kernel_functions.median_scale(scores) if self.gamma == "median" else self._scale
        )
        kernel = self._kernel(self._inverse_scale)
        self.dual_coef_ = kernel_functions.ridge_coefficients(
            kernel, scores, basis, X, self.alpha, self._jobs()
        )
        self.X_transformed_fit_ = basis

    def _transform(self, rows: Matrix) -> Array:
        placed = super()._transform(rows)
        return spectral.narrowed(placed, np.result_type(rows.dtype, self.X_fit_.dtype))

    def _place(self, rows: Matrix) -> Array:
        return super()._place(self._flat(rows))

    def _kernel(self, scale: float) -> Kernel:
        return Kernel(self.kernel, scale, self.degree, self.coef0, self.kernel_params or {})

    def _against(self, columns: slice | Array) -> Comparison:
        """The kernel with some of the training rows."""
        if self.kernel == "precomputed":
            return dissimilarity.given_columns(columns)
        kernel = replace(self._kernel(self._scale), less_constant=self._less_constant)
        return kernel.against(self.X_fit_[columns])

    def _is_linear(self) -> bool:
        return self.kernel in _FLAT

    def _flat(self, X: Matrix) -> Matrix:
        return kernel_functions.unit_length(X) if self.kernel == "cosine" else X

    def _jobs(self) -> int | None:
        return jobs_for(self.kernel, self.n_jobs)

    def _derive(self) -> Quantities:
        return super()._derive() | ({} if self.fit_inverse_transform else dict.fromkeys(_INVERSE))

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        require_present(found, self.fit_inverse_transform, *_INVERSE)
        super()._restore(found, sizes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
