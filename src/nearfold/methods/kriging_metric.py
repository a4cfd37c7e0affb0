"""A metric and the neighbours' weights, learned together from classes or numbers."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from nearfold.errors import argument_name
from nearfold.kernels import KNOTS
from nearfold.linalg import column_spreads, shares_of
from nearfold.methods.base import FLOAT_TYPES, Embedding
from nearfold.methods.parameters import Seed, parameter, whole, with_parameters, words
from nearfold.methods.routines.basis import Basis
from nearfold.methods.routines.leave_one_out import learn_metric
from nearfold.methods.routines.trend import fit_spread, fit_trend, linked
from nearfold.neighbors import KRIGED_NEIGHBORS, Kriging, lone_values
from nearfold.runtime import (
    COUNT,
    DOUBLES,
    INTEGERS,
    NUMBER,
    POSITIVE,
    Array,
    Layout,
    Matrix,
    Quantities,
    Quantity,
    Sizes,
    dense,
    map_blocks,
    require,
    require_memory,
    serial_blas,
)
from nearfold.search import build_index

# It learns from a sample of the rows, of fewer if they are wide.
_MOST_ROWS, _MOST_ENTRIES, _FEWEST_ROWS = 20_000, 8_000_000, 4_000
_ROWS_A_STEP, _STEPS = 100, (60, 160)
# Axes are kept until they hold this share of the variance, or are this many, or until the training
# rows' coordinates have this many entries.
_VARIANCE_KEPT, _MOST_AXES, _MOST_COORDINATES, _FEWEST_AXES = 0.995, 192, 32_000_000, 24
# Directions that combine columns, and outputs of the trend; more of the first for many classes.
_RANK, _MOST_TRENDS = 12, 48
# The trend's spread in the space, beside a neighbourhood's radius; and the prior variance of its
# local slope, beside that of its errors.
_TREND_SPREAD, _SLOPE_VARIANCE = 0.4, 30


@with_parameters
class KrigingMetric(Embedding):
    """Learn a space in which kriging from a row's neighbours predicts its class or number.

    Each feature is bent to its own curve, so units, skew and outliers do not matter. The first
    coordinates are an additive trend, and the others place rows by what that leaves unexplained.
    For a number, the last of all says how much that is likely to be.

    Parameters
    ----------
    n_components : int, default=None
        Keep this many coordinates. By default they hold nearly all of the metric.
    answers : {"auto", "classes", "numbers"}, default="auto"
        What y holds. With "auto", floats are numbers and anything else is classes.
    max_iter : int, default=None
        Steps of descent, on 256 to 512 rows. By default one for every 100 rows, from 60 to 160.
    random_state : int or RandomState, default=None
        Draws those rows.

    Attributes
    ----------
    kriging_ : object
        The covariance learned with it, which the kNN estimators take as `weights`.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the trend, and of the metric for the variance that the trend leaves.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.

    Notes
    -----
    Each number becomes a bounded z-score, a rank, and ramps between its quantiles. The trend is a
    ridge regression on those columns. A weight for each column, and a few directions that combine
    them, are then learned from the error of kriging each row from the others. It learns from at
    most 20,000 rows, so its time is bounded, and the result does not depend on the threads.

    Examples
    --------
    >>> metric = KrigingMetric(random_state=0).fit(X, y)
    >>> vote = KNeighborsClassifier(100, weights=metric.kriging_).fit(metric.transform(X), y)
    """

    n_components: int | None = parameter(None, whole(), None)
    _: KW_ONLY
    answers: str = parameter("auto", words("auto", "classes", "numbers"))
    max_iter: int | None = parameter(None, whole(), None)
    random_state: Seed = parameter(None, "random_state")

    _result = "_axes"
    _layout: ClassVar[Layout] = {
        "centres": Quantity(DOUBLES, "features", "_centres"),
        "factors": Quantity(DOUBLES, "features", "_factors"),
        "knots": Quantity(DOUBLES, f"features {KNOTS}", "_knots"),
        "ranks": Quantity(DOUBLES, f"features {KNOTS}", "_ranks"),
        "widths": Quantity(INTEGERS, "features", "_widths"),
        "map": Quantity(DOUBLES, "columns axes", "_axes"),
        "offset": Quantity(DOUBLES, "axes", "_offset"),
        "importances": Quantity(DOUBLES, "features", "feature_importances_"),
        "power": Quantity(POSITIVE, "", "_power"),
        "nugget": Quantity(POSITIVE, "", "_nugget"),
        "n_trends": Quantity(COUNT, "", "_n_trends"),
        "slope": Quantity(POSITIVE, "", "_slope"),
        "link": Quantity(DOUBLES, "2 stops", "_link", optional=True),
        "growth": Quantity(NUMBER, "", "_growth"),
        "n_iterations": Quantity(COUNT, "", "n_iter_"),
    }

    def fit(self, X: Matrix, y: ArrayLike, sources: ArrayLike | None = None) -> Self:
        """Learn from the rows of X, and their classes or numbers y.

        Columns with one value in `sources`, such as the indicators of one categorical feature,
        are weighted together.
        """
        self._start_fit()
        checks = {"accept_sparse": "csr", "dtype": FLOAT_TYPES, "ensure_min_samples": 2}
        X, y = validate_data(self, X, y, **checks)
        y, (n_rows, width), random = np.asarray(y), X.shape, check_random_state(self.random_state)
        sources = np.arange(width) if sources is None else np.unique(sources, False, True)[1]
        if len(sources) != width:
            raise ValueError(f"sources has {len(sources):,} values for {width:,} features.")
        if (self.n_components or 0) > width:
            name = argument_name("n_components")
            raise ValueError(f"{name} is {self.n_components:,}, and there are {width:,} features.")
        require_memory(
            64 * width**2, f"Learning a metric of {width:,} features", "Reduce them with PCA first."
        )
        size = int(np.clip(_MOST_ENTRIES // width, _FEWEST_ROWS, _MOST_ROWS))
        if n_rows > size:
            sample = np.sort(random.choice(n_rows, size, replace=False))
            X, y = X[sample], y[sample]
        is_number = self.answers == "numbers" or (self.answers == "auto" and y.dtype.kind == "f")
        if is_number:
            X, y = X[kept := ~lone_values(y.astype(np.float64))], y[kept]
        answers = _standardised(y) if is_number else _indicators(y, random)
        self.n_iter_ = self.max_iter or int(np.clip(len(y) // _ROWS_A_STEP, *_STEPS))
        # BLAS rounds otherwise on several threads, and descent would make much of that.
        with serial_blas():
            self._learn(dense(X).astype(np.float64), answers, sources, n_rows, random)
        return self

    @property
    def kriging_(self) -> Kriging:
        self._check_fitted()
        return Kriging(1.0, self._power, self._nugget, self._n_trends, self._slope, self._growth)

    def n_axes(self) -> int:
        self._check_fitted()
        return len(self._offset)

    def central_row(self) -> Array:
        return self._centres

    def _learn(self, rows: Array, answers: Array, sources: Array, n_rows: int, random: Any) -> None:
        basis, is_number = Basis.fit(rows, sources), answers.shape[1] == 1
        self._centres, self._factors, self._knots, self._ranks, self._widths = basis
        columns, features, is_ramp = basis.expand(rows), sources[basis.inputs], basis.is_ramp
        means = columns.mean(axis=0)
        columns -= means
        scatter, columns = columns.T @ columns, columns.astype(np.float32)

        trend = fit_trend(columns, scatter, answers, groups := 2 * features + is_ramp)
        noise = fit_spread(columns, scatter, trend.errors, groups) if is_number else trend
        left = noise.errors if is_number else answers
        rank = _RANK * (1 + (answers.shape[1] > _RANK))
        metric = learn_metric(columns, left, features, is_ramp, rank, self.n_iter_, random)
        self._power, self._nugget = metric.power, metric.nugget

        scatter /= len(rows)
        most = int(np.clip(_MOST_COORDINATES // n_rows, _FEWEST_AXES, _MOST_AXES))
        whole_map = np.hstack([np.diag(metric.scales), metric.mixing])
        axes = _principal(whole_map, scatter, max(most, self.n_components or 0), self.n_components)
        slopes = trend.slopes if is_number else _principal(trend.slopes, scatter, _MOST_TRENDS)
        unit = _TREND_SPREAD * _radius(columns @ axes.astype(np.float32))
        gain = unit / (np.sqrt(linked(columns @ slopes, trend.link).var(axis=0).sum()) or 1)
        is_graded = is_number and self.n_components is None
        parts = [gain * slopes, axes, *[unit * noise.slopes] * is_graded]
        self._axes = np.hstack(parts)[:, : self.n_components].copy()
        self._offset, self._n_trends = means @ self._axes, min(slopes.shape[1], self._axes.shape[1])
        self._link = None if trend.link is None else gain * trend.link
        self._growth = is_graded / unit
        errors = np.mean(noise.errors**2) + 1e-4
        self._slope = float(np.sqrt(_SLOPE_VARIANCE * (1 + metric.nugget) / errors) / gain)
        rest = min(1, np.sum(trend.errors**2) / (len(rows) * answers.var(axis=0).sum() or 1))
        by_trend, by_metric = (_shares(each, scatter, basis.inputs) for each in (slopes, axes))
        shares = (1 - rest) * by_trend + rest * by_metric
        self.feature_importances_ = shares_of(shares)

    def _transform(self, rows: Matrix) -> Array:
        placed = np.empty((rows.shape[0], len(self._offset)))

        def fill(block: slice) -> None:
            placed[block] = self._basis.expand(dense(rows[block])) @ self._axes - self._offset

        map_blocks(fill, len(placed), max(1, 1_000_000 // len(self._axes)))
        return linked(placed, self._link)

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        widths = found["widths"]
        fits = widths.min() >= 1 and widths.max() <= KNOTS + 1 and widths.sum() == sizes["columns"]
        require(fits and found["n_trends"] <= sizes["axes"], "it miscounts its columns")
        self.kriging_.check()

    @property
    def _basis(self) -> Basis:
        return Basis(self._centres, self._factors, self._knots, self._ranks, self._widths)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _standardised(numbers: Array) -> Array:
    """At unit spread, but not centred, since a trend may take their logarithms."""
    column = numbers.astype(np.float64)[:, None]
    return np.asarray(column / (column_spreads(column)[0] or np.abs(column).max() or 1))


def _indicators(classes: Array, random: Any) -> Array:
    """Two columns at least. Very many classes get random codes, about equally far apart."""
    codes = np.unique(classes, return_inverse=True)[1]
    if (count := max(2, int(codes.max()) + 1)) <= 4 * _MOST_TRENDS:
        return np.asarray(np.eye(count)[codes])
    return np.asarray(random.standard_normal((count, 4 * _MOST_TRENDS))[codes] / count**0.5)


def _principal(axes: Array, covariance: Array, most: int, least: int | None = None) -> Array:
    """The same map, turned to its principal axes, and without those that hold next to nothing."""
    variances, turn = np.linalg.eigh(axes.T @ covariance @ axes)
    variances, turn = variances[::-1].clip(0), turn[:, ::-1]
    count = 1 + np.searchsorted(np.cumsum(variances), _VARIANCE_KEPT * variances.sum())
    turned = axes @ turn[:, : min(most, max(count, least or 1))]
    peaks = turned[np.abs(turned).argmax(axis=0), np.arange(turned.shape[1])]
    return np.asarray(turned * np.where(peaks < 0, -1, 1))


def _radius(placed: Array) -> float:
    """How far a row's voters reach, as a rule."""
    distances = build_index(placed).nearest(placed[:100], min(KRIGED_NEIGHBORS, len(placed)))[0]
    return float(distances[:, -1].mean() or np.sqrt(placed.var(axis=0).sum()) or 1)


def _shares(axes: Array, covariance: Array, inputs: Array) -> Array:
    """For each input, its share of the variance that the columns give the coordinates."""
    own = covariance * (inputs[:, None] == inputs)
    variances = np.bincount(inputs, np.sum(axes * (own @ axes), axis=1)).clip(0)
    return shares_of(variances)
