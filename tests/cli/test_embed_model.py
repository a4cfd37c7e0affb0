"""`nearfold embed --save` and `--model`."""

import io
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from saved_models import CLASSES, NEW, ROWS, fitted, table
from scipy import sparse
from scipy.spatial.distance import cdist
from typer.testing import CliRunner
from version_1 import cells

import nearfold as nf
from nearfold.catalogue import METHODS
from nearfold.cli.main import app
from nearfold.prepare import Completion
from nearfold.tables import sizes


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(kind=CLASSES).to_csv("t.csv", index=False)
    table(NEW).to_csv("new.csv", index=False)


def run(arguments, status=0):
    result = CliRunner().invoke(app, ["embed", *arguments.split()])
    assert result.exit_code == status, result.output or result.exception
    return result


def dims(arguments):
    return pd.read_csv(io.StringIO(run(arguments).stdout)).filter(like="dim").to_numpy()


@pytest.mark.parametrize("method", METHODS)
def test_the_training_rows_get_their_coordinates_whatever_the_order_of_columns(method):
    known = table(kind=CLASSES, constant=7.0, soil=["clay", "sand"] * 24)
    known.loc[3, "girth"] = np.nan
    known.to_csv("t.csv", index=False)
    known.iloc[::-1, ::-1].rename(columns=str.upper).to_csv("q.csv", index=False)
    own = dims(f"t.csv --method {method} --label kind --prepare standardize --save m.nearfold")
    np.testing.assert_allclose(dims("q.csv --model m.nearfold --label kind")[::-1], own, atol=1e-9)


def test_new_rows_are_prepared_by_the_training_rows():
    run("t.csv --label kind --prepare standardize --save m.nearfold")
    means, spreads = ROWS.mean(axis=0), ROWS.std(axis=0)
    axes = np.linalg.svd((ROWS - means) / spreads)[2][:2]
    expected = (NEW - means) / spreads @ axes.T
    placed = dims("new.csv --model m.nearfold")
    np.testing.assert_allclose(placed * np.sign(placed[0] * expected[0]), expected, atol=1e-9)

    model = nf.load("m.nearfold")
    assert repr(model) == "<PCA in 2 dimensions, fitted to t.csv>"
    np.testing.assert_allclose(model.transform(table(NEW)).iloc[:, 1:], placed, atol=1e-12)


def test_an_absent_feature_is_given_its_regression_on_the_others():
    run("t.csv --label kind --save m.nearfold")
    terms = [np.column_stack([np.ones(len(rows)), rows[:, 1:]]) for rows in (ROWS, NEW)]
    filled = table(NEW).assign(height=terms[1] @ np.linalg.lstsq(terms[0], ROWS[:, 0], None)[0])
    filled.to_csv("filled.csv", index=False)
    filled.drop(columns="height").to_csv("new.csv", index=False)
    expected = dims("filled.csv --model m.nearfold")
    np.testing.assert_allclose(dims("new.csv --model m.nearfold"), expected, atol=1e-9)
    said = run("new.csv --model m.nearfold").stderr
    assert "Warning: new.csv lacks 1 of the model's 4 columns" in said
    assert "'height'. They are estimated" in said


def test_completion_is_the_conditional_mean_of_its_gaussian():
    random = np.random.default_rng(0)
    loadings, rows, absent = (
        random.normal(size=(3, 9)),
        random.normal(size=(5, 9)),
        np.arange(9) < 4,
    )
    covariance = loadings.T @ loadings + 0.49 * np.eye(9)
    slopes = np.linalg.solve(covariance[4:, 4:], covariance[4:, :4])
    (filling,) = Completion(np.ones(9), loadings, 0.7).before((), ~absent)
    found = filling.transform(rows[:, 4:])[:, :4]
    np.testing.assert_allclose(found, 1 + (rows[:, 4:] - 1) @ slopes)


@pytest.mark.parametrize("method", ["pca", "isomap --k 25", "mds"])
def test_cells_stay_in_place_as_logarithms_and_nearly_so_with_fewer_genes(method):
    cells(slice(60)).write_h5ad("t.h5ad")
    new = cells(slice(60, None))
    new.write_h5ad("all.h5ad")
    new[:, 18:].copy().write_h5ad("few.h5ad")
    new.X = np.log1p(new.X.toarray() / new.X.toarray().sum(axis=1, keepdims=True) * 1e4)
    new.write_h5ad("logs.h5ad")
    run(f"t.h5ad --method {method} --save m.nearfold")
    whole, few, logs = (dims(f"{name}.h5ad --model m.nearfold") for name in ("all", "few", "logs"))
    assert np.linalg.norm(logs - whole) < 1e-4 * np.linalg.norm(whole)
    model = nf.load("m.nearfold")
    means_only = replace(model.projection.completion, loadings=np.empty((0, 60)))
    nf.save(
        replace(model, projection=replace(model.projection, completion=means_only)),
        "means.nearfold",
    )
    by_means = dims("few.h5ad --model means.nearfold")
    assert np.linalg.norm(few - whole) < min(
        np.linalg.norm(by_means - whole), np.linalg.norm(whole) / 4
    )


