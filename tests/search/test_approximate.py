"""The approximate index, judged by SciPy's distances."""

import pickle
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from nearfold import (
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
)
from nearfold.search.build import build_index
from nearfold.search.recall import least_reach

R = np.random.default_rng


def clusters(seed, n=8000, d=16):
    centres = R(99).normal(size=(20, d)) * 1.5
    return centres[R(seed).integers(20, size=n)] + R(seed).normal(size=(n, d))


def approximate(points, metric="euclidean", **options):
    return build_index(points, metric, algorithm="approximate", **options)


@cache
def usual_index():
    return approximate(clusters(0))


def checked_recall(found, truth):
    """The share of rows within the true k-th distance, of lists that must be true and in order."""
    distances, rows = found
    np.testing.assert_allclose(distances, np.take_along_axis(truth, rows, 1), 1e-9, 1e-14)
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(rows)[np.diff(distances) == 0] > 0).all()
    kth = np.partition(truth, rows.shape[1] - 1, axis=1)[:, [rows.shape[1] - 1]]
    return (np.take_along_axis(truth, rows, 1) <= kth).mean()


@pytest.mark.parametrize("recall", [0.6, 0.9, 0.99])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "cosine"])
def test_the_recall_is_reached_and_reported(metric, recall):
    points = clusters(0)
    index = approximate(points, metric, recall=recall)
    truth = cdist(points[:1000], points, metric)
    np.fill_diagonal(truth, np.inf)
    reached = checked_recall([part[:1000] for part in index.nearest(None, 10)], truth)
    assert recall <= reached < 1
    assert recall <= index.recall(10) == pytest.approx(reached, abs=(1 - recall) / 4)


@pytest.mark.parametrize("k", [1, 15, 200, 3000, 8000])
def test_any_number_of_neighbours(k):
    queries = clusters(1, 99)
    found = usual_index().nearest(queries, k)
    assert found[1].shape == (99, k)
    assert checked_recall(found, cdist(queries, clusters(0))) >= 0.95


@pytest.mark.parametrize(("scale", "shift"), [(0.3, 0), (3, 0), (1, 2), (1, 1e6), (1e40, 0)])
def test_queries_unlike_the_rows(scale, shift):
    queries = clusters(1, 400) * scale + shift
    assert checked_recall(usual_index().nearest(queries, 15), cdist(queries, clusters(0))) >= 0.95


def test_a_batch_from_a_rare_and_hard_part_of_the_rows_is_audited(monkeypatch):
    sheet = np.zeros((1200, 40))
    sheet[:, :3] = R(0).uniform(100, 160, (1200, 3))
    points, queries = np.vstack([clusters(0, 12_000, 40), sheet[:800]]), sheet[800:]
    index, truth = approximate(points), cdist(queries, points)
    assert checked_recall(index.nearest(queries, 15), truth) >= 0.95
    monkeypatch.setattr("nearfold.search.approximate._LEAST_AUDITED", 1000)
    assert checked_recall(index.nearest(queries, 15), truth) < 0.95


HARD_DATA = {
    "float32 offset": lambda X: (X + 1e4).astype("f4"),
    "copies of three rows": lambda X: np.where(X[:, :1] > 0, X, X[R(0).integers(3, size=len(X))]),
    "constant": lambda X: X * 0 + 3.3,
    "small integers": lambda X: np.round(X / 3),
    "outlier": lambda X: np.vstack([X[:1] * 1e30, X[1:]]),
    "far clusters": lambda X: X + R(0).choice([0, 1e5], (len(X), 1)),
}


@pytest.mark.parametrize("kind", HARD_DATA)
def test_hard_data(kind):
    points = HARD_DATA[kind](clusters(0))
    found = [part[:400] for part in approximate(points).nearest(points, 12)]
    assert checked_recall(found, cdist(points[:400], points)) >= 0.95
    assert not found[0][:, 0].any()


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_the_scale_does_not_matter(scale):
    distances, rows = approximate(clusters(0) * scale).nearest(clusters(1, 50) * scale, 5)
    expected = usual_index().nearest(clusters(1, 50), 5)
    np.testing.assert_array_equal(rows, expected[1])
    np.testing.assert_allclose(distances / scale, expected[0], rtol=1e-12)


def test_threads_history_pickling_and_batches_change_nothing():
    queries = clusters(1, 5000)
    expected = approximate(clusters(0)).nearest(queries, 7, n_jobs=1)
    usual_index().nearest(queries[:9], 40)
    for index in usual_index(), pickle.loads(pickle.dumps(usual_index())):
        np.testing.assert_array_equal(index.nearest(queries, 7, n_jobs=3), expected)
    for batch in slice(1), slice(40, 90):
        found = usual_index().nearest(sparse.csr_array(queries[batch]), 7)
        np.testing.assert_array_equal(found, [part[batch] for part in expected])


@pytest.mark.parametrize(
    ("points", "options"),
    [
        (clusters(0, 300), {}),
        (clusters(0, d=3), {}),
        (R(0).normal(size=(6000, 100)), {}),
        (sparse.csr_array(clusters(0)), {}),
        (clusters(0), {"metric": "canberra"}),
        (clusters(0), {"recall": 1}),
        (clusters(0), {"recall": 0.99999}),
    ],
)
def test_it_is_exact_where_it_cannot_help(points, options):
    model = NearestNeighbors(algorithm="approximate", **options).fit(points)
    exact = NearestNeighbors(**options).fit(points)
    assert model.recall_ == exact.recall_ == 1
    np.testing.assert_array_equal(model.kneighbors(points[:60]), exact.kneighbors(points[:60]))


def test_a_radius_search_is_exact():
    queries = clusters(1, 50)
    inside = cdist(queries, clusters(0)) <= 4
    found = usual_index().within(queries, 4)
    assert np.diff(found.starts).tolist() == inside.sum(axis=1).tolist()


@pytest.mark.parametrize(
    "kind", [KNeighborsClassifier, KNeighborsRegressor, KNeighborsClassifierCV]
)
def test_predictions_are_mostly_the_exact_ones(kind):
    X, queries = clusters(0), clusters(1, 300)
    y = (X[:, 0] > 0).astype(int)
    model = kind(n_neighbors=9, algorithm="approximate", recall=0.97).fit(X, y)
    assert 0.97 <= model.recall_ < 1
    assert (model.predict(queries) == kind(n_neighbors=9).fit(X, y).predict(queries)).mean() > 0.9


def test_the_transformer_lists_each_row_first():
    graph = KNeighborsTransformer(algorithm="approximate").fit_transform(clusters(0))
    assert graph.indices[::6].tolist() == list(range(8000))


@pytest.mark.parametrize("recall", [0, 95, "high", None])
def test_a_recall_must_be_a_share(recall):
    with pytest.raises(ValueError, match="'recall' parameter"):
        NearestNeighbors(algorithm="approximate", recall=recall).fit(clusters(0, 10))


def test_the_margin_holds_for_fresh_queries():
    # Needs are uniform, so a reach is its own true recall. Each query's needs are alike.
    for seed in range(200):
        needs = (R(seed).random((500, 1)) + R(seed + 200).random((500, 10)) / 20) % 1
        assert 0.9 <= least_reach(needs, 0.9) < 0.99
