"""`nearfold label` on several samples, against each one labelled alone."""

import gzip
import io
import sys
import tracemalloc
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.io import mmwrite
from simulated_cells import study
from typer.testing import CliRunner

from nearfold import Reference
from nearfold.cli.main import app

FIT = "r.csv --label kind --space none --k 3 --weights uniform"


def rows(count, seed):
    kinds = np.arange(count) % 3
    values = np.random.default_rng(seed).normal(size=(count, 3)) / 2 + 4 * np.eye(3)[kinds]
    return pd.DataFrame(values).add_prefix("f").assign(kind=kinds)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """In a.csv, ids and labels are numbers. In b.csv they are names, and a row is novel."""
    monkeypatch.chdir(tmp_path)
    rows(60, 0).to_csv("r.csv", index=False)
    rows(60, 0)[:6].to_csv("a.csv", index=False)
    odd = rows(9, 2).assign(id=list("stuvwxyz?"))
    odd.loc[8, "f0"] = 99
    odd.to_csv("b.csv", index=False)
    Path("bad.csv").write_text("other,columns\n1,2\n")

    def run(arguments, status=0, **more):
        arguments = ["label", *arguments.split()]
        monkeypatch.setattr(sys, "argv", ["nearfold", *arguments])
        result = CliRunner().invoke(app, arguments, catch_exceptions=False, **more)
        assert result.exit_code == status, result.output
        return result

    return run


def text_of(source):
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def test_each_table_is_those_of_the_samples_alone_with_their_source(run):
    outputs = "-o {0}o.csv --explain {0}e.csv --cluster-table {0}c.csv --probabilities"
    for name in "ab":
        run(f"{FIT} {name}.csv {outputs.format(name)}")
    summary = run(f"{FIT} a.csv b.csv {outputs.format('')}").stderr
    assert [summary.count(words) for words in ("Reference:", "Query:", "Status:")] == [1, 2, 2]
    for table in "oec":
        alone = [text_of(f"{name}{table}.csv").assign(source=f"{name}.csv") for name in "ab"]
        pd.testing.assert_frame_equal(text_of(f"{table}.csv"), pd.concat(alone, ignore_index=True))


def test_a_column_whose_type_differs_is_text_in_parquet(run):
    rows(60, 0).to_parquet("r.parquet")
    # Only the second sample has this column.
    run(f"{FIT.replace('csv', 'parquet')} a.csv b.csv --id id -o o.parquet")
    found = pd.read_parquet("o.parquet")
    assert list(found["id"]) == list("123456stuvwxyz?")
    assert list(found["label"]) == [*"012012", *"01201201", "unassigned"]
    assert list(found["best_label"][:3]) == [0, 1, 2]


def test_cells_in_folders_are_adapted_on_their_own_and_named_by_what_tells_them_apart(run):
    atlas = study([30, 30, 30], 0)
    atlas.layers["counts"] = atlas.X.copy()
    atlas.write_h5ad("atlas.h5ad")
    folders = [f"hideout/{name}/outs/filtered" for name in ("ill", "well")]
    for seed, folder in enumerate(map(Path, folders), 1):
        cells = study([40, 20 * seed, 10], seed, distortion=0.5)
        folder.mkdir(parents=True)
        mmwrite(folder / "matrix.mtx", cells.X.T)
        (folder / "barcodes.tsv.gz").write_bytes(gzip.compress("\n".join(cells.obs_names).encode()))
        (folder / "features.tsv").write_text("".join(f"E{x}\t{x}\n" for x in cells.var_names))
    # Only the reference has the layer.
    fit = "atlas.h5ad --label kind --layer counts"
    pictures = "--report private/r.html --plot private/p.svg"
    summary = run(f"{fit} {' '.join(folders)} hideout/gone -o private/ {pictures}", 2).stderr
    assert summary.count("Adapted to the query") == 2
    assert Path("private/well_filtered.csv").read_text() == run(f"{fit} {folders[1]}").stdout
    assert len(text_of("private/ill_filtered.csv")) == 70
    page = Path("private/r.html").read_text(encoding="utf-8").split("<script")[0]
    assert "gone could not be labelled" in page
    assert ("well_filtered: matrix.mtx" in page, "hideout" in page) == (True, False)
    assert "private" not in page
    assert "ill_filtered (70)" in Path("private/p.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("known", [FIT, "m.nearfold"])
def test_bad_samples_are_named_and_the_others_are_kept(run, known):
    Reference(space="none", k=3, weights="uniform").fit("r.csv", label="kind").save("m.nearfold")
    piped = Path("b.csv").read_text()
    result = run(f"{known} absent.csv - bad.csv a.csv ./a.csv", 2, input=piped)
    assert list(text_of(io.StringIO(result.stdout))["source"]) == ["-"] * 9 + ["a.csv"] * 6
    for words in ("given twice", "Skipped absent.csv: absent.csv does not", "Skipped bad.csv: "):
        assert words in result.stderr
    assert "2 of 4 samples" in (last := result.stderr.splitlines()[-1])
    assert "'absent.csv', 'bad.csv'" in last

    run(f"{known} absent.csv bad.csv -o out/ --report r.html", 2)
    assert [Path(name).exists() for name in ("out", "r.html")] == [False, False]


def test_one_sample_may_go_to_a_folder_too_in_any_format(run):
    run(f"{FIT} b.csv -o out/ --format h5ad")
    run(f"{FIT} a.csv -o out")
    assert Path("out/a.csv").read_text() == run(f"{FIT} a.csv").stdout
    assert anndata.read_h5ad("out/b.h5ad").obs["nearfold_status"].iloc[-1] == "novel"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-o .", "a.csv is also an input"),
        ("-o b.csv", "also an input"),
        ("-o out/ --explain out/b.csv", "Give each its own file"),
        ("-o all.h5ad", "--output FOLDER/ --format h5ad"),
        ("-o bad.csv/", "is a file, not a folder"),
        ("-o no/out/", "Create it first"),
        ("-o out/ --format doc", "Choose from csv"),
        ("-o o.csv --format tsv", "that of its extension"),
        ("--report r.html --map f0,f1", "label one sample"),
        ("--coverage 0.5", "--coverage"),
        ("--label absent", "no column 'absent'"),
    ],
)
def test_a_wrong_call_is_refused_once_and_writes_nothing(run, flags, words):
    before = sorted(Path().iterdir())
    result = run(f"{FIT} a.csv b.csv {flags}", 2)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert words in result.stderr
    assert sorted(Path().iterdir()) == before


def test_memory_does_not_grow_with_the_samples(run, monkeypatch):
    monkeypatch.setattr("nearfold.tables.write.destination._BYTES_IN_MEMORY", 1)
    for at in range(5):
        rows(5_000, at).to_parquet(f"s{at}.parquet")
    peaks = []
    for count in (2, 2, 5):
        tracemalloc.start()
        run(f"{FIT} {' '.join(f's{at}.parquet' for at in range(count))} -o o.parquet")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.15 * peaks[1]
