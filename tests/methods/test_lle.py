import pickle
from itertools import combinations_with_replacement

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn import manifold
from sklearn.datasets import make_swiss_roll
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import LocallyLinearEmbedding as LLE
from nearfold import NearfoldWarning

R = np.random.default_rng
each_method = pytest.mark.parametrize("method", ["standard", "modified", "hessian", "ltsa"])
joined = pytest.mark.filterwarnings("ignore:The number of connected components")


def roll(n, extra=0):
    X = make_swiss_roll(n, noise=0.05, random_state=0)[0]
    return np.c_[X, 0.1 * R(0).normal(size=(n, extra))]


def naive_weights(gaps, reg=1e-3):
    gram = gaps @ gaps.T
    weights = np.linalg.solve(gram + reg * np.trace(gram) * np.eye(len(gaps)), np.ones(len(gaps)))
    return weights / weights.sum()


def naive_cost(X, k, d, method):
    """Each paper's matrix, a row at a time."""
    n = len(X)
    neighbors = np.argsort(cdist(X, X), axis=1, kind="stable")[:, 1 : k + 1]
    spectra = np.linalg.svd(X[neighbors] - X[:, None], compute_uv=False) ** 2
    spectra = np.pad(spectra, ((0, 0), (0, k - spectra.shape[1])))
    eta = np.median(spectra[:, d:].sum(axis=1) / spectra[:, :d].sum(axis=1))
    cost = np.zeros((n, n))
    for i, (near, spectrum) in enumerate(zip(neighbors, spectra, strict=True)):
        gaps, centre = X[near] - X[i], -1
        if method == "standard":
            local = naive_weights(gaps)[:, None]
        elif method == "modified":
            s = max(s for s in range(1, k) if spectrum[-s:].sum() < eta * spectrum[:-s].sum())
            flat = np.linalg.svd(gaps)[0][:, -s:]
            alpha = np.linalg.norm(flat.sum(axis=0)) / s**0.5
            h = alpha - flat.sum(axis=0)
            reflected = flat - 2 * np.outer(flat @ h, h) / (h @ h)
            local = reflected + (1 - alpha) * naive_weights(gaps)[:, None]
        else:
            axes = list(np.linalg.svd(gaps - gaps.mean(axis=0))[0].T[:d])
            squares = [a * b for a, b in combinations_with_replacement(axes, 2)]
            terms = np.column_stack([np.ones(k), *axes, *(squares if method == "hessian" else [])])
            local, centre = np.linalg.qr(terms, mode="complete")[0][:, d + 1 :], 0
        columns = np.vstack([np.full(local.shape[1], centre), local])
        cost[np.ix_([i, *near], [i, *near])] += columns @ columns.T
    return cost


