"""No command writes over what it read, or passes on what the user left out."""

import gzip
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse
from typer.testing import CliRunner

import nearfold as nf
from nearfold.cli.main import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hideout").mkdir()
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3))).add_prefix("x")
    frame = frame.assign(kind=["a", "b"] * 20, status=["secret-ill", "secret-well"] * 20)
    frame = frame.assign(email=[f"secret{at}@example.org" for at in range(40)], id=range(40))
    for name in "tq":
        frame.to_csv(f"hideout/{name}.csv", index=False)

    def run(arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["nearfold", *arguments.split()])
        result = CliRunner().invoke(app, arguments.split())
        assert result.exit_code == status, result.output or result.exception
        return result

    return run


@pytest.mark.parametrize("left_out", ["--ignore EMAIL,status", "--features x0,x1"])
@pytest.mark.parametrize(
    "command",
    [
        "embed hideout/t.csv --save hideout/m.nearfold --report=hideout/r.html",
        "compare hideout/t.csv --report hideout/r.html -ohideout/o.csv",
        "label hideout/t.csv ./hideout/q.csv --report hideout/r.html",
        "fit hideout/t.csv -o hideout/m.nearfold",
    ],
)
def test_pages_and_models_hold_no_folder_and_nothing_that_was_left_out(run, command, left_out):
    run(f"{command} --label kind {left_out}")
    held = b"".join(path.read_bytes() for path in Path("hideout").glob("*.html"))
    for path in Path("hideout").glob("*.nearfold"):
        with ZipFile(path) as archive:
            held += b"".join(map(archive.read, archive.namelist()))
    assert b"t.csv" in held
    for word in "hideout", "secret0", "secret-":
        assert word.encode() not in held.replace(b"\0", b"")


@pytest.mark.parametrize("command", ["embed --method cmds --seed 1", "compare"])
def test_a_first_column_that_was_left_out_does_not_name_a_pages_rows(run, command):
    pd.read_csv("hideout/t.csv")[["email", "x0", "x1"]].to_csv("t.csv", index=False)
    run(f"{command} t.csv --features x0,x1 --report r.html")
    assert "secret0" not in Path("r.html").read_text(encoding="utf-8")


def test_the_names_beside_a_matrix_are_inputs_too(run):
    io.mmwrite("hideout/matrix.mtx", sparse.eye(5))
    Path("hideout/barcodes.tsv.gz").write_bytes(gzip.compress(b"a\nb\nc\nd\ne\n"))
    for source in "hideout", "hideout/matrix.mtx":
        assert "also an input" in run(f"embed {source} -o hideout/barcodes.tsv.gz", 2).stderr


def test_no_output_is_a_list_of_features_or_another_output(run):
    Path("list.csv").write_text("x0\nx1\n")
    assert "also an input" in run("embed hideout/t.csv --features list.csv -o list.csv", 2).stderr
    Path("link.html").symlink_to("o.csv")
    assert "its own file" in run("embed hideout/t.csv -o o.csv --report link.html", 2).stderr


def test_a_model_without_answers_is_refused(run):
    nf.Reference().fit("hideout/t.csv", features=["x0", "x1"]).save("m.nearfold")
    assert "fitted without answers" in run("label m.nearfold hideout/q.csv", 2).stderr
