import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import manifold
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import PCA, ClassicalMDS, InputError, NearfoldWarning
from nearfold.methods.routines.landmarks import choose_landmarks

R = np.random.default_rng
X, Q = R(0).normal(size=(40, 4)) * [3, 2, 1, 0.5], R(1).normal(size=(9, 4))
BLOCKS = cdist(X, X, "cityblock")


def assert_close(actual, expected, tolerance=1e-9):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def centred(matrix):
    centring = np.eye(len(matrix)) - 1 / len(matrix)
    return centring @ matrix @ centring


@pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")
@parametrize_with_checks(
    [
        ClassicalMDS(),
        ClassicalMDS(metric="manhattan", n_landmarks=12),
        ClassicalMDS(metric="precomputed"),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.skipif(not hasattr(manifold, "ClassicalMDS"), reason="needs scikit-learn 1.8")
@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *[
            (name, None)
            for name in ("euclidean", "cosine", "canberra", "seuclidean", "mahalanobis")
        ],
        ("minkowski", {"p": 3}),
        (lambda a, b: abs(a - b).max(), None),
    ],
)
def test_equals_scikit_learn(metric, params):
    # Whitened data has equal eigenvalues, so only the distances on all its axes are defined.
    ours, theirs = (
        kind(4, metric=metric, metric_params=params).fit(X)
        for kind in (ClassicalMDS, manifold.ClassicalMDS)
    )
    view = pdist if metric == "mahalanobis" else np.asarray
    assert_close(view(ours.embedding_), view(theirs.embedding_))
    assert_close(ours.eigenvalues_, theirs.eigenvalues_)
    assert_close(ours.dissimilarity_matrix_, theirs.dissimilarity_matrix_)
    assert_close(ours.transform(X[:3] + 1e-12), ours.embedding_[:3])


@pytest.mark.parametrize("name", ["eurodist", "UScitiesD", "ekman", "morse"])
def test_equals_r(real_data, name):
    folder = real_data / "distances"
    model = ClassicalMDS(metric="precomputed").fit(pd.read_csv(folder / f"{name}.csv", index_col=0))
    points = pd.read_csv(folder / f"{name}_cmdscale_points.csv", index_col=0).to_numpy()
    values = pd.read_csv(folder / f"{name}_cmdscale_eigenvalues.csv").to_numpy().ravel()
    assert_close(model.embedding_ * np.sign(model.embedding_[0] * points[0]), points)
    assert_close(model.spectrum_, values)
    shares = values[:2].sum() / np.array([abs(values).sum(), values.clip(0).sum()])
    assert_allclose(model.goodness_of_fit_, shares)


@pytest.mark.parametrize("n_landmarks", [None, 10])
@pytest.mark.parametrize("n_rows", [40, 801])
def test_euclidean_distances_and_inner_products_give_pca(n_rows, n_landmarks):
    rows = R(0).normal(size=(n_rows, 4)) * [3, 2, 1, 0.5]
    pca = PCA(3).fit(rows)
    for metric, compare in [
        ("euclidean", lambda a: a),
        ("precomputed", lambda a: cdist(a, rows)),
        ("precomputed_similarity", lambda a: a @ rows.T),
    ]:
        model = ClassicalMDS(3, metric=metric, n_landmarks=n_landmarks).fit(compare(rows))
        signs = np.sign(model.embedding_[0] * pca.transform(rows)[0])
        assert_close(model.embedding_ * signs, pca.transform(rows))
        assert_close(model.transform(compare(Q)) * signs, pca.transform(Q))
        assert_close(model.dissimilarity_matrix_, cdist(rows, rows))
        assert model.negative_eigenvalues_.size == 0
        if model.n_landmarks_ is None:
            assert_allclose(model.goodness_of_fit_, pca.explained_variance_ratio_.sum())


def test_a_ring_has_negative_eigenvalues_and_zero_axes():
    steps = abs(np.arange(6)[:, None] - np.arange(6))
    with pytest.warns(NearfoldWarning, match="Only 3 of the 5"):
        model = ClassicalMDS(5, metric="precomputed").fit(np.minimum(steps, 6 - steps))
    assert_allclose(model.spectrum_, [6, 6, 1.5, 0, -2, -2])
    assert_allclose(model.eigenvalues_, [6, 6, 1.5, 0, -2])
    assert_allclose(model.negative_eigenvalues_, [-2, -2])
    assert_allclose(model.goodness_of_fit_, [13.5 / 17.5, 1])
    assert_allclose((model.embedding_**2).sum(axis=0), [6, 6, 1.5, 0, 0])
    assert model.fit(cdist(X[:, :1], X[:, :1]) ** 0.5).negative_eigenvalues_.size == 0


def test_places_the_centre_of_a_rectangle():
    model = ClassicalMDS().fit([[0.0, 0], [6, 0], [0, 8], [6, 8]])
    assert_allclose(cdist(model.transform([[3, 4]]), model.embedding_), 5)


