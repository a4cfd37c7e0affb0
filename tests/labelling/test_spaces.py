"""Embedding methods as spaces, and what must hold in every space."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_swiss_roll
from sklearn.manifold import Isomap
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from nearfold import InputError, NearfoldWarning, Reference
from nearfold.catalogue import METHODS
from nearfold.runtime import threads

CURVED = ["kpca", "cmds", "mds", "nmds", "isomap", "lle"]


def frame(values, answers):
    return pd.DataFrame(values).add_prefix("f").assign(y=answers)


@pytest.fixture(scope="module")
def blobs():
    table = frame(*make_blobs(120, n_features=5, cluster_std=2, random_state=0))
    return table[:90], table[90:]


@pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")
@pytest.mark.parametrize("space", CURVED)
def test_each_method_embeds_the_reference_and_places_the_query(blobs, space):
    known, query = blobs
    model = Reference(space=space, dims=3, prepare="none", k=3, weights="uniform")
    result = model.fit(known, label="y").predict(query)
    assert np.mean(result["label"] == query["y"].to_numpy()) > 0.9
    # BLAS rounds one row's product differently from many rows'.
    alone = model.predict(query[4:5])["confidence"].item()
    assert result["confidence"].iloc[4] == pytest.approx(alone, rel=1e-13, abs=0)
    assert f"Space: {space} (as given)." in model.summary()


@pytest.mark.parametrize("n_used", [20, 70])
def test_mds_takes_sparse_rows_however_many_features_vary(n_used):
    values = np.zeros((60, 80))
    values[:, :n_used] = np.random.default_rng(0).poisson(0.5, (60, n_used))
    cells = AnnData(sparse.csr_matrix(values), pd.DataFrame({"y": list("abc") * 20}).rename(str))
    model = Reference(space="mds", prepare="standardize", k=1, weights="uniform")
    assert list(model.fit(cells, label="y").predict(cells)["label"]) == list("abc") * 20


def test_the_isomap_space_is_the_plain_pipeline():
    values, along = make_swiss_roll(400, random_state=0)
    peer = make_pipeline(Isomap(n_neighbors=7), KNeighborsRegressor(3)).fit(
        values[:350], along[:350]
    )
    model = Reference(space="isomap", dims=2, prepare="none", k=3, weights="uniform")
    table = frame(values, along)
    found = model.fit(table[:350], target="y").predict(table[350:])["prediction"]
    np.testing.assert_allclose(found, peer.predict(values[350:]))


@pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")
@pytest.mark.parametrize("space", CURVED)
@pytest.mark.parametrize("labels", ["ab", "abc", "aabbc"])
def test_tiny_references_give_back_their_own_labels(space, labels):
    table = frame(np.random.default_rng(0).normal(size=(len(labels), 3)), list(labels))
    model = Reference(space=space, prepare="none", k=1).fit(table, label="y")
    assert "".join(model.predict(table)["label"]) == labels
    assert "Cross-validated" in model.summary()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("scale", [1e200, 1e-200])
@pytest.mark.parametrize(
    "options",
    [{}, {"space": "none", "prepare": "standardize"}, {"space": "ridge", "prepare": "none"}],
)
def test_extreme_units_change_nothing(blobs, options, scale):
    scaled = [frame(table.iloc[:, :5].to_numpy() * scale, table["y"].to_numpy()) for table in blobs]
    expected = Reference(**options).fit(blobs[0], label="y").predict(blobs[1])
    found = Reference(**options).fit(scaled[0], label="y").predict(scaled[1])
    assert list(found["label"]) == list(expected["label"])
    np.testing.assert_allclose(found["confidence"], expected["confidence"], atol=1e-4)


@pytest.mark.parametrize("metric", ["jaccard", "yule", "hamming"])
def test_a_metric_of_categories_is_refused_on_measurements(blobs, metric):
    with pytest.raises(InputError, match="holds measurements"):
        Reference(metric=metric).fit(blobs[0], label="y").predict(blobs[1])


@pytest.mark.parametrize("options", [{"space": "pca"}, {"prepare": "standardize"}, {"dims": 2}])
def test_a_boolean_metric_is_refused_where_zeros_would_be_lost(blobs, options):
    with pytest.raises(InputError, match="values as they are"):
        Reference(metric="jaccard", **options).fit(blobs[0], label="y")


def test_a_boolean_metric_takes_counts_for_presence_and_says_so():
    counts = np.random.default_rng(0).poisson(0.7, (70, 300))
    table, model = frame(counts, np.arange(70.0)), Reference(metric="jaccard", k=1)
    with pytest.warns(NearfoldWarning, match="all count as 1"):
        found = model.fit(table[:60], target="y").predict(table[60:])["prediction"]
    assert list(found) == list(cdist(counts[60:] > 0, counts[:60] > 0, "jaccard").argmin(axis=1))


@pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")
@pytest.mark.parametrize("space", ["pca", "lda", "isomap"])
def test_n_jobs_reaches_every_step(blobs, space, monkeypatch):
    seen, fit = set(), METHODS[space].cls.fit

    def watched(*arguments, **keywords):
        seen.add((threads.thread_count(), threads._library_limit()))
        return fit(*arguments, **keywords)

    monkeypatch.setattr(METHODS[space].cls, "fit", watched)
    monkeypatch.setattr(threads._blas, "user_limit", lambda: 8)
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    model = Reference(space=space, n_jobs=3, k=3).fit(blobs[0], label="y")
    model.predict(blobs[1])
    model.summary()
    assert seen == {(3, 1)}
