import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from nearfold import KNeighborsClassifier, KNeighborsRegressor, KrigingMetric
from nearfold.methods import kriging_metric
from nearfold.methods.routines.leave_one_out import gradients

R = np.random.default_rng


@parametrize_with_checks([KrigingMetric(max_iter=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def left_out_errors(placed, answers, power, nugget):
    """Ordinary kriging of each row from the others, one system at a time."""
    n_rows = len(placed)
    system = np.ones((n_rows + 1, n_rows + 1))
    system[:-1, :-1] = np.exp(-(cdist(placed, placed) ** power)) + nugget * np.eye(n_rows)
    system[-1, -1], errors = 0, []
    for row in range(n_rows):
        kept = np.delete(np.arange(n_rows + 1), row)
        shares = np.linalg.solve(system[np.ix_(kept, kept)], system[kept, row])[:-1]
        errors.append(answers[row] - shares @ answers[kept[:-1]])
    return np.array(errors)


@pytest.mark.parametrize("n_columns", [1, 3])
def test_the_gradient_is_that_of_leaving_each_row_out(n_columns):
    placed, answers, step = R(0).normal(size=(14, 3)), R(1).normal(size=(14, n_columns)), 1e-6
    usual = np.mean(left_out_errors(placed, answers, 1.3, 0.2) ** 2)

    def loss(moved=0, power=0, nugget=0):
        squares = left_out_errors(placed + moved, answers, 1.3 + power, 0.2 + nugget) ** 2
        return np.log(np.sum(squares if n_columns > 1 else np.sqrt(1 + squares / (4 * usual)) - 1))

    direction = R(2).normal(size=placed.shape)
    moves = [{"moved": step * direction}, {"power": step}, {"nugget": step}]
    slopes, *others = gradients(placed, answers, 1.3, 0.2)
    expected = [(loss(**move) - loss()) / step for move in moves]
    assert [np.sum(slopes * direction), *others] == pytest.approx(expected, rel=1e-3)


def predicted(metric, X, y, queries, vote=KNeighborsRegressor):
    model = vote(100, weights=metric.kriging_).fit(metric.transform(X), y)
    return model.predict(metric.transform(queries))


def test_it_finds_friedmans_five_features_and_beats_boosting():
    X, y = make_friedman1(700, 12, noise=0.5, random_state=0)
    metric = KrigingMetric(random_state=0).fit(X[:300], y[:300])
    assert metric.feature_importances_[:5].min() > 3 * metric.feature_importances_[5:].max()
    boosted = HistGradientBoostingRegressor().fit(X[:300], y[:300]).predict(X[300:])
    ours = predicted(metric, X[:300], y[:300], X[300:])
    assert np.std(ours - y[300:]) < 0.7 * np.std(boosted - y[300:])


def test_it_finds_classes_that_no_trend_shows_despite_skew_and_an_outlier():
    X = R(0).normal(size=(600, 8))
    y = X[:, 0] * X[:, 1] > 0
    X[:, 0], X[5, 1] = np.exp(3 * X[:, 0]), 1e9
    metric = KrigingMetric(random_state=0).fit(X[:300], y[:300])
    assert (
        np.mean(predicted(metric, X[:300], y[:300], X[300:], KNeighborsClassifier) == y[300:]) > 0.9
    )


def test_units_and_threads_change_nothing():
    X, y = make_friedman1(120, 5, random_state=0)
    units, metric = (
        2.0 ** np.array([-300, -7, 0, 20, 300]),
        KrigingMetric(max_iter=10, random_state=0),
    )
    expected = metric.fit_transform(X, y)
    np.testing.assert_allclose(metric.fit_transform(X * units, y * 2.0**90), expected, atol=1e-6)
    with threadpool_limits(1):
        np.testing.assert_allclose(metric.fit_transform(X, y), expected, atol=1e-12)


def test_a_long_table_is_learned_from_a_sample_of_all_its_length(monkeypatch):
    monkeypatch.setattr(kriging_metric, "_MOST_ROWS", 200)
    X = R(0).normal(size=(1000, 4))
    X = X[np.argsort(X[:, 2])]
    metric = KrigingMetric(max_iter=10, random_state=0).fit(X, X[:, 2] > 0)
    assert metric.feature_importances_[2] > 0.5
