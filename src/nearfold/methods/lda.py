"""Linear discriminant analysis."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    clone,
)
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    StrOptions,
    validate_parameter_constraints,
)
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from nearfold.errors import InputError
from nearfold.linalg import FactoredCovariance, group_means, in_safe_units, project
from nearfold.methods.chunks import forget_fit, sum_chunks
from nearfold.methods.class_moments import ClassMoments, class_moments_of, merge_class_moments
from nearfold.methods.discriminant_checks import check_axes, check_sizes, checked_priors
from nearfold.methods.discriminant_routes import Route, Solution
from nearfold.methods.discriminants import Classes
from nearfold.methods.float_rows import FLOATS, float_rows
from nearfold.methods.on_access import OnAccessMixin
from nearfold.runtime import Array, Matrix, example_row, is_lazy, lazy_on_dask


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
    _seen: ClassMoments | None = None
    _listed: Array | None = None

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
        route, self._seen = self._route(), None
        if is_lazy(X):
            return self._fit_lazy(X, y)
        X, y = self._check_rows(X, y, reset=True, least=2)
        scaled, self._unit = in_safe_units(X, type(self).__name__)
        self.classes_, groups, counts = np.unique(y, return_inverse=True, return_counts=True)
        check_sizes(X.shape, len(counts), self.n_components, route)

        classes = Classes(counts, group_means(scaled, groups), checked_priors(self.priors, counts))
        route.warn_if_short(classes)
        self._store(classes, route.from_rows(classes, scaled, groups), counts > 0, X.dtype)
        return self

    def partial_fit(self, X: Matrix, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Add a chunk of rows, and find what `fit` would for all the chunks so far.

        There is a model once some class has two rows, and a class with none has probability 0.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like of shape (n_classes,), default=None
            All that will come. By default, each is added as it appears.
        """
        self._route().check_takes_chunks()
        if self._seen is None:
            forget_fit(self, "coef_")
            self._listed = None
        seen = self._moments(X, y, reset=self._seen is None)
        listed: Any = self._listed if classes is None else unique_labels(classes)
        if self._listed is not None and not np.array_equal(listed, self._listed):
            raise InputError(f"classes={listed} is not the same as on last call, {self._listed}.")
        if self._seen is not None:
            seen = merge_class_moments(self._seen, seen)
        return self._fit_moments(seen, listed)

    @lazy_on_dask
    def transform(self, X: Matrix) -> Array:
        """Project X, of shape (n_samples, n_features), to (n_samples, n_components).

        Only "svd" centres it first.
        """
        if self.solver == "lsqr":
            raise NotImplementedError(
                "transform not implemented for 'lsqr' solver. Use 'svd' or 'eigen'."
            )
        X, dtype = self._check_query(X)
        centre = self._centre if self.solver == "svd" else np.zeros_like(self._centre)
        return project(X, centre, self.scalings_[:, : self._n_features_out], dtype)

    @lazy_on_dask
    def decision_function(self, X: Matrix) -> Array:
        """`X @ coef_.T + intercept_`, for X of shape (n_samples, n_features).

        The scores have shape (n_samples, n_classes). With two classes they are the log odds of the
        second, of shape (n_samples,).
        """
        X, dtype = self._check_query(X)
        scores = project(X, self._centre, self._weights) + self._biases
        if len(self.classes_) == 2:
            return np.asarray(scores[:, 1] - scores[:, 0], dtype)
        scores = scores[:, :-1] + scores[:, -1:]
        return np.asarray(scores[:, 0] if len(self.classes_) == 1 else scores, dtype)

    @lazy_on_dask
    def predict(self, X: Matrix) -> Array:
        """The most probable class of each row of X, of shape (n_samples, n_features)."""
        best = self._class_scores(X)[0].argmax(axis=1)
        return np.asarray(self.classes_[best])

    @lazy_on_dask
    def predict_proba(self, X: Matrix) -> Array:
        """For X of shape (n_samples, n_features), probabilities (n_samples, n_classes)."""
        scores, dtype = self._class_scores(X)
        return np.asarray(softmax(scores, axis=1), dtype)

    @lazy_on_dask
    def predict_log_proba(self, X: Matrix) -> Array:
        """The logarithms of `predict_proba(X)`, none below that of the least normal float."""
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

    def _fit_lazy(self, X: Matrix, y: Any) -> Self:
        route = self._route()
        route.check_takes_chunks()
        self._check_rows(example_row(X), None if y is None else [0], reset=True, least=1)
        seen = sum_chunks(clone(self)._moments, merge_class_moments, X, y)
        self.classes_, counts = seen.labels, seen.moments.counts
        check_sizes((seen.moments.n_rows, X.shape[1]), len(counts), self.n_components, route)
        route.warn_if_short(Classes(counts, seen.moments.anchors, counts / counts.sum()))
        self._fit_moments(seen, None)._seen = None
        return self

    def _moments(self, X: Matrix, y: Any, reset: bool = True) -> ClassMoments:
        X, y = self._check_rows(X, y, reset, least=1)
        fourths = self.shrinkage == "auto"
        return class_moments_of(X, y, fourths or self.priors is not None, fourths)

    def _fit_moments(self, seen: ClassMoments, listed: Array | None) -> Self:
        labels, moments = seen.labels if listed is None else listed, seen.moments
        if unlisted := sorted(set(seen.labels.tolist()) - set(labels.tolist())):
            raise InputError(f"y has the classes {unlisted}, which are not in classes={labels}.")
        width, present = moments.anchors.shape[1], np.isin(labels, seen.labels)
        check_axes(self.n_components, width if listed is None else min(len(labels) - 1, width))
        counts = np.zeros(len(labels), np.intp)
        counts[present] = moments.counts
        priors = checked_priors(self.priors, counts)[present]
        self._seen, self._listed, self.classes_, self._unit = seen, listed, labels, moments.unit
        if moments.counts.max() > 1 and priors.any():
            means = moments.anchors + moments.residues
            classes = Classes(moments.counts, means, priors / priors.sum())
            self._store(classes, self._route().from_moments(classes, seen), present, moments.dtype)
        return self

    def _route(self) -> Route:
        validate_parameter_constraints(self._parameter_constraints, vars(self), type(self).__name__)
        route = Route(*(getattr(self, name) for name in Route._fields))
        route.check()
        return route

    def _check_rows(self, X: Matrix, y: Any, reset: bool, least: int) -> tuple[Matrix, Array]:
        checks = {"dtype": FLOATS, "accept_sparse": "csr", "ensure_all_finite": False}
        X, y = validate_data(self, X, y, reset=reset, ensure_min_samples=least, **checks)
        # Whole numbers and text are always classes, and the check takes as long as a small fit.
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        return X, y

    def _store(self, classes: Classes, solution: Solution, present: Array, dtype: np.dtype) -> None:
        """`present` marks those of `classes_` that have rows, which are the solution's."""
        found, self._covariance = solution
        most = min(len(classes.means) - 1, self.n_features_in_)
        n_axes = min(self.n_components or most, most)
        if self.solver != "lsqr":
            self.scalings_ = (found.axes / self._unit).astype(dtype)
            self.explained_variance_ratio_ = found.shares(most)[:n_axes].astype(dtype)
        self._n_features_out = min(n_axes, found.axes.shape[1])
        weights = np.zeros((self.n_features_in_, len(present) + 1))
        weights[:, np.append(present, True)] = found.weights
        self._store_classifier(classes.among(present), weights, dtype)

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
        X = float_rows(self, X)
        return X, np.result_type(X.dtype, self.coef_.dtype)

    def _class_scores(self, X: Matrix) -> tuple[Array, np.dtype]:
        X, dtype = self._check_query(X)
        return project(X, self._centre, self._weights[:, :-1]) + self._biases[:-1], dtype

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags
