"""`nearfold compare`, from files to files."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from typer.testing import CliRunner

from nearfold.catalogue import METHODS
from nearfold.cli.main import app


@pytest.fixture(autouse=True)
def iris(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = datasets.load_iris(as_frame=True).frame[::2]
    frame = frame.assign(plot=np.arange(len(frame)) % 3)
    frame.to_csv("t.csv", index=False)
    return frame


def run(arguments):
    return CliRunner().invoke(app, ["compare", *arguments.split()])


def test_every_method_gets_a_row():
    result = run("t.csv --label target --group plot --report r.html")
    assert result.exit_code == 0, result.output or result.exception
    table = pd.read_csv(io.StringIO(result.stdout))
    assert table["method"].tolist() == list(METHODS)
    assert (table["accuracy"] > 0.7).all()
    assert table.drop(columns="note").notna().all(axis=None)
    for words in ("4 features", "3 folds that keep each 'plot' whole", "Hubness", "Cover and Hart"):
        assert words in result.stderr
    assert "\nRecommendation: " in result.stderr
    assert "lmnn" in Path("r.html").read_text(encoding="utf-8")


def test_gaps_and_categories_without_labels(iris):
    iris.iloc[3, 0] = np.nan
    iris.assign(plot=np.array(["x", "y", "z"])[iris["plot"]]).to_csv("t.csv", index=False)
    result = run("t.csv --ignore target --categorical plot --dims 3 -o out.tsv")
    assert (result.exit_code, result.stdout) == (0, ""), result.output or result.exception
    table = pd.read_csv("out.tsv", sep="\t")
    assert table["method"].tolist() == [
        "pca",
        "kpca",
        "cmds",
        "mds",
        "nmds",
        "isomap",
        "lle",
        "umap",
    ]
    assert "accuracy" not in table
    assert (table["dims"] == 3).all()
    assert result.stderr.splitlines()[-1].startswith("Recommendation: ")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("t.csv --group plot", "Give --label"),
        ("t.csv --label nope", "no column 'nope'"),
        ("t.csv --label target --group nope", "no column 'nope'"),
        ("t.csv --label target --unlabelled 0 --unlabelled 1", "1 class in the 25 rows"),
        ("t.csv -o t.csv", "also an input"),
        ("few.csv", "4 distinct rows"),
    ],
)
def test_unusable_calls(iris, arguments, words):
    pd.concat([iris[:4]] * 3).to_csv("few.csv", index=False)
    result = run(arguments)
    assert result.exit_code == 2
    assert words in result.stderr
