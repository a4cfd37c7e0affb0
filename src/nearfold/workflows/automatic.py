"""`Reference`'s model as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from nearfold.catalogue import Choices, Columns
from nearfold.labelling import Answers, ClassHead, Extras, LabelModel, fit_sample, sample_reference
from nearfold.runtime import Array
from nearfold.tables import ReadOptions, RowSource, Table, fold, read_table
from nearfold.workflows.reference import Reference, choices_of


class _AutoNeighbors(BaseEstimator, Choices):
    reference_: Reference

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Any, answers: Array, groups: ArrayLike | None, option: str) -> LabelModel:
        table = _every_number_a_feature(self._checked(X, reset=True))
        check_consistent_length(table.ids, answers, groups)
        # A query's column of either name would not be read as a feature.
        y, group = (_unused(name, table.feature_names or ()) for name in ("y", "groups"))
        known = {y: answers} | ({} if groups is None else {group: np.asarray(groups)})
        columns = Columns(**{option: y}, group=None if groups is None else group, unlabelled=())
        table = replace(table, annotations=table.annotations.assign(**known))
        source, given = RowSource(table, None, None), choices_of(self)
        return fit_sample(source, sample_reference(source, columns, given), columns, given)

    def _answers(self, X: Any, extras: Extras) -> Answers:
        check_is_fitted(self)
        results = self.reference_._results(self._checked(X, reset=False), {}, extras)
        return results.answers()

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame keeps its columns' types, and anything else must be numbers."""
        is_frame = hasattr(X, "columns")
        checks = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan", "dtype": (float, "f4")}
        return validate_data(self, X, reset=reset, skip_check_array=is_frame, **checks)

    def _checked_answers(self, y: ArrayLike, dtype: Any) -> Array:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        y = check_array(y, ensure_2d=False, dtype=dtype, input_name="y", estimator=self)
        return np.asarray(column_or_1d(y, warn=True))


class AutoNeighborsClassifier(ClassifierMixin, _AutoNeighbors):
    """A vote of neighbours that chooses its own preparation, space and k, with calibrated odds.

    It takes the arguments of `Reference`, and arrays or frames with categories and gaps.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    reference_ : Reference
        The same fit, for `explain`, `summary`, `neighbors` and each row's novelty.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.
    """

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from the rows of X. Those with one value in `groups` share a fold."""
        check_classification_targets(y := self._checked_answers(y, None))
        self.classes_, codes = np.unique(y, return_inverse=True)
        # As numbers, so that no label, such as "NA", is taken for the lack of one.
        model = self._fit(X, codes, groups, "label")
        assert isinstance(model.head, ClassHead)
        self._codes = model.head.classes
        head = replace(model.head, classes=self.classes_[self._codes])
        self.reference_ = Reference.of_model(replace(model, head=head))
        return self

    def predict(self, X: Any) -> Array:
        """Each row's best label, of shape (n_samples,), even where the row is novel."""
        best = self._answers(X, Extras()).best
        return np.asarray(self.classes_[self._codes[best]])

    def predict_proba(self, X: Any) -> Array:
        """Probabilities of shape (n_samples, n_classes), in the order of `classes_`."""
        chances = self._answers(X, Extras(probabilities=True)).probabilities
        assert chances is not None
        return chances[:, np.argsort(self._codes)]


class AutoNeighborsRegressor(RegressorMixin, _AutoNeighbors):
    """The mean of neighbours, found with a preparation, a space and a k of its own choosing.

    It takes the arguments of `Reference`, and arrays or frames with categories and gaps.

    Attributes
    ----------
    reference_ : Reference
        The same fit, for `explain`, `summary`, `neighbors` and each row's interval.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Present if the training data had column names.
    """

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from the rows of X. Those with one value in `groups` share a fold."""
        model = self._fit(X, self._checked_answers(y, np.float64), groups, "target")
        self.reference_ = Reference.of_model(model)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's prediction, of shape (n_samples,)."""
        return self._answers(X, Extras()).best


def _every_number_a_feature(X: Any) -> Table:
    """Even a column called "id": whoever calls an estimator has chosen its features."""
    table = read_table(X, name="X")
    if numbers := list(table.annotations.select_dtypes("number")):
        features = (*(table.feature_names or ()), *numbers)
        table = read_table(X, name="X", options=ReadOptions(features=features))
    # The model would keep any ids, and a column of text that looked like them is not X's index.
    ids = np.arange(1, len(table.ids) + 1) if len(table.annotations.columns) else table.ids
    return replace(table, ids=ids)


def _unused(name: str, names: Sequence[str]) -> str:
    return _unused(f"{name}'", names) if name in map(fold, names) else name
