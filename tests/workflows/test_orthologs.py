"""A gene map must give what renaming the genes by hand gives."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from simulated_cells import N_GENES, study
from typer.testing import CliRunner

from nearfold import InputError, Reference, Report
from nearfold.cli.main import app
from nearfold.tables import sizes

pytestmark = pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")

PAIRS = [(f"G{at}", f"Mus{at}") for at in range(N_GENES)]


@pytest.fixture(scope="module")
def atlas():
    return Reference().fit(study([50, 50, 50], 0), "kind")


def as_mouse(human):
    """The first gene's counts are shared between two paralogs."""
    counts = human.X.toarray()
    half = counts[:, :1] // 2
    values = sparse.csr_matrix(np.hstack([counts[:, :1] - half, counts[:, 1:], half]))
    names = [*(mouse for _, mouse in PAIRS), "Mus0b"]
    return anndata.AnnData(values, human.obs, pd.DataFrame(index=names))


def write_export(path, turned=False):
    lines = [("Gene name", "Mouse gene name"), *PAIRS, ("G0", "Mus0b"), *PAIRS[:9]]
    lines += [("G7", ""), ("", "Mus8"), ("", ""), ("LONE", ""), ("ABSENT", "Absent")]
    Path(path).write_text("".join("\t".join(x[:: -1 if turned else 1]) + "\n" for x in lines))


def run(arguments, status=0):
    result = CliRunner().invoke(app, arguments.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.stderr.split())


@pytest.mark.parametrize("turned", [False, True])
def test_an_export_serves_a_saved_model_in_chunks(atlas, turned, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    human = study([30, 30, 30], 1)
    expected = atlas.predict(human)
    atlas.save("human.nearfold")
    as_mouse(human).write_h5ad("mouse.h5ad")
    write_export("mart.txt", turned)
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 40)
    said = run("label human.nearfold mouse.h5ad --gene-map mart.txt --cluster-table t.csv -o o.csv")
    assert "through the gene map: 401" in said
    found = pd.read_csv("o.csv")
    assert found["best_label"].tolist() == expected["best_label"].tolist()
    for column in ("confidence", "novelty"):
        np.testing.assert_allclose(found[column], expected[column], rtol=1e-4)
    assert pd.read_csv("t.csv")["markers"][0].startswith("Mus")


def test_a_dict_and_a_frame_are_maps_too(atlas):
    human = study([20, 20, 20], 1)
    expected = atlas.transform(human, adapt=False)
    frame = pd.DataFrame([*PAIRS, ("G0", "Mus0b"), ("G3", None)], columns=["human", "mouse"])
    for gene_map in (frame, dict(PAIRS) | {"G0": ["Mus0", "Mus0b"]}):
        found = atlas.transform(as_mouse(human), adapt=False, gene_map=gene_map)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_map_overrules_a_name_and_uses_no_count_twice(atlas):
    human = study([20, 20, 20], 1)
    mouse = human.copy()
    mouse.var_names = ["G20", *(f"Mus{at}" for at in range(1, N_GENES))]
    pairs = pd.DataFrame([("G0", "G20"), *PAIRS[1:], ("G40", "Mus2")])
    found = atlas.transform(mouse, adapt=False, gene_map=pairs)
    np.testing.assert_allclose(found, atlas.transform(human, adapt=False), atol=1e-5)


def test_a_later_reference_may_be_of_another_species():
    mouse = as_mouse(study([40, 40, 40, 40], 1))
    mouse.obs["kind"] = mouse.obs["kind"].map("m{}".format)
    reference = Reference().fit([study([40, 40, 40], 0), mouse], "kind", gene_map=dict(PAIRS))
    assert reference.class_table()["label"].tolist() == [0, 1, 2, "m3"]
    assert set(reference.predict(study([30] * 4, 2))["best_label"][90:]) == {"m3"}


def test_the_map_is_an_input_like_any_other(atlas, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    atlas.save("human.nearfold")
    (mouse := as_mouse(study([20, 20, 20], 1))).write_h5ad("mouse.h5ad")
    for name in ("mart.tsv", "mart.html"):
        write_export(name)
    Path("fish.tsv").write_text("Gene name\tZebrafish\nG1\tzf1\nG2\tzf2\n")
    label = "label human.nearfold mouse.h5ad --gene-map"
    assert "input" in run(f"{label} mart.tsv -o mart.tsv", 2)
    assert "lists no gene of mouse.h5ad" in run(f"{label} fish.tsv", 2)
    report = Report(atlas, mouse, gene_map=tmp_path / "mart.html")
    assert tmp_path.name not in report._repr_html_()
    with pytest.raises(InputError, match="input"):
        report.save("mart.html")