def test_chunks_are_placed_as_the_whole_is(monkeypatch):
    run("t.csv --label kind --method isomap --save m.nearfold")
    table(NEW).drop(columns="crown").to_parquet("q.parquet")
    frames = []
    for n_rows in (100, 3):
        monkeypatch.setattr(sizes, "_CHUNK_ROWS", n_rows)
        with pytest.warns(nf.NearfoldWarning, match="lacks 1 of"):
            frames.append(nf.load("m.nearfold").transform("q.parquet"))
    pd.testing.assert_frame_equal(*frames, atol=1e-10)


def test_categories_are_matched_by_their_text_and_may_be_new_or_absent():
    table(soil=["clay", "sand", "peat"] * 16).to_csv("t.csv", index=False)
    own = dims("t.csv --prepare standardize --dims 6 --save m.nearfold")
    table(ROWS[[2, 1, 1]], soil=["peat", "sand", "chalk"]).to_csv("q.csv", index=False)
    placed = dims("q.csv --model m.nearfold")
    np.testing.assert_allclose(placed[:2], own[[2, 1]], atol=1e-9)
    assert not np.allclose(placed[2], own[1])
    assert "soil=chalk" in run("q.csv --model m.nearfold").stderr
    assert "lacks 1 of the model's 5 columns: 'soil'" in run("new.csv --model m.nearfold").stderr


def test_a_long_file_is_placed_in_chunks_with_its_ids_running_on():
    run("t.csv --label kind --save m.nearfold")
    table(np.tile(NEW, (12_501, 1))).to_parquet("long.parquet")
    assert "100,008 rows" in run("long.parquet --model m.nearfold -o out.parquet").stderr
    placed = pd.read_parquet("out.parquet")
    np.testing.assert_array_equal(placed["id"], np.arange(1, 100_009))
    np.testing.assert_allclose(placed.iloc[-8:, 1:], dims("new.csv --model m.nearfold"))


def test_the_kind_of_values_is_that_of_all_the_chunks(monkeypatch):
    data = cells(slice(60))
    data.write_h5ad("c.h5ad")
    own = dims("c.h5ad --save m.nearfold")
    counts = sparse.csr_matrix(data.X).toarray()
    logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    # Empty droplets come first, and alone would pass for counts.
    values = np.vstack([np.zeros_like(logs[:10]), logs])
    anndata.AnnData(values, var=data.var).write_h5ad("q.h5ad")
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 10)
    np.testing.assert_allclose(dims("q.h5ad --model m.nearfold")[10:], own, atol=1e-3)


def test_the_summary_counts_what_is_odd_in_any_chunk(monkeypatch):
    table(soil=["clay", "sand", "peat"] * 16).to_csv("t.csv", index=False)
    run("t.csv --save m.nearfold")
    query = table(NEW, soil=["clay"] * 5 + ["chalk"] * 3)
    query.loc[[0, 7], "crown"] = np.nan
    query.to_parquet("q.parquet")
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 2)
    said = run("q.parquet --model m.nearfold").stderr
    assert "q.parquet, 8 rows" in said
    assert "lacks: 3 ('soil=chalk')" in said
    assert "2 missing values" in said


def test_a_fault_in_the_last_chunk_prints_no_rows(monkeypatch):
    run("t.csv --label kind --save m.nearfold")
    query = table(NEW)
    query.loc[7, "crown"] = np.inf
    query.to_parquet("q.parquet")
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 2)
    assert run("q.parquet --model m.nearfold", 2).stdout == ""


def test_whole_numbers_with_a_gap_are_kept_whole_in_every_chunk(monkeypatch):
    run("t.csv --label kind --save m.nearfold")
    ids = pd.array([*range(2**60, 2**60 + 7), None], "Int64")
    table(NEW, plot=pd.array([*range(7), None], "Int64"), id=ids).to_parquet("q.parquet")
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 2)
    printed = run("q.parquet --model m.nearfold --label plot").stdout
    rows = [line.split(",") for line in printed.splitlines()[1:]]
    assert [row[-1] for row in rows] == [*"0123456", ""]
    assert [row[0] for row in rows] == [*map(str, range(2**60, 2**60 + 7)), ""]


