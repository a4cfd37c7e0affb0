"""Kriging weights, against the textbook system in double precision."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import KNeighborsClassifier, KNeighborsRegressor
from nearfold.neighbors import Kriging

R = np.random.default_rng


def textbook_shares(rows, query, kriging):
    def covariance(a, b):
        trends = (kriging.slope * (each - query)[:, : kriging.n_trends] for each in (a, b))
        return np.exp(-((cdist(a, b) / kriging.width) ** kriging.power)) + np.inner(*trends)

    system = np.ones((len(rows) + 1, len(rows) + 1))
    system[:-1, :-1], system[-1, -1] = (
        covariance(rows, rows) + kriging.nugget * np.eye(len(rows)),
        0,
    )
    return np.linalg.solve(system, np.append(covariance(rows, query[None]), 1))[:-1]


def textbook(X, y, queries, k, kriging):
    nearest = np.argsort(cdist(queries, X), axis=1)[:, :k]
    pairs = zip(nearest, queries, strict=True)
    return np.array([textbook_shares(X[rows], query, kriging) @ y[rows] for rows, query in pairs])


def surface(n_rows, seed):
    X = R(seed).uniform(-2, 2, (n_rows, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]


@pytest.mark.parametrize("k", [1, 2, 7, 41, 128])
@pytest.mark.parametrize("kriging", [Kriging(), Kriging(3.0, 1.6, 0.01, 2, 0.7)], ids=["0", "2"])
def test_a_prediction_solves_the_kriging_system(k, kriging):
    (X, y), queries = surface(200, 0), surface(30, 1)[0]
    found = KNeighborsRegressor(k, weights=kriging).fit(X, y).predict(queries)
    np.testing.assert_allclose(found, textbook(X, y, queries, k, kriging), atol=2e-4)


def test_probabilities_are_the_kriged_indicators_without_their_negative_parts():
    (X, y), queries = surface(200, 0), surface(50, 1)[0]
    classes = np.digitize(y, [-0.5, 0.5])
    kriged = textbook(X, np.eye(3)[classes], queries, 20, Kriging())
    assert kriged.min() < -0.01
    found = KNeighborsClassifier(20, weights=Kriging()).fit(X, classes).predict_proba(queries)
    np.testing.assert_allclose(found, kriged.clip(0) / kriged.clip(0).sum(1)[:, None], atol=1e-4)


def test_a_training_row_is_predicted_from_the_others():
    X, y = surface(60, 0)
    others = [np.delete(np.arange(60), at) for at in range(60)]
    expected = [textbook(X[o], y[o], X[[at]], 9, Kriging())[0] for at, o in enumerate(others)]
    found = KNeighborsRegressor(9, weights=Kriging()).fit(X, y).predict(None)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_fitted_weights_halve_the_error_of_weighting_by_distance():
    (X, y), (queries, truth) = surface(600, 0), surface(300, 1)
    by_distance = [KNeighborsRegressor(k, weights="distance") for k in (3, 5, 10, 30)]
    errors = [
        np.std(model.fit(X, y).predict(queries) - truth)
        for model in (KNeighborsRegressor(30, weights="kriging"), *by_distance)
    ]
    assert errors[0] < min(errors[1:]) / 2


@pytest.mark.parametrize("seed", range(3))
def test_ties_order_units_and_sparsity_change_nothing(seed):
    X, y, order = R(seed).integers(0, 4, (150, 3)) * 1.0, R(seed).random(150), R(9).permutation(150)
    model = KNeighborsRegressor(12, weights="kriging")
    expected = model.fit(X, y).predict(X[:40])
    for form in (lambda rows: rows, lambda rows: rows * 2.0**40, sparse.csr_matrix):
        found = model.fit(form(X[order]), y[order]).predict(form(X[:40]))
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_other_metrics_are_refused():
    with pytest.raises(ValueError, match="Euclidean"):
        KNeighborsRegressor(weights="kriging", metric="manhattan").fit(*surface(20, 0))


@parametrize_with_checks(
    [KNeighborsClassifier(weights="kriging"), KNeighborsRegressor(weights="kriging")]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