@pytest.mark.parametrize("seed", range(5))
def test_additive_constant_is_cailliezs(seed):
    distances = squareform(R(seed).random(105))
    zeros, identity = np.zeros((15, 15)), np.eye(15)
    companion = np.block([[zeros, -centred(distances**2)], [-identity, 2 * centred(distances)]])
    constant = np.linalg.eigvals(companion).real.max()
    model = ClassicalMDS(13, metric="precomputed", additive_constant=True).fit(distances)
    assert model.additive_constant_ == pytest.approx(constant, rel=1e-10)
    assert_allclose(pdist(model.embedding_), squareform(distances) + constant)
    assert model.negative_eigenvalues_.size == 0


def test_euclidean_distances_need_no_constant():
    model = ClassicalMDS(metric="precomputed", additive_constant=True).fit(cdist(X, X))
    assert model.additive_constant_ == 0


@pytest.mark.parametrize("n_landmarks", [None, 20])
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e200), (0, 1e-200)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_any_offset_and_scale(metric, offset, scale, n_landmarks):
    plain = ClassicalMDS(metric=metric, n_landmarks=n_landmarks).fit(X)
    moved = ClassicalMDS(metric=metric, n_landmarks=n_landmarks).fit(X * scale + offset)
    assert_close(moved.embedding_ / scale, plain.embedding_, 1e-6)
    assert_close(moved.transform(Q * scale + offset) / scale, plain.transform(Q), 1e-6)
    assert_allclose(moved.goodness_of_fit_, plain.goodness_of_fit_, rtol=1e-6)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_distances_of_any_scale(scale):
    model = ClassicalMDS(metric="precomputed", additive_constant=True)
    assert_close(model.fit_transform(BLOCKS * scale) / scale, model.fit_transform(BLOCKS))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_identical_rows_get_identical_coordinates(metric):
    model = ClassicalMDS(metric=metric).fit(sparse.csr_array(np.r_[X, X[:7]]))
    assert_array_equal(model.embedding_[40:], model.embedding_[:7])
    assert_array_equal(model.transform(np.r_[Q, X])[9:], model.embedding_[:40])


def test_landmarks_come_near_the_exact_answer():
    rows = R(0).normal(size=(900, 3)) * [4, 2, 1]
    exact, rough = (ClassicalMDS(metric="manhattan", n_landmarks=m).fit(rows) for m in (None, 200))
    assert rough.n_landmarks_ == 200
    assert_allclose(rough.eigenvalues_, exact.eigenvalues_, rtol=0.05)
    landmarks = rows[choose_landmarks(900, 200)]
    values = np.linalg.eigvalsh(centred(-(cdist(landmarks, landmarks, "cityblock") ** 2) / 2))
    assert_close(rough.spectrum_, values[::-1] * 900 / 200)


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, X, "square"),
        ({}, np.triu(BLOCKS) * 1e-20, "symmetric"),
        ({}, -BLOCKS, "Negative"),
        ({"additive_constant": True, "n_landmarks": 10}, BLOCKS, "every distance"),
        ({"metric": "precomputed_similarity"}, BLOCKS, "similarity to itself"),
        ({"metric": "precomputed_similarity", "additive_constant": True}, X @ X.T, "distances"),
        ({"metric": lambda a, b: np.nan}, X, "undefined"),
    ],
)
def test_refusals(options, data, message):
    with pytest.raises(InputError, match=message):
        ClassicalMDS(**{"metric": "precomputed", **options}).fit(data)


def test_similarities_passed_as_distances_draw_a_warning():
    with pytest.warns(NearfoldWarning, match="from itself|Only 0") as caught:
        ClassicalMDS(1, metric="precomputed").fit(1 / (1 + BLOCKS / 9))
    assert "from itself" in str(caught[0].message)


def test_a_sparse_graph_is_not_read_as_distances_of_zero():
    with pytest.raises(TypeError, match="dense"):
        ClassicalMDS(metric="precomputed").fit(sparse.csr_array(BLOCKS * (BLOCKS < 5)))


@pytest.mark.parametrize("n_landmarks", [None, 20])
def test_a_row_whose_squared_distances_overflow_is_refused(n_landmarks):
    model = ClassicalMDS(metric="cityblock", n_landmarks=n_landmarks).fit(X)
    with pytest.raises(InputError, match="1 of the rows"):
        model.transform(np.r_[Q, Q[:1] * 1e200])


def test_float32_distances_are_as_euclidean_as_their_points():
    model = ClassicalMDS(6, metric="precomputed")
    with pytest.warns(NearfoldWarning, match="Only 4 of the 6"):
        model.fit(cdist(X, X).astype(np.float32))
    assert not len(model.negative_eigenvalues_)
    assert_close(model.spectrum_[:4], PCA().fit(X).singular_values_ ** 2, 1e-6)
