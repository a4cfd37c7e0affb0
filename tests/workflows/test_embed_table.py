"""`nearfold.embed` and `nearfold.compare` from Python, and their defaults."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn import datasets
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import nearfold as nf


@pytest.fixture
def wine():
    return datasets.load_wine(as_frame=True).frame.sample(frac=1, random_state=0)


def test_wine_is_standardised_and_comes_back_on_its_own_index(wine):
    result = nf.embed(wine, label="target")
    assert list(result) == ["id", "dim1", "dim2", "target"]
    pd.testing.assert_series_equal(result["target"], wine["target"])
    votes = cross_val_score(KNeighborsClassifier(), result[["dim1", "dim2"]], wine["target"])
    assert votes.mean() > 0.95
    assert "Otherwise, use prepare='none'." in result.attrs["summary"]


@pytest.mark.parametrize(
    ("values", "prepare"),
    [
        (datasets.make_swiss_roll(200, random_state=0)[0], "none"),
        (datasets.load_digits().data, "none"),
        (datasets.load_iris().data, "none"),
        (datasets.load_breast_cancer().data, "standardize"),
        (datasets.load_diabetes(scaled=False).data, "standardize"),
        (np.c_[np.eye(30)[np.arange(90) % 30], np.arange(90) * 1e3], "standardize"),
    ],
)
def test_only_features_in_one_unit_are_left_as_they_are(values, prepare):
    assert f"Prepare: {prepare} (automatic)" in nf.embed(values).attrs["summary"]


def test_a_saved_fit_places_rows_on_their_own_index(wine, tmp_path):
    own = nf.embed(wine, "isomap", k=12, ignore="target", save=(path := tmp_path / "m.nearfold"))
    query = wine.iloc[::-3, ::-1]
    for placed in nf.load(path).transform(query), nf.embed(query, model=path):
        pd.testing.assert_frame_equal(placed.iloc[:, 1:], own.loc[query.index].iloc[:, 1:])


def test_messages_name_arguments(wine):
    with pytest.raises(nf.InputError, match="k= does not apply to method='pca'"):
        nf.embed(wine, k=3)
    with pytest.raises(nf.InputError, match=r"^method cannot be 'tsne'"):
        nf.embed(wine, "tsne")
    for call, name in (nf.embed, "target"), (nf.compare, "coverage"):
        with pytest.raises(TypeError, match=name):
            call(wine, **{name: "ash"})


@pytest.mark.parametrize("seed", range(3))
def test_groups_that_share_no_species_collapse_and_are_said_to(seed):
    sites = np.random.default_rng(seed).poisson(4, (14, 12)) * np.kron(np.eye(2), np.ones((7, 6)))
    with pytest.warns(nf.NearfoldWarning, match="collapsed.* 2 points.* share no species"):
        nf.embed(sites, "nmds", metric="braycurtis")
    with pytest.warns(nf.NearfoldWarning, match="collapsed.* all 1 apart"):
        nf.embed(squareform(pdist(sites, "braycurtis")), "nmds", distances=True)


@pytest.mark.filterwarnings("error")
def test_copies_of_a_few_rows_are_no_collapse():
    nf.embed(np.repeat(np.random.default_rng(0).normal(size=(4, 2)), 5, axis=0), "nmds")


@pytest.mark.parametrize("kind", [pd.DataFrame, np.asarray])
def test_compare_does_not_depend_on_the_order_of_columns(wine, kind):
    features = wine[:90].drop(columns="target")
    label = {"label": "target", "labels": wine[["target"]][:90]} if kind is pd.DataFrame else {}
    one, other = (nf.compare(kind(features.iloc[:, ::step]), **label) for step in (1, -1))
    tables = (each.table.drop(columns="seconds") for each in (one, other))
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert one.best == other.best
    assert repr(one).endswith(other.recommendation)


def test_compare_scores_what_label_runs(wine):
    vote = {"k": 5, "weights": "uniform", "balance": False, "prepare": "standardize"}
    for row in nf.compare(wine, "target").table.itertuples():
        model = nf.Reference(space=row.method, dims=2, **vote).fit(wine, "target").model
        assert row.accuracy == pytest.approx(1 - model.held_out.loss, abs=1e-4), row.method
