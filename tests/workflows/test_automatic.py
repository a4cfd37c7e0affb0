"""`Reference`'s model as scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import AutoNeighborsClassifier, AutoNeighborsRegressor, Reference

pytestmark = pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")


@parametrize_with_checks([AutoNeighborsClassifier(), AutoNeighborsRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def mixed(n_rows, seed):
    rng = np.random.default_rng(seed)
    size, soil = rng.normal(size=n_rows), rng.choice(["clay", "sand"], n_rows)
    table = pd.DataFrame({"size": size, "soil": soil, "wet": rng.random(n_rows) < 0.5})
    table["site"] = pd.Categorical(rng.choice(["n", "s", None], n_rows))
    table["age"] = pd.array(rng.choice([1, 2, 3, None], n_rows), "Int64")
    return table.set_axis(rng.permutation(n_rows)), size + 4 * (soil == "clay")


(X, Y), (NEW, TRUTH) = mixed(150, 0), mixed(50, 1)


def test_the_classifier_is_the_reference():
    labels = np.where(Y > 2, "tall", "short")
    model = AutoNeighborsClassifier().fit(X, labels)
    reference = Reference().fit(X.assign(y=labels), label="y")
    np.testing.assert_allclose(model.predict_proba(NEW), reference.predict_proba(NEW))
    assert list(model.predict(NEW)) == list(model.reference_.predict(NEW)["best_label"])
    assert model.score(NEW, np.where(TRUTH > 2, "tall", "short")) > 0.9


def test_the_regressor_is_the_reference():
    expected = Reference().fit(X.assign(y=Y), target="y").predict(NEW)["prediction"]
    np.testing.assert_allclose(AutoNeighborsRegressor().fit(X, Y).predict(NEW), expected)


@pytest.mark.parametrize("names", [("NA", "unknown"), (-1, 1), (False, True), ("", "x")])
def test_every_label_is_a_class(names):
    model = AutoNeighborsClassifier(space="lda").fit(X, np.array(names)[(Y > 2) * 1])
    assert tuple(model.classes_) == names
    assert set(model.predict(NEW)) == set(names)


@pytest.mark.parametrize("name", ["y", "groups", "id", "patient_id", "index"])
def test_every_column_of_numbers_is_a_feature_whatever_it_is_called(name):
    order = np.random.default_rng(0).permutation(150)
    table = pd.DataFrame({name: order, "size": X["size"].to_numpy()})
    model = AutoNeighborsRegressor().fit(table, 2.0 * order, groups=order % 7)
    assert model.score(table.assign(size=0.0), 2.0 * order) > 0.95


@pytest.mark.parametrize(
    ("model", "y"), [(AutoNeighborsClassifier(), Y > 2), (AutoNeighborsRegressor(), Y)]
)
def test_it_works_in_a_pipeline_a_search_and_a_pickle(model, y):
    name = type(model).__name__.lower()
    grid = {f"{name}__k": [3, 90], f"{name}__space": ["none"], f"{name}__weights": ["uniform"]}
    pipeline = make_pipeline(FunctionTransformer(), clone(model))
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_[f"{name}__k"] == 3
    expected = search.predict(NEW)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(NEW), expected)


def test_a_polars_frame_is_taken():
    polars = pytest.importorskip("polars")
    expected = AutoNeighborsRegressor().fit(X, Y).predict(NEW)
    model = AutoNeighborsRegressor().fit(polars.from_pandas(X), polars.Series(Y))
    np.testing.assert_allclose(model.predict(polars.from_pandas(NEW)), expected)
