import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

from nearfold.search import sharded
from nearfold.search.build import build_index

R = np.random.default_rng


def assert_matches(index, queries, truth, k=5):
    distances, rows = index.nearest(queries, k)
    np.testing.assert_allclose(distances, np.sort(truth, axis=1)[:, :k], rtol=1e-9, atol=1e-13)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, rows, 1), rtol=1e-9, atol=1e-13)
    radius = np.median(truth) * (1 + 1e-7)
    counts = np.diff(index.within(queries, radius).starts)
    np.testing.assert_array_equal(counts, (truth <= radius).sum(axis=1))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("density", [0.2, 1])
@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("cosine", {}),
        ("correlation", {}),
        ("mahalanobis", {"VI": np.cov(R(5).normal(size=(60, 200)))}),
        ("seuclidean", {"V": np.arange(1.0, 61)}),
        ("canberra", {}),
        ("braycurtis", {}),
        ("hamming", {}),
    ],
)
def test_named_metrics_match_scipy(metric, params, density, form, monkeypatch):
    monkeypatch.setattr(sharded, "block_rows", lambda size: 67)
    data = R(0).normal(size=(230, 60)) * (R(1).random((230, 60)) < density)
    queries, points = data[:30], data[26:]
    index = build_index(form(points), metric, params)
    assert_matches(index, form(queries), cdist(queries, points, metric, **params))
    assert index.nearest(form(queries[26:]), 1)[0].max() == 0


@pytest.mark.parametrize("metric", ["jaccard", "dice", "russellrao", "sokalsneath", "yule"])
def test_boolean_metrics(metric):
    flags = R(0).random((90, 20)) < 0.4
    assert_matches(build_index(flags * 1.0, metric), flags * 1.0, cdist(flags, flags, metric))


def test_other_ways_to_name_a_metric():
    points = R(0).random((40, 2))
    holed = np.where(R(1).random((40, 6)) < 0.1, np.nan, R(2).random((40, 6)))
    manhattan = cdist(points, points, "cityblock")
    scaled = build_index(points, lambda a, b, by: by * abs(a - b).sum(), {"by": 2})
    assert_matches(scaled, points, 2 * manhattan)
    assert_matches(build_index(points, DistanceMetric.get_metric("l1")), points, manhattan)
    assert_matches(build_index(manhattan, "precomputed"), manhattan[:7], manhattan[:7])
    assert_matches(build_index(points, "haversine"), points, haversine_distances(points))
    truth = nan_euclidean_distances(holed[:9], holed[9:])
    assert_matches(build_index(holed[9:] + 1e3, "nan_euclidean"), holed[:9] + 1e3, truth)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("metric", "level"), [("cosine", 0), ("correlation", 0.1)])
def test_a_row_without_direction_is_at_distance_one(metric, level, form):
    points = R(0).normal(size=(50, 40)) * (R(1).random((50, 40)) < 0.2)
    points[7] = level
    distances, rows = build_index(form(points), metric).nearest(form(points[[7, 8]]), 50)
    assert distances[0].tolist() == [0] + [1] * 49
    assert rows[0].tolist() == [7, *range(7), *range(8, 50)]
    assert distances[1, rows[1] == 7] == 1


def test_cosine_resolves_tiny_angles_at_any_scale():
    points = np.array([[1, 3e-10], [1, 1e-10], [1, 2e-10]]) * [[1e200], [1], [1e-200]]
    distances, rows = build_index(points, "cosine").nearest(np.array([[1.0, 0]]), 3)
    assert rows.tolist() == [[1, 2, 0]]
    np.testing.assert_allclose(distances, [[0.5e-20, 2e-20, 4.5e-20]])


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_mahalanobis_of_low_rank_on_offset_features_in_any_units(algorithm):
    units = np.logspace(-6, 6, 5)
    points = (R(0).normal(size=(300, 5)) + 1e6) * units
    projection = R(1).normal(size=(5, 2)) / units[:, None]
    truth = np.linalg.norm((points[:20, None] - points[None]) @ projection, axis=2)
    index = build_index(points, "mahalanobis", {"VI": projection @ projection.T}, algorithm)
    assert_matches(index, points[:20], truth)


def test_a_precomputed_graph_offers_only_its_stored_entries():
    graph = sparse.csr_array(([3.0, 0, 0, 0, 2, 3, 2], [2, 1, 1, 0, 2, 0, 1], [0, 2, 5, 7]))
    index = build_index(graph, "precomputed")
    distances, rows = index.nearest(None, 2)
    assert rows.tolist() == [[1, 2], [0, 2], [1, 0]]
    assert distances.tolist() == [[0, 3], [0, 2], [2, 3]]
    with pytest.raises(ValueError, match="only 2"):
        index.nearest(graph, 3)


def test_sparse_rows_with_repeated_and_unsorted_entries_are_left_unchanged():
    points = sparse.csr_array(([1.0, 2, 3, 4], [30, 2, 30, 2], [0, 3, 4]), shape=(2, 40))
    assert build_index(points).nearest(None, 1)[0][0, 0] == np.hypot(2, 4)
    assert points.indices.tolist() == [30, 2, 30, 2]


def test_a_million_sparse_features_stay_sparse():
    points = sparse.eye_array(20_000, 1_000_000, format="csr") * np.arange(1.0, 1_000_001)
    distances, rows = build_index(points.tocsr()).nearest(points.tocsr()[[3]], 2)
    assert rows.tolist() == [[3, 0]]
    assert distances.tolist() == [[0, np.sqrt(17)]]


@pytest.mark.parametrize(
    ("metric", "params", "message"),
    [
        ("eucledian", {}, "not valid"),
        ("minkowski", {"p": 0}, "greater than 0"),
        ("minkowski", {"w": [1, -1, 1]}, "negative"),
        ("minkowski", {"w": [1, 1]}, "each of 3"),
        ("cosine", {"w": [1, 1, 1]}, "takes no w"),
        ("mahalanobis", {}, "either V or VI"),
        ("mahalanobis", {"VI": -np.eye(3)}, "semi-definite"),
        ("seuclidean", {}, "needs variances"),
        ("haversine", {}, "2 dimensions"),
        ("precomputed", {}, "square"),
    ],
)
def test_bad_metrics_are_explained(metric, params, message):
    with pytest.raises(ValueError, match=message):
        build_index(np.ones((5, 3)), metric, params)


@pytest.mark.parametrize("metric", ["braycurtis", "canberra", "dice", "jaccard", "sokalsneath"])
def test_rows_of_zeros_are_duplicates(metric):
    points = np.array([[1.0, 2], [0, 0], [0, 0]])
    distances, rows = build_index(points, metric).nearest(points[[2]], 3)
    assert rows.tolist() == [[1, 2, 0]]
    assert distances[0, :2].tolist() == [0, 0]
