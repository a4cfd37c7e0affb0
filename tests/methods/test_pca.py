import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng as R
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import decomposition
from sklearn.datasets import load_digits, load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import PCA, NearfoldWarning
from nearfold.linalg import principal
from nearfold.runtime import memory

SOLVERS = ["auto", "full", "covariance_eigh", "arpack", "randomized"]
FORMS = [np.asarray, sparse.csr_array]


@pytest.fixture(params=["direct", "iterative"])
def route(request, monkeypatch):
    """Iteration pays only on large data, so force it."""
    monkeypatch.setattr(principal, "_iterating_is_cheaper", lambda *_: request.param == "iterative")


def assert_like_svd(model, X, tolerance=1e-9):
    _, lengths, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    k, variances = model.n_components_, lengths**2 / (len(X) - 1)
    axes = axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    assert_allclose(model.singular_values_, lengths[:k], rtol=tolerance)
    assert_allclose(model.explained_variance_ratio_, variances[:k] / variances.sum(), tolerance)
    assert_allclose(model.noise_variance_, variances[k:].mean(), rtol=tolerance)
    assert_allclose(model.components_, axes[:k], atol=tolerance)


@parametrize_with_checks([PCA(), PCA(1, whiten=True, svd_solver="full")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_float32_far_from_the_origin():
    X = (R(0).normal(size=(1000, 3)) * [3, 2, 1] + 1e4).astype("f4")
    model = PCA().fit(X)
    assert_allclose(model.explained_variance_, [8.844065, 3.731033, 1.043487], rtol=1e-6)
    assert model.components_.dtype == model.transform(X).dtype == np.float32
    assert_allclose(model.transform(X).mean(axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_no_solver_is_approximate(solver):
    X = R(0).normal(size=(600, 520))
    model = PCA(10, random_state=0, svd_solver=solver)
    assert_array_equal(model.fit_transform(X), model.transform(X))
    assert model.explained_variance_[0] == pytest.approx(3.738881, abs=1e-6)


@pytest.mark.parametrize("form", [*FORMS, sparse.csc_matrix])
@pytest.mark.parametrize("shape", [(500, 320), (320, 500)])
def test_every_route_matches_an_svd(route, form, shape):
    X = R(0).poisson(R(1).random(shape[1]) / 4, shape).astype(float)
    offsets = np.r_[1e12, np.zeros(shape[1] - 1)]
    given = form(X + offsets)
    assert_like_svd(PCA(6).fit(given), X, tolerance=1e-7)
    assert_array_equal(sparse.csr_array(given).toarray(), X + offsets)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(500, 320), (320, 500)])
def test_variances_too_small_for_the_covariance(route, form, shape):
    X = R(0).normal(size=shape) * 0.9 ** np.arange(shape[1])
    X += 1e7 * np.outer(R(1).normal(size=shape[0]), R(2).normal(size=shape[1]) / 20)
    assert_like_svd(PCA(4).fit(form(X)), X, tolerance=1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(400, 320), (320, 400)])
@pytest.mark.parametrize("rank", [0, 2])
def test_components_beyond_the_rank_are_orthonormal_and_whiten_to_zero(route, form, shape, rank):
    X = R(0).normal(size=(shape[0], rank)) @ R(1).normal(size=(rank, shape[1])) + 0.1
    model = PCA(5, whiten=True)
    scores = model.fit_transform(form(X))
    assert_allclose(model.components_ @ model.components_.T, np.eye(5), atol=1e-12)
    assert_allclose(scores.std(axis=0, ddof=1), np.arange(5) < rank)
    assert_allclose(model.inverse_transform(scores), X, atol=1e-10)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scale", [1e-250, 1e-30, 1e30, 1e250])
def test_scale_changes_nothing(form, scale):
    X = load_iris().data
    model = PCA(3, whiten=True)
    assert_allclose(model.fit_transform(form(X * scale)), model.fit_transform(X), atol=1e-10)


@pytest.mark.parametrize("count", [None, 0, 7, 0.9, "mle"])
def test_attributes_match_scikit_learn(count):
    X = R(0).normal(size=(200, 4)) @ R(1).normal(size=(4, 12)) + R(2).normal(size=(200, 12))
    ours, theirs = PCA(count).fit(X), decomposition.PCA(count, svd_solver="full").fit(X)
    for name in (name for name in vars(theirs) if name.endswith("_")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10, err_msg=name)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-10)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_mle_matches_scikit_learn_at_any_scale(seed):
    X = R(seed).normal(size=(60, 10)) * R(seed).lognormal(sigma=0.4, size=10)
    expected = decomposition.PCA("mle", svd_solver="full").fit(X).n_components_
    assert PCA("mle").fit(X).n_components_ == PCA("mle").fit(X * 1e-12).n_components_ == expected


