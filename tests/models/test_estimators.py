"""A loaded estimator cannot be told from the one that was saved."""

import pickle

import numpy as np
import pandas as pd
import pytest
from saved_models import CLASSES, ESTIMATORS, FORMS, NEW, ROWS, fitted
from scipy import sparse
from sklearn import decomposition
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.covariance import LedoitWolf
from sklearn.exceptions import NotFittedError
from version_1 import FOLDER

import nearfold as nf
from nearfold import catalogue

SAVEABLE = {method.cls.__name__ for method in catalogue.METHODS.values()}
METHODS = ["transform", "predict", "predict_proba", "decision_function", "score_samples"]
ON_ACCESS = ["dist_matrix_", "residual_variances_", "spectrum_", "dissimilarity_matrix_"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.nearfold"


def reloaded(model, path):
    nf.save(model, path)
    return nf.load(path)


def assert_identical(found, expected, name=""):
    if isinstance(expected, BaseEstimator | np.random.RandomState):
        assert type(found) is type(expected)
        return
    found, expected = (
        np.asarray(x.toarray() if sparse.issparse(x) else x) for x in (found, expected)
    )
    assert found.dtype == expected.dtype, name
    np.testing.assert_array_equal(found, expected, name)


def test_every_embedding_and_metric_can_be_saved_and_is_tested():
    public = [getattr(nf, name) for name in nf.__all__ if name[0].isupper()]
    wanted = {cls.__name__ for cls in public if issubclass(cls, TransformerMixin)}
    assert set(SAVEABLE) == wanted - {"KNeighborsTransformer"}
    assert set(SAVEABLE) == {type(estimator).__name__ for estimator, _ in ESTIMATORS.values()}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_loaded_estimator_has_the_same_attributes_and_answers(name, path):
    model, new = fitted(name)
    loaded = reloaded(model, path)
    assert repr(loaded) == repr(model)
    public = [key for key in vars(model) if key.endswith("_") and not key.startswith("_")]
    assert {key for key in vars(loaded) if key.endswith("_")} == set(public)
    for key in [*public, *ON_ACCESS, "covariance_"]:
        if hasattr(model, key):
            assert_identical(getattr(loaded, key), getattr(model, key), key)
    for method in METHODS[name == "lda-lsqr" : 1 if name == "pca-huge" else None]:
        if hasattr(model, method):
            assert_identical(getattr(loaded, method)(new), getattr(model, method)(new), method)
    if name in ("pca-whitened", "kpca"):
        placed = model.transform(new)
        assert_identical(loaded.inverse_transform(placed), model.inverse_transform(placed))
    if isinstance(model, nf.Isomap):
        assert loaded.reconstruction_error() == model.reconstruction_error()

    saved = path.read_bytes()
    nf.save(pickle.loads(pickle.dumps(nf.load(path))), path)
    assert path.read_bytes() == saved


@pytest.mark.parametrize("seed", range(3))
def test_isomap_keeps_its_bridges_and_its_edges_of_length_0(seed, path):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 6, (150, 3)) * 0.1 + 9 * random.integers(0, 3, (150, 1))
    with pytest.warns(nf.NearfoldWarning, match="connected components"):
        model = nf.Isomap(n_neighbors=4).fit(rows)
    loaded = reloaded(model, path)
    # Few rows are placed by searches of their own, and many by a table of all the paths.
    for new in (rows[:5] + 0.03, rows + 0.03):
        assert_identical(loaded.transform(new), model.transform(new))


@pytest.mark.parametrize("model", [nf.Isomap(n_landmarks=20), nf.LocallyLinearEmbedding()])
def test_an_approximate_search_is_rebuilt_as_it_was(model, path):
    random = np.random.default_rng(0)
    rows = random.normal(size=(6050, 3)) @ random.normal(size=(3, 30))
    rows += 0.1 * random.normal(size=rows.shape)
    model.set_params(n_neighbors=10, neighbors_algorithm="approximate", recall=0.8).fit(rows[50:])
    loaded = reloaded(model, path)
    assert 0.8 <= loaded.recall_ == model.recall_
    assert_identical(loaded.transform(rows[:50]), model.transform(rows[:50]))


