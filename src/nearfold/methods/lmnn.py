"""Large-margin nearest neighbours."""

from dataclasses import KW_ONLY
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_random_state

from nearfold.methods.metric_base import LinearMetric
from nearfold.methods.metric_start import STARTS, starting_map
from nearfold.methods.parameters import Seed, parameter, real, whole, with_parameters
from nearfold.methods.routines import descent, losses, standard
from nearfold.runtime import Matrix, progress, serial_blas
from nearfold.sklearn_private import Interval

_STEPS_A_ROUND = 10
# Each round searches the rows' neighbours, so beyond this many a sample stands for them.
_MOST_ROWS = 20_000


@with_parameters
class LMNN(LinearMetric):
    """Learn a linear map that draws rows to their classmates, and keeps others a margin away.

    Parameters
    ----------
    n_neighbors : int, default=3
        Target neighbours for each row; fewer in a class that is too small.
    n_components : int, default=None
        Dimensions of the map; by default as many as there are features.
    init : {"auto", "pca", "lda", "identity", "random"} or ndarray, default="auto"
        Where to start, as in `NeighborhoodComponentsAnalysis`.
    push : float, default=0.5
        The share of the loss that pushes impostors away. The rest pulls targets in.
    penalty : float, default=30.0
        How firmly the map is held near its start. 0 gives the textbook loss.
    update_targets : bool, default=True
        Choose the targets again in each round, under the map so far.
    max_iter : int, default=10
        Rounds, each a search for impostors and then ten steps of L-BFGS.
    tol : float, default=0.02
        Stop once a round lowers the loss by less than this share.
    random_state : int or RandomState, default=None
        Draws random starts, and the samples that stand for large data.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.

    Notes
    -----
    For each row i and target j, the loss is (1 - `push`) d²ᵢⱼ, plus `push` times max(0,
    1 + d²ᵢⱼ - d²ᵢₗ) for every row l of another class. It learns from at most 20,000 rows. Above
    500, impostors are sought only among each row's nearest.
    """

    n_neighbors: int = parameter(3, whole())
    _: KW_ONLY
    n_components: int | None = parameter(None, whole(), None)
    init: Any = parameter("auto", *STARTS)
    push: float = parameter(0.5, Interval(Real, 0, 1, closed="right"))
    penalty: float = parameter(30.0, real())
    update_targets: bool = parameter(True, "boolean")
    max_iter: int = parameter(10, whole())
    tol: float = parameter(0.02, real())
    random_state: Seed = parameter(None, "random_state")

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Learn from rows X, of shape (n_samples, n_features), and their classes y."""
        self._start_fit()
        X, classes = self._labelled(X, y)
        data, random = standard.standardise(X), check_random_state(self.random_state)
        learned = start = starting_map(self.init, self.n_components, data, classes, random)
        chosen = np.sort(random.permutation(len(classes))[:_MOST_ROWS])
        rows, classes = data.rows[chosen].astype(np.float64), classes[chosen]

        rivals, self.n_iter_ = None, 0
        # BLAS's threads spin after each small product, and would slow the search's.
        with serial_blas(), progress("Learning a metric", self.max_iter) as advance:
            while self.n_iter_ < self.max_iter:
                placed = rows @ learned.T
                if self.update_targets or rivals is None:
                    targets = losses.target_neighbors(placed, classes, self.n_neighbors)
                # Earlier impostors stay listed, or the map would swing back and let them in again.
                found = losses.possible_impostors(placed, classes, targets)
                rivals = found if rivals is None else rivals + found
                margins = losses.large_margin_loss(rows, targets, rivals, float(self.push))
                loss = descent.penalised(margins, start, self.penalty)
                before = loss(learned)[0]
                learned = descent.lbfgs(loss, learned, _STEPS_A_ROUND, 0, lambda components: None)[
                    0
                ]
                self.n_iter_ += 1
                advance(1)
                if before - loss(learned)[0] <= self.tol * before:
                    break
        self.components_ = learned * data.factors
        return self
