import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.stats import spearmanr
from sklearn import manifold, neighbors
from sklearn.datasets import make_swiss_roll
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import InputError, Isomap, NearfoldWarning
from nearfold.runtime import memory


@pytest.fixture(scope="module")
def roll():
    X = make_swiss_roll(340, noise=0.1, random_state=0)[0]
    return X[:300], X[300:]


def assert_same_up_to_sign(found, expected):
    assert_allclose(found * np.sign(found @ expected), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")
@parametrize_with_checks([Isomap(), Isomap(n_landmarks=8)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_arguments_and_defaults_are_scikit_learns():
    assert Isomap().get_params() == {
        **manifold.Isomap().get_params(),
        "n_landmarks": "auto",
        "recall": 0.95,
    }


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_neighbors": 9, "n_components": 4},
        {"n_neighbors": None, "radius": 7.0},
        {"n_neighbors": 8, "p": 1},
        {"n_neighbors": 8, "p": 3},
        {"n_neighbors": 20, "metric": "cosine"},
        {"n_neighbors": 20, "metric": "canberra"},
        {"n_neighbors": 8, "metric": "seuclidean", "metric_params": {"V": np.array([1, 2, 3.0])}},
    ],
    ids=str,
)
def test_matches_scikit_learn(roll, options):
    X, new = roll
    ours, theirs = Isomap(**options).fit(X), manifold.Isomap(**options).fit(X)
    assert ours.n_landmarks_ is None
    assert_allclose(ours.dist_matrix_, theirs.dist_matrix_, atol=1e-9)
    assert_allclose(ours.embedding_, theirs.embedding_, atol=1e-7)
    assert_allclose(ours.transform(new), theirs.transform(new), atol=1e-7)
    assert_allclose(ours.reconstruction_error(), theirs.reconstruction_error())
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_allclose(ours.kernel_pca_.eigenvalues_, theirs.kernel_pca_.eigenvalues_)
    assert_allclose(ours.kernel_pca_.eigenvectors_, theirs.kernel_pca_.eigenvectors_, atol=1e-8)
    kernel = -0.5 * theirs.dist_matrix_[:9] ** 2
    assert_allclose(ours.kernel_pca_.transform(kernel), theirs.embedding_[:9], atol=1e-7)


@pytest.mark.parametrize("n_landmarks", [None, 40])
@pytest.mark.parametrize("form", ["csr", "table", "graph", "callable", "frame", "tree"])
def test_every_form_of_input_gives_the_same_embedding(roll, form, n_landmarks):
    X, new = roll[0][:120], roll[1]
    search = neighbors.KNeighborsTransformer(n_neighbors=8).fit(X)
    convert, metric = {
        "csr": (sparse.csr_matrix, "euclidean"),
        "table": (lambda rows: cdist(rows, X), "precomputed"),
        "graph": (search.transform, "precomputed"),
        "callable": (np.asarray, lambda a, b: np.sqrt((a - b) @ (a - b))),
        "frame": (lambda rows: pd.DataFrame(rows, columns=list("xyz")), "euclidean"),
        "tree": (lambda rows: neighbors.KDTree(X) if rows is X else rows, "minkowski"),
    }[form]
    plain = Isomap(n_neighbors=8, n_landmarks=n_landmarks).fit(X)
    model = Isomap(n_neighbors=8, n_landmarks=n_landmarks, metric=metric).fit(convert(X))
    assert_allclose(model.embedding_, plain.embedding_, atol=1e-8)
    assert_allclose(model.transform(convert(new)), plain.transform(new), atol=1e-8)


def test_axes_without_a_positive_eigenvalue_are_zero():
    angles = np.arange(6) * np.pi / 3
    with pytest.warns(NearfoldWarning, match="3 of the 5"):
        model = Isomap(n_neighbors=2, n_components=5).fit(np.c_[np.cos(angles), np.sin(angles)])
    assert_allclose((model.embedding_**2).sum(axis=0), [6, 6, 1.5, 0, 0])
    assert_array_equal(model.transform([[0.3, 0.4]])[:, 3:], 0)


def test_pieces_are_bridged():
    x = np.array([0, 1, 2, 3, 50, 51, 52, 53.0])
    with pytest.warns(NearfoldWarning, match="pieces of 4 and 4 rows") as caught:
        model = Isomap(n_neighbors=2, n_components=1).fit(x[:, None])
    assert len(caught) == 1
    assert_same_up_to_sign(model.embedding_[:, 0], x - 26.5)
    assert model.dist_matrix_[0, 7] == 53


@pytest.mark.parametrize("n_landmarks", [None, 7])
@pytest.mark.parametrize("as_graph", [False, True])
def test_copies_that_fill_each_others_lists(n_landmarks, as_graph):
    x = np.repeat(np.arange(6.0), 4)
    X, metric = x[:, None], "euclidean"
    if as_graph:
        X, metric = neighbors.kneighbors_graph(X, 11, mode="distance"), "precomputed"
    model = Isomap(n_neighbors=3, n_components=1, n_landmarks=n_landmarks, metric=metric)
    with pytest.warns(NearfoldWarning, match="connected components"):
        assert_same_up_to_sign(model.fit_transform(X)[:, 0], x - 2.5)


@pytest.mark.parametrize("n_landmarks", [None, 50])
def test_identical_rows_get_identical_coordinates(roll, n_landmarks):
    X = np.r_[roll[0], roll[0][:60]]
    model = Isomap(n_neighbors=10, n_landmarks=n_landmarks).fit(X)
    assert_array_equal(model.embedding_[300:], model.embedding_[:60])
    assert_array_equal(model.transform(X), model.embedding_)
    assert_allclose(model.transform(X[:200] + 1e-10), model.embedding_[:200], atol=1e-7)


def test_constant_data_is_at_the_origin():
    with pytest.warns(NearfoldWarning, match="0 of the 2"):
        model = Isomap().fit(np.ones((12, 3)))
    assert_array_equal(model.transform([[1, 1, 1], [2, 2, 2]]), 0)
    assert_array_equal(model.residual_variances_, 0)
    assert model.reconstruction_error() == 0


@pytest.mark.parametrize("n_landmarks", [None, 50])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_any_scale(roll, scale, n_landmarks):
    X, new = roll
    plain = Isomap(n_neighbors=8, n_landmarks=n_landmarks).fit(X)
    scaled = Isomap(n_neighbors=8, n_landmarks=n_landmarks).fit(X * scale)
    assert_allclose(scaled.embedding_ / scale, plain.embedding_, atol=1e-8)
    assert_allclose(scaled.transform(new * scale) / scale, plain.transform(new), atol=1e-8)
    assert_allclose(scaled.residual_variances_, plain.residual_variances_)


def test_a_place_does_not_depend_on_the_other_queries(roll):
    model = Isomap(n_neighbors=8).fit(roll[0][:100])
    assert_allclose(model.transform(roll[0][100:])[:9], model.transform(roll[0][100:109]))


def test_a_query_beyond_the_radius_is_joined_to_its_nearest_row():
    model = Isomap(n_neighbors=None, radius=1.5, n_components=1).fit(np.arange(5.0)[:, None])
    with pytest.warns(NearfoldWarning, match="3 of the 4 rows"):
        placed = model.transform([[10], [-7], [2.5], [20]])
    assert_allclose(placed[:, 0] * np.sign(model.embedding_[4]), [8, -9, 0.5, 18])


def test_a_query_at_no_finite_distance_is_refused(roll):
    with pytest.raises(InputError, match="1 of the rows"):
        Isomap().fit(roll[0]).transform([[1e200, 0, 0]])


def test_residual_variances_are_one_less_the_squared_correlations(roll):
    model = Isomap(n_neighbors=6, n_components=3).fit(roll[0])
    geodesics = squareform(model.dist_matrix_, checks=False)
    r = [np.corrcoef(geodesics, pdist(model.embedding_[:, :d]))[0, 1] for d in (1, 2, 3)]
    assert_allclose(model.residual_variances_, 1 - np.square(r))


def test_landmarks_come_close_to_the_exact_answer():
    X = make_swiss_roll(2_100, random_state=1)[0]
    exact = Isomap(n_neighbors=10).fit(X)
    rough = Isomap(n_neighbors=10, n_landmarks=300).fit(X)
    assert rough.n_landmarks_ == 300
    assert procrustes(exact.embedding_, rough.embedding_)[2] < 1e-4
    assert_allclose(rough.residual_variances_, exact.residual_variances_, rtol=0.2)
    assert_allclose(rough.reconstruction_error(), exact.reconstruction_error(), rtol=0.2)
    assert_allclose(rough.kernel_pca_.eigenvalues_, exact.kernel_pca_.eigenvalues_, rtol=0.02)


def test_auto_takes_landmarks_for_many_rows():
    X, position = make_swiss_roll(5_001, random_state=2)
    with pytest.warns(NearfoldWarning, match="300 landmarks") as caught:
        model = Isomap(n_neighbors=10).fit(X)
    assert caught[0].filename == __file__
    assert abs(spearmanr(model.embedding_[:, 0], position).statistic) > 0.999


def test_an_exact_fit_that_cannot_fit_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**9)
    with pytest.raises(MemoryError, match=r"20\.0 GB.*n_landmarks"):
        Isomap(n_landmarks=None).fit(np.random.default_rng(0).normal(size=(50_000, 5)))


