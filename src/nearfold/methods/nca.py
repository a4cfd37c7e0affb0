"""Neighbourhood components analysis."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_random_state

from nearfold.errors import argument_name
from nearfold.methods.metric_base import LinearMetric
from nearfold.methods.metric_start import STARTS, starting_map
from nearfold.methods.parameters import Seed, parameter, real, whole, with_parameters, words
from nearfold.methods.routines import Narrator, Standard, descent, losses, standard
from nearfold.runtime import Array, Matrix, Quantities, Sizes, progress, serial_blas
from nearfold.sklearn_private import check_parameters

_MOST_EXACT_ROWS = 2_000
_BATCH = 256
_MOST_ROUND_ROWS = 8_192


@with_parameters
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

    Notes
    -----
    Row i draws row j with a probability in proportion to exp(-‖P(xᵢ - xⱼ)‖²), and the map P makes
    as many rows as it can draw their own class. The exact loss takes n² time. With batches the time
    hardly grows past 32,768 rows, and `tol` does not apply. The penalty does not grow with the
    rows, so it holds small data near the start and leaves large data free.

    Differences from scikit-learn
    -----------------------------
    - Named starts are rescaled, since from the raw identity badly scaled features give a gradient
      of 0.
    - "auto" never starts from a truncated identity, which ignores the last features, but from PCA.
    """

    n_components: int | None = parameter(None, whole(), None)
    _: KW_ONLY
    init: str | Array = parameter("auto", *STARTS)
    warm_start: bool = parameter(False, "boolean")
    max_iter: int = parameter(50, whole())
    tol: float = parameter(1e-5, real())
    callback: Callable[[Array, int], Any] | None = parameter(None, callable, None)
    verbose: int = parameter(0, "verbose")
    random_state: Seed = parameter(None, "random_state")
    penalty: float = parameter(2.0, real())
    batch_size: int | str | None = parameter("auto", whole(), words("auto"), None)

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Learn from rows X, of shape (n_samples, n_features), and their classes y."""
        # A warm start keeps the last fit, also through a call that is refused.
        if self.warm_start:
            check_parameters(self)
        else:
            self._start_fit()
        X, classes = self._labelled(X, y)
        narrator = Narrator(type(self).__name__, bool(self.verbose))
        data, self.random_state_ = standard.standardise(X), check_random_state(self.random_state)
        last = self._last_map(data) if hasattr(self, "components_") else None
        count = self.n_components if last is None else len(last)
        anchor = starting_map(self.init, count, data, classes, self.random_state_)
        narrator.started(self.init)

        learned = self._descend(data, classes, anchor if last is None else last, anchor, narrator)
        self.components_ = learned * data.factors
        # One class, or one to each row, teaches nothing, so an identity that was asked for stays.
        is_identity = last is None and isinstance(self.init, str) and self.init == "identity"
        if is_identity and classes.max() in (0, len(classes) - 1):
            self.components_ = np.eye(*learned.shape)
        narrator.finish()
        return self

    def _descend(
        self, data: Standard, classes: Array, start: Array, anchor: Array, narrator: Narrator
    ) -> Array:
        """By L-BFGS on the exact loss, or by Adam on mini-batches, held near `anchor`."""
        batch: Any = self.batch_size
        if batch == "auto":
            batch = _BATCH if len(classes) > _MOST_EXACT_ROWS else None
        loss = losses.neighbor_loss(data.rows, classes, batch, self.random_state_)
        loss = descent.penalised(narrator.watch(loss), anchor, self.penalty)

        self.n_iter_ = 0
        # BLAS's threads spin after each small product, and would slow the loss's own.
        with serial_blas(), progress("Learning a metric", self.max_iter) as advance:

            def after_step(components: Array) -> None:
                self.n_iter_ += 1
                advance(1)
                narrator.iteration(self.n_iter_)
                if self.callback is not None:
                    self.callback((components * data.factors).ravel(), self.n_iter_)

            if batch is None:
                learned, converged = descent.lbfgs(loss, start, self.max_iter, self.tol, after_step)
                if self.verbose and not converged:
                    remedy = f"Raise {argument_name('max_iter')}."
                    message = f"[{type(self).__name__}] NCA did not converge. {remedy}"
                    warnings.warn(message, ConvergenceWarning, stacklevel=3)
            else:
                steps = max(1, min(len(classes) // 4, _MOST_ROUND_ROWS) // batch)
                learned = descent.adam(loss, start, self.max_iter, steps, after_step)
        self.n_iter_ = max(1, self.n_iter_)
        return learned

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

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        self.random_state_ = check_random_state(self.random_state)
