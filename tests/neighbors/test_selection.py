import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut, ShuffleSplit

from nearfold import (
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsRegressorCV,
    NearfoldWarning,
)
from nearfold.search.index import Index

random = np.random.default_rng(0)
CODES = np.arange(60) % 3
X = random.integers(4, size=(60, 3)) + CODES[:, None] * [1.0, 0, 0]  # full of ties
LABELS = np.array(["b", "c", "a"])[CODES]
TARGETS = X[:, :2] + random.normal(size=(60, 2))
GRID = {"n_neighbors": [4, 1, 9], "weights": ["uniform", "distance"], "metric": ["l2", "l1"]}


def assert_same_search(ours, theirs):
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, values in theirs.cv_results_.items():
        if key.startswith("param"):
            assert list(ours.cv_results_[key]) == list(values)
        elif not key.endswith("time"):
            assert_allclose(ours.cv_results_[key], values, err_msg=key)
    for name in ("best_params_", "best_index_", "best_score_", "n_splits_", "multimetric_"):
        assert getattr(ours, name) == getattr(theirs, name)


def reads_everything(model, X, y):
    return (model.predict(X[:5]) == y[:5]).mean() + X["u"].mean() / model.n_neighbors


@pytest.mark.parametrize(
    ("options", "groups"),
    [
        ({"cv": 3}, None),
        ({"cv": GroupKFold(3), "scoring": "f1_macro"}, np.arange(60) // 7),
        ({"cv": ShuffleSplit(2, test_size=0.3, random_state=0), "scoring": "neg_log_loss"}, None),
        ({"cv": 2, "scoring": ["accuracy", "roc_auc_ovr"], "refit": "roc_auc_ovr"}, None),
        ({"cv": 2, "scoring": reads_everything}, None),
    ],
)
def test_classifier_search_equals_grid_search(options, groups):
    frame = pd.DataFrame(X, columns=list("uvw"))
    ours = KNeighborsClassifierCV(**GRID, **options).fit(frame, LABELS, groups)
    theirs = GridSearchCV(KNeighborsClassifier(), GRID, **options).fit(frame, LABELS, groups=groups)
    assert_same_search(ours, theirs)
    assert_array_equal(ours.predict_proba(frame), theirs.predict_proba(frame))
    assert ours.score(frame, LABELS) == theirs.score(frame, LABELS)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("y", [TARGETS, TARGETS[:, 0]])
def test_regressor_search_equals_grid_search(scoring, y):
    ours = KNeighborsRegressorCV(**GRID, cv=3, scoring=scoring).fit(X, y)
    theirs = GridSearchCV(KNeighborsRegressor(), GRID, cv=3, scoring=scoring).fit(X, y)
    assert_same_search(ours, theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_precomputed_distances_are_cut_both_ways():
    ours = KNeighborsClassifierCV(metric="precomputed", cv=3).fit(cdist(X, X), LABELS)
    theirs = KNeighborsClassifierCV(cv=3).fit(X, LABELS)
    assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_the_default_is_leave_one_out_for_k_up_to_thirty():
    pooled = KNeighborsClassifierCV().fit(X, LABELS).cv_results_
    by_fold = KNeighborsClassifierCV(cv=LeaveOneOut()).fit(X, LABELS).cv_results_
    assert list(pooled["param_n_neighbors"]) == list(range(1, 31))
    assert_allclose(pooled["mean_test_score"], by_fold["mean_test_score"])


def test_pooled_predictions_are_scored_once():
    def left_out(model, method, y):
        others = ~np.eye(60, dtype=bool)
        return [getattr(model.fit(X[kept], y[kept]), method)(X[~kept])[0] for kept in others]

    means = left_out(KNeighborsRegressor(4), "predict", TARGETS)
    assert_allclose(KNeighborsRegressorCV(4).fit(X, TARGETS).best_score_, r2_score(TARGETS, means))
    shares = np.array(left_out(KNeighborsClassifier(4), "predict_proba", CODES == 0))
    search = KNeighborsClassifierCV(4, scoring="roc_auc").fit(X, CODES == 0)
    assert_allclose(search.best_score_, roc_auc_score(CODES == 0, shares[:, 1]))


def test_there_is_one_search_per_metric_and_fold(monkeypatch):
    searches, nearest = [], Index.nearest
    monkeypatch.setattr(Index, "nearest", lambda *call: searches.append(1) or nearest(*call))
    points = np.random.default_rng(1).normal(size=(60, 3))
    KNeighborsClassifierCV(**GRID, cv=3, scoring="neg_log_loss").fit(points, LABELS)
    assert len(searches) == 2 * 3


def test_default_candidates_are_clipped_and_listed_ones_are_reported():
    assert len(KNeighborsClassifierCV().fit(X[:9], LABELS[:9]).cv_results_["params"]) == 8
    with pytest.warns(NearfoldWarning, match="9 or more neighbours"):
        search = KNeighborsClassifierCV([9, 2]).fit(X[:9], LABELS[:9])
    assert list(search.cv_results_["rank_test_score"]) == [2, 1]


def test_refit_may_be_off_or_a_function():
    search = KNeighborsClassifierCV(refit=False).fit(X, LABELS)
    assert search.best_score_ == search.cv_results_["mean_test_score"].max()
    assert not hasattr(search, "predict")
    assert KNeighborsClassifierCV(refit=lambda _: 6).fit(X, LABELS).best_estimator_.n_neighbors == 7


@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({}, CODES, "ignore the groups"),
        ({"n_neighbors": []}, None, "empty"),
        ({"n_neighbors": [3, 0]}, None, "n_neighbors"),
        ({"n_neighbors": [60]}, None, "too few rows"),
        ({"weights": ["uniform", "near"]}, None, "weights"),
        ({"metric": ["l2", "precomputed"]}, None, "only metric"),
        ({"scoring": ["accuracy", "f1_macro"]}, None, "refit must be"),
    ],
)
def test_bad_searches_name_the_cause(options, groups, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifierCV(**options).fit(X, LABELS, groups)


@pytest.mark.parametrize("search", [KNeighborsClassifierCV, KNeighborsRegressorCV])
@pytest.mark.parametrize("cv", [None, 3])
def test_sparse_targets_score_as_dense_ones(search, cv):
    flags = (CODES[:, None] == np.arange(3)).astype(int)
    dense, thin = (search([1, 4], cv=cv).fit(X, y) for y in (flags, sparse.csr_array(flags)))
    assert thin.best_score_ == dense.best_score_
