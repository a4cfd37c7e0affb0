import tracemalloc

import naive_vote
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from nearfold import KNeighborsClassifier, KNeighborsRegressor
from nearfold.neighbors import candidates
from nearfold.neighbors.vote import Classes, Rule, Targets, balancing_weights, vote, vote_each
from nearfold.search.build import build_index

R = np.random.default_rng


def test_rows_tied_for_the_last_place_share_it():
    for X, y in (([[2], [8], [20]], list("aba")), ([[8], [2], [20]], list("baa"))):
        model = KNeighborsClassifier(1).fit(X, y)
        assert_allclose(model.predict_proba([[5]]), [[0.5, 0.5]], rtol=1e-15)
        assert model.predict([[5]]) == ["a"]  # the larger class


@pytest.mark.parametrize("name", ["ant", "wasp"])
def test_a_tied_vote_goes_to_the_nearer_class_under_any_name(name):
    model = KNeighborsClassifier(2).fit([[1], [4], [30]], [name, "bee", "bee"])
    assert model.predict([[2]]) == [name]
    assert model.classes_[model.predict_proba([[2]]).argmax()] == name


@pytest.mark.parametrize("step", [1, -1])
def test_hundreds_of_tied_rows_share_five_places(step):
    X, y = np.repeat([[0.0], [1]], 600, 0)[::step], ([0] * 200 + [1] * 400 + [0] * 600)[::step]
    assert_allclose(KNeighborsClassifier().fit(X, y).predict_proba([[0]]), [[1 / 3, 2 / 3]])
    assert_allclose(KNeighborsRegressor().fit(X, y).predict([[0]]), [2 / 3])


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_equal_means_and_sizes_go_to_the_class_with_the_nearest_voter(names):
    y = [names[0], names[1], names[1], names[0]]
    assert KNeighborsClassifier(4).fit([[1], [2], [-2], [3]], y).predict([[0]]) == [names[0]]


def test_perfect_symmetry_falls_to_class_order():
    model = KNeighborsClassifier(2).fit([[-1], [1]], ["b", "a"])
    assert_array_equal(model.predict_proba([[0]]), [[0.5, 0.5]])
    assert model.predict([[0]]) == ["a"]


def test_rounding_does_not_break_a_tie_and_a_real_gap_does():
    assert 0.3 - 0.2 != 0.2 - 0.1
    assert KNeighborsRegressor(1).fit([[0.1], [0.3]], [0, 1]).predict([[0.2]]) == [0.5]
    assert KNeighborsRegressor(1).fit([[0.1], [0.3 + 1e-9]], [0, 1]).predict([[0.2]]) == [0]


@pytest.mark.parametrize("weights", ["distance", lambda d: np.where(d == 0, np.inf, 1.0)])
def test_rows_at_distance_zero_take_the_whole_vote(weights):
    model = KNeighborsRegressor(3, weights=weights).fit([[0], [0], [1e-9]], [1, 3, 100])
    assert model.predict([[0]]) == [2]


def test_tiny_distances_do_not_overflow_the_weights():
    model = KNeighborsRegressor(2, weights="distance", metric="precomputed")
    assert_allclose(model.fit(1 - np.eye(2), [0, 4]).predict([[1e-310, 3e-310]]), [1])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("left_out", [False, True])
def test_votes_on_a_grid_match_the_oracle(seed, weights, left_out, monkeypatch):
    monkeypatch.setattr(candidates, "_BYTES_PER_PLACE", 2**15)  # many small blocks
    random = R(seed)
    X, k = random.integers(2 + seed, size=(90, 2)), int(random.integers(1, 9))
    codes, targets = random.integers(3, size=90), random.normal(size=(90, 2))
    Q = None if left_out else random.integers(-1, 3 + seed, size=(40, 2))
    distances = cdist(X if left_out else Q, X, "cityblock")
    if left_out:
        np.fill_diagonal(distances, np.inf)
    if seed % 2:
        X, Q = sparse.csr_array(X), None if left_out else sparse.csr_array(Q)

    classifier = KNeighborsClassifier(k, weights=weights, p=1).fit(X, codes)
    elections = [naive_vote.election(row, codes, k, weights) for row in distances]
    assert_allclose(classifier.predict_proba(Q), [shares for shares, _ in elections])
    assert_array_equal(classifier.predict(Q), [winner for _, winner in elections])
    shares = np.array([naive_vote.shares(row, k, weights) for row in distances], dtype=float)
    regressor = KNeighborsRegressor(k, weights=weights, p=1).fit(X, targets)
    assert_allclose(regressor.predict(Q), shares @ targets)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.arange(4, 0, -1)])
