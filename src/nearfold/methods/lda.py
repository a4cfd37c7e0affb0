"""Linear discriminant analysis."""

from dataclasses import field
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import validate_data

from nearfold.errors import InputError
from nearfold.linalg import FactoredCovariance, group_means, in_safe_units, project
from nearfold.methods.base import FLOAT_TYPES, LinearMap
from nearfold.methods.parameters import parameter, real, whole, with_parameters, words
from nearfold.methods.routines import Classes, ClassMoments, Route, Solution, chunks, routes
from nearfold.runtime import (
    COUNT,
    DOUBLES,
    FLOATS,
    LABELS,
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
    lazy_on_dask,
    require,
    require_present,
)
from nearfold.sklearn_private import HasMethods, Interval, check_parameters


@with_parameters
class LinearDiscriminantAnalysis(ClassifierMixin, LinearMap):
    """Classify with Gaussians that share a covariance, and project onto the axes that part them.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen", "means"}, default="svd"
        "svd" takes no shrinkage, and "lsqr" has no `transform`. "means" classifies as "lsqr" does
        and finds its axes from the class means, which suits wide data. "eigen" does not centre.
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

    Notes
    -----
    The axes solve B v = λ W v, for the covariances B between classes and W within them. With about
    as many features as rows, or more, use `solver="means", shrinkage="auto"`, as `--method lda`
    does. The axes of "eigen" are noisy there. With over 2,000 features and fewer rows, the model
    keeps a copy of the rows for `covariance_`, which a model file leaves out. The axes have
    scikit-learn's signs wherever those are reproducible.

    `partial_fit` works as that of `PCA` does, but takes no `covariance_estimator`, and `priors`
    need `classes=`. It peaks at 28 arrays of features² float64, or at 20 + 8 for each class with
    `priors`, or 20 + 24 for each class with `shrinkage="auto"`.

    Differences from scikit-learn
    -----------------------------
    - A direction along which no class varies, but the means differ, is decisive, since it parts the
      classes perfectly. scikit-learn ignores it or raises an error.
    - Too few rows for the covariance give a warning, and "eigen" then uses `shrinkage="auto"`.
    - "lsqr" inverts a singular covariance on standardised features, so units change nothing.
    - A very distant class does not remove the axes between the others.
    - With "eigen" on singular or very wide data, `scalings_` has at most `n_classes - 1` columns,
      since the others part nothing.
    - Predictions are computed about the mean, to keep their digits at a large offset, so editing
      `coef_` changes nothing.
    - `explained_variance_ratio_` has no negative entry and never sums to over 1.
    - `covariance_estimator` is cloned.
    """

    solver: str = parameter("svd", words("svd", "lsqr", "eigen", "means"))
    shrinkage: float | str | None = parameter(
        None, words("auto"), Interval(Real, 0, 1, closed="both"), None
    )
    priors: ArrayLike | None = parameter(None, "array-like", None)
    n_components: int | None = parameter(None, whole(), None)
    store_covariance: bool = parameter(False, "boolean")
    tol: float = parameter(1e-4, real())
    covariance_estimator: Any = parameter(None, HasMethods("fit"), None)

    # A class's score is `(x - centre) @ weights + bias`, plus a term of that form that all share.
    _layout: ClassVar[Layout] = {
        "classes": Quantity(LABELS, "classes", "classes_"),
        "class_means": Quantity(FLOATS, "classes features", "means_"),
        "priors": Quantity(FLOATS, "classes", "priors_"),
        "centre": Quantity(DOUBLES, "features", "_centre"),
        "class_weights": Quantity(DOUBLES, "features classes"),
        "class_biases": Quantity(UNBOUNDED, "classes"),
        "shared_weights": Quantity(DOUBLES, "features"),
        "shared_bias": Quantity(NUMBER),
        "coefficients": Quantity(UNBOUNDED, "functions features", "coef_"),
        "intercepts": Quantity(UNBOUNDED, "functions", "intercept_"),
        "axes": Quantity(FLOATS, "features directions", "scalings_", optional=True),
        "n_axes_kept": Quantity(COUNT, "", "_n_kept"),
        "variance_shares": Quantity(FLOATS, "shares", "explained_variance_ratio_", optional=True),
        "covariance": Quantity(UNBOUNDED, "features features", optional=True),
    }
    _result = "coef_"
    _keeps_float32 = True
    _covariance: Array | FactoredCovariance | None = field(default=None, init=False)
    _seen: ClassMoments | None = field(default=None, init=False)
    _listed: Array | None = field(default=None, init=False)

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Fit to the rows of X, of shape (n_samples, n_features), and their classes y."""
        self._start_fit()
        route, self._seen, self._covariance = self._route(), None, None
        if is_lazy(X):
            return self._fit_lazy(X, y, route)
        X, y = self._labelled(X, y, reset=True, least=2)
        scaled, self._unit = in_safe_units(X, type(self).__name__)
        self.classes_, groups, counts = np.unique(y, return_inverse=True, return_counts=True)
        route.check_sizes(X.shape, len(counts), self.n_components)

        priors = routes.checked_priors(self.priors, counts)
        classes = Classes(counts, group_means(scaled, groups), priors)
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
        check_parameters(self)
        self._route().check_takes_chunks()
        if self._seen is None:
            chunks.forget_fit(self, "coef_")
            self._listed = None
        seen = self._moments(X, y, reset=self._seen is None)
        listed: Any = self._listed if classes is None else unique_labels(classes)
        if self._listed is not None and not np.array_equal(listed, self._listed):
            raise InputError(f"classes={listed} is not the same as on last call, {self._listed}.")
        if self._seen is not None:
            seen = chunks.merge_class_moments(self._seen, seen)
        return self._fit_moments(seen, listed)

    def linear_map(self) -> tuple[Array, Array]:
        if self.solver == "lsqr":
            raise NotImplementedError(
                "transform not implemented for 'lsqr' solver. Use 'svd', 'eigen' or 'means'."
            )
        self._check_fitted()
        # As in scikit-learn, "eigen" does not centre.
        centre = np.zeros_like(self._centre) if self.solver == "eigen" else self._centre
        return centre, np.asarray(self.scalings_[:, : self._n_kept], np.float64)

    def n_axes(self) -> int:
        self._check_fitted()
        return int(self._n_kept)

    @lazy_on_dask
    def decision_function(self, X: Matrix) -> Array:
        """`X @ coef_.T + intercept_`, for X of shape (n_samples, n_features).

        The scores have shape (n_samples, n_classes). With two classes they are the log odds of the
        second, of shape (n_samples,).
        """
        X = self._check_query(X)
        dtype = self._output_type(X)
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

    def _fit_lazy(self, X: Matrix, y: Any, route: Route) -> Self:
        route.check_takes_chunks()
        self._labelled(example_row(X), None if y is None else [0], reset=True, least=1)
        seen = chunks.sum_chunks(clone(self)._moments, chunks.merge_class_moments, X, y)
        self.classes_, counts = seen.labels, seen.moments.counts
        route.check_sizes((seen.moments.n_rows, X.shape[1]), len(counts), self.n_components)
        route.warn_if_short(Classes(counts, seen.moments.anchors, counts / counts.sum()))
        self._fit_moments(seen, None)._seen = None
        return self

    def _moments(self, X: Matrix, y: Any, reset: bool = True) -> ClassMoments:
        X, y = self._labelled(X, y, reset, least=1)
        fourths = self.shrinkage == "auto"
        return chunks.class_moments_of(X, y, fourths or self.priors is not None, fourths)

    def _fit_moments(self, seen: ClassMoments, listed: Array | None) -> Self:
        labels, moments = seen.labels if listed is None else listed, seen.moments
        if unlisted := sorted(set(seen.labels.tolist()) - set(labels.tolist())):
            raise InputError(f"y has the classes {unlisted}, which are not in classes={labels}.")
        width, present = moments.anchors.shape[1], np.isin(labels, seen.labels)
        most = width if listed is None else min(len(labels) - 1, width)
        routes.check_axes(self.n_components, most)
        counts = np.zeros(len(labels), np.intp)
        counts[present] = moments.counts
        priors = routes.checked_priors(self.priors, counts)[present]
        self._seen, self._listed, self.classes_, self._unit = seen, listed, labels, moments.unit
        if moments.counts.max() > 1 and priors.any():
            means = moments.anchors + moments.residues
            classes = Classes(moments.counts, means, priors / priors.sum())
            self._store(classes, self._route().from_moments(classes, seen), present, moments.dtype)
        return self

    def _route(self) -> Route:
        route = Route(*(getattr(self, name) for name in Route._fields))
        route.check()
        return route

    def _labelled(self, X: Matrix, y: Any, reset: bool, least: int) -> tuple[Matrix, Array]:
        checks = {"dtype": FLOAT_TYPES, "accept_sparse": "csr", "ensure_all_finite": False}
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
        self._n_kept = min(n_axes, found.axes.shape[1])
        weights = np.zeros((self.n_features_in_, len(present) + 1))
        weights[:, np.append(present, True)] = found.weights
        self._store_classifier(classes.among(present), weights, dtype)

    def _store_classifier(self, classes: Classes, weights: Array, dtype: np.dtype) -> None:
        # Scores are taken about the centre, which keeps their digits at any offset. The last
        # column is the term that all classes share; "svd" alone leaves it out.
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

    def _class_scores(self, X: Matrix) -> tuple[Array, np.dtype]:
        X = self._check_query(X)
        scores = project(X, self._centre, self._weights[:, :-1]) + self._biases[:-1]
        return scores, self._output_type(X)

    def _derive(self) -> Quantities:
        # Of very wide data it is held as the training rows, and as a matrix would dwarf the rest.
        is_matrix = isinstance(self._covariance, np.ndarray)
        return {
            "class_weights": self._weights[:, :-1],
            "class_biases": self._biases[:-1],
            "shared_weights": self._weights[:, -1],
            "shared_bias": float(self._biases[-1]),
            "covariance": self.covariance_ if is_matrix else None,
            # An earlier chunk, fitted with another solver, may have left some behind.
            **dict.fromkeys(["axes", "variance_shares"] if self.solver == "lsqr" else []),
        }

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        require_present(found, self.solver != "lsqr", "axes", "variance_shares")
        most = sizes.get("directions", sizes["features"])
        require(self._n_kept <= most, "it keeps more axes than it has")
        self._weights = np.column_stack([found["class_weights"], found["shared_weights"]])
        self._biases = np.append(found["class_biases"], found["shared_bias"])
        self._covariance, self._unit = found["covariance"], 1.0
        if self.solver == "svd":
            self.xbar_ = self._centre.astype(self.coef_.dtype)
