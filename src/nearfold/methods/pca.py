"""Principal component analysis."""

import warnings
from dataclasses import KW_ONLY, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_array

from nearfold.errors import InputError, NearfoldWarning
from nearfold.linalg import (
    Count,
    Moments,
    Spectrum,
    axes_of_scatter,
    in_safe_units,
    merge_moments,
    moments_of,
    principal_axes,
)
from nearfold.methods.base import FLOAT_TYPES, LinearMap
from nearfold.methods.parameters import Seed, parameter, real, whole, with_parameters, words
from nearfold.methods.routines import chunks, probabilistic
from nearfold.runtime import (
    COUNT,
    DOUBLES,
    FLOATS,
    NUMBER,
    UNBOUNDED,
    Array,
    Layout,
    Matrix,
    Quantities,
    Quantity,
    Sizes,
    example_row,
    is_lazy,
    is_sparse,
    lazy_on_dask,
)
from nearfold.sklearn_private import Interval, RealNotInt, check_parameters

_SPARSE_SOLVERS = ("auto", "arpack", "covariance_eigh")


@with_parameters
class PCA(LinearMap):
    """Project dense or sparse data onto its directions of greatest variance, exactly.

    Parameters
    ----------
    n_components : int, float or "mle", default=None
        How many components to keep, the share of variance (between 0 and 1) that they must
        exceed, or "mle" for Minka's estimate. None keeps `min(n_samples, n_features)`, and one
        fewer for "arpack" or for sparse data with "auto".
    copy : bool, default=True
        Has no effect: the input is never changed.
    whiten : bool, default=False
        Scale each output to unit variance. A component with no variance gives 0.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}, default="auto"
        "full" always takes an SVD. The others take the cheapest route that is exact.
    tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Have no effect, because no solver is approximate or random.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features)
        Orthonormal axes, each with its largest entry positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray
        For each axis: its variance, its share of the total, and its singular value.
    mean_ : ndarray of shape (n_features,)
    noise_variance_ : float
        The mean variance of the components left out.
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.

    Notes
    -----
    It finds the orthonormal axes W that maximise tr(WᵀCW), where C is the covariance. The mean is
    subtracted in float64, so results hold at any offset, and sparse data is never made dense whole.
    "mle" and a share of variance need the whole spectrum, so on large data pass a count.

    For data larger than memory, call `partial_fit` for each chunk, or give `fit` a Dask array. The
    model is then that of all the rows, to rounding. It peaks at 16 arrays of features² float64, and
    each call takes time up to features³, so use chunks of more rows than features. It cannot tell a
    direction whose standardised spread is below about 1e-6 from an empty one. `fit` and model files
    keep no sums, so `partial_fit` after either warns and starts again.

    Differences from scikit-learn
    -----------------------------
    - `whiten` does not alter `get_covariance`, `get_precision` or `score`, since it changes only
      the output's units. scikit-learn applies the variances twice.
    - A singular model scores `-inf` and has a pseudo-inverse for its precision, with a warning.
    - Sparse data takes "mle", a share of variance, and `score`.
    - "mle" ignores variances below 1e-15 of the largest, so that units do not change its choice.
    - Where an axis's largest entries tie, the first is made positive.
    """

    n_components: float | str | None = parameter(
        None, whole(0), Interval(RealNotInt, 0, 1, closed="neither"), words("mle"), None
    )
    _: KW_ONLY
    copy: bool = parameter(True, "boolean")
    whiten: bool = parameter(False, "boolean")
    svd_solver: str = parameter("auto", words(*_SPARSE_SOLVERS, "full", "randomized"))
    tol: float = parameter(0.0, real())
    iterated_power: int | str = parameter("auto", words("auto"), whole(0))
    n_oversamples: int = parameter(10, whole())
    power_iteration_normalizer: str = parameter("auto", words("auto", "QR", "LU", "none"))
    random_state: Seed = parameter(None, "random_state")

    _layout: ClassVar[Layout] = {
        "centre": Quantity(DOUBLES, "features"),
        "axes": Quantity(FLOATS, "axes features", "components_"),
        "singular_values": Quantity(UNBOUNDED, "axes", "singular_values_"),
        "variances": Quantity(UNBOUNDED, "axes", "explained_variance_"),
        "variance_shares": Quantity(FLOATS, "axes", "explained_variance_ratio_"),
        "noise_variance": Quantity(NUMBER, "", "noise_variance_"),
        "n_rows": Quantity(COUNT, "", "n_samples_"),
    }
    _keeps_float32 = True
    _seen: Moments | None = field(default=None, init=False)

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Find the components of X, of shape (n_samples, n_features)."""
        self._fit(X)
        return self

    def fit_transform(self, X: Matrix, y: object = None) -> Array:
        """Fit to X, of shape (n_samples, n_features), and project it as `transform` does."""
        rows = self._fit(X)
        return self.transform(X) if is_lazy(X) else self._transform(rows)

    def _fit(self, X: Matrix) -> Matrix:
        """Gives the checked rows, which `fit_transform` then need not check again."""
        self._start_fit()
        if is_lazy(X):
            self._check_training(example_row(X), reset=True)
            seen = chunks.sum_chunks(clone(self)._moments, merge_moments, X)
            self._count((seen.n_rows, X.shape[1]), is_sparse(X))
            self._fit_moments(seen, is_sparse(X))
        else:
            X = self._check_training(X, reset=True)
            scaled, unit = in_safe_units(X, type(self).__name__)
            count = self._count(X.shape, is_sparse(X))
            means, spectrum = principal_axes(scaled, count, self.svd_solver == "full")
            self._store(means, spectrum, unit, X.shape[0], X.dtype)
        return X

    def partial_fit(self, X: Matrix, y: object = None) -> Self:
        """Add the rows X, of shape (n_samples, n_features), to those of the earlier calls.

        The result is what `fit` would find for them all. While the rows are fewer than
        `n_components` needs, there is one component for each.
        """
        check_parameters(self)
        if self._seen is None:
            chunks.forget_fit(self, "components_")
        moments = self._moments(X, reset=self._seen is None)
        seen = moments if self._seen is None else merge_moments(self._seen, moments)
        self._fit_moments(seen, is_sparse(X))
        self._seen = seen
        return self

    def linear_map(self) -> tuple[Array, Array]:
        self._check_fitted()
        axes = np.asarray(self.components_.T, np.float64)
        return self._centre(), axes * _reciprocal(self._spreads()) if self.whiten else axes

    @lazy_on_dask
    def inverse_transform(self, X: ArrayLike) -> Array:
        """Map X, of shape (n_samples, n_components_), back to (n_samples, n_features)."""
        self._check_fitted()
        scores = check_array(X, dtype=FLOAT_TYPES, input_name="X")
        axes = self.components_ * self._spreads()[:, None] if self.whiten else self.components_
        return np.asarray(scores @ axes + self.mean_)

    def get_covariance(self) -> Array:
        """The covariance of the probabilistic model, of shape (n_features, n_features).

        The model is a Gaussian: the components, with `noise_variance_` in every other direction.
        """
        self._check_fitted()
        return probabilistic.model_matrix(
            self.components_, self.explained_variance_, self.noise_variance_
        )

    def get_precision(self) -> Array:
        """The inverse of `get_covariance()`, or its pseudo-inverse if it is singular."""
        self._check_fitted()
        self._warn_if_singular("this is its pseudo-inverse")
        inverses = _reciprocal(np.append(self.explained_variance_, self.noise_variance_))
        return probabilistic.model_matrix(self.components_, inverses[:-1], inverses[-1])

    @lazy_on_dask
    def score_samples(self, X: Matrix) -> Array:
        """The log-likelihood of each row of X, (n_samples, n_features), under the model."""
        X = self._check_query(X)
        dtype = np.result_type(X.dtype, self.components_.dtype)
        if self._warn_if_singular("every log-likelihood is -inf"):
            return np.full(X.shape[0], -np.inf, dtype)
        model = self.components_, self._spreads(), float(self.noise_variance_)
        return np.asarray(probabilistic.log_likelihoods(X, self._centre(), *model), dtype)

    def score(self, X: Matrix, y: object = None) -> float:
        """The mean log-likelihood of the rows of X, of shape (n_samples, n_features)."""
        return float(np.mean(self.score_samples(X)))

    def _start_fit(self) -> None:
        super()._start_fit()
        self._seen = None

    def _check_training(self, X: Matrix, reset: bool) -> Matrix:
        if is_sparse(X) and self.svd_solver not in _SPARSE_SOLVERS:
            raise TypeError(
                'PCA only support sparse inputs with the "arpack" and "covariance_eigh" solvers, '
                f'while "{self.svd_solver}" was passed. Pass svd_solver="auto".'
            )
        return self._check_rows(X, reset, check_finite=False)

    def _moments(self, X: Matrix, reset: bool = True) -> Moments:
        return moments_of(self._check_training(X, reset), type(self).__name__)

    def _fit_moments(self, seen: Moments, sparse_rows: bool) -> None:
        n_rows, width = seen.n_rows, seen.anchors.shape[1]
        try:
            count = self._count((n_rows, width), sparse_rows)
        except InputError:
            # Refuse only what more rows cannot mend.
            self._count((width, width), sparse_rows)
            count = n_rows
        spectrum = axes_of_scatter(seen.central_products()[0, 0], n_rows, count)
        self._store(seen.anchors[0] + seen.residues[0], spectrum, seen.unit, n_rows, seen.dtype)

    def _store(
        self, means: Array, spectrum: Spectrum, unit: float, n_rows: int, dtype: np.dtype
    ) -> None:
        squares, axes, remainder = spectrum
        freedom = max(1, n_rows - 1)
        n_left_out = max(1, min(n_rows, len(means)) - len(squares))
        self.n_samples_, self.n_components_ = n_rows, len(squares)
        self.components_ = np.ascontiguousarray(axes.T, dtype)
        self._set_centre(means * unit)
        self.singular_values_ = (np.sqrt(squares) * unit).astype(dtype)
        self.explained_variance_ratio_ = (squares / (squares.sum() + remainder or 1)).astype(dtype)
        self.explained_variance_ = (squares / freedom * unit * unit).astype(dtype)
        self.noise_variance_ = dtype.type(remainder / n_left_out / freedom * unit * unit)

    def _set_centre(self, centre: Array) -> None:
        self.mean_ = centre.astype(self.components_.dtype)
        # What a float32 mean rounds off, which matters when the offset dwarfs the spread.
        self._mean_remainder: Array = centre - self.mean_

    def _centre(self) -> Array:
        return np.asarray(self.mean_, np.float64) + self._mean_remainder

    def _count(self, shape: tuple[int, int], sparse_rows: bool) -> Count:
        return probabilistic.checked_count(self.n_components, self.svd_solver, shape, sparse_rows)

    def _spreads(self) -> Array:
        # Not from the variances, which overflow and underflow sooner.
        return np.asarray(self.singular_values_ / max(1, self.n_samples_ - 1) ** 0.5)

    def _warn_if_singular(self, consequence: str) -> bool:
        rank = np.count_nonzero(self.singular_values_)
        singular = bool(rank < self.n_features_in_ and self.noise_variance_ == 0)
        if singular:
            warnings.warn(
                f"The training data spans {rank} of {self.n_features_in_} dimensions, so the "
                f"model's covariance is singular and {consequence}. Keep fewer than {rank} "
                "components.",
                NearfoldWarning,
                stacklevel=3,
            )
        return singular

    def _derive(self) -> Quantities:
        return {"centre": self._centre()}

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        self.n_components_ = sizes["axes"]
        self._set_centre(found["centre"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.svd_solver in _SPARSE_SOLVERS
        return tags


def _reciprocal(values: Array) -> Array:
    """1 / values in float64, with 0 for 0."""
    return np.asarray(1 / np.where(values > 0, values, np.inf).astype(np.float64))
