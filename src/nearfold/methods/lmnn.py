"""Large-margin nearest neighbours."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from nearfold.methods.descent import lbfgs, penalised
from nearfold.methods.impostors import large_margin_loss, possible_impostors, target_neighbors
from nearfold.methods.learned_metric import LinearMetric
from nearfold.methods.standard import standardise
from nearfold.methods.start import START_CONSTRAINTS, starting_map
from nearfold.runtime import Matrix, progress, serial_blas

_STEPS_A_ROUND = 10
# Each round searches the rows' neighbours, so beyond this many a sample stands for them.
_MOST_ROWS = 20_000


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
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **START_CONSTRAINTS,
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "push": [Interval(Real, 0, 1, closed="right")],
        "penalty": [Interval(Real, 0, None, closed="left")],
        "update_targets": ["boolean"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_neighbors: int = 3,
        *,
        n_components: int | None = None,
        init: Any = "auto",
        push: float = 0.5,
        penalty: float = 30.0,
        update_targets: bool = True,
        max_iter: int = 10,
        tol: float = 0.02,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.init = init
        self.push = push
        self.penalty = penalty
        self.update_targets = update_targets
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        """Learn from rows X, of shape (n_samples, n_features), and their classes y."""
        self._validate_params()
        X, classes = self._labelled(X, y)
        data, random = standardise(X), check_random_state(self.random_state)
        learned = start = starting_map(self.init, self.n_components, data, classes, random)
        chosen = np.sort(random.permutation(len(classes))[:_MOST_ROWS])
        rows, classes = data.rows[chosen].astype(np.float64), classes[chosen]

        rivals, self.n_iter_ = None, 0
        # BLAS's threads spin after each small product, and would slow the search's.
        with serial_blas(), progress("Learning a metric", self.max_iter) as advance:
            while self.n_iter_ < self.max_iter:
                placed = rows @ learned.T
                if self.update_targets or rivals is None:
                    targets = target_neighbors(placed, classes, self.n_neighbors)
                # Earlier impostors stay listed, or the map would swing back and let them in again.
                found = possible_impostors(placed, classes, targets)
                rivals = found if rivals is None else rivals + found
                margins = large_margin_loss(rows, targets, rivals, float(self.push))
                loss = penalised(margins, start, self.penalty)
                before = loss(learned)[0]
                learned = lbfgs(loss, learned, _STEPS_A_ROUND, 0, lambda components: None)[0]
                self.n_iter_ += 1
                advance(1)
                if before - loss(learned)[0] <= self.tol * before:
                    break
        self.components_ = learned * data.factors
        return self
