import tracemalloc

import numpy as np
import pytest
from numpy.random import default_rng as R
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import eigh
from sklearn.covariance import OAS, ledoit_wolf, shrunk_covariance
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Peer
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import LinearDiscriminantAnalysis as LDA
from nearfold import NearfoldWarning
from nearfold.methods.routines import routes
from nearfold.runtime import memory

SOLVERS = ["svd", "lsqr", "eigen"]
TOO_FEW_ROWS = pytest.mark.filterwarnings("ignore:.*too few to estimate")


def blobs(n_rows, n_features, n_classes=4, seed=0):
    random = R(seed)
    y = random.permutation(np.arange(n_rows) % (n_classes + 1) % n_classes)
    X = random.normal(size=(n_rows, n_features)) + random.normal(size=(n_classes, n_features))[y]
    return X * random.lognormal(size=n_features) + 3, y


def pooled_covariance(X, y):
    return sum(np.mean(y == c) * np.cov(X[y == c].T, bias=True) for c in np.unique(y))


@parametrize_with_checks([LDA(), LDA("eigen", "auto"), LDA("means", "auto")])
def test_estimator_checks(estimator, check):
    check(estimator)


def shrunk(rows, shrinkage):
    if shrinkage == "auto":
        spreads = rows.std(axis=0)
        return ledoit_wolf(rows / spreads)[0] * np.outer(spreads, spreads)
    return shrunk_covariance(np.cov(rows.T, bias=True), shrinkage or 0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("many_features", [10, 2000])
@pytest.mark.parametrize(
    ("shape", "shrinkage"),
    [((200, 6), None), ((200, 6), "auto"), ((50, 90), "auto"), ((50, 90), 0.3)],
)
def test_means_finds_the_axes_that_part_the_class_means(
    shape, shrinkage, many_features, form, monkeypatch
):
    monkeypatch.setattr(routes, "_MANY_FEATURES", many_features)
    X, y = blobs(*shape)
    priors = np.bincount(y) / len(y)
    offsets = np.array([X[y == c].mean(axis=0) for c in range(4)]) - X.mean(axis=0)
    within = sum(priors[c] * shrunk(X[y == c], shrinkage) for c in range(4))
    values, vectors = eigh(offsets.T * priors @ offsets, within)
    axes = vectors[:, :-3:-1]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])

    model = LDA("means", shrinkage, n_components=2).fit(form(X), y)
    assert_allclose(model.transform(form(X)), (X - X.mean(axis=0)) @ axes, atol=1e-7)
    assert_allclose(model.explained_variance_ratio_, values[:-3:-1] / values[-3:].sum())
    assert_array_equal(model.coef_, LDA("lsqr", shrinkage).fit(form(X), y).coef_)


