"""One suite for every back end, judged by a float64 scan over direct differences."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from nearfold.search.build import build_index
from nearfold.search.scan import _scattered

R = np.random.default_rng
BACK_ENDS = ["brute", "kd_tree", "sparse"]
ORDERS = [2, 1, np.inf, 3, 1.5, 0.5, 40]


@pytest.fixture(autouse=True)
def scanning_even_few_rows(monkeypatch):
    monkeypatch.setattr("nearfold.search.scan._FEW_VALUES", 0)


def oracle(queries, points, p):
    gaps = np.abs(queries.astype(float)[:, None] - points.astype(float)[None])
    largest = gaps.max(axis=2)
    if p == np.inf:
        return largest
    # A power of two keeps the sums in range and changes no digit.
    unit = 2.0 ** np.frexp(largest)[1]
    return unit * ((gaps / unit[..., None]) ** p).sum(axis=2) ** (1 / p)


def indexed(points, back_end, metric, params=None):
    if back_end != "sparse":
        return build_index(points, metric, params, back_end, leaf_size=8), lambda rows: rows

    # Empty columns make any data sparse enough for the sparse index.
    def thin(rows):
        return sparse.csr_array(
            np.hstack([rows, np.zeros((len(rows), 4 * rows.shape[1]), rows.dtype)])
        )

    if params and "w" in params:
        params = {**params, "w": np.tile(params["w"], 5)}
    return build_index(thin(points), metric, params), thin


def assert_nearest(found, truth, k, rtol=1e-12, atol=0):
    distances, rows = found
    np.testing.assert_allclose(distances, np.sort(truth, axis=1)[:, :k], rtol=rtol, atol=atol)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, rows, 1), rtol=rtol, atol=atol)
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(rows)[np.diff(distances) == 0] > 0).all()


def normal(rng, n=700, d=7):
    return rng.normal(size=(n, d))


def with_outlier(rng):
    data = normal(rng)
    data[[3, 400]] = [[1e25], [-1e12]]
    return data


HARD_DATA = {
    "plain": normal,
    "float32": lambda rng: normal(rng).astype("f4"),
    "offset": lambda rng: normal(rng) + 1e9,
    "float32 offset": lambda rng: (normal(rng) + 1e4).astype("f4"),
    "tiny": lambda rng: normal(rng) * 1e-200,
    "huge": lambda rng: normal(rng) * 1e200,
    "mixed scales": lambda rng: normal(rng) * np.logspace(-8, 8, 7),
    "far clusters": lambda rng: normal(rng) + rng.choice([-1e5, 0, 1e9], (700, 1)),
    "outliers": with_outlier,
    "duplicates": lambda rng: normal(rng, 5)[rng.integers(5, size=700)],
    "near duplicates": lambda rng: normal(rng, 5)[rng.integers(5, size=700)] + normal(rng) * 1e-9,
    "sorted": lambda rng: np.sort(normal(rng), axis=0),
    "constant": lambda rng: np.full((700, 7), 3.3),
    "one feature": lambda rng: normal(rng, d=1),
    "wide": lambda rng: normal(rng, 150, 300),
    "mostly zeros": lambda rng: normal(rng) * (rng.random((700, 7)) < 0.2),
}


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize("kind", HARD_DATA)
def test_nearest_and_within_are_exact(kind, p, back_end):
    data = HARD_DATA[kind](R(0))
    queries, points = data[:29], data[23:]
    truth = oracle(queries, points, p)
    index, convert = indexed(points, back_end, "minkowski", {"p": p})
    for k in (1, 9, 60):
        assert_nearest(index.nearest(convert(queries), k), truth, k)

    radii = np.sort(truth, axis=1)[:, 12] * (1 + 1e-11)
    found = index.within(convert(queries), radii)
    for q, rows in enumerate(np.split(found.rows, found.starts[1:-1])):
        assert set(rows) == set(np.flatnonzero(truth[q] <= radii[q]))


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "sqeuclidean"])
@pytest.mark.parametrize("seed", range(6))
def test_equal_distances_are_ordered_by_row(seed, metric, back_end):
    rng = R(seed)
    n, d = rng.integers(1, 900), rng.integers(1, 12)
    points, queries = rng.integers(3, size=(n, d)) * 1.0, rng.integers(3, size=(20, d)) * 1.0
    truth, k = cdist(queries, points, metric), min(n, [1, 5, 17, 41, 200, n][seed])
    order = np.argsort(truth, axis=1, kind="stable")
    index, convert = indexed(points, back_end, metric)

    distances, rows = index.nearest(convert(queries), k)
    np.testing.assert_array_equal(rows, order[:, :k])
    np.testing.assert_array_equal(distances, np.sort(truth, axis=1)[:, :k])

    inside = np.sort(truth, axis=1) <= 2
    np.testing.assert_array_equal(index.within(convert(queries), 2).rows, order[inside])


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize("weights", [[1, 2, 0.1, 30, 1e-3], [1, 0, 5, 0, 2]])
def test_feature_weights(weights, p, back_end):
    points, queries, w = normal(R(0), d=5), normal(R(1), 20, 5), np.array(weights)
    index, convert = indexed(points, back_end, "minkowski", {"p": p, "w": w})
    factors = np.sign(w) if p == np.inf else w ** (1 / p)
    truth = oracle(queries * factors, points * factors, p)
    assert_nearest(index.nearest(convert(queries), 6), truth, 6)


@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize("distance", [1e3, 1e12, 1e60])
def test_queries_far_outside_the_data(distance, p):
    points, queries = normal(R(0)), normal(R(1), 9) * np.array([1, distance, 1] * 3)[:, None]
    found = build_index(points, "minkowski", {"p": p}, "brute").nearest(queries, 4)
    assert_nearest(found, oracle(queries, points, p), 4)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_back_ends_and_thread_counts_agree_to_the_bit(metric):
    points = normal(R(0), 40_000, 5) * (R(1).random((40_000, 5)) < 0.9)
    queries = normal(R(2), 1500, 5)
    expected = build_index(points, metric, algorithm="brute").nearest(queries, 7, n_jobs=1)
    for back_end in BACK_ENDS:
        index, convert = indexed(points, back_end, metric)
        np.testing.assert_array_equal(index.nearest(convert(queries), 7, n_jobs=3), expected)


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_rows_leave_themselves_out_but_not_their_duplicates(back_end):
    points = np.array([[0.0], [0], [0], [0], [5]])
    index, _ = indexed(points, back_end, "euclidean")
    assert index.nearest(None, 2)[1].tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    found = index.within(None, 1)
    assert found.starts.tolist() == [0, 3, 6, 9, 12, 12]
    assert found.rows[3:6].tolist() == [0, 2, 3]


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_an_index_survives_pickling(back_end):
    index, _ = indexed(normal(R(0)), back_end, "manhattan")
    copy = pickle.loads(pickle.dumps(index))
    np.testing.assert_array_equal(copy.nearest(None, 3), index.nearest(None, 3))


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_strided_and_mixed_inputs(back_end):
    points = np.asfortranarray(normal(R(0)).astype("f4"))[::2]
    queries = normal(R(1), 40)[::-2]
    index, convert = indexed(points, back_end, "euclidean")
    other_form = convert(queries).toarray() if back_end == "sparse" else sparse.csr_matrix(queries)
    assert_nearest(index.nearest(other_form, 3), oracle(queries, points, 2), 3)


def test_too_many_neighbours_are_refused():
    with pytest.raises(ValueError, match="5 neighbours among 5 rows"):
        build_index(normal(R(0), 5)).nearest(None, 5)


def test_a_result_that_cannot_fit_is_refused_at_once():
    points = np.zeros((2_000_000, 1), "f4")
    with pytest.raises(MemoryError, match="Ask for fewer"):
        build_index(points, algorithm="brute").nearest(points, 1_000_000)


def test_auto_takes_the_tree_for_few_dimensions_only():
    assert build_index(normal(R(0), 20_000, 3)).method == "kd_tree"
    assert build_index(normal(R(0), 20_000, 30)).method == "brute"


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_many_copies_of_a_row_give_its_first_copies(metric):
    points = normal(R(0), 6000)
    points[R(1).random(6000) < 0.7] = points[5]
    queries = np.vstack([points[:60], points[5] + normal(R(2), 40) / 100])
    order = np.argsort(cdist(queries, points, metric), axis=1, kind="stable")
    index = build_index(points, metric, algorithm="brute")
    for k in (3, 30, 2):
        np.testing.assert_array_equal(index.nearest(queries, k)[1], order[:, :k])
    assert len(index._thinnest(30).order) < 2000
    assert len(index.within(points[5:6], 0).rows) == (points == points[5]).all(axis=1).sum()


@pytest.mark.parametrize("misleading", [False, True])
def test_guessed_limits_lose_no_neighbour(misleading):
    points, queries = normal(R(0), 20_000, 40), normal(R(1), 8, 40)
    if misleading:  # The rows scanned first are the nearest, so the guesses are far too low.
        points[_scattered(20_000)[:150]] = queries[0] + normal(R(2), 150, 40) / 10
    assert_nearest(build_index(points).nearest(queries, 200), cdist(queries, points), 200)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "chebyshev"])
def test_the_first_queries_get_the_same_answers_without_packing(metric):
    points = normal(R(0), 3000, 20)
    points[7] = 0
    index = build_index(points, metric)
    early = index.nearest(points[6:9], 2999)
    near = index.within(points[6:7], early[0][0, 40])
    assert index._all_rows is None
    assert near.rows.tolist() == early[1][0, :41].tolist()
    np.testing.assert_array_equal(early, [part[6:9] for part in index.nearest(points[:20], 2999)])


@pytest.mark.parametrize("n_jobs", [1, 2, 3, 400])
@pytest.mark.parametrize("p", [2, 1])
def test_threads_that_share_the_rows_of_a_first_query_keep_ties_in_order(n_jobs, p, monkeypatch):
    monkeypatch.setattr("nearfold.search.scan._VALUES_TO_SHARE", 0)
    points, queries = (R(count).integers(3, size=(count, 4)).astype(float) for count in (1000, 3))
    distances, rows = build_index(points, "minkowski", {"p": p}, "brute").nearest(
        queries, 10, n_jobs
    )
    truth = cdist(queries, points, "minkowski", p=p)
    np.testing.assert_array_equal(rows, np.argsort(truth, kind="stable")[:, :10])
    np.testing.assert_allclose(distances, np.sort(truth)[:, :10])
