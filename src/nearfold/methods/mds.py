"""Metric and non-metric multidimensional scaling."""

import math
import warnings
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.validation import check_random_state, validate_data

from nearfold.errors import NearfoldWarning
from nearfold.linalg import unit_for
from nearfold.methods.base import FLOAT_TYPES, RowEmbedding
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
    Anchors,
    Comparison,
    Problem,
    State,
    dissimilarity,
    distances_to,
    scaling,
    smacof,
    spectral,
)
from nearfold.runtime import (
    COUNT,
    DOUBLES,
    INTEGERS,
    MAPPING,
    NUMBER,
    POSITIVE,
    ROWS_WITH_GAPS,
    Array,
    Layout,
    Matrix,
    Quantities,
    Quantity,
    Sizes,
    jobs_for,
    map_blocks,
    require,
)


@with_parameters
class MDS(RowEmbedding):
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
    metric_params : dict, default=None
        Keyword arguments for the metric.
    normalized_stress : bool or "auto", default="auto"
        Whether `stress_` is relative to the distances. "auto" is True for non-metric scaling.
    ties : {"secondary", "primary"}, default="secondary"
        Whether a non-metric fit wants equal distances for equal dissimilarities, or frees them.
    n_landmarks : int, "auto" or None, default="auto"
        How many rows to fit and place the others among. None is exact. "auto" is exact up to
        5,000 rows, for a precomputed matrix, and with weights.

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

    Notes
    -----
    It finds a local minimum of Σ w (t - d)² over pairs, where d is the distance on the map. The
    target t is the dissimilarity or, in a non-metric fit, the monotone regression of d on it.
    Compare `stress1_` with R's `isoMDS`. A stress near 0 can mean that a non-metric fit has shrunk
    each cluster to a point. A pair with NaN or a weight of 0 is left out, but the known pairs must
    link all the rows.

    An iteration takes n² time. A fit holds about 16 n² bytes, or 44 n² if it is non-metric, and
    weights or missing pairs add 24 n². With landmarks, of which "auto" takes 1,000, the stresses
    are estimates.

    Differences from scikit-learn
    -----------------------------
    - For the defaults of version 1.6, pass `init="random", n_init=4`.
    - scikit-learn refuses NaN, and its non-metric fit reads 0 as missing.
    - Quasi-Newton steps make `n_iter_` smaller, and the fit can end at another local minimum.
    - `eps` applies to stress-1 and not to its square, lest a nearly perfect fit stop early.
    - A non-metric fit from a random start first runs a metric one, to have an order to build on.
    - Negative dissimilarities are refused, and the diagonal is ignored.
    - `n_jobs` spreads each iteration over threads, and not the starts.
    """

    n_components: int = parameter(2, whole())
    _: KW_ONLY
    metric_mds: bool = parameter(True, "boolean")
    n_init: int = parameter(1, whole())
    init: str = parameter("classical_mds", words("classical_mds", "random"))
    max_iter: int = parameter(300, whole())
    verbose: int = parameter(0, "verbose")
    eps: float = parameter(1e-6, real())
    n_jobs: int | None = parameter(None, None, Integral)
    random_state: Seed = parameter(None, "random_state")
    metric: Any = parameter("euclidean", str, callable)
    metric_params: dict[str, Any] | None = parameter(None, dict, None)
    normalized_stress: bool | str = parameter("auto", "boolean", words("auto"))
    ties: str = parameter("secondary", words("primary", "secondary"))
    n_landmarks: int | str | None = parameter("auto", *LANDMARKS)

    _layout: ClassVar[Layout] = {
        "rows": Quantity(ROWS_WITH_GAPS, "rows features", "_X"),
        "coordinates": Quantity(DOUBLES, "rows axes", "embedding_"),
        "metric_parameters": Quantity(MAPPING, "", "_params"),
        "unit_of_length": Quantity(POSITIVE, "", "_unit"),
        "n_landmarks": Quantity(COUNT, "", "n_landmarks_", optional=True),
        # Every row, if the fit is exact.
        "landmarks": Quantity(INTEGERS, "landmarks", "_landmarks", below="rows"),
        "landmark_positions": Quantity(DOUBLES, "landmarks axes", "_anchors"),
        # Dissimilarities, and the distances that a non-metric fit gives them.
        "shepard_curve": Quantity(DOUBLES, "2 knots", "_curve", optional=True),
        "stress": Quantity(NUMBER, "", "stress_"),
        "stress_1": Quantity(NUMBER, "", "stress1_"),
        "n_iterations": Quantity(COUNT, "", "n_iter_"),
    }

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
        self._start_fit()
        self._X = self._check_training(X)
        self._params = dissimilarity.fixed_params(self._X, self.metric, self.metric_params)
        size, given = len(self._X), self.metric == "precomputed"
        shares, greatest = (None, 1.0) if weights is None else scaling.check_weights(weights, size)
        start = None if init is None else scaling.check_start(init, size)
        weighted = shares is not None or (given and np.isnan(self._X.max()))
        self._choose_landmarks(
            size,
            self.n_components,
            "MDS",
            exact_up_to=size if given or weighted else 5_000,
            exact_bytes=(16 if self.metric_mds else 44) + 24 * weighted,
        )
        with self._threads():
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

    @property
    def dissimilarity_matrix_(self) -> Array:
        """The dissimilarities between the training rows."""
        self._check_fitted()
        dissimilarity.require_room_for_distances(len(self._X))
        return self._among(slice(None))

    def _check_rows(self, X: Matrix, reset: bool, check_finite: bool = True) -> Array:
        given = self.metric == "precomputed"
        rows = validate_data(
            self,
            X,
            reset=reset,
            copy=reset and not given,
            dtype=FLOAT_TYPES,
            # What a sparse matrix of distances leaves out is far or unknown, not 0.
            accept_sparse=not given and "csr",
            ensure_all_finite="allow-nan" if self._takes_nan() else True,
        )
        if given:
            dissimilarity.refuse_negative(np.fmin.reduce(rows, None), np.fmax.reduce(rows, None))
        return dissimilarity.densified(rows) if sparse.issparse(rows) else np.asarray(rows)

    def _check_training(self, X: ArrayLike) -> Array:
        rows = self._check_rows(X, reset=True)
        if self.metric == "precomputed":
            scaling.check_dissimilarities(rows)
        elif rows.shape[0] == rows.shape[1]:
            warnings.warn(
                "The provided input is a square matrix, and its columns are taken as features. "
                f"If it holds dissimilarities, pass {dissimilarity.as_distances()}.",
                NearfoldWarning,
                stacklevel=3,
            )
        return rows

    def _embed(self, weights: Array | None, start: Array | None) -> tuple[float, float, float]:
        """Set `embedding_`. Gives stress and size over the pairs used, and the share they are."""
        size, originals, chosen = len(self._X), self._recognise(self._X), self._columns()
        matrix = self._among(chosen)
        self._unit = unit_for(np.fmax.reduce(matrix, axis=None, initial=0))
        matrix /= self._unit
        problem = scaling.pose(
            matrix, None if weights is None else weights[chosen][:, chosen], originals[chosen]
        )
        best = self._solve(problem, None if start is None else start[chosen][problem.first])
        self._anchors = best.points[problem.copies]

        stress, squares, share = best.stress, best.size, 1.0
        points = np.empty((size, best.points.shape[1]))
        if self.n_landmarks_:
            others = np.delete(np.arange(size), chosen)
            placed = self._settle(self._X, others, weights)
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
            starts = [
                scaling.classical_start(problem, self.n_components) if start is None else start
            ]
        ties = None if self.metric_mds else self.ties
        best, self.n_iter_, self._curve = smacof.lower_stress(
            problem, starts, ties, random, self.max_iter, self.eps, self.verbose
        )
        return best

    def _report(self, stress: float, size: float, share: float, weight: float) -> None:
        relative = math.sqrt(stress / size) if size else 0.0
        # At a non-metric fit's best size, the disparities' squares add up to stress plus size.
        self.stress1_ = relative if self.metric_mds else relative / math.hypot(1, relative)
        auto = self.normalized_stress == "auto"
        normalized = not self.metric_mds if auto else self.normalized_stress
        raw = stress / share * weight * self._length() * self._length()
        self.stress_ = relative if normalized else raw

    def _place(self, rows: Array) -> Array:
        return self._settle(rows, np.arange(len(rows)))[:, :-2] * self._length()

    def _settle(self, X: Array, rows: Array, weights: Array | None = None) -> Array:
        """For these rows of X: coordinates among the landmarks, then stress and size."""
        anchors, compare = (Anchors(self._anchors, self._curve), self._distances(self._landmarks))

        def place(block: slice) -> Array:
            trust = None if weights is None else weights[np.ix_(rows[block], self._landmarks)]
            return anchors.place(compare(X[rows[block]]) / self._unit, trust)

        size = spectral.comparison_rows(max(len(self._landmarks), X.shape[1]))
        blocks = map_blocks(place, len(rows), size, jobs_for(self.metric), "Placing rows")
        return np.concatenate(blocks)

    def _among(self, chosen: Array | slice) -> Array:
        rows = self._X[chosen]
        if self.metric == "precomputed":
            return np.maximum(scaling.mirrored(rows[:, chosen]), 0, dtype=np.float64, order="C")
        return dissimilarity.distances_among(rows, self.metric, self._params)

    def _distances(self, columns: Array | slice) -> Comparison:
        if self.metric == "precomputed":
            return dissimilarity.given_columns(columns)
        return distances_to(self._X[columns], self.metric, self._params)

    def _length(self) -> float:
        """The unit of the coordinates. Ranks have none."""
        return self._unit if self.metric_mds else 1.0

    def _takes_nan(self) -> bool:
        return self.metric in ("precomputed", "nan_euclidean")

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        require(sizes["axes"] and not sparse.issparse(self._X), "it has no axes, or sparse rows")
        self._distances(slice(1))  # refuses a metric that its parameters do not suit
        super()._restore(found, sizes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self._takes_nan()
        tags.input_tags.sparse = self.metric != "precomputed"
        return tags
