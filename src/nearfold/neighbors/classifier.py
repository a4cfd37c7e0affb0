"""Classification by the vote of the nearest rows."""

import warnings
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets

from nearfold.neighbors.predictor import NeighborsPredictor, is_kriging
from nearfold.neighbors.vote import Classes
from nearfold.runtime import Array, Matrix, is_lazy, map_rows, snapshot


class KNeighborsClassifier(ClassifierMixin, NeighborsPredictor):
    """Predict the class that the nearest training rows vote for.

    A prediction depends on neither the order of the rows nor the names of the classes. A tied
    vote goes to the class whose voters are nearer, then to the larger class.

    Parameters
    ----------
    n_neighbors : int, default=5
        The places in the vote. Rows tied at the last place share it.
    weights : {"uniform", "distance", "kriging"}, callable or None, default="uniform"
        Equal votes, votes in inverse proportion to distance, the weights of least expected error
        (best with 30 neighbours or more), or a function from distances of shape
        (n_queries, n_neighbors) to weights of that shape.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, recall
        As in `NearestNeighbors`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
    outputs_2d_ : bool
        Whether there are several outputs.
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.
    recall_ : float
        As in `NearestNeighbors`.

    Notes
    -----
    If 600 rows tie for 5 places, each gets 1/120 of a place. Distances and votes are tied if they
    differ by at most 1e-10 of their size, which covers float64 rounding but not decimals that were
    rounded to float32. A sparse precomputed graph loses any tie that it cuts off. `predict` is the
    argmax of `predict_proba`, so the winner of a tie is one rounding step ahead.

    With "distance", rows at distance 0 take the whole vote. Weights that are NaN, or all 0 for a
    query, raise `ValueError`, in regression too. `predict(None)` answers for the training rows,
    each leaving itself out.

    With "kriging", a neighbour counts for less if others stand beside it, and may count against. A
    larger k then does no harm, but a row's time grows as k³. The first prediction fits the
    covariance to the training rows, unless `weights` is the `kriging_` of a `KrigingMetric`. The
    metric must be Euclidean, and the training rows in memory.
    """

    def fit(self, X: Matrix, y: Any) -> Self:
        """Index the rows of X, whose classes y has shape (n_samples,) or (n_samples, n_outputs)."""
        y = self._fit(X, y)
        if sparse.issparse(y):
            y = y.toarray()
        if y.ndim == 2 and y.shape[1] == 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
                DataConversionWarning,
                stacklevel=2,
            )
        check_classification_targets(y)
        outputs = [np.unique(output, return_inverse=True) for output in y.reshape(len(y), -1).T]
        classes, codes = zip(*outputs, strict=True)
        self.outputs_2d_ = len(outputs) > 1
        self.classes_: Any = list(classes) if self.outputs_2d_ else classes[0]
        self._question = Classes(np.column_stack(codes))
        return self

    def predict_proba(self, X: Matrix) -> Any:
        """Each class's share of the vote, of shape (n_queries, n_classes).

        Several outputs give a list of such arrays. `X=None` stands for the training rows, each
        leaving itself out.
        """
        shares = self._vote(X)
        outputs = _by_output(self.classes_, shares) if self.outputs_2d_ else [shares]
        if is_kriging(self.weights):
            # Kriging can leave a class a little below 0.
            outputs = [each.clip(0) / each.clip(0).sum(axis=1, keepdims=True) for each in outputs]
        return outputs if self.outputs_2d_ else outputs[0]

    def predict(self, X: Matrix) -> Any:
        """The class with the largest `predict_proba`, for each query and output."""
        shares, winners = self._vote(X), partial(_winners, self.classes_)
        if is_lazy(shares):
            return map_rows(snapshot(winners), shares, like=winners(np.empty((0, shares.shape[1]))))
        return winners(shares)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _by_output(classes: list[Array], shares: Matrix) -> list[Matrix]:
    ends = np.cumsum([0, *map(len, classes)])
    return [shares[:, start:stop] for start, stop in pairwise(ends)]


def _winners(classes: Array | list[Array], shares: Array) -> Array:
    if not isinstance(classes, list):
        return np.asarray(classes[shares.argmax(axis=1)])
    return np.column_stack(list(map(_winners, classes, _by_output(classes, shares))))
