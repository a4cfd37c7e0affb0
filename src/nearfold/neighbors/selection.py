"""Estimators that choose k, weights and metric by cross-validation."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from nearfold.neighbors.classifier import KNeighborsClassifier
from nearfold.neighbors.folds import accuracy
from nearfold.neighbors.regressor import KNeighborsRegressor
from nearfold.neighbors.tuning import NeighborsSearch, refits
from nearfold.runtime import Matrix


class KNeighborsClassifierCV(ClassifierMixin, NeighborsSearch):
    """`KNeighborsClassifier` with its k, weights and metric chosen by cross-validation.

    The scores are those of `GridSearchCV`, from one search per metric and fold.

    Parameters
    ----------
    n_neighbors : int or list of int, default=None
        The candidates for k. None means 1 to 30, or as far as the rows allow.
    weights : str, callable or list of them, default="uniform"
    metric : str, callable or list of them, default="euclidean"
    cv : int, splitter or iterable of splits, default=None
        As in `GridSearchCV`, except that None pools the leave-one-out predictions and scores
        them once.
    scoring : str, callable, list or dict, default=None
        As in `GridSearchCV`. None means accuracy.
    refit : bool, str or callable, default=True
        As in `GridSearchCV`.
    algorithm, leaf_size, p, metric_params, n_jobs, recall
        As in `NearestNeighbors`, for every candidate.

    Attributes
    ----------
    best_params_ : dict
        The winning `metric`, `n_neighbors` and `weights`; of equals, the first listed.
    best_score_, best_index_, best_estimator_, cv_results_, n_splits_, scorer_, refit_time_
        As in `GridSearchCV`.
    recall_ : float
        That of `best_estimator_`.
    classes_ : ndarray of shape (n_classes,), or a list of them for several outputs

    Notes
    -----
    `groups` needs a splitter that uses them, such as `cv=GroupKFold()`, because a row that was left
    out would still have the rest of its group as neighbours. A listed k that a fold is too small
    for scores NaN, with a warning. The times in `cv_results_` are each candidate's share of the
    common work.
    """

    _model_class = KNeighborsClassifier
    score = vars(NeighborsSearch)["score"]  # the mixin's would ignore `scoring`

    @property
    def classes_(self) -> Any:
        """The classes of `best_estimator_`."""
        return self._best().classes_

    @available_if(refits)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Matrix) -> Any:
        """The class probabilities of `best_estimator_`."""
        return self._best().predict_proba(X)

    def _fold_scorer(self) -> Any:
        return accuracy if self.scoring in (None, "accuracy") else self.scorer_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class KNeighborsRegressorCV(RegressorMixin, NeighborsSearch):
    """`KNeighborsRegressor` with its k, weights and metric chosen by cross-validation.

    It has the parameters and attributes of `KNeighborsClassifierCV`, less `classes_`.
    `scoring=None` means R².
    """

    _model_class = KNeighborsRegressor
    score = vars(NeighborsSearch)["score"]  # the mixin's would ignore `scoring`
