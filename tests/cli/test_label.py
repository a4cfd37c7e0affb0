"""`nearfold label`, from files to files."""

import io
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from typer.testing import CliRunner

from nearfold import Reference
from nearfold.cli.main import app
from nearfold.errors import naming

COLUMNS = ["id", "label", "best_label", "confidence", "runner_up", "novelty", "status"]
PLAIN = "--space none --prepare none --weights uniform --no-balance"


def run(arguments, *paths):
    return CliRunner().invoke(app, ["label", *map(str, paths), *arguments.split()])


def table(result):
    assert result.exit_code == 0, result.output or result.exception
    return pd.read_csv(
        io.StringIO(result.stdout), dtype={"id": str, "label": str, "best_label": str}
    )


@pytest.fixture
def flowers(tmp_path, monkeypatch):
    """Iris with its ties jittered away, as r.csv and q.csv in the current folder."""
    monkeypatch.chdir(tmp_path)
    points, classes = load_iris(return_X_y=True)
    points = points + np.random.default_rng(0).normal(0, 0.01, points.shape)
    frame = pd.DataFrame(points, columns=list("abcd"))
    frame["kind"] = np.array(["007", "1.10", "[red]x[/blue]"])[classes]
    frame.insert(0, "id", [f"{number:04}" for number in range(150)])
    reference, query = frame[::2], frame[1::2]
    reference.to_csv("r.csv", index=False)
    query.drop(columns="kind").to_csv("q.csv", index=False)
    return reference, query


def nearest(known, new, k):
    gaps = np.asarray(new)[:, None] - np.asarray(known)
    return np.linalg.norm(gaps, axis=2).argsort(axis=1)[:, :k]


def test_defaults_label_well_and_keep_text_as_typed(flowers):
    _, query = flowers
    result = run("r.csv q.csv --label kind")
    labels = table(result)
    assert list(labels) == COLUMNS
    assert list(labels["id"]) == list(query["id"])
    assert (labels["best_label"] == query["kind"].to_numpy()).mean() > 0.9
    assert result.stderr.count("r.csv: column 'id' is named as an id") == 1


def test_the_classic_recipe_is_the_nearest_row_in_two_components(flowers):
    known, new = (part[list("abcd")].to_numpy() for part in flowers)
    axes = np.linalg.svd(known - known.mean(axis=0))[2][:2].T
    expected = flowers[0]["kind"].to_numpy()[nearest(known @ axes, new @ axes, 1)[:, 0]]
    labels = table(run("r.csv q.csv --label kind --prepare none --space pca --dims 2 --k 1"))
    assert list(labels["best_label"]) == list(expected)


def test_a_target_is_the_mean_of_the_neighbours(flowers):
    reference, query = flowers
    reference.to_csv("r.csv", index=False, sep=";", decimal=",")
    result = table(run(f"r.csv q.csv --target d --ignore kind --k 3 {PLAIN}"))
    neighbors = nearest(reference[list("abc")], query[list("abc")], 3)
    assert list(result) == ["id", "prediction", "lower", "upper", "novelty", "status"]
    np.testing.assert_allclose(result["prediction"], reference["d"].to_numpy()[neighbors].mean(1))


