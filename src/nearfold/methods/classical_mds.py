"""Classical multidimensional scaling."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from nearfold.errors import InputError
from nearfold.linalg import (
    Embedding,
    Placement,
    Triangle,
    additive_constant,
    as_kernel,
    bytes_per_entry,
    embed_by_landmarks,
    positive_axes,
    project,
    unit_for,
    warn_of_empty_axes,
)
from nearfold.methods.dissimilarity import (
    distances_to,
    fixed_params,
    require_room_for_distances,
)
from nearfold.methods.float_rows import float_rows
from nearfold.methods.goodness import goodness_of_fit, kernel_spectrum, linear_spectrum
from nearfold.methods.identical import RowLookup
from nearfold.methods.landmarks import LANDMARK_CONSTRAINT, choose_landmarks, count_landmarks
from nearfold.methods.on_access import OnAccessMixin
from nearfold.methods.precomputed import (
    check_distances,
    check_similarities,
    given_columns,
    refuse_negative,
)
from nearfold.methods.spectral import (
    EXACT_ROWS,
    Comparison,
    centred_eigenpairs,
    compare_in_blocks,
    embed_linearly,
    place_by_kernel,
    triangle_among,
)
from nearfold.runtime import Array, Matrix, jobs_for, lazy_on_dask, require_memory

_SIMILARITY = "precomputed_similarity"
_GIVEN = ("precomputed", _SIMILARITY)
_ALL = slice(None)


class ClassicalMDS(OnAccessMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal coordinates: the points whose inner products best match given dissimilarities.

    Parameters
    ----------
    n_components : int, default=2
        The dimensions of the embedding. One without a positive eigenvalue is 0, with a warning.
    metric : str or callable, default="euclidean"
        With "precomputed" X holds distances, and with "precomputed_similarity" similarities,
        which stand for the distances `sqrt(s[i, i] + s[j, j] - 2 * s[i, j])`.
    metric_params : dict, default=None
        Keyword arguments for the metric.
    additive_constant : bool, default=False
        Add to all distances the least constant that makes them Euclidean. Takes no landmarks.
    n_landmarks : int, "auto" or None, default="auto"
        How many rows to approximate from. None is exact. "auto" is exact up to 10,000 rows and
        for a precomputed matrix. Euclidean features never need landmarks.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    eigenvalues_ : ndarray of shape (n_components,)
    spectrum_, negative_eigenvalues_ : ndarray
        Every eigenvalue, falling, and those below 0. Computed on first access.
    goodness_of_fit_ : ndarray of shape (2,)
        The kept eigenvalues' share of all the absolute ones, and of all the positive ones.
    dissimilarity_matrix_ : ndarray of shape (n_samples, n_samples)
        Computed on access.
    additive_constant_ : float
        What was added to each distance; 0 without `additive_constant`.
    n_landmarks_ : int or None
        None if the fit is exact.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "metric": [str, callable],
        "metric_params": [dict, None],
        "additive_constant": ["boolean"],
        "n_landmarks": LANDMARK_CONSTRAINT,
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        additive_constant: bool = False,
        n_landmarks: int | str | None = "auto",
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.metric_params = metric_params
        self.additive_constant = additive_constant
        self.n_landmarks = n_landmarks

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Embed X, of shape (n_samples, n_features), or square if `metric` is precomputed."""
        self._validate_params()
        X = self._check(X, reset=True)
        X = self._X = X if self.metric in _GIVEN else X.copy()
        self._params = fixed_params(X, self.metric, self.metric_params)
        count = min(self.n_components, X.shape[0])
        self.n_landmarks_, self.additive_constant_ = None, 0.0
        self._spectrum: Array | None = None

        if self._is_linear():
            fit = embed_linearly(X, count)
            self.eigenvalues_ = fit.eigenvalues
        else:
            self._unit = self._find_unit()
            self.n_landmarks_ = self._count_landmarks(count)
            if self.additive_constant:
                self.additive_constant_ = additive_constant(self.dissimilarity_matrix_)
            fit, self.eigenvalues_ = self._embed_pairs(count)
        warn_of_empty_axes(fit.vectors)

        self._centre, self._axes = fit.placement
        self._lookup = RowLookup(X)
        self.embedding_ = fit.coordinates[self._lookup.originals]
        return self

    def fit_transform(self, X: Matrix, y: object = None) -> Array:
        """Fit to X as `fit` does, and give its coordinates, of shape (n_samples, n_components)."""
        return self.fit(X).embedding_.copy()

    @lazy_on_dask
    def transform(self, X: Matrix) -> Array:
        """Place X, of shape (n_queries, n_features), giving (n_queries, n_components).

        The fit is held fixed. With a precomputed metric, X has a column for each training row.
        """
        check_is_fitted(self)
        X = self._check(X, reset=False)
        if self.metric == "precomputed":
            refuse_negative(X.min(), X.max())
        return self._lookup.place(X, self.embedding_, self._place)

    @property
    def dissimilarity_matrix_(self) -> Array:
        """The distances between the training rows, without the additive constant."""
        check_is_fitted(self, "_X")
        size = self._X.shape[0]
        require_room_for_distances(size)
        if self.metric not in _GIVEN:
            matrix = compare_in_blocks(self._distances(_ALL), self._X, size, self._jobs())
            np.fill_diagonal(matrix, 0)
            return matrix
        matrix = given_columns(_ALL)(self._X)
        if self.metric == _SIMILARITY:
            gaps = matrix.diagonal() - matrix
            return np.asarray(np.sqrt((gaps + gaps.T).clip(0)))
        return matrix

    @property
    def spectrum_(self) -> Array:
        """Every eigenvalue, falling. With landmarks, an estimate: theirs, scaled to all rows."""
        with np.errstate(over="ignore"):
            return np.asarray(self._whole_spectrum() * self._unit * self._unit)

    @property
    def negative_eigenvalues_(self) -> Array:
        """The end of `spectrum_`, which is empty for Euclidean distances."""
        return np.asarray(self.spectrum_[self._whole_spectrum() < 0])

    @property
    def goodness_of_fit_(self) -> Array:
        """The kept eigenvalues' share of all the absolute ones, and of all the positive ones."""
        return goodness_of_fit(self._whole_spectrum(), self._n_features_out)

    def _check(self, X: Matrix, reset: bool) -> Matrix:
        if self.metric == "precomputed" and sparse.issparse(X):
            # What it leaves out is far or unknown, not 0.
            raise TypeError("Sparse data was passed as distances, but dense data is required.")
        return float_rows(self, X, reset)

    def _is_linear(self) -> bool:
        return self.metric in ("euclidean", "l2") and not self._params

    def _jobs(self) -> int | None:
        return jobs_for(self.metric)

    def _find_unit(self) -> float:
        """Check a precomputed matrix, and choose a unit of length."""
        if self.metric == "precomputed":
            return unit_for(check_distances(self._X))
        if self.metric != _SIMILARITY:
            return unit_for(
                self._distances(slice(1))(self._X[:: 1 + self._X.shape[0] // 1000]).max()
            )
        if self.additive_constant:
            raise InputError('The additive constant needs distances, with metric="precomputed".')
        return unit_for(check_similarities(self._X) ** 0.5)

    def _count_landmarks(self, count: int) -> int | None:
        size = self._X.shape[0]
        exact_only = self.additive_constant or self.metric in _GIVEN
        n_landmarks = count_landmarks(
            self.n_landmarks,
            size,
            count,
            "classical MDS",
            exact_up_to=size if exact_only else EXACT_ROWS,
            exact_bytes=bytes_per_entry(size, count),
        )
        if n_landmarks and self.additive_constant:
            raise InputError("The additive constant needs every distance. Pass n_landmarks=None.")
        return n_landmarks

    def _embed_pairs(self, count: int) -> tuple[Embedding, Array]:
        """The fit, and its eigenvalues, of which some may be negative."""
        X, unit = self._X, self._unit
        if self.n_landmarks_:
            self._landmarks = choose_landmarks(X.shape[0], self.n_landmarks_)
            kernel = self._kernel(self._landmarks)
            among = self._triangle(self._landmarks).dense()
            fit = embed_by_landmarks(
                among, lambda rows: kernel(X[rows]), X.shape[0], count, unit, n_jobs=self._jobs()
            )
            return fit, fit.eigenvalues
        values, vectors, means = centred_eigenpairs(self._triangle(), count, self._stored_as())
        with np.errstate(over="ignore"):
            eigenvalues = values * unit * unit
        return positive_axes(values, vectors, means, count, unit), eigenvalues

    def _distances(self, columns: Array | slice) -> Comparison:
        if self.metric in _GIVEN:
            return given_columns(columns)
        return distances_to(self._X[columns], self.metric, self._params)

    def _kernel(self, columns: Array | slice) -> Comparison:
        compare, unit, constant = self._distances(columns), self._unit, self.additive_constant_
        if self.metric == _SIMILARITY:
            return lambda rows: compare(rows) / unit / unit
        return lambda rows: as_kernel(compare(rows) + constant if constant else compare(rows), unit)

    def _triangle(self, chosen: Array | None = None) -> Triangle:
        """The kernel among the chosen training rows, or among all."""
        triangle = triangle_among(self._kernel, self._X, chosen, self._jobs())
        # Some metrics, such as Russell and Rao's, put a row at a distance from itself.
        if self.additive_constant_ or self.metric not in _GIVEN:
            triangle.clear_diagonal()
        return triangle

    def _place(self, X: Matrix) -> Array:
        if self._is_linear():
            return project(X, self._centre, self._axes)
        kernel = self._kernel(self._landmarks if self.n_landmarks_ else _ALL)
        return place_by_kernel(Placement(self._centre, self._axes), kernel, X, self._jobs())

    def _whole_spectrum(self) -> Array:
        """In the square of the unit."""
        check_is_fitted(self)
        if self._spectrum is None:
            self._spectrum = self._find_spectrum()
        return self._spectrum

    def _find_spectrum(self) -> Array:
        if self._is_linear():
            values, self._unit = linear_spectrum(self._X)
            return values
        n_rows = self._X.shape[0]
        size = self.n_landmarks_ or n_rows
        require_memory(20 * size**2, f"The spectrum of {size:,} rows", "Fit with n_landmarks=1000.")
        triangle = self._triangle(self._landmarks if self.n_landmarks_ else None)
        return kernel_spectrum(triangle, n_rows, self._stored_as())

    def _stored_as(self) -> Any:
        """The type whose rounding the kernel carries."""
        return self._X.dtype if self.metric in _GIVEN else float

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.metric != "precomputed"
        tags.input_tags.pairwise = self.metric in _GIVEN
        tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
