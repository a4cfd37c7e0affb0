import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors as peer
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearfold
from nearfold import (
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsRegressorCV,
    KNeighborsTransformer,
    NearestNeighbors,
)
from nearfold.runtime import threads

R = np.random.default_rng
NAMES = ["NearestNeighbors", "KNeighborsTransformer", "KNeighborsClassifier", "KNeighborsRegressor"]
X, Q = R(0).normal(size=(80, 4)), R(1).normal(size=(25, 4))
Y = R(2).integers(3, size=(80, 2))


@parametrize_with_checks(
    [getattr(nearfold, name)() for name in NAMES]
    + [KNeighborsClassifierCV([1, 5]), KNeighborsRegressorCV([1, 5])]
    + [KNeighborsClassifier(metric="precomputed"), KNeighborsRegressor(metric="precomputed")]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
def test_arguments_tags_and_attributes_are_scikit_learns(name):
    def arguments(kind):
        return [(p.name, p.kind, p.default) for p in inspect.signature(kind).parameters.values()]

    def public(model):
        return {name for name in dir(model) if not name.startswith("_")} - {"radius"}

    ours, theirs = getattr(nearfold, name), getattr(peer, name)
    assert arguments(ours) == [*arguments(theirs), ("recall", inspect.Parameter.KEYWORD_ONLY, 0.95)]
    for options in ({}, {"p": 1}, {"p": 3}, {"metric": "cosine"}, {"metric": "nan_euclidean"}):
        mine, other = (kind(**options).fit(X, Y[:, 0]) for kind in (ours, theirs))
        assert public(mine) == public(other) | {"recall", "recall_"}
        tags = get_tags(other)
        tags.input_tags.sparse = True  # scikit-learn 1.6.0 takes sparse rows without saying so
        assert get_tags(mine) == tags
        assert mine.effective_metric_ == other.effective_metric_
        assert mine.effective_metric_params_ == other.effective_metric_params_


@pytest.mark.parametrize("queries", [Q, None])
@pytest.mark.parametrize("weights", ["uniform", "distance", None, lambda d: np.exp(-d / d.std())])
@pytest.mark.parametrize("y", [Y[:, 0], Y])
def test_without_ties_votes_are_scikit_learns(queries, weights, y):
    ours, theirs = (m.KNeighborsClassifier(weights=weights).fit(X, y) for m in (nearfold, peer))
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    assert ours.predict(queries).shape == theirs.predict(queries).shape
    y = y.astype("f4")
    ours, theirs = (m.KNeighborsRegressor(weights=weights).fit(X, y) for m in (nearfold, peer))
    mine, other = ours.predict(queries), theirs.predict(queries)
    assert (mine.shape, mine.dtype) == (other.shape, other.dtype)
    assert_allclose(mine, other, rtol=1e-6)


@pytest.mark.parametrize("queries", [Q, None])
@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_graphs_are_scikit_learns(queries, mode):
    ours, theirs = (m.NearestNeighbors(radius=1.5).fit(X) for m in (nearfold, peer))
    for method in ("kneighbors_graph", "radius_neighbors_graph"):
        mine, other = (getattr(model, method)(queries, mode=mode) for model in (ours, theirs))
        assert type(mine) is type(other)
        assert_allclose(mine.toarray(), other.toarray())
    mine, other = (m.KNeighborsTransformer(mode=mode).fit_transform(X) for m in (nearfold, peer))
    assert_array_equal(mine.indices, other.indices)
    assert_allclose(mine.data, other.data)


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="needs the setting")
def test_graphs_follow_the_sparse_interface_setting():
    with sklearn.config_context(sparse_interface="sparray"):
        assert isinstance(KNeighborsTransformer().fit_transform(X), sparse.csr_array)


@pytest.mark.parametrize("by_distance", [False, True])
def test_radius_lists_are_ordered_by_row_or_by_distance(by_distance):
    radii = np.linspace(0, 2, len(Q))
    found = NearestNeighbors().fit(X).radius_neighbors(Q, radii, sort_results=by_distance)
    for distances, rows, truth, radius in zip(*found, cdist(Q, X), radii, strict=True):
        order = np.argsort(truth) if by_distance else np.arange(len(X))
        assert_array_equal(rows, order[truth[order] <= radius])
        assert_allclose(distances, truth[rows])


def test_a_graph_in_a_pipeline_predicts_as_the_points_do():
    chain = make_pipeline(KNeighborsTransformer(), KNeighborsClassifier(metric="precomputed"))
    direct = KNeighborsClassifier().fit(X, Y[:, 0])
    assert_array_equal(chain.fit(X, Y[:, 0]).predict_proba(Q), direct.predict_proba(Q))


