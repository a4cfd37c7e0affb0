"""`nearfold fit`, and `nearfold label` with its model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved_models import CLASSES, NEW, ROWS, table
from typer.testing import CliRunner
from version_1 import cells

import nearfold as nf
from nearfold.cli.main import app
from nearfold.labelling import CellModel, TableModel


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = table(kind=["007", "1.10", "", "c"] * 12, plot=np.arange(48) // 8, worth=ROWS[:, 0] * 2)
    rows.loc[3, "girth"] = np.nan
    rows.assign(soil=["clay", "sand", "peat"] * 16).to_csv("r.csv", index=False)
    table(NEW, soil=["sand", "clay"] * 4).iloc[:, ::-1].to_csv("q.csv", index=False)
    cells(slice(60)).write_h5ad("r.h5ad")
    cells(slice(60, None)).write_h5ad("q.h5ad")


def run(arguments, status=0):
    result = CliRunner().invoke(app, arguments.split())
    assert result.exit_code == status, result.output or result.exception
    return result


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("csv", "--label kind --group plot --ignore worth"),
        ("csv", "--label kind --space pca --dims 2 --balance --unlabelled c --ignore worth,plot"),
        ("csv", "--target worth --ignore kind --ignore plot"),
        ("h5ad", "--label kind"),
    ],
)
def test_a_model_labels_as_its_reference_does_without_choosing_again(kind, flags, monkeypatch):
    direct = run(f"label r.{kind} q.{kind} {flags} --explain direct.csv")
    assert "Cross-validated" in run(f"fit r.{kind} {flags} -o m.nearfold").stderr
    Path(f"r.{kind}").unlink()
    for model in TableModel, CellModel:
        monkeypatch.setattr(model, "fit", None)
    assert run(f"label m.nearfold q.{kind} --explain saved.csv").stdout == direct.stdout
    assert Path("saved.csv").read_text() == Path("direct.csv").read_text()


def test_a_query_of_cells_says_that_a_table_of_its_genes_holds_cells():
    known = cells(slice(60))
    known.to_df().assign(kind=known.obs["kind"]).to_csv("genes.csv")
    assert "Prepare: expression" in run("label genes.csv q.h5ad --label kind").stderr


def test_a_query_that_lacks_features_is_labelled_as_from_the_reference_and_told_so():
    cells(slice(60, None))[:, 18:].copy().write_h5ad("q.h5ad")
    run("fit r.h5ad --label kind -o m.nearfold")
    result = run("label m.nearfold q.h5ad")
    assert result.stdout == run("label r.h5ad q.h5ad --label kind").stdout
    assert "Shared features: 42 of the reference's 60" in result.stderr


@pytest.mark.parametrize(
    "labels",
    [np.arange(48) % 3, np.arange(48) % 3 == 0, pd.Categorical(CLASSES), np.arange(48) % 3 / 2],
)
def test_a_loaded_reference_gives_the_same_frame(labels):
    known = table(kind=labels).set_index(pd.date_range("2020-01-01", periods=48))
    reference = nf.Reference(k=3, space="none", n_jobs=1).fit(known, label="kind")
    reference.save("m.nearfold")
    loaded = nf.load("m.nearfold")
    assert (type(loaded), loaded.k, loaded.n_jobs) == (nf.Reference, 3, 1)
    for method in ("predict", "predict_proba", "explain"):
        found, expected = (getattr(model, method)(table(NEW)) for model in (loaded, reference))
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit r.csv -o new.nearfold", "Give either --label"),
        ("fit r.csv --label kind -o new.csv", "must end in .nearfold"),
        ("fit r.csv --label kind -o nowhere/new.nearfold", "does not exist"),
        ("fit absent.csv --target worth --balance -o new.nearfold", "--balance evens out"),
        ("fit r.csv --label kinds -o new.nearfold", "no column 'kinds'"),
        ("fit m.nearfold --label kind -o new.nearfold", "is a model"),
        ("embed m.nearfold", "is a model"),
        ("label m.nearfold q.h5ad --target kind", "was fitted with --label 'kind'"),
        ("label m.nearfold q.h5ad --k 3", "--k"),
        ("label cut.nearfold q.h5ad", "cut.nearfold is damaged"),
        ("label absent.nearfold q.h5ad", "absent.nearfold"),
        ("label pca.nearfold q.h5ad", "holds an embedding"),
        ("embed q.h5ad --model m.nearfold", "holds a reference"),
    ],
)
def test_a_wrong_call_gets_its_cause(arguments, words):
    model = (Path(__file__).parents[1] / "version_1" / "reference-cells.nearfold").read_bytes()
    Path("m.nearfold").write_bytes(model)
    Path("cut.nearfold").write_bytes(model[:-40])
    nf.save(nf.PCA().fit(ROWS), "pca.nearfold")
    assert words in run(arguments, status=2).stderr
    assert not list(Path().glob("new.*"))