@pytest.mark.parametrize(
    ("name", "form", "metric", "metric_mds"),
    [
        ("mds-dissimilarity", "distances", "precomputed", True),  # dissimilarity="precomputed"
        ("mds-metric-false", "array", "euclidean", False),  # metric=False
        ("mds-metric-true", "array", "euclidean", False),  # metric=True, metric_mds=False
    ],
)
def test_mds_saved_under_its_retired_arguments_gives_its_answers(name, form, metric, metric_mds):
    model = nf.load(FOLDER / f"{name}.nearfold")
    assert (
        model.get_params() == nf.MDS(max_iter=20, metric=metric, metric_mds=metric_mds).get_params()
    )
    expected = pd.read_csv(FOLDER / f"{name}.csv").to_numpy()
    placed = model.transform(FORMS[form](NEW))
    np.testing.assert_allclose(placed, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("form", ["frame", "float32", "sparse"])
def test_lda_from_the_class_means_is_kept(form, path):
    model = nf.LinearDiscriminantAnalysis("means", "auto").fit(FORMS[form](ROWS), CLASSES)
    loaded, new = reloaded(model, path), FORMS[form](NEW)
    assert_identical(loaded.transform(new), model.transform(new))
    assert_identical(loaded.explained_variance_ratio_, model.explained_variance_ratio_)


def test_the_choice_of_output_and_the_check_of_names_are_kept(path):
    model, new = fitted("isomap")
    loaded = reloaded(model.set_output(transform="pandas"), path)
    pd.testing.assert_frame_equal(loaded.transform(new), model.transform(new))
    with pytest.raises(ValueError, match="feature names should match"):
        loaded.transform(new[new.columns[::-1]])


@pytest.mark.parametrize(
    ("model", "again"),
    [
        (
            nf.KernelPCA(2, kernel="rbf", n_landmarks=40, fit_inverse_transform=True),
            {"n_landmarks": None, "fit_inverse_transform": False},
        ),
        (nf.ClassicalMDS(metric="manhattan", n_landmarks=40), {"metric": "euclidean"}),
        (nf.Isomap(n_neighbors=8, n_landmarks=40), {"n_landmarks": None}),
    ],
)
def test_what_an_earlier_fit_left_behind_is_not_saved(model, again, path):
    model.fit(ROWS).set_params(**again).fit(ROWS[:20])
    assert_identical(reloaded(model, path).transform(NEW), model.transform(NEW))


@pytest.mark.parametrize(
    "labels", [np.arange(48) % 2, np.arange(48) % 2 == 0, CLASSES.astype(object)]
)
def test_classes_keep_their_type(labels, path):
    model = nf.LinearDiscriminantAnalysis().fit(ROWS, labels)
    assert_identical(reloaded(model, path).predict(NEW), model.predict(NEW))


def test_a_random_generator_is_saved_as_none(path):
    model = nf.PCA(2, random_state=np.random.RandomState(1)).fit(ROWS)
    assert reloaded(model, path).random_state is None


def taxicab(a, b):
    return np.abs(a - b).sum()


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (nf.KernelPCA(2, kernel=np.dot), "'kernel' holds a callable"),
        (nf.ClassicalMDS(metric=taxicab), "'metric' holds a callable"),
        (
            nf.Isomap(metric="pyfunc", metric_params={"func": taxicab}),
            "'metric_params' holds a call",
        ),
        (
            nf.LinearDiscriminantAnalysis("lsqr", covariance_estimator=LedoitWolf()),
            "'covariance_estimator' holds an object",
        ),
        (decomposition.PCA(), "cannot hold a sklearn"),
        (type("PCA", (nf.PCA,), {})(), "cannot hold a"),
        (nf.KNeighborsClassifier(), "nearfold's own: Reference, PCA"),
    ],
)
def test_what_a_file_cannot_hold_is_refused_and_the_old_file_stays(model, words, path):
    path.write_bytes(b"earlier")
    with pytest.raises(nf.InputError, match=words):
        nf.save(model.fit(ROWS, CLASSES), path)
    assert path.read_bytes() == b"earlier"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("model", [nf.PCA(), nf.Isomap(), nf.Reference()])
def test_an_unfitted_model_is_refused(model, path):
    with pytest.raises(NotFittedError):
        nf.save(model, path)