def test_cells_get_their_coordinates_in_a_copy_of_their_file_beside_a_report():
    cells(slice(60)).write_h5ad("t.h5ad")
    run("t.h5ad --label kind --save m.nearfold --report r.html -o own.h5ad")
    run("t.h5ad --model m.nearfold -o placed.h5ad")
    own, placed = (
        anndata.read_h5ad(f"{name}.h5ad").obsm["X_nearfold"] for name in ("own", "placed")
    )
    np.testing.assert_allclose(placed, own, atol=1e-5)
    assert "Variance kept" in Path("r.html").read_text(encoding="utf-8")


def test_new_rows_are_placed_by_their_distances_from_the_named_training_rows():
    names, flat = [f"r{at}" for at in range(48)], ROWS[:, :2]
    pd.DataFrame(cdist(flat, flat), names, names).to_csv("d.csv")
    new = pd.DataFrame(cdist(NEW[:, :2], flat), list("abcdefgh"), names).iloc[:, ::-1]
    new.to_csv("new.csv")
    new.iloc[:, 5:].to_csv("few.csv")
    own = dims("d.csv --distances --seed 3 --save m.nearfold")
    placed = dims("new.csv --distances --model m.nearfold")
    np.testing.assert_allclose(cdist(placed, own), cdist(NEW[:, :2], flat), atol=1e-6)
    assert (
        "Give each row's pair with every training row"
        in run("few.csv --model m.nearfold", 2).stderr
    )

    own = dims("d.csv --distances --method mds --seed 3 --save m.nearfold")
    placed = dims("few.csv --model m.nearfold")
    np.testing.assert_allclose(cdist(placed, own), cdist(NEW[:, :2], flat), atol=1e-3)


@pytest.mark.parametrize("name", ["pca", "lda", "nca", "isomap"])
def test_an_estimator_saved_from_python_is_a_model_too(name):
    estimator, new = fitted(name)
    nf.save(estimator.set_output(transform="pandas"), "m.nearfold")
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    np.testing.assert_allclose(dims("new.csv --model m.nearfold"), estimator.transform(new))
    new.iloc[:, 1:].to_csv("new.csv", index=False)
    assert "lacks 1 of the model's 4" in run("new.csv --model m.nearfold").stderr


@pytest.mark.parametrize("method", ["isomap", "lle"])
def test_an_approximate_search_reports_its_recall_and_is_saved(method):
    flags = f"--label kind --method {method} --approximate --recall 0.8"
    assert "Search: approximate, finding 100.0%" in run(f"t.csv {flags} --save m.nearfold").stderr
    estimator = nf.load("m.nearfold").estimator
    assert (estimator.neighbors_algorithm, estimator.recall, estimator.recall_) == (
        "approximate",
        0.8,
        1,
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("new.csv --model m.nearfold --dims 3", "--dims goes with a new fit"),
        ("new.csv --model m.nearfold --max-iter 3", "--max-iter goes with a new fit"),
        ("new.csv --model m.nearfold --save x.nearfold", "--save goes with a new fit"),
        ("new.csv --model m.nearfold --distances", "fitted to features, not distances"),
        ("new.csv --model m.nearfold --label kind", "no column 'kind'"),
        ("other.csv --model m.nearfold", "0 of 4 features"),
        ("new.csv --model t.csv", "t.csv is not a nearfold model"),
        ("new.csv --save x.pkl", "must end in .nearfold"),
        ("new.csv --similarities --method mds --save x.nearfold", "To --save a model"),
        ("new.csv --approximate", "It goes with isomap or lle"),
        ("new.csv --method lle --recall 0.9", "Add --approximate"),
        ("new.csv --method lle --approximate --recall 95", "at most 1"),
    ],
)
def test_a_wrong_call_gets_its_cause(arguments, words):
    run("t.csv --label kind --save m.nearfold")
    table(NEW).add_prefix("other ").to_csv("other.csv", index=False)
    assert words in run(arguments, status=2).stderr
    assert not list(Path().glob("x.*"))


@pytest.mark.parametrize("name", ["kriging", "nca", "isomap"])
def test_an_estimator_saved_from_python_places_a_file(name, tmp_path):
    model, new = fitted(name)
    nf.save(model, saved := tmp_path / "m.nearfold")
    new.to_csv(tmp_path / "new.csv", index=False)
    found = nf.embed(tmp_path / "new.csv", model=saved).filter(like="dim")
    np.testing.assert_allclose(found, model.transform(new), atol=1e-8)
