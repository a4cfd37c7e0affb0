"""Linear discriminant analysis."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    clone,
)
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nearfold.embedding import discriminants
from nearfold.embedding.discriminants import Classes, Discriminants
from nearfold.embedding.on_access import OnAccessMixin
from nearfold.errors import InputError, NearfoldWarning
from nearfold.linalg.deviations import Deviations, add_up
from nearfold.linalg.moments import column_means, group_means, in_safe_units
from nearfold.linalg.projection import project
from nearfold.linalg.shrinkage import FactoredCovariance, shrunk_covariance
from nearfold.runtime.arrays import Array, Matrix
from nearfold.runtime.memory import require_memory

_FLOATS = [np.float64, np.float32]
# With more features than this and than rows, no features × features matrix is formed.
_MANY_FEATURES = 2000


class LinearDiscriminantAnalysis(
    OnAccessMixin, ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Classify with Gaussians that share a covariance, and project onto the axes that part them.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        "svd" takes no shrinkage, and "lsqr" has no `transform`.
    shrinkage : float or "auto", default=None
        How far, from 0 to 1, to shrink the covariance. "auto" is Ledoit and Wolf's amount.
    priors : array-like of shape (n_classes,), default=None
        Class probabilities. By default, their shares of the training rows.
    n_components : int, default=None
        The axes that `transform` gives. By default, and at most, `min(n_classes - 1, n_features)`.
    store_covariance : bool, default=False
        Offer `covariance_` with "svd" too.
    tol : float, default=1e-4
        For "svd", the standardised spread below which a direction counts as empty.
    covariance_estimator : estimator, default=None
        Estimates each class's covariance, in place of `shrinkage`.

    Attributes
    ----------
    coef_, intercept_ : ndarray of shape (n_classes, n_features) and (n_classes,)
        The decision function. Two classes share one row.
    means_, priors_, classes_ : ndarray
        One entry for each class.
    covariance_ : ndarray of shape (n_features, n_features)
        The covariance within classes, weighted by the priors.
    scalings_, explained_variance_ratio_ : ndarray
        The axes as columns, and their shares of the variance between classes. Not for "lsqr".
    xbar_ : ndarray of shape (n_features,)
        The mean of the class means, weighted by the priors. Only for "svd".
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "solver": [StrOptions({"svd", "lsqr", "eigen"})],
        "shrinkage": [StrOptions({"auto"}), Interval(Real, 0, 1, closed="both"), None],
        "priors": ["array-like", None],
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "store_covariance": ["boolean"],
        "tol": [Interval(Real, 0, None, closed="left")],
        "covariance_estimator": [HasMethods("fit"), None],
    }
    _covariance: Array | FactoredCovariance | None = None

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: ArrayLike | None = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Fit to the rows of X, of shape (n_samples, n_features), and their classes y."""
        self._check_options()
        X, y = validate_data(
            self,
            X,
            y,
            dtype=_FLOATS,
            accept_sparse="csr",
            ensure_min_samples=2,
            ensure_all_finite=False,
        )
        scaled, self._unit = in_safe_units(X, type(self).__name__)
        check_classification_targets(y)
        self.classes_, groups = np.unique(y, return_inverse=True)
        n_axes = self._check_sizes(*X.shape)

        classes = Classes(scaled, groups, group_means(scaled, groups), self._priors(groups))
        found, self._covariance = self._solve(classes)

        self._store_classifier(classes, found.weights, X.dtype)
        if self.solver != "lsqr":
            self.scalings_ = (found.axes / self._unit).astype(X.dtype)
            shares = found.separations / (found.separations.sum() or 1)
            self.explained_variance_ratio_ = shares[:n_axes].astype(X.dtype)
        self._n_features_out = min(n_axes, found.axes.shape[1])
        return self

    def transform(self, X: Matrix) -> Array:
        """Project X onto the discriminant axes. Only "svd" centres it first."""
        if self.solver == "lsqr":
            raise NotImplementedError(
                "transform not implemented for 'lsqr' solver. Use 'svd' or 'eigen'."
            )
        X, dtype = self._check_query(X)
        centre = self._centre if self.solver == "svd" else np.zeros_like(self._centre)
        return project(X, centre, self.scalings_[:, : self._n_features_out], dtype)

    def decision_function(self, X: Matrix) -> Array:
        """`X @ coef_.T + intercept_`: a score for each class, or the log odds of the second."""
        X, dtype = self._check_query(X)
        scores = project(X, self._centre, self._weights) + self._biases
        if len(self.classes_) == 2:
            return np.asarray(scores[:, 1] - scores[:, 0], dtype)
        scores = scores[:, :-1] + scores[:, -1:]
        return np.asarray(scores[:, 0] if len(self.classes_) == 1 else scores, dtype)

    def predict(self, X: Matrix) -> Array:
        """The most probable class of each row."""
        best = self._class_scores(X)[0].argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Matrix) -> Array:
        """Class probabilities, of shape (n_samples, n_classes)."""
        scores, dtype = self._class_scores(X)
        return np.asarray(softmax(scores, axis=1), dtype)

    def predict_log_proba(self, X: Matrix) -> Array:
        """Logarithms of the class probabilities, none below that of the least normal float."""
        scores, dtype = self._class_scores(X)
        floor = np.log(np.finfo(dtype).smallest_normal)
        return np.asarray(np.maximum(log_softmax(scores, axis=1), floor), dtype)

    @property
    def covariance_(self) -> Array:
        """The covariance within classes. For very wide data it is computed on each access."""
        stored = self._covariance
        if stored is None:
            raise AttributeError("covariance_ needs a fit, and with 'svd', store_covariance=True.")
        matrix = stored.matrix() if isinstance(stored, FactoredCovariance) else stored
        return np.asarray(matrix * self._unit * self._unit, self.coef_.dtype)

    def _check_options(self) -> None:
        self._validate_params()
        if self.solver == "svd" and self.shrinkage is not None:
            raise NotImplementedError("shrinkage not supported with 'svd' solver. Use 'eigen'.")
        if self.covariance_estimator is not None and self.solver == "svd":
            raise InputError("covariance estimator is not supported with svd solver. Use 'eigen'.")
        if self.covariance_estimator is not None and self.shrinkage:
            raise InputError(
                "covariance_estimator and shrinkage parameters are not None. "
                "Only one of the two can be set."
            )

    def _check_sizes(self, n_rows: int, n_features: int) -> int:
        """Return the number of axes wanted."""
        if n_rows == len(self.classes_):
            raise InputError(
                "The number of samples must be more than the number of classes. "
                f"Each of the {n_rows} rows has a class of its own."
            )
        most = min(len(self.classes_) - 1, n_features)
        if (self.n_components or 0) > most:
            raise InputError(
                "n_components cannot be larger than min(n_features, n_classes - 1). "
                f"That is {most} here, and {self.n_components} were asked for."
            )
        side = min(n_rows, n_features) if self.covariance_estimator is None else n_features
        require_memory(
            (48 if side < n_features else 112) * side**2,
            f"Discriminant analysis of {n_rows:,} rows of {n_features:,} features",
            "Reduce the features first, with PCA for example.",
        )
        return self.n_components or most

    def _priors(self, groups: Array) -> Array:
        if self.priors is None:
            return np.bincount(groups) / len(groups)
        priors = np.asarray(self.priors, np.float64)
        if not (np.all(priors >= 0) and 0 < priors.sum() < np.inf):
            raise InputError(f"priors must be non-negative, finite and not all 0, unlike {priors}.")
        if priors.shape != self.classes_.shape:
            raise InputError(f"There are {priors.size} priors for {len(self.classes_)} classes.")
        if abs(priors.sum() - 1) > 1e-5:
            warnings.warn("The priors do not sum to 1. Renormalizing", NearfoldWarning, 3)
        return np.asarray(priors / priors.sum())

    def _solve(self, classes: Classes) -> tuple[Discriminants, Array | FactoredCovariance | None]:
        """The discriminants, and the covariance to keep."""
        X, groups, priors = classes.X, classes.groups, classes.priors
        n_rows, n_features = X.shape
        wants_axes = self.solver == "eigen"
        if self.covariance_estimator is not None:
            within = add_up(p * self._estimate(X[groups == g]) for g, p in enumerate(priors))
            total = self._estimate(X) if wants_axes else None
            return discriminants.by_covariance(classes, within, total), within

        shrinkage = self._shrinkage(classes)
        # A covariance that stays factored holds the rows, so it needs its own copy of them.
        factored = n_features > max(n_rows, _MANY_FEATURES)
        stored = self.solver != "svd" or self.store_covariance
        rows = (
            Deviations(X.copy(), classes.means, groups) if factored and stored else classes.within
        )
        covariance = shrunk_covariance(rows, groups, priors, shrinkage)
        if self.solver == "svd":
            kept = None if not stored else covariance if factored else covariance.matrix()
            return discriminants.by_svd(classes, self.tol), kept
        if factored and covariance.ridge.all():
            return discriminants.by_woodbury(classes, covariance), covariance
        if factored:
            return discriminants.by_row_products(classes, covariance.factor, 0), covariance

        within, total = covariance.matrix(), None
        if wants_axes:
            together = np.zeros(n_rows, np.intp)
            rows = Deviations(X, column_means(X)[None], together)
            total = shrunk_covariance(rows, together, np.ones(1), shrinkage).matrix()
        return discriminants.by_covariance(classes, within, total), within

    def _shrinkage(self, classes: Classes) -> float | str | None:
        n_rows, n_features = classes.X.shape
        if self.shrinkage or classes.freedom >= n_features:
            return self.shrinkage
        needed = self.solver == "eigen"
        warnings.warn(
            f"{n_rows:,} rows in {len(classes.means)} classes are too few to estimate the "
            f"covariance of {n_features:,} features, so "
            + ("it is shrunk. " if needed else "some directions are ignored. ")
            + 'Pass solver="eigen" and shrinkage="auto", which suit such data.',
            NearfoldWarning,
            stacklevel=4,
        )
        return "auto" if needed else None

    def _estimate(self, X: Matrix) -> Array:
        estimator = clone(self.covariance_estimator, safe=False)
        estimator.fit(X.toarray() if sparse.issparse(X) else X)
        if not hasattr(estimator, "covariance_"):
            raise InputError(f"{type(estimator).__name__} does not have a covariance_ attribute")
        return np.array(estimator.covariance_, np.float64, ndmin=2)

    def _store_classifier(self, classes: Classes, weights: Array, dtype: np.dtype) -> None:
        # Scores are taken about the centre, which keeps their digits at any offset. The last
        # column is the term that all classes share; only "lsqr" and "eigen" report it.
        if self.solver == "svd":
            weights[:, -1] = 0
            self.xbar_ = (classes.centre * self._unit).astype(dtype)
        halves = np.einsum("ij,ij->j", classes.targets, weights) / 2
        with np.errstate(divide="ignore"):
            self._biases = np.append(np.log(classes.priors) - halves[:-1], halves[-1])
        self._centre, self._weights = classes.centre * self._unit, weights / self._unit

        def reported(terms: Array) -> Array:
            return terms[1:2] - terms[:1] if len(self.classes_) == 2 else terms[:-1] + terms[-1]

        coefficients = reported(self._weights.T)
        self.coef_ = coefficients.astype(dtype)
        self.intercept_ = (reported(self._biases) - coefficients @ self._centre).astype(dtype)
        self.means_ = (classes.means * self._unit).astype(dtype)
        self.priors_ = classes.priors.astype(dtype)

    def _check_query(self, X: Matrix) -> tuple[Matrix, np.dtype]:
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, dtype=_FLOATS, accept_sparse="csr", reset=False)
        return X, np.result_type(X.dtype, self.coef_.dtype)

    def _class_scores(self, X: Matrix) -> tuple[Array, np.dtype]:
        X, dtype = self._check_query(X)
        return project(X, self._centre, self._weights[:, :-1]) + self._biases[:-1], dtype

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags
