"""Metric and non-metric multidimensional scaling."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from nearfold.errors import InputError, NearfoldWarning
from nearfold.linalg import unit_for
from nearfold.methods.anchors import Anchors
from nearfold.methods.dissimilarity import (
    densified,
    distances_among,
    distances_to,
    fixed_params,
    require_room_for_distances,
)
from nearfold.methods.identical import RowLookup
from nearfold.methods.landmarks import LANDMARK_CONSTRAINT, choose_landmarks, count_landmarks
from nearfold.methods.majorization import State
from nearfold.methods.on_access import OnAccessMixin
from nearfold.methods.precomputed import given_columns, refuse_negative
from nearfold.methods.scaling_problem import (
    Problem,
    check_dissimilarities,
    check_start,
    check_weights,
    classical_start,
    mirrored,
    pose,
)
from nearfold.methods.smacof import smacof
from nearfold.methods.spectral import Comparison, comparison_rows
from nearfold.runtime import Array, default_jobs, jobs_for, lazy_on_dask, map_blocks

_ALL = slice(None)


class MDS(OnAccessMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Place rows so that their distances match their dissimilarities, or follow their order.

    Parameters
    ----------
    n_components : int, default=2
        The dimensions of the embedding.
    metric_mds : bool, default=True
        False fits only the order of the dissimilarities.
    n_init : int, default=1
        How many random starts to take the best of.
    init : {"classical_mds", "random"}, default="classical_mds"
        Where to start, unless `fit` is given coordinates.
    max_iter : int, default=300
        The most iterations from each start.
    verbose : int, default=0
        1 prints a line for each start, and 2 for each iteration.
    eps : float, default=1e-6
        Stop when an iteration lowers stress-1 by less than about this.
    n_jobs : int, default=None
        None uses every core.
    random_state : int or RandomState, default=None
        For random starts only.
    metric : str or callable, default="euclidean"
        With "precomputed" X holds dissimilarities: NaN is missing, and 0 is identical.
        A bool is read as `metric_mds`, as scikit-learn did before 1.8.
    metric_params : dict, default=None
        Keyword arguments for the metric.
    normalized_stress : bool or "auto", default="auto"
        Whether `stress_` is relative to the distances. "auto" is True for non-metric scaling.
    ties : {"secondary", "primary"}, default="secondary"
        Whether a non-metric fit wants equal distances for equal dissimilarities, or frees them.
    n_landmarks : int, "auto" or None, default="auto"
        How many rows to fit and place the others among. None is exact. "auto" is exact up to
        5,000 rows, for a precomputed matrix, and with weights.
    dissimilarity : {"euclidean", "precomputed"}, default=None
        What scikit-learn called `metric` before 1.8.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    stress_, stress1_ : float
        The stress that `normalized_stress` asks for, and Kruskal's stress-1.
    dissimilarity_matrix_ : ndarray of shape (n_samples, n_samples)
        Computed on access.
    n_landmarks_ : int or None
        None if the fit is exact.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "metric_mds": ["boolean"],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "init": [StrOptions({"classical_mds", "random"})],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "verbose": ["verbose"],
        "eps": [Interval(Real, 0, None, closed="left")],
        "n_jobs": [None, Integral],
        "random_state": ["random_state"],
        "metric": [str, callable, "boolean"],
        "dissimilarity": [StrOptions({"euclidean", "precomputed"}), None],
        "metric_params": [dict, None],
        "normalized_stress": ["boolean", StrOptions({"auto"})],
        "ties": [StrOptions({"primary", "secondary"})],
        "n_landmarks": LANDMARK_CONSTRAINT,
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric_mds: bool = True,
        n_init: int = 1,
        init: str = "classical_mds",
        max_iter: int = 300,
        verbose: int = 0,
        eps: float = 1e-6,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        normalized_stress: bool | str = "auto",
        ties: str = "secondary",
        n_landmarks: int | str | None = "auto",
        dissimilarity: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric_mds = metric_mds
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.verbose = verbose
        self.eps = eps
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.metric = metric
        self.metric_params = metric_params
        self.normalized_stress = normalized_stress
        self.ties = ties
        self.n_landmarks = n_landmarks
        self.dissimilarity = dissimilarity

    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        init: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Embed the rows of X.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features) or (n_samples, n_samples)
            Features or, if `metric` is "precomputed", a dense matrix of dissimilarities.
        y : ignored
        init : array-like of shape (n_samples, n_components), default=None
            Coordinates to start from. Their number overrides `n_components`.
        weights : array-like of shape (n_samples, n_samples), default=None
            A symmetric matrix with the weight of each pair. 0 leaves a pair out.
        """
        self._validate_params()
        self._X = self._check_training(X)
        self._params = fixed_params(self._X, self._metric, self.metric_params)
        size, given = len(self._X), self._metric == "precomputed"
        shares, greatest = (None, 1.0) if weights is None else check_weights(weights, size)
        start = None if init is None else check_start(init, size)
        weighted = shares is not None or (given and np.isnan(self._X.max()))
        self.n_landmarks_ = count_landmarks(
            self.n_landmarks,
            size,
            self.n_components,
            "MDS",
            exact_up_to=size if given or weighted else 5_000,
            exact_bytes=(16 if self._is_metric else 44) + 24 * weighted,
            stacklevel=2,
        )
        with default_jobs(self.n_jobs):
            self._lookup = RowLookup(self._X)
            self._report(*self._embed(shares, start), greatest)
        return self

    def fit_transform(
        self,
        X: ArrayLike,
        y: object = None,
        init: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> Array:
        """Fit to X as `fit` does, and give its coordinates, of shape (n_samples, n_components)."""
        return self.fit(X, init=init, weights=weights).embedding_.copy()

    @lazy_on_dask
    def transform(self, X: ArrayLike) -> Array:
        """Place X, of shape (n_queries, n_features), giving (n_queries, n_components).

        The fit is held fixed. With a precomputed metric, X has a column for each training row.
        """
        check_is_fitted(self)
        rows = self._check(X, reset=False)
        with default_jobs(self.n_jobs):
            return self._lookup.place(rows, self.embedding_, self._transform_new)

    @property
    def dissimilarity_matrix_(self) -> Array:
        """The dissimilarities between the training rows."""
        check_is_fitted(self)
        require_room_for_distances(len(self._X))
        return self._among(_ALL)

    @property
    def _metric(self) -> Any:
        named = "euclidean" if isinstance(self.metric, bool | np.bool_) else self.metric
        return self.dissimilarity or named

    @property
    def _is_metric(self) -> bool:
        return bool(self.metric_mds and self.metric)

    def _check(self, X: ArrayLike, **options: bool) -> Array:
        given, finite = self._metric == "precomputed", "allow-nan" if self._takes_nan() else True
        # What a sparse matrix of distances leaves out is far or unknown, not 0.
        checks = {"accept_sparse": not given and "csr", "ensure_all_finite": finite, **options}
        rows = validate_data(self, X, dtype=[np.float64, np.float32], **checks)
        if given:
            refuse_negative(np.fmin.reduce(rows, axis=None), np.fmax.reduce(rows, axis=None))
        return densified(rows) if sparse.issparse(rows) else np.asarray(rows)

    def _check_training(self, X: ArrayLike) -> Array:
        if self.metric not in (True, False, "euclidean", self._metric):
            raise InputError("Both `dissimilarity` and `metric` name a metric. Pass only `metric`.")
        rows = self._check(X, copy=self._metric != "precomputed")
        if self._metric == "precomputed":
            check_dissimilarities(rows)
        elif rows.shape[0] == rows.shape[1]:
            warnings.warn(
                "The provided input is a square matrix, and its columns are taken as features. "
                'If it holds dissimilarities, pass metric="precomputed" (as a flag, --distances).',
                NearfoldWarning,
                stacklevel=3,
            )
        return rows

    def _embed(self, weights: Array | None, start: Array | None) -> tuple[float, float, float]:
        """Set `embedding_`. Gives stress and size over the pairs used, and the share they are."""
        size, originals = len(self._X), self._lookup.originals
        self._landmarks = choose_landmarks(size, self.n_landmarks_ or size)
        chosen = self._landmarks if self.n_landmarks_ else _ALL
        matrix = self._among(chosen)
        self._unit = unit_for(np.fmax.reduce(matrix, axis=None, initial=0))
        matrix /= self._unit
        problem = pose(
            matrix, None if weights is None else weights[chosen][:, chosen], originals[chosen]
        )
        best = self._solve(problem, None if start is None else start[chosen][problem.first])
        self._anchors = best.points[problem.copies]

        stress, squares, share = best.stress, best.size, 1.0
        points = np.empty((size, best.points.shape[1]))
        if self.n_landmarks_:
            others = np.delete(np.arange(size), chosen)
            placed = self._place(self._X, others, weights)
            points[others] = placed[:, :-2]
            stress, squares = stress + placed[:, -2].sum(), squares + placed[:, -1].sum()
            share = 1 - len(others) * (len(others) - 1) / (size * (size - 1))
        points[originals[chosen]] = self._anchors
        self.embedding_ = points[originals] * self._length()
        return float(stress), float(squares), share

    def _solve(self, problem: Problem, start: Array | None) -> State:
        random = start is None and self.init == "random"
        if random:
            shape = (self.n_init, len(problem.matrix), self.n_components)
            starts = list(check_random_state(self.random_state).uniform(size=shape))
        else:
            starts = [classical_start(problem, self.n_components) if start is None else start]
        ties = None if self._is_metric else self.ties
        best, self.n_iter_, self._curve = smacof(
            problem, starts, ties, random, self.max_iter, self.eps, self.verbose
        )
        return best

    def _report(self, stress: float, size: float, share: float, weight: float) -> None:
        relative = math.sqrt(stress / size) if size else 0.0
        # At a non-metric fit's best size, the disparities' squares add up to stress plus size.
        self.stress1_ = relative if self._is_metric else relative / math.hypot(1, relative)
        auto = self.normalized_stress == "auto"
        normalized = not self._is_metric if auto else self.normalized_stress
        raw = stress / share * weight * self._length() * self._length()
        self.stress_ = relative if normalized else raw

    def _transform_new(self, X: Array) -> Array:
        return self._place(X, np.arange(len(X)))[:, :-2] * self._length()

    def _place(self, X: Array, rows: Array, weights: Array | None = None) -> Array:
        anchors, compare = Anchors(self._anchors, self._curve), self._distances(self._landmarks)

        def place(block: slice) -> Array:
            trust = None if weights is None else weights[np.ix_(rows[block], self._landmarks)]
            return anchors.place(compare(X[rows[block]]) / self._unit, trust)

        size, jobs = comparison_rows(max(len(self._landmarks), X.shape[1])), jobs_for(self._metric)
        return np.concatenate(map_blocks(place, len(rows), size, jobs, "Placing rows"))

    def _among(self, chosen: Array | slice) -> Array:
        rows = self._X[chosen]
        if self._metric == "precomputed":
            return np.maximum(mirrored(rows[:, chosen]), 0, dtype=np.float64, order="C")
        return distances_among(rows, self._metric, self._params)

    def _distances(self, columns: Array | slice) -> Comparison:
        if self._metric == "precomputed":
            return given_columns(columns)
        return distances_to(self._X[columns], self._metric, self._params)

    def _length(self) -> float:
        """The unit of the coordinates. Ranks have none."""
        return self._unit if self._is_metric else 1.0

    def _takes_nan(self) -> bool:
        return self._metric in ("precomputed", "nan_euclidean")

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._metric == "precomputed"
        tags.input_tags.allow_nan = self._takes_nan()
        tags.input_tags.sparse = self._metric != "precomputed"
        return tags
