"""Information-theoretic metric learning."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_random_state, validate_data

from nearfold.errors import argument_name
from nearfold.kernels import project_in_turn
from nearfold.methods.base import FLOAT_TYPES
from nearfold.methods.metric_base import LinearMetric
from nearfold.methods.parameters import Seed, parameter, real, whole, with_parameters
from nearfold.methods.routines import choose_landmarks, pairs, standard
from nearfold.runtime import (
    FLOATS,
    Array,
    Layout,
    Matrix,
    Quantity,
    block_rows,
    progress,
    require_memory,
    slices,
)

_ROWS_FOR_AXES = 20_000


@with_parameters
class ITML(LinearMetric):
    """Learn the metric nearest to the standardised one that keeps some pairs near and others far.

    Near is within the 5th percentile of the standardised distances, and far is beyond the 95th.

    Parameters
    ----------
    n_components : int, default=None
        Keep this many axes, those along which the rows vary most under the learned metric.
    n_pairs : int, default=1000
        How many pairs to draw when `fit` is given classes.
    penalty : float, default=1.0
        The weight of staying near the standardised metric, against that of meeting the pairs'
        bounds. It is 1/γ in the textbook loss, and 0 makes the bounds strict.
    max_iter : int, default=1000
        Sweeps over the pairs.
    tol : float, default=1e-3
        Stop once a sweep changes the metric by less than this share.
    random_state : int or RandomState, default=None
        Draws the pairs, and the order in which they are met.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    bounds_ : ndarray of shape (2,)
        The distances that count as near and as far.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.

    Notes
    -----
    Nearness of metrics is the LogDet divergence, tr M - log det M. `fit` takes classes, or
    `must_link` and `cannot_link` pairs, and a pair in both lists is an error. A sweep takes time in
    pairs times features².
    """

    n_components: int | None = parameter(None, whole(), None)
    _: KW_ONLY
    n_pairs: int = parameter(1000, whole(2))
    penalty: float = parameter(1.0, real())
    max_iter: int = parameter(1000, whole())
    tol: float = parameter(1e-3, real())
    random_state: Seed = parameter(None, "random_state")

    _layout: ClassVar[Layout] = {**LinearMetric._layout, "bounds": Quantity(FLOATS, "2", "bounds_")}

    def fit(
        self,
        X: Matrix,
        y: ArrayLike | None = None,
        *,
        must_link: ArrayLike | None = None,
        cannot_link: ArrayLike | None = None,
    ) -> Self:
        """Learn from classes, or else from pairs of rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), default=None
            Classes, from which `n_pairs` pairs are drawn.
        must_link, cannot_link : array-like of shape (n_pairs, 2), default=None
            Row numbers of X, from 0, that should be near and far. Give either or both, without y.
        """
        self._start_fit()
        random = check_random_state(self.random_state)
        X, near, far = self._pairs(X, y, must_link, cannot_link, random)
        width, count = X.shape[1], len(near) + len(far)
        if (self.n_components or 0) > width:
            name = argument_name("n_components")
            raise ValueError(f"{name} is {self.n_components:,}, and there are {width:,} features.")
        require_memory(
            8 * width * (4 * width + 3 * count),
            f"Learning a metric of {width:,} features from {count:,} pairs",
            "Reduce the features with PCA first.",
        )
        data = standard.standardise(X)
        limits = pairs.near_and_far(data.rows, random)
        gaps = pairs.differences(data.rows, np.vstack([near, far]))
        sizes = [len(near), len(far)]
        matrix = self._solve(gaps, np.repeat([1.0, -1.0], sizes), np.repeat(limits, sizes), random)

        values, vectors = np.linalg.eigh(matrix)
        root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
        if self.n_components is not None:
            root = _widest_axes(data.rows, root)[: self.n_components] @ root
        self.components_ = root * data.factors
        self.bounds_ = np.sqrt(limits)
        return self

    def _pairs(
        self, X: Matrix, y: Any, must_link: Any, cannot_link: Any, random: np.random.RandomState
    ) -> tuple[Matrix, Array, Array]:
        if (y is None) == (must_link is None and cannot_link is None):
            raise ValueError(
                "ITML requires y to be passed, but the target y is None. Pass y, or pairs."
                if y is None
                else "Pass either y, or must_link and cannot_link, but not both."
            )
        if y is not None:
            X, classes = self._labelled(X, y)
            return X, *pairs.draw_pairs(classes, self.n_pairs, random)
        X = validate_data(
            self, X, y="no_validation", accept_sparse="csr", dtype=FLOAT_TYPES, ensure_min_samples=2
        )
        near = pairs.checked_pairs(must_link, "must_link", X.shape[0])
        far = pairs.checked_pairs(cannot_link, "cannot_link", X.shape[0])
        pairs.require_consistent(near, far)
        if not len(near) + len(far):
            raise ValueError("must_link and cannot_link are both empty. Give at least one pair.")
        return X, near, far

    def _solve(
        self, gaps: Array, signs: Array, bounds: Array, random: np.random.RandomState
    ) -> Array:
        matrix, duals, give = np.eye(gaps.shape[1]), np.zeros(len(gaps)), float(self.penalty)
        blocks = slices(len(gaps), block_rows(matrix.size, 10**9))  # short enough for Ctrl-C
        with progress("Learning a metric", self.max_iter) as advance:
            for sweep in range(self.max_iter):
                self.n_iter_, before = sweep + 1, matrix.copy()
                # In a fixed order, pairs that pull against each other take thousands of sweeps.
                order = random.permutation(len(gaps))
                gaps, signs, bounds, duals = gaps[order], signs[order], bounds[order], duals[order]
                for at in blocks:
                    project_in_turn(matrix, gaps[at], signs[at], bounds[at], duals[at], give)
                advance(1)
                if not np.isfinite(matrix).all():
                    raise ValueError("No metric meets all the pairs' bounds. Raise penalty.")
                if np.linalg.norm(matrix - before) <= self.tol * np.linalg.norm(matrix):
                    return matrix
        remedy = f"Raise {argument_name('max_iter')} or penalty."
        message = f"ITML did not converge in {self.max_iter} sweeps. {remedy}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return matrix


def _widest_axes(rows: Matrix, root: Array) -> Array:
    """The principal axes of the mapped rows, which keep the most of their distances."""
    mapped = rows[choose_landmarks(rows.shape[0], min(rows.shape[0], _ROWS_FOR_AXES))] @ root
    mapped -= mapped.mean(axis=0)
    axes = np.linalg.eigh(mapped.T @ mapped)[1].T[::-1]
    peaks = axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
    return np.asarray(axes * np.sign(peaks)[:, None])