def test_means_takes_chunks():
    X, y = blobs(200, 6)
    model = LDA("means", "auto").partial_fit(X[:90], y[:90]).partial_fit(X[90:], y[90:])
    assert_allclose(model.transform(X), LDA("means", "auto").fit_transform(X, y), atol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
def test_closed_form_in_one_dimension(solver):
    model = LDA(solver).fit([[0.0], [2], [4], [6]], [0, 0, 1, 1])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [4, -12])
    assert model.predict_proba([[4]])[0, 1] == pytest.approx(0.982014, abs=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_no_variance_within_classes(solver):
    X = [[2.0], [2], [7], [7]]
    assert_array_equal(LDA(solver).fit(X, [0, 0, 1, 1]).predict(X), [0, 0, 1, 1])
    y = np.arange(60) % 2
    noise = R(0).normal(size=60)
    for X in np.c_[y, noise], np.c_[y * 1e-9 + 0.1, noise], np.c_[y + noise, noise]:
        assert LDA(solver).fit(X, y).score(X, y) == 1


@TOO_FEW_ROWS
@pytest.mark.parametrize("solver", ["svd", "lsqr"])
@pytest.mark.parametrize("n_features", [5, 28, 100, 2100])
def test_a_flat_column_leaves_the_other_columns_their_say(solver, n_features):
    X, y = blobs(30, n_features, 3)
    X[:, 0] = y == 0
    model = LDA(solver).fit(X, y)
    queries = model.means_[[0, 1, 2, 1]]
    queries[3, 0] = 1
    assert_array_equal(model.predict(queries), [0, 1, 2, 0])


def test_a_class_of_one_row_is_no_evidence_of_a_flat_column():
    X, y = blobs(60, 3, 2)
    y[0] = 2
    assert_allclose(LDA().fit(np.c_[X, y == 2], y).coef_[:, -1], 0, atol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
def test_identical_rows_give_the_priors(solver):
    model = LDA(solver).fit(np.full((8, 2), 0.1), [0] * 6 + [1] * 2)
    assert_allclose(model.predict_proba([[5, 5]]), [[0.75, 0.25]])


def test_more_features_than_rows():
    y, yq = np.arange(12) % 3, np.arange(300) % 3
    X = R(0).normal(size=(12, 40)) + 9 * np.eye(3, 40)[y]
    Q = R(1).normal(size=(300, 40)) + 9 * np.eye(3, 40)[yq]
    with pytest.warns(NearfoldWarning, match="12 rows in 3 classes"):
        assert LDA("eigen").fit(X, y).score(Q, yq) == 1
    assert LDA("eigen", "auto").fit(X, y).score(Q, yq) == 1
    for solver in "svd", "lsqr":
        with pytest.warns(NearfoldWarning, match="directions are ignored"):
            assert_array_equal(LDA(solver).fit(X, y).predict(Q), Peer().fit(X, y).predict(Q))


@pytest.mark.parametrize("priors", [None, [0.1, 0.2, 0.3, 0.4]])
@pytest.mark.parametrize("solver", ["lsqr", "eigen"])
@pytest.mark.parametrize(
    "options", [{}, {"shrinkage": 0.3}, {"shrinkage": "auto"}, {"covariance_estimator": OAS()}]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_covariance_solvers_match_scikit_learn(priors, solver, options, form):
    X, y = blobs(100, 7)
    ours = LDA(solver, priors=priors, **options).fit(form(X), y)
    theirs = Peer(solver, priors=priors, **options).fit(X, y)
    for name in {name for name in vars(theirs) if name.endswith("_")} - {"scalings_"}:
        right = getattr(theirs, name)
        if name == "explained_variance_ratio_":
            # With "auto" shrinkage, scikit-learn's first share alone is over 1 here.
            right = right / max(1, right.sum())
        assert_allclose(getattr(ours, name), right, atol=1e-9, err_msg=name)
    methods = ["decision_function", "predict_proba", "predict_log_proba", "transform"]
    for name in methods[: 4 if solver == "eigen" else 3]:
        assert_allclose(getattr(ours, name)(form(X)), getattr(theirs, name)(X), atol=1e-8)


@pytest.mark.parametrize("tol", [1e-4, 1e-9])
@pytest.mark.parametrize("seed", range(12))
def test_svd_axes_are_white_and_match_scikit_learn(seed, tol):
    n_features = [3, 9, 40][seed % 3]
    X, y = blobs([60, 400][seed % 2], n_features, 2 + seed // 3, seed)
    model = LDA(tol=tol).fit(X, y)
    ours, theirs = model.transform(X), Peer().fit_transform(X, y)
    assert_allclose(pooled_covariance(ours, y), np.eye(ours.shape[1]), atol=1e-9)
    # Before 1.10, scikit-learn's axes were shorter by a constant factor.
    assert_allclose(abs(ours) / ours.std(), abs(theirs) / theirs.std(), atol=1e-8)
    offsets = model.means_ - X.mean(axis=0)
    expected = np.linalg.solve(pooled_covariance(X, y), offsets.T).T
    assert_allclose(model.coef_, expected if len(offsets) > 2 else np.diff(expected, axis=0))


@pytest.mark.parametrize("options", [{}, {"tol": 1e-9}, {"solver": "eigen"}])
def test_axes_have_scikit_learns_signs(options):
    """In about one fit of thirty, a change in the last digit flips scikit-learn's own."""
    matches = 0
    for seed in range(30):
        X, y = blobs(200, 4 + seed, seed=seed)
        ours, theirs = LDA(**options).fit_transform(X, y), Peer(**options).fit_transform(X, y)
        matches += np.all(np.sum(ours * theirs, axis=0) > 0)
    assert matches >= 25


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
def test_published_data(load):
    X, y = load(return_X_y=True)
    ours, theirs = LDA().fit(X, y), Peer().fit(X, y)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("shrinkage", [0.2, "auto"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_factored_covariance_gives_the_same_classifier(monkeypatch, shrinkage, form):
    monkeypatch.setattr(routes, "_MANY_FEATURES", 10)
    X, y = blobs(30, 80)
    ours, theirs = LDA("eigen", shrinkage).fit(form(X), y), Peer("lsqr", shrinkage).fit(X, y)
    X[:] = 0
    for name in "coef_", "intercept_", "covariance_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)
    axes = ours.scalings_
    assert_allclose(axes.T @ theirs.covariance_ @ axes, np.eye(3), atol=1e-9)
    between = np.cov((theirs.means_ @ axes).T, aweights=theirs.priors_, bias=True)
    assert_allclose(between / between.trace(), np.diag(ours.explained_variance_ratio_), atol=1e-9)


@TOO_FEW_ROWS
@pytest.mark.parametrize("options", [(), ("lsqr",), ("lsqr", 0.5), ("eigen", "auto")])
def test_wide_data_needs_no_square_of_features(options):
    X, y = blobs(60, 10_000)
    tracemalloc.start()
    model = LDA(*options).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    peer = Peer().fit(X, y).predict(X)
    assert_array_equal(model.predict(X), y if model.shrinkage else peer)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("scale", "offset"), [(1, 2.0**36), (1e-250, 0), (1e250, 0)])
def test_offset_and_scale_change_nothing(solver, scale, offset):
    X, y = load_iris(return_X_y=True)
    X = np.round(X * 10)
    moved = X * scale + offset
    expected = LDA(solver).fit(X, y).predict_proba(X)
    assert_allclose(LDA(solver).fit(moved, y).predict_proba(moved), expected, atol=1e-4)


def test_a_distant_class_does_not_hide_the_others():
    y = np.arange(300) % 3
    X = R(0).normal(size=(300, 2)) + np.array([[0, 0], [0, 12], [1e6, 0]])[y]
    model = LDA().fit(X, y)
    assert model.score(X, y) == 1
    assert model.transform(X).shape == (300, 2)


def test_priors_are_renormalised():
    with pytest.warns(UserWarning, match="do not sum to 1"):
        model = LDA(priors=[0, 1, 3]).fit(*load_iris(return_X_y=True))
    assert_allclose(model.priors_, [0, 0.25, 0.75])
    assert 0 not in model.predict(model.means_)


def test_refuses_what_cannot_fit(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**9)
    with pytest.raises(MemoryError, match=r"50,000 features.*GB"):
        LDA().fit(sparse.eye_array(50_000, format="csr"), np.arange(50_000) % 2)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (LDA(shrinkage=0.1), NotImplementedError, "shrinkage"),
        (LDA(covariance_estimator=OAS()), ValueError, "not supported with svd"),
        (LDA("lsqr", 0.1, covariance_estimator=OAS()), ValueError, "Only one"),
        (LDA(n_components=3), ValueError, "That is 2"),
        (LDA(priors=[0.5, 0.5]), ValueError, "2 priors for 3 classes"),
        (LDA(priors=[1, 1, -1]), ValueError, "non-negative"),
        (LDA("lsqr"), NotImplementedError, "transform"),
    ],
)
def test_bad_options(model, error, message):
    with pytest.raises(error, match=message):
        model.fit_transform(*load_iris(return_X_y=True))