@pytest.mark.parametrize("whiten", [False, True])
def test_the_likelihood_is_that_of_the_model_whitened_or_not(whiten):
    X = load_iris().data
    model = PCA(2, whiten=whiten).fit(X)
    covariance = decomposition.PCA(2).fit(X).get_covariance()
    assert_allclose(model.get_covariance(), covariance)
    assert_allclose(model.get_precision(), np.linalg.inv(covariance))
    assert_allclose(
        model.score_samples(X), stats.multivariate_normal.logpdf(X, X.mean(0), covariance)
    )


def test_a_singular_model_says_so():
    X = load_digits().data
    model = PCA().fit(X)
    with pytest.warns(NearfoldWarning, match="61 of 64"):
        assert model.score(X) == -np.inf
    with pytest.warns(NearfoldWarning, match="pseudo-inverse"):
        assert_allclose(model.get_precision(), np.linalg.pinv(np.cov(X.T)), atol=1e-6)


def test_share_of_variance_on_sparse_data():
    X = load_digits().data
    assert PCA(0.9).fit(sparse.csr_array(X)).n_components_ == 21


def test_repeated_sparse_entries_are_summed(route):
    X = sparse.csr_array(R(0).poisson(0.2, (50, 9)).astype(float))
    halves = np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr
    assert_like_svd(PCA(2).fit(sparse.csr_array(halves, shape=X.shape)), X.toarray())


def test_sparse_data_is_never_made_dense():
    X = sparse.random_array((30_000, 8_000), density=0.001, format="csr", random_state=R(0))
    X.data /= 1 + X.indices
    PCA(2).fit(X)
    tracemalloc.start()
    PCA(2).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


def test_refuses_what_cannot_fit(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**9)
    with pytest.raises(MemoryError, match=r"50,000 rows.*GB.*n_components"):
        PCA().fit(sparse.eye_array(50_000, format="csr"))


def test_data_frames_in_and_out():
    frame = load_iris(as_frame=True).data
    scores = PCA(2).set_output(transform="pandas").fit_transform(frame)
    pd.testing.assert_index_equal(scores.index, frame.index)
    assert list(scores.columns) == ["pca0", "pca1"]


@pytest.mark.parametrize(
    ("model", "X", "error", "message"),
    [
        (PCA(4), np.eye(3), ValueError, "between 0 and min"),
        (PCA(3, svd_solver="arpack"), np.eye(3), ValueError, "strictly less"),
        (PCA("mle"), np.eye(2, 3), ValueError, "n_samples >= n_features"),
        (PCA(1.0), np.eye(3), ValueError, "n_components"),
        (PCA(svd_solver="full"), sparse.eye_array(3), TypeError, "sparse"),
        (PCA(), [[0, 1], [np.nan, 2]], ValueError, "NaN"),
        (PCA(), sparse.csr_array([[0, 1], [-np.inf, 2]]), ValueError, "infinity"),
    ],
)
def test_bad_input(model, X, error, message):
    with pytest.raises(error, match=message):
        model.fit(X)