def test_a_fitted_estimator_or_a_tree_stands_for_its_rows_and_metric():
    nearest = np.sort(cdist(Q, X, "cityblock"))[:, :5]
    for fitted in (NearestNeighbors(p=1).fit(X), peer.BallTree(X, metric="manhattan")):
        assert_allclose(NearestNeighbors().fit(fitted).kneighbors(Q)[0], nearest)


def test_data_frames_are_checked_by_name_and_survive_pickling():
    frame = pd.DataFrame(X, columns=list("abcd"))
    labels = pd.Series(["x", "y", "z"]).iloc[Y[:, 0]]
    model = pickle.loads(pickle.dumps(KNeighborsClassifier(1).fit(frame, labels)))
    assert_array_equal(model.predict(frame), labels)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("dcba")])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.fit(X).kneighbors(Q, 81), ValueError, "n_neighbors <= n_samples_fit"),
        (lambda m: m.fit(X).kneighbors(None, 80), ValueError, "n_neighbors < n_samples_fit"),
        (lambda m: m.fit(X).kneighbors(Q, 0), ValueError, "n_neighbors > 0"),
        (lambda m: m.fit(X).kneighbors(Q, 2.5), TypeError, "integer"),
        (lambda m: m.fit(X).kneighbors_graph(mode="x"), ValueError, "Unsupported mode"),
        (lambda m: m.fit(X).radius_neighbors(Q, -1), ValueError, "must be >= 0"),
        (lambda m: m.set_params(metric="precomputed").fit(abs(X)), ValueError, "square"),
        (lambda m: m.set_params(metric="precomputed").fit(-np.eye(3)), ValueError, "Negative"),
        (lambda m: m.set_params(metric="precomputed").fit(sparse.eye(3)), TypeError, "format"),
        (lambda m: m.set_params(metric="cosine", algorithm="kd_tree").fit(X), ValueError, "valid"),
        (lambda m: m.set_params(p=0.5, algorithm="kd_tree").fit(X), ValueError, "0 < p < 1"),
        (lambda m: m.set_params(p=None).fit(X), ValueError, "needs a power"),
    ],
)
def test_bad_calls_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call(NearestNeighbors())


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree"])
class TestFarFromTheOrigin:
    @pytest.mark.parametrize(
        ("offset", "dtype", "distance"), [(1e4, "f4", 3.493111), (1e8, "f8", 3.492493)]
    )
    @pytest.mark.parametrize("copies", [1, 200])
    def test_neighbours_are_exact(self, algorithm, offset, dtype, distance, copies):
        points = (R(0).normal(size=(200, 20)) + offset).astype(dtype)
        model = NearestNeighbors(n_neighbors=1, algorithm=algorithm).fit(points[50:])
        distances, rows = model.kneighbors(np.tile(points[:50], (copies, 1)))
        assert_array_equal(rows[:, 0], np.tile(cdist(points[:50], points[50:]).argmin(1), copies))
        assert (rows[0, 0], distances[0, 0]) == (96, pytest.approx(distance, abs=1e-6))

    def test_timestamps_keep_their_seconds(self, algorithm):
        model = NearestNeighbors(algorithm=algorithm).fit(1.7e9 + np.array([[0.0], [3], [10]]))
        assert_array_equal(model.kneighbors([[1.7e9 + 9]], 3), [[[1, 6, 9]], [[2, 1, 0]]])

    def test_a_row_is_at_distance_zero_from_itself(self, algorithm):
        points = R(0).normal(size=(40, 30)) * 100
        distances, _ = NearestNeighbors(algorithm=algorithm).fit(points).kneighbors(points, 1)
        assert_array_equal(distances, 0)


@pytest.mark.parametrize(
    ("shape", "form"),
    [((40_000, 2), np.asarray), ((3000, 400), np.asarray), ((3000, 400), sparse.csr_array)],
)
def test_one_job_starts_no_threads(shape, form, monkeypatch):
    monkeypatch.setattr(threads, "_pooled", lambda *_: pytest.fail("A pool was started."))
    points = form(np.random.default_rng(0).normal(size=shape))
    rows = NearestNeighbors(n_jobs=1).fit(points).kneighbors(points[:3], 1)[1]
    assert rows.tolist() == [[0], [1], [2]]


def test_a_frame_is_not_taken_for_a_tree_by_a_column_name():
    frame = pd.DataFrame({"query_radius": [0.0, 3, 4]})
    assert NearestNeighbors(n_neighbors=1).fit(frame).kneighbors()[1].tolist() == [[1], [2], [1]]
