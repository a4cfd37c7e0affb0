"""Learned metrics as spaces, and as methods of `embed`."""

import re

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.datasets import make_blobs
from typer.testing import CliRunner

from nearfold import InputError, NeighborhoodComponentsAnalysis, Reference
from nearfold.cli.main import app

each_learner = pytest.mark.parametrize("name", ["nca", "lmnn"])


def chequered(n_rows, seed=0):
    """Two features in unlike units decide the class together, and neither does alone."""
    values = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 8))
    kind = np.where(values[:, 2] * values[:, 5] > 0, "odd", "even")
    table = pd.DataFrame(values * [1, 1, 1e-3, 1, 1, 1e3, 1, 1]).add_prefix("f").assign(y=kind)
    return table.assign(f0=7.0)


def weights(summary):
    line = re.search("weighed most.*", summary)[0]
    return {name: float(share) for name, share in re.findall(r"'(\w+)' ([\d.]+)%", line)}


def embed(table, folder, flags):
    table.to_csv(folder / "t.csv", index=False)
    result = CliRunner().invoke(app, ["embed", str(folder / "t.csv"), *flags.split()])
    assert result.exit_code == 0, result.output or result.exception
    return result.stderr


@pytest.mark.parametrize("space", ["auto", "nca", "lmnn"])
def test_a_learned_metric_finds_and_names_the_telling_features(space):
    known, query = chequered(300), chequered(300, seed=1).drop(columns="f1")
    model = Reference(space=space).fit(known, label="y")
    with pytest.warns(match="f1"):
        result = model.predict(query)
    assert np.mean(result["best_label"] == query["y"]) > 0.92
    assert set(list(weights(model.summary(query)))[:2]) == {"f2", "f5"}


def test_a_metric_that_gains_nothing_is_not_kept():
    values, y = make_blobs(300, n_features=4, random_state=1)
    summary = Reference(weights="distance").fit(pd.DataFrame(values).assign(y=y), "y").summary()
    assert "Space: none" in summary
    assert "weighed most" not in summary


@each_learner
def test_numbers_teach_no_metric(name):
    with pytest.raises(InputError, match="needs classes"):
        Reference(space=name).fit(chequered(20).drop(columns="y"), target="f1")


@each_learner
@pytest.mark.parametrize("labels", ["ab", "aab", "aabbc"])
def test_tiny_references_give_back_their_own_labels(name, labels):
    table = chequered(len(labels)).assign(y=list(labels))
    model = Reference(space=name, k=1).fit(table, label="y")
    assert "".join(model.predict(table)["best_label"]) == labels
    assert "Cross-validated" in model.summary()


@each_learner
def test_the_weights_of_cells_are_traced_back_to_genes(name):
    y, rates = np.arange(240) % 2, np.full((240, 80), 20)
    rates[:, 33] = 5 + 60 * y
    counts = sparse.csr_matrix(np.random.default_rng(0).poisson(rates))
    genes = pd.DataFrame(index=[f"g{at}" for at in range(80)])
    cells = AnnData(counts, pd.DataFrame({"y": y}).rename(str), genes)
    summary = Reference(space=name).fit(cells, label="y").summary()
    assert "Dims: 50" in summary
    assert "'g33'" in summary
    assert "Space: pca" in Reference(dims=5).fit(cells, label="y").summary()


def test_embed_weighs_features_by_the_standardised_diagonal(tmp_path):
    table = chequered(200)
    values = table.drop(columns="y")
    nca = NeighborhoodComponentsAnalysis(8, random_state=0).fit(values, table["y"])
    diagonal = nca.get_mahalanobis_matrix().diagonal() * values.var()
    expected = (100 * diagonal / diagonal.sum()).nlargest(5).to_dict()
    found = weights(embed(table, tmp_path, "--method nca --label y --dims 8 --prepare none"))
    assert found == pytest.approx(expected, abs=0.1)


@each_learner
def test_embed_finds_the_dimensions_that_classes_need(name, tmp_path):
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 60)
    values = np.random.default_rng(0).normal(size=(240, 6))
    values[:, 1:3] += 12 * corners
    table = pd.DataFrame(values).add_prefix("f").assign(f0=1, y=[*"abcd"] * 59 + [None] * 4)
    summary = embed(table, tmp_path, f"--method {name} --label y --dims auto --prepare standardize")
    assert re.search(r"Dims: [12] \(automatic", summary)
    assert "100.0% (on 236 rows" in summary
    assert set(list(weights(summary))[:2]) == {"f1", "f2"}