def test_attributes_computed_on_access_follow_the_fit_and_are_not_pickled(roll):
    model = Isomap(n_neighbors=8)
    with pytest.raises(NotFittedError):
        _ = model.dist_matrix_
    assert model.fit(roll[0][:99]).dist_matrix_.shape == (99, 99)
    assert model.fit(roll[0]).dist_matrix_.shape == (300, 300)
    saved = pickle.dumps(model)
    assert len(saved) < model.dist_matrix_.nbytes / 4
    assert_array_equal(pickle.loads(saved).dist_matrix_, model.dist_matrix_)


def test_similarities_passed_as_distances_draw_a_warning():
    steps = np.abs(np.arange(9.0)[:, None] - np.arange(9))
    with pytest.warns(NearfoldWarning, match="distance 1 from itself"):
        Isomap(metric="precomputed").fit(1 / (1 + steps))


def test_bad_settings(roll):
    with pytest.raises(ValueError, match="Both n_neighbors and radius"):
        Isomap(radius=1).fit(roll[0])
    with pytest.raises(ValueError, match="Neither"):
        Isomap(n_neighbors=None).fit(roll[0])
    with pytest.raises(ValueError, match="n_neighbors < n_samples_fit"):
        Isomap().fit(roll[0][:5])
    graph = sparse.csr_matrix(np.kron(np.eye(2), 1 - np.eye(2)))
    with pytest.raises(RuntimeError, match="number of connected components"):
        Isomap(n_neighbors=1, metric="precomputed").fit(graph)


@pytest.mark.parametrize("n_landmarks", [None, 100])
def test_recovers_the_pose_and_light_of_faces(real_data, n_landmarks):
    faces = np.load(real_data / "manifolds" / "isomap_faces.npz")
    model = Isomap(n_neighbors=6, n_components=6, n_landmarks=n_landmarks).fit(faces["X"])
    truth = np.c_[faces["pose"], faces["light"]]
    correlations = np.abs(np.corrcoef(truth.T, model.embedding_[:, :3].T)[:3, 3:])
    assert correlations.max(axis=1).min() > 0.85
    # The curve of residual variance levels off at the true dimension, 3.
    gains = -np.diff(model.residual_variances_)
    assert gains[1] > 4 * gains[2:].max()
