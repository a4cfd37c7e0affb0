"""Neighbourhood components analysis."""

import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from nearfold.methods.descent import Loss, adam, lbfgs, penalised
from nearfold.methods.learned_metric import LinearMetric
from nearfold.methods.narration import Narrator
from nearfold.methods.soft_neighbors import soft_neighbor_loss
from nearfold.methods.standard import Standard, standardise
from nearfold.methods.start import START_CONSTRAINTS, starting_map
from nearfold.runtime import Array, Matrix, progress, serial_blas

_MOST_EXACT_ROWS = 2_000
_BATCH = 256
_LEAST_SAMPLE, _MOST_SAMPLE = 1_024, 4_096
_MOST_ROUND_ROWS = 8_192


class NeighborhoodComponentsAnalysis(LinearMetric):
    """Learn a linear map under which a row's neighbours tend to share its class.

    Parameters
    ----------
    n_components : int, default=None
        Dimensions of the map; by default as many as there are features.
    init : {"auto", "pca", "lda", "identity", "random"} or ndarray, default="auto"
        Where to start. The named starts apply to standardised features; an array, of shape
        (n_components, n_features), to the raw ones.
    warm_start : bool, default=False
        Start from the last fit.
    max_iter : int, default=50
        Iterations of L-BFGS, or rounds of mini-batches.
    tol : float, default=1e-5
        Where L-BFGS stops.
    callback : callable, default=None
        Called after each iteration with the flattened map and the iteration's number.
    verbose : int, default=0
        Print a line for each iteration, and warn if L-BFGS does not converge.
    random_state : int or RandomState, default=None
        Draws random starts, samples and mini-batches.
    penalty : float, default=2.0
        How firmly the map is held near its start. 0 gives the textbook loss.
    batch_size : int, "auto" or None, default="auto"
        Rows in a mini-batch. None minimises the exact loss, as "auto" does up to 2,000 rows.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.
    random_state_ : RandomState
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **START_CONSTRAINTS,
        "warm_start": ["boolean"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "callback": [callable, None],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "penalty": [Interval(Real, 0, None, closed="left")],
        "batch_size": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"}), None],
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        init: str | Array = "auto",
        warm_start: bool = False,
        max_iter: int = 50,
        tol: float = 1e-5,
        callback: Callable[[Array, int], Any] | None = None,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        penalty: float = 2.0,
        batch_size: int | str | None = "auto",
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.warm_start = warm_start
        self.max_iter = max_iter
        self.tol = tol
        self.callback = callback
        self.verbose = verbose
        self.random_state = random_state
        self.penalty = penalty
        self.batch_size = batch_size

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Learn from rows X, of shape (n_samples, n_features), and their classes y."""
        self._validate_params()
        X, classes = self._labelled(X, y)
        narrator = Narrator(type(self).__name__, bool(self.verbose))
        data, self.random_state_ = standardise(X), check_random_state(self.random_state)
        last = self._last_map(data) if self.warm_start and hasattr(self, "components_") else None
        count = self.n_components if last is None else len(last)
        anchor = starting_map(self.init, count, data, classes, self.random_state_)
        start = anchor if last is None else last
        narrator.started(self.init)
        batch: Any = self.batch_size
        if batch == "auto":
            batch = _BATCH if len(classes) > _MOST_EXACT_ROWS else None

        self.n_iter_ = 0
        # BLAS's threads spin after each small product, and would slow the loss's own.
        with serial_blas(), progress("Learning a metric", self.max_iter) as advance:

            def after_iteration(components: Array) -> None:
                self.n_iter_ += 1
                advance(1)
                narrator.iteration(self.n_iter_)
                if self.callback is not None:
                    self.callback((components * data.factors).ravel(), self.n_iter_)

            if batch is None:
                loss = penalised(narrator.watch(_exact(data.rows, classes)), anchor, self.penalty)
                learned, converged = lbfgs(loss, start, self.max_iter, self.tol, after_iteration)
                if self.verbose and not converged:
                    message = f"[{type(self).__name__}] NCA did not converge. Raise max_iter."
                    warnings.warn(message, ConvergenceWarning, stacklevel=2)
            else:
                sampled = _sampled(data.rows, classes, batch, self.random_state_)
                steps = max(1, min(len(classes) // 4, _MOST_ROUND_ROWS) // batch)
                loss = penalised(narrator.watch(sampled), anchor, self.penalty)
                learned = adam(loss, start, self.max_iter, steps, after_iteration)
        self.n_iter_ = max(1, self.n_iter_)
        self.components_ = learned * data.factors
        # One class, or one to each row, teaches nothing, so an identity that was asked for stays.
        is_identity = last is None and isinstance(self.init, str) and self.init == "identity"
        if is_identity and classes.max() in (0, len(classes) - 1):
            self.components_ = np.eye(*learned.shape)
        narrator.finish()
        return self

    def _last_map(self, data: Standard) -> Array:
        shape, width = self.components_.shape, len(data.factors)
        if shape[1] != width:
            raise ValueError(
                f"The new inputs dimensionality ({width}) does not match the input dimensionality "
                f"of the previously learned transformation ({shape[1]})."
            )
        if self.n_components not in (None, shape[0]):
            raise ValueError(f"A warm start keeps the last fit's {shape[0]} components.")
        return data.from_raw(self.components_)


def _exact(rows: Matrix, classes: Array) -> Loss:
    precise = rows.astype(np.float64)
    return lambda components: soft_neighbor_loss(components, precise, classes, len(classes))


def _sampled(rows: Matrix, classes: Array, batch: int, random: np.random.RandomState) -> Loss:
    """An estimate of the whole loss, from a batch of rows that look among a larger sample."""
    n_rows, generator = len(classes), np.random.default_rng(random.randint(2**31))
    batch = min(batch, n_rows)
    # Among most of the rows, each would always meet the same neighbours, and the map fit those.
    sample = min(n_rows, max(batch, _LEAST_SAMPLE, min(n_rows // 4, _MOST_SAMPLE)))

    def loss(components: Array) -> tuple[float, Array]:
        chosen = generator.choice(n_rows, sample, replace=False)
        value, gradient = soft_neighbor_loss(components, rows[chosen], classes[chosen], batch)
        return value * n_rows / batch, gradient * (n_rows / batch)

    return loss
