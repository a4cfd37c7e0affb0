"""Estimators on Dask arrays give what they give in memory."""

import subprocess
import sys

import numpy as np
import pytest
from dask_layouts import LAYOUTS, da, unreadable
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.covariance import OAS
from sklearn.exceptions import NotFittedError

import nearfold
from nearfold import PCA
from nearfold import LinearDiscriminantAnalysis as LDA
from nearfold.runtime.lazy import map_rows
from nearfold.runtime.threads import thread_count

rng = np.random.default_rng(0)
CODES = np.sort(rng.integers(3, size=60))
X = rng.normal(size=(60, 5)) + CODES[:, None] * [1, 0, 2, 0, 0]
Y = np.array(["a", "bb", "ccc"])[CODES]
NEW = rng.normal(size=(30, 5))

layouts = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(
    ("name", "options", "method"),
    [
        ("PCA", {"n_components": 2}, "transform"),
        ("PCA", {"n_components": 2}, "score_samples"),
        ("PCA", {}, "inverse_transform"),
        ("LinearDiscriminantAnalysis", {}, "transform"),
        ("LinearDiscriminantAnalysis", {}, "predict"),
        ("LinearDiscriminantAnalysis", {}, "predict_proba"),
        ("LinearDiscriminantAnalysis", {}, "predict_log_proba"),
        ("LinearDiscriminantAnalysis", {}, "decision_function"),
        ("NeighborhoodComponentsAnalysis", {"max_iter": 2}, "transform"),
        ("KernelPCA", {"n_components": 2, "kernel": "rbf"}, "transform"),
        ("Isomap", {"n_neighbors": 25}, "transform"),
        ("LocallyLinearEmbedding", {"n_neighbors": 25}, "transform"),
        ("ClassicalMDS", {}, "transform"),
        ("MDS", {"max_iter": 5}, "transform"),
    ],
)
def test_methods_know_their_result_without_computing_it(name, options, method, dtype):
    answer = getattr(getattr(nearfold, name)(**options).fit(X.astype(dtype), Y), method)
    rows = (2 * NEW).astype(dtype)
    expected, lazy = answer(rows), answer(unreadable(rows))
    assert (lazy.dtype, lazy.shape, lazy.chunks[0]) == (expected.dtype, expected.shape, (10,) * 3)
    found = answer(da.from_array(rows, chunks=(10, 2))).compute()
    assert found.dtype == expected.dtype
    if method == "predict":
        assert_array_equal(found, expected)
    else:
        assert_allclose(found, expected, atol=1e-5)


@layouts
def test_every_layout_is_placed(layout):
    model = LDA().fit(X, Y)
    assert_allclose(model.transform(layout(NEW)).compute(), model.transform(NEW), atol=1e-12)
    assert_array_equal(model.predict(layout(NEW)).compute(), model.predict(NEW))


@layouts
@pytest.mark.parametrize("n_components", [3, 0.8])
def test_pca_fits_as_in_memory(layout, n_components):
    rows, model = X + 1e6, PCA(n_components)
    expected = clone(model).fit(rows)
    scores = model.fit_transform(layout(rows))
    assert (model.n_samples_, model.n_features_in_) == X.shape
    assert_allclose(model.explained_variance_, expected.explained_variance_, rtol=1e-9)
    assert_allclose(scores.compute(), expected.transform(rows), atol=1e-8)


@layouts
@pytest.mark.parametrize(
    ("options", "lazy_y"), [({}, True), ({"solver": "eigen", "shrinkage": "auto"}, False)]
)
def test_lda_fits_as_in_memory_though_chunks_lack_classes(layout, options, lazy_y):
    expected, model = LDA(**options).fit(X, Y), LDA(**options)
    scores = model.fit_transform(layout(X), da.from_array(Y, chunks=17) if lazy_y else list(Y))
    assert_array_equal(model.classes_, expected.classes_)
    assert_allclose(model.coef_, expected.coef_, atol=1e-10)
    assert_allclose(scores.compute(), expected.transform(X), atol=1e-10)


def test_a_pending_result_ignores_later_changes_to_the_model():
    model = PCA(2).fit(X)
    expected, pending = model.transform(NEW), model.transform(da.from_array(NEW, chunks=10))
    model.components_ *= -1
    model.set_params(n_components=1).fit(NEW)
    assert_allclose(pending.compute(), expected)


def test_the_graph_holds_the_model_once():
    import cloudpickle

    model = PCA(100).fit(rng.normal(size=(200, 500)))
    graph = dict(model.transform(da.ones((400, 500), chunks=(10, -1))).dask)
    each_task = sum(len(cloudpickle.dumps(task)) for task in graph.values())
    assert model.components_.nbytes < each_task < 2 * model.components_.nbytes


def test_a_task_uses_one_thread():
    def count(rows):
        return np.full(len(rows), thread_count(4))

    assert set(map_rows(count, da.from_array(X, chunks=10), np.empty(0, int)).compute()) == {1}


def test_mistakes_are_refused_before_anything_is_computed():
    rows, model = unreadable(X), PCA().fit(X)
    with pytest.raises(NotFittedError):
        PCA().transform(rows)
    with pytest.raises(ValueError, match="4 features"):
        model.transform(rows[:, :4])
    with pytest.raises(ValueError, match="2D"):
        model.transform(rows[:, 0])
    with pytest.raises(ValueError, match="width is unknown"):
        model.transform(rows[:, rows[0] > 0])
    with pytest.raises(ValueError, match="pandas output"):
        model.set_output(transform="pandas").transform(rows)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        LDA().fit(rows, Y[1:])
    with pytest.raises(ValueError, match="requires y"):
        LDA().fit(rows, None)
    with pytest.raises(ValueError, match="needs all the rows"):
        LDA("eigen", covariance_estimator=OAS()).fit(rows, Y)


def test_fitting_refuses_what_it_refuses_in_memory():
    rows = da.from_array(X, chunks=10)
    with pytest.raises(ValueError, match="NaN"):
        PCA().fit(da.where(rows > 4, np.nan, rows))
    with pytest.raises(ValueError, match="n_components=4 must be between"):
        PCA(4).fit(rows[:3])
    with pytest.raises(ValueError, match="no rows"):
        PCA().fit(rows[:0])
    with pytest.raises(ValueError, match="class of its own"):
        LDA().fit(rows[:3], [0, 1, 2])
    with pytest.warns(UserWarning, match="too few"):
        LDA().fit(rows[:4], [0, 1, 0, 1])


def test_dask_is_not_imported_for_plain_arrays():
    code = (
        "import sys, numpy, nearfold; nearfold.KNeighborsClassifier;"
        "nearfold.PCA().fit(numpy.eye(3)).transform(numpy.eye(3)); sys.exit('dask' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
