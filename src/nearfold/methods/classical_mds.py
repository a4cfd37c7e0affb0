"""Classical multidimensional scaling."""

from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nearfold.errors import InputError, argument
from nearfold.linalg import (
    Axes,
    Triangle,
    additive_constant,
    as_kernel,
    bytes_per_entry,
    embed_by_landmarks,
    positive_axes,
    unit_for,
    warn_of_empty_axes,
)
from nearfold.methods.kernel_base import KernelEmbedding
from nearfold.methods.parameters import LANDMARKS, parameter, whole, with_parameters
from nearfold.methods.routines import Comparison, dissimilarity, distances_to, goodness, spectral
from nearfold.runtime import (
    DOUBLES,
    MAPPING,
    NUMBER,
    POSITIVE,
    ROWS,
    Array,
    Layout,
    Matrix,
    Quantities,
    Quantity,
    Sizes,
    jobs_for,
    require_memory,
    require_present,
)

_SIMILARITY = "precomputed_similarity"
_GIVEN = ("precomputed", _SIMILARITY)
_ALL = slice(None)


@with_parameters
class ClassicalMDS(KernelEmbedding):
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

    Notes
    -----
    This is `KernelPCA` of -D²/2, with its costs, and on Euclidean features it equals `PCA`. A
    matrix of distances must be dense. `spectrum_`, `goodness_of_fit_` and `additive_constant` are
    `eig`, `GOF` and `add` of R's `cmdscale`. They take n³ time, and with landmarks the first two
    are estimates.

    Differences from scikit-learn
    -----------------------------
    - An axis without a positive eigenvalue is 0, where scikit-learn gives NaN.
    - Negative distances are refused, since squaring would hide the mistake.
    """

    n_components: int = parameter(2, whole())
    _: KW_ONLY
    metric: Any = parameter("euclidean", str, callable)
    metric_params: dict[str, Any] | None = parameter(None, dict, None)
    additive_constant: bool = parameter(False, "boolean")
    n_landmarks: int | str | None = parameter("auto", *LANDMARKS)

    _layout: ClassVar[Layout] = {
        **KernelEmbedding._layout,
        "rows": Quantity(ROWS, "rows features", "_X"),
        "coordinates": Quantity(DOUBLES, "rows axes", "embedding_"),
        "metric_parameters": Quantity(MAPPING, "", "_params"),
        "unit_of_length": Quantity(POSITIVE, "", "_unit", optional=True),
        "additive_constant": Quantity(NUMBER, "", "additive_constant_"),
    }

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Embed X, of shape (n_samples, n_features), or square if `metric` is precomputed."""
        self._start_fit()
        X = self._check_rows(X, reset=True)
        X = self._X = X if self.metric in _GIVEN else X.copy()
        self._params = dissimilarity.fixed_params(X, self.metric, self.metric_params)
        size, self.n_landmarks_, self.additive_constant_ = X.shape[0], None, 0.0
        count = min(self.n_components, size)

        if self._is_linear():
            fit = spectral.embed_linearly(X, count)
            self.eigenvalues_ = fit.eigenvalues
        else:
            self._unit = self._find_unit()
            exact_only = self.additive_constant or self.metric in _GIVEN
            self._choose_landmarks(
                size,
                count,
                "classical MDS",
                exact_up_to=size if exact_only else spectral.EXACT_ROWS,
                exact_bytes=bytes_per_entry(size, count),
            )
            if self.additive_constant:
                self.additive_constant_ = self._find_constant()
            fit, self.eigenvalues_ = self._embed_pairs(count)
        warn_of_empty_axes(fit.vectors)

        self._centre, self._axes = fit.placement
        self.embedding_ = fit.coordinates[self._recognise(X)]
        return self

    @property
    def dissimilarity_matrix_(self) -> Array:
        """The distances between the training rows, without the additive constant."""
        check_is_fitted(self, "_X")
        size = self._X.shape[0]
        dissimilarity.require_room_for_distances(size)
        if self.metric not in _GIVEN:
            matrix = spectral.compare_in_blocks(self._distances(_ALL), self._X, size, self._jobs())
            np.fill_diagonal(matrix, 0)
            return matrix
        matrix = dissimilarity.given_columns(_ALL)(self._X)
        if self.metric == _SIMILARITY:
            gaps = matrix.diagonal() - matrix
            return np.asarray(np.sqrt((gaps + gaps.T).clip(0)))
        return matrix

    @property
    def spectrum_(self) -> Array:
        """Every eigenvalue, falling. With landmarks, an estimate: theirs, scaled to all rows."""
        values, unit = self._spectrum
        with np.errstate(over="ignore"):
            return np.asarray(values * unit * unit)

    @property
    def negative_eigenvalues_(self) -> Array:
        """The end of `spectrum_`, which is empty for Euclidean distances."""
        return np.asarray(self.spectrum_[self._spectrum[0] < 0])

    @property
    def goodness_of_fit_(self) -> Array:
        """The kept eigenvalues' share of all the absolute ones, and of all the positive ones."""
        return goodness.goodness_of_fit(self._spectrum[0], self.n_axes())

    @cached_property
    def _spectrum(self) -> tuple[Array, float]:
        """Every eigenvalue, and the unit whose square they are in."""
        self._check_fitted()
        if self._is_linear():
            return goodness.linear_spectrum(self._X)
        n_rows = self._X.shape[0]
        size, remedy = self.n_landmarks_ or n_rows, f"Fit with {argument('n_landmarks', 1000)}."
        require_memory(20 * size**2, f"The spectrum of {size:,} rows", remedy)
        return goodness.kernel_spectrum(self._triangle(), n_rows, self._stored_as()), self._unit

    def _check_rows(self, X: Matrix, reset: bool, check_finite: bool = True) -> Matrix:
        if self.metric == "precomputed" and sparse.issparse(X):
            # What it leaves out is far or unknown, not 0.
            raise TypeError("Sparse data was passed as distances, but dense data is required.")
        rows = super()._check_rows(X, reset)
        if self.metric == "precomputed" and not reset:
            dissimilarity.refuse_negative(rows.min(), rows.max())
        return rows

    def _is_linear(self) -> bool:
        return self.metric in ("euclidean", "l2") and not self._params

    def _jobs(self) -> int | None:
        return jobs_for(self.metric)

    def _find_unit(self) -> float:
        """Check a precomputed matrix, and choose a unit of length."""
        if self.metric == "precomputed":
            return unit_for(dissimilarity.check_distances(self._X))
        if self.metric != _SIMILARITY:
            return unit_for(
                self._distances(slice(1))(self._X[:: 1 + self._X.shape[0] // 1000]).max()
            )
        if self.additive_constant:
            raise InputError(
                f"The additive constant needs distances, with {dissimilarity.as_distances()}."
            )
        return unit_for(dissimilarity.check_similarities(self._X) ** 0.5)

    def _find_constant(self) -> float:
        if self.n_landmarks_:
            raise InputError(
                f"The additive constant needs every distance. Pass {argument('n_landmarks', None)}."
            )
        return additive_constant(self.dissimilarity_matrix_)

    def _embed_pairs(self, count: int) -> tuple[Axes, Array]:
        """The fit, and its eigenvalues, of which some may be negative."""
        X, unit = self._X, self._unit
        if self.n_landmarks_:
            kernel = self._against(self._landmarks)
            among = self._triangle().dense()
            fit = embed_by_landmarks(
                among, lambda rows: kernel(X[rows]), X.shape[0], count, unit, n_jobs=self._jobs()
            )
            return fit, fit.eigenvalues
        values, vectors, means = spectral.centred_eigenpairs(
            self._triangle(), count, self._stored_as()
        )
        with np.errstate(over="ignore"):
            eigenvalues = values * unit * unit
        return positive_axes(values, vectors, means, count, unit), eigenvalues

    def _distances(self, columns: Array | slice) -> Comparison:
        if self.metric in _GIVEN:
            return dissimilarity.given_columns(columns)
        return distances_to(self._X[columns], self.metric, self._params)

    def _against(self, columns: Array | slice) -> Comparison:
        compare, unit, constant = self._distances(columns), self._unit, self.additive_constant_
        if self.metric == _SIMILARITY:
            return lambda rows: compare(rows) / unit / unit
        return lambda rows: as_kernel(compare(rows) + constant if constant else compare(rows), unit)

    def _triangle(self) -> Triangle:
        """The kernel among the landmarks, or else among all the training rows."""
        chosen = self._landmarks if self.n_landmarks_ else None
        triangle = spectral.triangle_among(self._against, self._X, chosen, self._jobs())
        # Some metrics, such as Russell and Rao's, put a row at a distance from itself.
        if self.additive_constant_ or self.metric not in _GIVEN:
            triangle.clear_diagonal()
        return triangle

    def _stored_as(self) -> Any:
        """The type whose rounding the kernel carries."""
        return self._X.dtype if self.metric in _GIVEN else float

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        self._distances(slice(1))  # refuses a metric that its parameters do not suit
        if not self._is_linear():
            require_present(found, True, "unit_of_length")
        super()._restore(found, sizes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.metric != "precomputed"
        tags.input_tags.pairwise = self.metric in _GIVEN
        tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