@joined
@parametrize_with_checks([LLE(), LLE(method="modified"), LLE(method="ltsa")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_method
@pytest.mark.parametrize(
    ("extra", "d", "solver"), [(0, 2, "auto"), (15, 3, "auto"), (0, 1, "dense")]
)
def test_equals_the_naive_method(method, extra, d, solver):
    X = roll(400, extra)
    values, vectors = np.linalg.eigh(naive_cost(X, 12, d, method))
    model = LLE(n_neighbors=12, n_components=d, method=method, eigen_solver=solver).fit(X)
    expected = vectors[:, 1 : d + 1]
    signs = np.sign(np.sum(expected * model.embedding_, axis=0))
    assert_allclose(model.embedding_, expected * signs, atol=1e-6)
    assert model.reconstruction_error_ == pytest.approx(values[1 : d + 1].sum(), rel=1e-5)


@each_method
def test_is_a_drop_in(method):
    X, queries = np.split(roll(330), [300])
    options = {"n_neighbors": 10, "method": method, "eigen_solver": "dense"}
    ours, theirs = LLE(**options).fit(X), manifold.LocallyLinearEmbedding(**options).fit(X)
    signs = np.sign(np.sum(ours.embedding_ * theirs.embedding_, axis=0))
    assert ours.get_params() == {**theirs.get_params(), "recall": 0.95}
    assert_allclose(ours.embedding_ * signs, theirs.embedding_, atol=1e-6)
    assert_allclose(ours.transform(queries) * signs, theirs.transform(queries), atol=1e-6)
    assert_allclose(ours.nbrs_.kneighbors(queries), theirs.nbrs_.kneighbors(queries))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert ours.fit(X[:100]).nbrs_.n_samples_fit_ == 100


@each_method
def test_unrolls_a_large_roll(method):
    X, position = make_swiss_roll(5000, random_state=1)
    embedding = LLE(n_neighbors=12, method=method).fit_transform(X)
    assert max(abs(spearmanr(axis, position)[0]) for axis in embedding.T) > 0.99


@pytest.mark.parametrize("method", ["modified", "ltsa"])
@pytest.mark.parametrize("grid", [False, True])
def test_recovers_a_flat_sheet(method, grid):
    sheet = np.indices((25, 20)).reshape(2, -1).T if grid else R(0).random((500, 2))
    X = sheet @ np.linalg.qr(R(1).normal(size=(5, 2)))[0].T
    embedding = LLE(n_neighbors=10, n_components=2, method=method, reg=0).fit_transform(X)
    assert subspace_angles(embedding, sheet - sheet.mean(axis=0)).max() < 1e-6


def test_a_circle_keeps_both_of_its_equal_eigenvalues():
    angles = np.arange(600) * np.pi / 300
    embedding = LLE(n_neighbors=4).fit_transform(np.c_[np.cos(angles), np.sin(angles)])
    assert_allclose(np.hypot(*embedding.T), (2 / 600) ** 0.5, rtol=1e-5)


@each_method
@pytest.mark.parametrize(("scale", "offset"), [(2.0**-900, 0), (2.0**1000, 0), (1, 2.0**40)])
def test_offset_and_scale_change_nothing(method, scale, offset):
    X, queries = np.split(np.round(roll(260) * 1024) / 1024, [250])
    plain = LLE(n_neighbors=10, method=method).fit(X)
    moved = LLE(n_neighbors=10, method=method).fit(X * scale + offset)
    assert_allclose(moved.embedding_, plain.embedding_, atol=1e-9)
    assert_allclose(moved.transform(queries * scale + offset), plain.transform(queries), atol=1e-9)


@each_method
def test_sparse_rows_row_order_and_threads_change_nothing(method):
    X, queries = np.split(R(0).normal(size=(260, 12)) * (R(1).random((260, 12)) < 0.6), [250])
    order = R(2).permutation(250)
    plain = LLE(n_neighbors=10, method=method, n_jobs=1).fit(X)
    other = LLE(n_neighbors=10, method=method, n_jobs=3).fit(sparse.csr_matrix(X[order]))
    assert_allclose(other.embedding_, plain.embedding_[order], atol=1e-7)
    expected = plain.transform(queries)
    assert_allclose(other.transform(queries), expected, atol=1e-7)
    for model in (plain, other):
        assert_allclose(model.transform(sparse.csr_array(queries)), expected, atol=1e-7)


@joined
def test_copies_share_the_place_of_their_row():
    X = R(0).normal(size=(80, 3))
    model = LLE(n_neighbors=5, random_state=0).fit(np.repeat(X, 4, 0))
    assert_array_equal(model.embedding_, np.repeat(LLE().fit_transform(X), 4, 0))
    assert model.nbrs_.n_samples_fit_ == 320


@each_method
def test_training_rows_transform_to_their_own_places(method):
    X = R(0).normal(size=(60, 3))
    model = LLE(n_neighbors=8, method=method).fit(X)
    restored, expected = pickle.loads(pickle.dumps(model)), model.embedding_.copy()
    queries = X.copy()
    X[:] = 0
    assert_array_equal(model.transform(queries), expected)
    assert_array_equal(restored.transform(queries), expected)


@each_method
@pytest.mark.parametrize("size", [20, 150])
def test_pieces_are_joined_and_none_collapses(method, size):
    X = np.r_[R(0).normal(size=(size, 3)), R(1).normal(size=(size, 3)) + 100]
    with pytest.warns(NearfoldWarning, match=f"{size} and {size} rows"):
        embedding = LLE(n_neighbors=6, n_components=1, method=method).fit_transform(X)
    for piece in np.split(embedding[:, 0], 2):
        assert np.diff(np.percentile(piece, [25, 75])) > 1e-4 * embedding.std()


def test_groups_that_only_an_outsider_links_do_not_collapse():
    X = np.r_[R(0).random(15), R(1).random(15) + 10, 5.5][:, None]
    X[[0, 15], 0] = 1, 10
    with pytest.warns(NearfoldWarning, match="16 and 15 rows"):
        embedding = LLE(n_neighbors=7, n_components=1).fit_transform(X)
    assert min(np.ptp(embedding[:15]), np.ptp(embedding[15:30])) > 1e-3 * np.ptp(embedding)


@pytest.mark.parametrize("method", ["hessian", "ltsa"])
def test_a_row_that_is_nobodys_neighbour_takes_no_axis(method):
    sheet = np.r_[R(0).random((300, 2)), [[1.5, 0.5]]]
    embedding = LLE(n_neighbors=10, method=method).fit_transform(np.c_[sheet, np.zeros(301)])
    assert subspace_angles(embedding, sheet - sheet.mean(axis=0)).max() < 1e-6


@each_method
@pytest.mark.parametrize("distinct", [1, 2, 3, 6])
def test_few_distinct_rows(method, distinct):
    X = np.repeat(R(0).normal(size=(distinct, 3)), 10, 0)
    with pytest.warns(NearfoldWarning, match=f"distinct rows is only {distinct}"):
        model = LLE(n_neighbors=6, method=method).fit(X)
    axes = model.embedding_[::10]
    assert_allclose(axes.T @ axes, np.diag(np.arange(2) < distinct - 1), atol=1e-12)
    assert np.isfinite(model.transform(X + 1)).all()


@joined
@each_method
@pytest.mark.parametrize("seed", range(8))
def test_awkward_data_gets_orthonormal_axes(method, seed):
    random = R(seed)
    X = [
        random.integers(8, size=(400, 3)),
        np.outer(random.normal(size=300), [1, 2, 3]),
        random.normal(size=(300, 3)) * 10.0 ** random.integers(-30, 30, (300, 1)),
        random.normal(size=(300, 3)) + 1e9 * random.integers(3, size=(300, 3)),
    ][seed % 4]
    model = LLE(n_neighbors=6, method=method, reg=[1e-3, 0][seed // 4]).fit(X)
    axes = model.embedding_[np.unique(X, axis=0, return_index=True)[1]]
    assert_allclose(axes.T @ axes, np.eye(2), atol=1e-9)
    assert_allclose(axes.sum(axis=0), 0, atol=1e-9)
    assert np.isfinite(model.transform(X + 0.5)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 4}, "less than or equal to input dimension"),
        ({"n_neighbors": 20}, "n_samples = 20, n_neighbors = 20"),
        ({"method": "hessian"}, "at least 6, not 5"),
        ({"method": "modified", "n_neighbors": 1}, "at least 2, not 1"),
        ({"method": "ltsa", "n_neighbors": 3}, "at least 4, not 3"),
        ({"method": "other"}, "'method' parameter"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        LLE(**options).fit(R(0).normal(size=(20, 3)))
