"""RowSource must give what `fit` gives on the whole, which the other tests check independently."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.covariance import LedoitWolf
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import NotFittedError

from nearfold import PCA, NearfoldWarning
from nearfold import LinearDiscriminantAnalysis as LDA
from nearfold.runtime import memory

R = np.random.default_rng
PRIORS = [0.1, 0.2, 0.3, 0.4]
PCAS = [PCA(3), PCA(5, whiten=True), PCA(0.9), PCA("mle"), PCA(4, svd_solver="arpack")]
LDAS = [
    LDA(),
    LDA(n_components=2, priors=PRIORS, store_covariance=True),
    LDA("eigen"),
    LDA("eigen", 0.3),
    LDA("eigen", "auto"),
    LDA("eigen", "auto", PRIORS),
    LDA("lsqr", 0.3, PRIORS),
]
every_model = pytest.mark.parametrize("model", PCAS + LDAS, ids=str)


def labelled(n_rows=90, width=7, seed=0):
    random = R(seed)
    y = random.permutation(n_rows) % 4
    X = random.exponential(size=(n_rows, width)) + 2 * random.normal(size=(4, width))[y]
    return X @ random.normal(size=(width, width)) * (random.random(X.shape) < 0.8), y


def in_chunks(model, X, y, cuts):
    model = clone(model)
    listed = {} if getattr(model, "priors", None) is None else {"classes": np.unique(y)}
    for start, stop in zip([0, *cuts], [*cuts, len(y)], strict=True):
        model.partial_fit(X[start:stop], y[start:stop], **listed)
    return model


def assert_as_whole(model, X, y, cuts=(1, 2, 4, 30, 31), tolerance=1e-8):
    with warnings.catch_warnings(action="ignore", category=NearfoldWarning):
        whole = clone(model).fit(X, y)
    chunked = in_chunks(model, X, y, cuts)
    names = [name for name in [*vars(whole), "covariance_"] if name.endswith("_")]
    pairs = {name: (getattr(chunked, name, 0), getattr(whole, name, 0)) for name in names}
    # Past the first few, the axes of "eigen" separate nothing and so are arbitrary.
    if "scalings_" in pairs:
        pairs["scalings_"] = [axes[:, :3] for axes in pairs["scalings_"]]
    if isinstance(model, LDA):
        pairs["probabilities"] = chunked.predict_proba(X), whole.predict_proba(X)
    if getattr(model, "solver", None) != "lsqr":
        pairs["transform"] = chunked.transform(X), whole.transform(X)
    for name, (ours, right) in pairs.items():
        assert np.asarray(ours).dtype == np.asarray(right).dtype
        assert_allclose(ours, right, 0, tolerance * np.abs(right).max(), err_msg=name)


@every_model
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_chunks_of_any_size_equal_the_whole(model, form):
    X, y = labelled()
    assert_as_whole(model, form(X), y)


@every_model
def test_classes_may_come_one_after_another(model):
    X, y = labelled(seed=1)
    order = np.argsort(-y, kind="stable")
    assert_as_whole(model, X[order], y[order], range(10, 90, 10))


@every_model
def test_a_large_offset_costs_no_digits(model):
    X, y = labelled(seed=2)
    # The class means themselves are held only to 1e-7 there.
    assert_as_whole(model, X + 1e9, y, tolerance=1e-10 if isinstance(model, PCA) else 1e-5)
    assert_as_whole(model, (X + 1e4).astype("f4"), y, tolerance=1e-5)


@every_model
@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_chunks_may_differ_in_size_of_value(model, unit):
    X, y = labelled(seed=3)
    X[:2], X[30], X[4:30] = 0, 0, 16 * X[4:30]
    assert_as_whole(model, X * unit, y)


@pytest.mark.parametrize("model", [PCA(3), PCA(0.9), *LDAS], ids=str)
@pytest.mark.parametrize("n_rows", [12, 22, 25, 35])
def test_about_as_many_rows_as_features(model, n_rows):
    assert_as_whole(model, *labelled(n_rows, 20), cuts=[3, 9], tolerance=1e-6)


@pytest.mark.parametrize("n_rows", [12, 16, 19])
def test_few_rows_and_a_fixed_shrinkage_give_one_sign_in_any_order(n_rows):
    model = LDA("eigen", 0.3)
    for seed in range(10):
        X, y = labelled(n_rows, 20, seed)
        fits = clone(model).fit(X, y), in_chunks(model, X[::-1], y[::-1], [3, 9])
        whole, chunked = (fit.scalings_[:, :3] for fit in fits)
        assert_allclose(chunked, whole, atol=1e-9)
        assert_array_equal(whole.max(axis=0), np.abs(whole).max(axis=0))


@pytest.mark.parametrize("model", [PCA(3), LDA(), LDA("lsqr"), LDA("eigen", "auto")], ids=str)
def test_constant_and_repeated_columns(model):
    X, y = labelled(seed=4)
    X = np.c_[X, np.full(90, 0.1), X[:, 0] - X[:, 1], 0.7 * (y == 2)]
    whole, chunked = clone(model).fit(X, y), in_chunks(model, X, y, [1, 7, 50])
    ours, right = (getattr(fit, "decision_function", fit.transform)(X) for fit in (chunked, whole))
    assert_allclose(ours, right, atol=1e-7 * abs(right).max())


def test_small_variances_are_resolved_and_absent_ones_are_zero():
    X, y = load_breast_cancer(return_X_y=True)
    X = np.c_[X, X[:, 0] + X[:, 1]]
    variances = in_chunks(PCA(), X, y, [100, 300]).explained_variance_
    right = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2 / 568
    assert_allclose(variances[:-1], right[:-1], rtol=1e-8)
    assert variances[-1] == 0


def test_the_model_serves_before_all_has_come():
    X, y = labelled()
    assert PCA(5).partial_fit(X[:3]).transform(X).shape == (90, 3)
    names = np.array(["a", "bb", "c", "dddd"])
    model = LDA().partial_fit(X[:1], names[y[:1]], classes=names[::-1])
    with pytest.raises(NotFittedError):
        model.predict(X)
    some = np.flatnonzero(y != (y[0] + 1) % 4)
    shares = model.partial_fit(X[some[1:]], names[y[some[1:]]]).predict_proba(X)
    assert_array_equal(model.classes_, names)
    assert_allclose(shares[:, np.unique(y[some])], LDA().fit(X[some], y[some]).predict_proba(X))


@pytest.mark.parametrize("kind", [PCA, LDA])
def test_a_refused_chunk_changes_nothing(kind):
    X, y = labelled()
    table = pd.DataFrame(X).add_prefix("f")
    model = kind().partial_fit(table[:40], y[:40])
    for bad in (table * np.nan, table.iloc[:, ::-1], table.iloc[:, 1:]):
        with pytest.raises(ValueError, match=r"NaN|feature names"):
            model.partial_fit(bad, y)
    model = pickle.loads(pickle.dumps(model)).partial_fit(table[40:], y[40:])
    assert_allclose(model.transform(table), kind().fit_transform(X, y), atol=1e-9)


@pytest.mark.parametrize("kind", [PCA, LDA])
def test_fit_ends_a_series_of_chunks(kind):
    X, y = labelled()
    model = kind().partial_fit(X, y).fit(X, y)
    with pytest.warns(NearfoldWarning, match="starts again"):
        model.partial_fit(X[:40, 1:], y[:40])
    assert_allclose(model.transform(X[:, 1:]), kind().fit(X[:40, 1:], y[:40]).transform(X[:, 1:]))


@pytest.mark.parametrize("kind", [PCA, LDA])
def test_what_is_held_does_not_grow_and_must_fit(kind, monkeypatch):
    X, y = labelled(3000, 30)
    assert len(pickle.dumps(in_chunks(kind(), X, y, [1000]))) < 4 * 8 * 30**2
    monkeypatch.setattr(memory, "free_memory", lambda: 10**9)
    with pytest.raises(MemoryError, match="30,000 features in chunks"):
        kind().partial_fit(sparse.eye_array(8, 30_000), y[:8])


def test_wrong_calls_are_explained():
    X, y = labelled()
    for call, message in [
        (lambda: PCA(8).partial_fit(X[:2]), "n_components=8 must be between 0 and .*=7"),
        (lambda: LDA().partial_fit(X, y, [0, 1]), r"\[2, 3\], which are not in classes"),
        (lambda: LDA().partial_fit(X, y, range(4)).partial_fit(X, y, range(5)), "not the same"),
        (lambda: LDA().partial_fit(X, y).partial_fit(X, y.astype(str)), "Mix of label"),
        (lambda: LDA(n_components=4).partial_fit(X, y, range(4)), "cannot be larger"),
        (lambda: LDA(priors=PRIORS).partial_fit(X[:2], y[:2]), "list them all"),
        (lambda: LDA().partial_fit(X, y).set_params(priors=PRIORS).partial_fit(X, y), "again"),
        (lambda: LDA("lsqr", covariance_estimator=LedoitWolf()).partial_fit(X, y), "all the rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