def test_the_way_a_query_is_saved_does_not_change_the_result(flowers):
    clean = run("r.csv q.csv --label kind")
    query = flowers[1].iloc[:, ::-1].rename(columns=str.upper).assign(remarks="geprüft")
    query.to_csv("q.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    flowers[0].to_csv("r.csv", index=False, sep="\t", encoding="utf-16")
    result = run("r.csv q.csv --label kind --encoding utf-16 -o out.tsv")
    assert (result.exit_code, result.stdout) == (0, "")
    written = pd.read_csv("out.tsv", sep="\t", dtype={"id": str, "label": str, "best_label": str})
    pd.testing.assert_frame_equal(written, table(clean))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("r.csv q.csv", "either --label"),
        ("r.csv q.csv --label kind --target d", "either --label"),
        ("r.csv q.csv --label kinds", "r.csv has no column 'kinds'. Did you mean 'kind'?"),
        ("r.csv q.csv --label [bold]", "no column '[bold]'"),
        ("r.csv q.csv --target kind", "r.csv, row 52, column 'kind'"),
        ("r.csv q.csv --label kind --coverage 0.8", "--coverage goes with numbers"),
        ("r.csv q.csv --label kind --ambiguous-below 70", "--ambiguous-below must be"),
        ("r.csv q.csv --label kind --clusters leiden", "no column 'leiden'"),
        ("r.csv q.csv --label kind --group donor", "no column 'donor'"),
        ("r.csv q.csv --label kind --group kind", "--group kind names the answers"),
        ("r.csv q.csv --label kind --explain r.csv", "also an input"),
        ("r.csv q.csv --label kind --explain o.csv -o ./o.csv", "its own file"),
        ("r.csv q.csv --label kind --map a,b", "Add --report"),
        ("absent.csv q.csv --target d --probabilities", "--probabilities goes with classes"),
        ("absent.csv q.csv --target d --adapt", "--adapt goes with classes"),
        ("absent.csv q.csv --target d --coverage 90", "--coverage must be"),
        ("model.nearfold q.csv --k 3", "whose --k was settled"),
        ("model.nearfold q.csv --group donor", "whose --group was settled"),
        ("r.csv absent.csv --label kind", "absent.csv does not exist"),
        ("r.csv other.csv --label kind", "0 of 4 features of r.csv"),
        ("r.csv q.csv --label kind -o q.csv", "also an input"),
        ("absent.csv q.csv --label kind -o out.doc", "must end in"),
        ("r.csv q.csv --label kind --id name", "no column 'name'"),
        ("r.csv q.csv --label kind --k 0", "--k"),
        ("r.csv q.csv --label kind --k 500", "500"),
        ("r.csv q.csv --label kind --space pca --dims 9", "9"),
        ("r.csv q.csv --label kind --space tsne", "tsne"),
        ("absent.csv q.csv --label kind --metric nearby", "nearby"),
        ("r.csv q.csv --label kind --space ridge --penalty -1", "penalty"),
    ],
)
def test_a_wrong_call_exits_with_2_and_says_why(flowers, tmp_path, arguments, message):
    (tmp_path / "other.csv").write_text("x,y\n1,2\n")
    result = run(arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_command_and_the_class_read_a_query_alike(flowers):
    flowers[1].drop(columns="kind").assign(remarks="fine").to_csv("q.csv", index=False)
    expected = Reference().fit("r.csv", label="kind").predict("q.csv")
    assert run("r.csv q.csv --label kind").stdout == expected.to_csv(
        index=False, lineterminator="\n"
    )


def test_the_trust_flags_give_what_the_class_gives(flowers):
    reference, query = flowers
    reference = reference.assign(donor=np.arange(75) % 3)
    reference.iloc[:4, reference.columns.get_loc("kind")] = "?"
    reference.to_csv("r.csv", index=False)
    query.assign(leiden=np.arange(75) // 25).to_csv("q.csv", index=False)
    result = run(
        "r.csv q.csv --label kind --space none --group donor --unlabelled ? --clusters leiden "
        "--adapt --novel-above 0.6 --ambiguous-below 0.9 --probabilities --explain why.csv"
    )
    model = Reference(space="none").fit("r.csv", label="kind", group="donor", unlabelled="?")
    options = {"adapt": True, "novel_above": 0.6, "ambiguous_below": 0.9, "clusters": "leiden"}
    chances = model.predict_proba("q.csv", adapt=True).add_prefix("p_").reset_index(drop=True)
    expected = model.predict("q.csv", **options).join(chances)
    assert list(expected)[7:] == ["cluster_label", "p_007", "p_1.10", "p_[red]x[/blue]"]
    assert result.stdout == expected.to_csv(index=False, lineterminator="\n")
    with naming(flags=True):
        assert model.summary("q.csv", **options) in result.stderr
    why = model.explain("q.csv", adapt=True).to_csv(index=False, lineterminator="\n")
    assert Path("why.csv").read_text() == why


def test_cells_come_back_with_their_own_labels_kept(flowers):
    for name, part in zip("rq", flowers, strict=True):
        cells = anndata.AnnData(part[list("abcd")].set_axis(part["id"].to_numpy(object)))
        cells.obs["kind"] = pd.Categorical(part["kind"] if name == "r" else ["mine"] * 75)
        cells.obs_names = cells.obs_names.astype(object)
        cells.var_names = cells.var_names.astype(object)
        with anndata.settings.override(allow_write_nullable_strings=True):
            cells.write_h5ad(f"{name}.h5ad")
    result = run(f"r.h5ad q.h5ad --label kind -o out.h5ad --k 3 {PLAIN}")
    assert result.exit_code == 0, result.output
    obs = anndata.read_h5ad("out.h5ad").obs
    assert list(obs["kind"]) == ["mine"] * 75
    assert np.mean(obs["nearfold_best_label"].to_numpy() == flowers[1]["kind"].to_numpy()) > 0.9


def test_genes_in_rows_match_symbols_through_their_ids(real_data):
    reference = real_data / "cells/cell_lines_celseq2.h5ad"
    query = real_data / "user_files/genes_in_rows_counts.csv.gz"
    labels = table(run("--label cell_type --transpose", reference, query)).set_index("id")
    truth = pd.read_csv(real_data / "user_files/genes_in_rows_metadata.csv.gz")
    assert np.mean(labels["best_label"][truth.index] == truth["cell_line_demuxlet"]) > 0.95


def test_the_watermelon_table_works_as_it_stands(real_data):
    melons = real_data / "tables/watermelon3.csv"
    result = run("--label 好瓜 --k 1", melons, melons)
    assert list(table(result)["best_label"]) == list(pd.read_csv(melons)["好瓜"])
    assert "Shared features: 8 of the reference's 8." in result.stderr


def test_cell_files_get_a_row_for_each_cell(real_data):
    reference, query = (
        real_data / f"cells/cell_lines_{name}.h5ad" for name in ("celseq2", "dropseq")
    )
    labels = table(run("--label cell_type", reference, query))
    assert list(labels) == COLUMNS
    assert list(labels["id"]) == list(anndata.read_h5ad(query).obs_names)
    assert labels["confidence"].between(0, 1).all()


def test_the_cell_pairs_are_labelled_at_least_as_well_as_by_a_linear_svm(real_data):
    accuracies = []
    for pair in pd.read_csv(real_data / "cells/pairs.csv").itertuples():
        known, new = (
            anndata.read_h5ad(real_data / "cells" / name) for name in (pair.reference, pair.query)
        )
        result, truth = Reference().fit(known, label="cell_type").predict(new), new.obs["cell_type"]
        assert (result["runner_up"] != result["best_label"]).all()
        is_right = result["best_label"].to_numpy() == truth.to_numpy()
        accuracies.append(is_right[truth.isin(known.obs["cell_type"])].mean())
    assert np.mean(accuracies) >= 0.944