def test_order_of_rows_and_columns_and_names_of_classes_do_not_matter(metric, weights):
    random = R(0)
    X, Q = random.integers(1, 4, size=(2, 300, 6)) / 10
    y = np.repeat(range(4), [60, 70, 80, 90])  # unequal, or perfect symmetries would occur
    rows, columns = random.permutation(300), random.permutation(6)
    model = KNeighborsClassifier(4, weights=weights, metric=metric)
    shares, winners = model.fit(X, y).predict_proba(Q), model.predict(Q)
    model.fit(X[rows][:, columns], 3 - y[rows])
    assert_allclose(model.predict_proba(Q[:, columns])[:, ::-1], shares, atol=1e-12)
    assert_array_equal(3 - model.predict(Q[:, columns]), winners)


def test_a_weight_function_sees_k_columns_and_all_the_queries():
    shapes = set()
    model = KNeighborsRegressor(2, weights=lambda d: shapes.add(d.shape) or np.array([3, 1]))
    model.fit([[0]] + [[1]] * 50 + [[9], [10]], [8] + [0, 8] * 25 + [4, 8])
    assert_allclose(model.predict([[0], [10], [1]]), [7, 7, 4])
    assert shapes == {(3, 2)}


@pytest.mark.parametrize(("worth", "message"), [(0.0, "zero weights"), (np.nan, "returned NaN")])
def test_useless_weights_are_refused(worth, message):
    model = KNeighborsClassifier(1, weights=lambda d: d * worth).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match=message):
        model.predict([[3]])


def test_ties_in_a_sparse_graph_reach_as_far_as_each_row_does():
    graph = sparse.csr_array(np.array([[1.0] + [0] * 9, [2] * 10]))
    model = KNeighborsRegressor(1, metric="precomputed").fit(1 - np.eye(10), np.arange(10))
    assert_allclose(model.predict(graph), [0, 4.5])


def test_undefined_distances_are_the_farthest():
    X = [[np.nan, 1], [np.nan, 2], [1, 5]]
    model = KNeighborsRegressor(2, metric="nan_euclidean").fit(X, [0, 4, 10])
    assert_allclose(model.predict([[0, np.nan]]), [6])


def test_memory_is_bounded_when_thousands_of_rows_tie():
    n = 4000
    model = KNeighborsRegressor().fit(np.zeros((n, 1)), np.arange(n))
    model.predict([[0]])
    tracemalloc.start()
    means = model.predict(None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(means, (n * (n - 1) / 2 - np.arange(n)) / (n - 1))
    assert peak < 0.5 * 16 * n * n  # the lists of all the queries


def test_a_balanced_vote_divides_by_class_size():
    codes = np.array([0, 0, 1, 0, 0, 0])
    index, query = build_index(np.arange(6.0)[:, None]), np.zeros((1, 1))
    shares = vote(index, query, Classes(codes, 3), Rule(3), balancing_weights(codes))
    assert_allclose(shares, [[2 / 7, 5 / 7, 0]])


@pytest.mark.parametrize("left_out", [False, True])
def test_one_search_serves_many_rules(left_out):
    random = R(1)
    X, codes = random.poisson(1.0, size=(400, 2)).astype(float), random.integers(3, size=400)
    index, queries = build_index(X), None if left_out else X[:80] + 0.5
    rules = [Rule(k, weights) for k in (7, 1, 2, 12) for weights in ("uniform", "distance")]
    for question in (Classes(codes), Targets(codes)):
        for rule, outcome in zip(rules, vote_each(index, queries, question, rules), strict=True):
            assert_array_equal(outcome, vote(index, queries, question, rule))


@pytest.mark.parametrize("own_distance", [None, 0.0])
def test_leaving_out_works_whether_or_not_a_graph_stores_its_diagonal(own_distance):
    graph = sparse.csr_array(1 - np.eye(3))
    if own_distance is not None:
        graph = sparse.csr_array(np.ones((3, 3)))
        graph.setdiag(own_distance)
    for k in (1, 2):
        model = KNeighborsRegressor(k, metric="precomputed").fit(graph, [0, 2, 4])
        assert_allclose(model.predict(None), [3, 2, 1])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_parallel_rows_tie_under_the_cosine_metric(form):
    X = np.arange(1, 41)[:, None] * np.array([1, 3, 7, 2] + [0] * 20)
    model = KNeighborsRegressor(1, metric="cosine").fit(form(X), np.arange(40))
    assert_allclose(model.predict(form(X)), 19.5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("metric", "shift"), [("cosine", 0), ("correlation", 100)])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("density", [0.15, 1])
def test_scaled_and_shifted_copies_vote_as_duplicates(density, weights, metric, shift, form):
    rows = R(0).normal(size=(11, 60)) * (R(1).random((11, 60)) < density)
    copies = rows[0] * R(2).uniform(0.1, 9, (40, 1)) + shift * R(3).random((40, 1))
    X, y = form(np.vstack([copies, rows[1:]])), np.arange(50.0)
    model = KNeighborsRegressor(3, weights=weights, metric=metric).fit(X, y)
    assert_allclose(model.predict(X[:40]), 19.5)
    assert_allclose(model.predict(None)[:40], (y[:40].sum() - y[:40]) / 39)
