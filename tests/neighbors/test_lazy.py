"""Dask arrays as queries and as a sharded reference give the in-memory answer, bit for bit."""

import os
import pickle

import numpy as np
import pytest
from dask_layouts import LAYOUTS, da, unreadable
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

from nearfold import (
    PCA,
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
)

rng = np.random.default_rng(0)
# Small whole numbers tie often, and a run of copies ties further than any first list reaches.
X = np.vstack([rng.integers(-1, 3, size=(80, 4)), np.ones((20, 4))])[rng.permutation(100)]
NEW = np.vstack([rng.integers(-1, 3, size=(20, 4)), rng.normal(size=(9, 4)), np.full((1, 4), 3)])
Y = rng.choice(["a", "bb", "ccc"], size=100)
TARGETS = rng.normal(size=(100, 2)).astype(np.float32)

layouts = pytest.mark.parametrize("name", LAYOUTS)


def plain(rows, name):
    return sparse.csr_matrix(rows) if name.startswith("cs") else rows


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_array_equal(one, other, strict=True)


@layouts
def test_a_sharded_reference_finds_the_same_rows(name):
    whole = NearestNeighbors(n_neighbors=20).fit(plain(X, name))
    sharded = clone(whole).fit(LAYOUTS[name](X))
    assert (sharded.n_samples_fit_, sharded.n_features_in_, sharded.recall_) == (100, 4, 1)
    assert_same(sharded.kneighbors(NEW), whole.kneighbors(NEW))
    assert_same(sharded.kneighbors(), whole.kneighbors())
    assert_same(da.compute(*sharded.kneighbors(LAYOUTS[name](NEW))), whole.kneighbors(NEW))
    for queries in (NEW, None):
        found, expected = (model.radius_neighbors(queries, 2) for model in (sharded, whole))
        assert_same(np.concatenate(found), np.concatenate(expected))


@layouts
@pytest.mark.parametrize("is_sharded", [False, True])
def test_the_vote_is_the_same(name, is_sharded):
    whole = KNeighborsClassifier(4).fit(plain(X, name), Y)
    model = clone(whole).fit(LAYOUTS[name](X), da.from_array(Y, 30)) if is_sharded else whole
    queries = LAYOUTS[name](NEW)
    assert_array_equal(model.predict_proba(queries).compute(), whole.predict_proba(NEW))
    assert_array_equal(model.predict(queries).compute(), whole.predict(NEW), strict=True)
    assert_array_equal(model.predict_proba(NEW), whole.predict_proba(NEW))
    assert_array_equal(model.predict_proba(None), whole.predict_proba(None))


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "mahalanobis", "metric_params": {"V": np.cov(X.T)}, "weights": "distance"},
        {"metric": "cosine", "weights": "distance"},
        {"metric": "correlation"},
        {"metric": "hamming", "weights": lambda distances: np.exp(-distances)},
        {"metric": "manhattan", "algorithm": "kd_tree"},
        {"n_neighbors": 99},
    ],
)
def test_shards_agree_under_any_metric(options):
    rows = X * np.linspace(1, 1.7, 100)[:, None] if "weights" in options else X
    whole = KNeighborsRegressor(**options).fit(rows, TARGETS)
    sharded = clone(whole).fit(da.from_array(rows, (17, 4)), TARGETS)
    assert_same(sharded.kneighbors(NEW), whole.kneighbors(NEW))
    found = sharded.predict(da.from_array(NEW, (16, 4))).compute()
    assert_array_equal(found, whole.predict(NEW), strict=True)


def test_thin_and_thick_sparse_shards_agree():
    rows = rng.normal(size=(60, 30)) * (rng.random((60, 30)) < np.repeat([0.05, 0.4], 30)[:, None])
    whole = NearestNeighbors(metric="cosine").fit(sparse.csr_matrix(rows))
    sharded = clone(whole).fit(LAYOUTS["csr_matrix"](rows))
    assert_same(sharded.kneighbors(), whole.kneighbors())


