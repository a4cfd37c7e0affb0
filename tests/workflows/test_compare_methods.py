"""The comparison's figures, against scikit-learn's pipelines and data with a known answer."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets, decomposition, manifold
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import nearfold as nf
from nearfold import InputError
from nearfold.catalogue import METHODS, Columns
from nearfold.labelling import read_examples
from nearfold.report import recommend
from nearfold.tables import Table

workflow = import_module("nearfold.workflows.compare")


def table_of(X, holds_cells=False, **columns):
    ids = np.arange(1, X.shape[0] + 1)
    return Table("t", X, None, ids, pd.DataFrame(columns, index=ids - 1), holds_cells)


@pytest.fixture
def compare(monkeypatch):
    def compare(table, methods="pca lda", **changes):
        monkeypatch.setattr(workflow, "METHODS", {name: METHODS[name] for name in methods.split()})
        result = nf.compare(table, **changes)
        return result, result.table.set_index("method")

    return compare


def test_the_figures_are_those_of_a_pipeline(compare):
    X, y = datasets.make_classification(200, 8, n_informative=4, random_state=0)
    table = table_of(X, kind=y)
    result, rows = compare(table, label="kind", dims=3)
    examples, _, facts = read_examples(workflow._in_own_order(table), Columns(label="kind"), "none")
    splits = [(facts.origins[one], facts.origins[other]) for one, other in examples.folds()]
    pca, voter = decomposition.PCA(3), KNeighborsClassifier()
    accuracy = np.mean(cross_val_predict(make_pipeline(pca, voter), X, y, cv=splits) == y)
    trust = manifold.trustworthiness(X, pca.fit_transform(X), n_neighbors=10)
    assert rows.loc["pca", ["dims", "accuracy", "trustworthiness"]].tolist() == pytest.approx(
        [3, accuracy, trust], abs=1e-4
    )
    assert f"{np.mean(cross_val_predict(voter, X, y, cv=splits) == y):.1%}" in result.recommendation
    np.testing.assert_allclose(result.maps["pca"], pca.transform(X)[:, :2], atol=1e-8)
    # Two classes give LDA one axis.
    assert rows.loc["lda", "dims"] == 1
    assert not result.maps["lda"][:, 1].any()


def test_learners_do_not_see_the_held_out_classes(compare):
    X, y = np.random.default_rng(0).normal(size=(120, 150)), np.arange(120) % 2
    result, rows = compare(table_of(X, kind=y), "nca lmnn", label="kind")
    for name in ("nca", "lmnn"):
        assert KNeighborsClassifier().fit(result.maps[name], y).score(None, y) > 0.8
        assert rows.loc[name, "accuracy"] < 0.65
    assert "no method clearly beats guessing" in result.recommendation


def test_groups_stay_in_one_fold(compare):
    rng, donors = np.random.default_rng(0), np.arange(400) // 10
    X = rng.normal(size=(40, 2))[donors] + 0.01 * rng.normal(size=(400, 2))
    table = table_of(X, kind=donors % 2, donor=donors)
    assert compare(table, "pca", label="kind")[1].loc["pca", "accuracy"] > 0.95
    assert compare(table, "pca", label="kind", group="donor")[1].loc["pca", "accuracy"] < 0.7


def test_a_group_to_each_class_leaves_nothing_to_learn(compare):
    X, y = datasets.make_blobs(60, centers=2, random_state=0)
    rows = compare(table_of(X, kind=y, donor=y), label="kind", group="donor")[1]
    assert rows["accuracy"].tolist() == [0, 0]


def test_a_rolled_sheet_calls_for_isomap(compare):
    X = datasets.make_swiss_roll(700, random_state=0)[0]
    result, rows = compare(table_of(X), "pca isomap lda")
    assert rows.index.tolist() == ["pca", "isomap"]
    assert result.recommendation.startswith("Recommendation: isomap")
    assert result.recommendation.endswith("for the overall distances, pca.")
    assert result.diagnostics[1] in [f"Intrinsic dimension: about {d}." for d in (1.8, 1.9, 2.0)]


def test_a_sample_keeps_rows_ids_and_labels_together(compare, monkeypatch):
    monkeypatch.setattr(workflow, "_ROWS_DIAGNOSED", 300)
    y = np.arange(1_000) // 250
    X = np.random.default_rng(0).normal(size=(1_000, 3)) + 50 * y[:, None]
    names = np.array(["a", "b", "?", "d"])[y]
    table = table_of(X, kind=names)
    result, rows = compare(table, label="kind", unlabelled=("?",), sample=100)
    assert "100 of the 1,000 rows" in " ".join(result.summary)
    assert "on 300 rows" in result.diagnostics[0]
    assert result.ids.tolist() == (result.rows + 1).tolist()
    assert result.labels.tolist() == [name.strip("?") for name in names[result.rows]]
    np.testing.assert_allclose(
        result.maps["pca"], decomposition.PCA(2).fit_transform(X[result.rows]), atol=1e-8
    )
    assert rows["accuracy"].tolist() == [1, 1]


def test_sparse_cells_start_from_components(compare):
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    counts = rng.poisson(rng.gamma(0.3, 2, size=(3, 120))[y]).astype(np.float32)
    table = table_of(sparse.csr_matrix(counts), holds_cells=True, kind=y)
    result, rows = compare(table, "pca lda mds isomap", label="kind")
    assert "among 50 principal components" in " ".join(result.summary)
    assert (rows["accuracy"] > 0.95).all()
    assert "pieces" in rows.loc["isomap", "note"]


def test_narrow_sparse_rows_give_what_dense_ones_do(compare):
    X, y = datasets.make_classification(80, 6, random_state=0)
    dense, thin = (
        compare(table_of(values, kind=y), "pca mds", label="kind")[1].drop(columns="seconds")
        for values in (X, sparse.csr_matrix(X))
    )
    pd.testing.assert_frame_equal(dense, thin, atol=1e-3)


def test_one_failure_does_not_stop_the_rest(compare, monkeypatch):
    def fail(*_):
        raise MemoryError("No room.")

    monkeypatch.setitem(METHODS, "kpca", replace(METHODS["kpca"], defaults=fail))
    table = table_of(datasets.load_wine().data)
    result, rows = compare(table, "kpca pca")
    assert rows["note"].tolist() == ["Failed: No room.", ""]
    assert rows["stress"].isna().tolist() == [True, False]
    assert list(result.maps) == ["pca"]
    assert [line.split() for line in repr(result).split("\n\n")[1].splitlines()[1::2]] == [
        ["kpca"],
        ["kpca:", "Failed:", "No", "room."],
    ]
    with pytest.raises(InputError, match=r"No method can embed t\. kpca: Failed: No room"):
        compare(table, "kpca")


def test_bounds_that_a_method_beats_are_called_too_high(compare):
    X, y = datasets.load_wine(return_X_y=True)
    assert (
        "as here: lda"
        in compare(table_of(X, kind=y), label="kind", prepare="none")[0].diagnostics[-1]
    )


def test_the_simpler_of_near_equals_is_recommended():
    table = pd.DataFrame({"method": ["pca", "mds", "nca"], "dims": 2})
    best, line = recommend(table.assign(accuracy=[0.8, 0.895, 0.9]), 0.95, np.arange(100) % 2)
    assert best == "mds"
    assert line.startswith("Recommendation: mds")
    assert "within a point" in line
    assert line.endswith("so try a larger dims.")