@pytest.mark.parametrize("reference", [X, da.from_array(X, 40)], ids=["whole", "sharded"])
@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (KNeighborsClassifier(), Y, "predict"),
        (KNeighborsClassifier(), np.column_stack([Y, Y[::-1]]), "predict"),
        (KNeighborsClassifier(), Y, "predict_proba"),
        (KNeighborsRegressor(), TARGETS[:, 0], "predict"),
        (KNeighborsRegressor(), TARGETS[:, :1], "predict"),
        (KNeighborsTransformer(), None, "transform"),
        (KNeighborsTransformer(mode="connectivity"), None, "transform"),
    ],
)
def test_methods_know_their_result_without_computing_it(reference, model, y, method):
    expected = getattr(clone(model).fit(X, y), method)(NEW)
    answer = getattr(clone(model).fit(reference, y), method)
    lazy = answer(unreadable(NEW))
    assert (lazy.dtype, lazy.shape, lazy.chunks[0]) == (expected.dtype, expected.shape, (10,) * 3)
    found = answer(LAYOUTS["empty chunk, split columns"](NEW)).compute()
    if sparse.issparse(expected):
        assert_same((found.data, found.indices), (expected.data, expected.indices))
    else:
        assert_array_equal(found, expected, strict=True)


def test_a_tuned_model_stays_lazy():
    model = KNeighborsClassifierCV([1, 3]).fit(X, Y)
    assert_array_equal(model.predict(da.from_array(NEW, 10)).compute(), model.predict(NEW))


@pytest.mark.parametrize("is_sharded", [False, True])
def test_a_pending_result_ignores_a_refit(is_sharded):
    model = KNeighborsClassifier().fit(da.from_array(X, 40) if is_sharded else X, Y)
    expected, pending = model.predict(NEW), model.predict(da.from_array(NEW, 10))
    model.set_params(n_neighbors=1).fit(NEW, Y[:30])
    assert_array_equal(pending.compute(), expected)


def test_a_pickle_needs_no_cluster():
    model = KNeighborsClassifier().fit(da.from_array(X, 40), Y)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded._fit_X, X, strict=True)
    assert_array_equal(loaded.predict(NEW), model.predict(NEW))


def test_bad_references_are_refused():
    rows = da.from_array(X, 40)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        KNeighborsClassifier().fit(rows, Y[1:])
    with pytest.raises(ValueError, match="requires y"):
        KNeighborsClassifier().fit(rows, None)
    with pytest.raises(ValueError, match="NaN"):
        NearestNeighbors().fit(da.where(rows > 1, np.nan, rows))
    with pytest.raises(ValueError, match="no rows"):
        NearestNeighbors().fit(rows[:0])
    with pytest.raises(ValueError, match="cannot be sharded"):
        NearestNeighbors(metric="precomputed").fit(rows[:4])
    with pytest.raises(ValueError, match="3 features"):
        NearestNeighbors().fit(rows).kneighbors(unreadable(NEW)[:, :3])


def test_a_cluster_that_loses_workers_gives_the_single_process_answer(cluster, tmp_path):
    def fatal(rows, name):
        """Rows whose last chunk ends the first worker that computes it."""

        def read(chunk, block_id):
            if block_id[0] == 2 and not (tmp_path / name).exists():
                (tmp_path / name).touch()
                os._exit(1)
            return chunk

        return da.from_array(rows, (len(rows) // 3, -1)).map_blocks(read, meta=rows[:0])

    first_workers = set(cluster.nthreads())
    components = PCA(2).fit(fatal(X, "fit")).components_
    np.testing.assert_allclose(components, PCA(2).fit(X).components_, atol=1e-12)

    cluster.wait_for_workers(2)
    whole = KNeighborsClassifier(4).fit(X, Y)
    sharded = clone(whole).fit(da.from_array(X, (10, 4)), Y)
    assert all(cluster.has_what().values()), "each worker holds a part of the reference"
    found = sharded.predict_proba(fatal(NEW, "vote")).compute()
    assert_array_equal(found, whole.predict_proba(NEW))
    assert_same(sharded.kneighbors(NEW), whole.kneighbors(NEW))
    assert_array_equal(whole.predict(da.from_array(NEW, 10)).compute(), whole.predict(NEW))
    assert {path.name for path in tmp_path.iterdir()} == {"fit", "vote"}
    assert set(cluster.nthreads()) != first_workers
