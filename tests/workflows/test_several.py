"""Several references, against the types that their rows were made with."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from simulated_cells import study
from typer.testing import CliRunner

import nearfold
from nearfold import InputError, NearfoldWarning, Reference
from nearfold.cli.main import app
from nearfold.tables import sizes

pytestmark = pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")

QUICK = {"space": "none", "k": 5}


def cells(names, seed, **platform):
    """Fifty cells of each type that has a name."""
    data = study([50 * (name is not None) for name in names], seed, **platform)
    data.obs["name"] = np.array(names, object)[data.obs["kind"]]
    return data


def rows(names, seed, **levels):
    """Thirty rows of each kind that has a name. Kind t is high in feature t."""
    kinds = np.repeat(np.arange(len(names)), [30 * (name is not None) for name in names])
    values = 12 * np.eye(6)[kinds] + np.random.default_rng(seed).normal(size=(len(kinds), 6))
    labels = {column: np.array(x, object)[kinds] for column, x in {"name": names, **levels}.items()}
    return pd.DataFrame(values, columns=list("abcdef")).assign(**labels)


def lines_of(reference):
    return reference.class_table()[["name", "label", "relation", "rows"]].to_numpy().tolist()


def run(arguments, status=0):
    result = CliRunner().invoke(app, arguments.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.stderr.split())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows(["B", "T"], 0, family=["lymph", "lymph"]).to_csv("one.csv", index=False)
    later = rows(["b cell", "t cell", "mono"], 1, family=["ly", "ly", "myeloid"])
    later.to_csv("two.csv", index=False)
    return tmp_path


def test_classes_are_the_same_finer_coarser_or_new_whatever_the_platform():
    first = cells(["B", "CD4", "CD8", "mono", "mono"], 0)
    later = cells(["Bcell", "T", "T", "CD14", "CD16", "NK"], 1, distortion=0.4, depth=2)
    reference = Reference().fit([first[:, :-30], later[:, ::-1]], "name")
    assert lines_of(reference) == [
        ["Bcell", "B", "same", 50],
        ["CD14", "mono", "finer", 50],
        ["CD16", "mono", "finer", 50],
        ["NK", "NK", "new", 50],
        ["T", "CD4", "coarser", 50],
        ["T", "CD8", "coarser", 50],
    ]
    query = cells(["B", "CD4", "CD8", "mono", "mono", "NK"], 2, distortion=0.4)
    assert np.mean(reference.predict(query)["label"] == query.obs["name"]) > 0.95
    assert "370" in reference.summary()
    assert "keep each 'reference' whole" in reference.summary()


def test_a_coarse_class_keeps_its_rare_parts():
    first = rows(["B", "CD4", "CD8", "Treg"], 0)[:100]
    later = pd.concat(
        [rows(["b", "T", "T", "T"], 1)[:97], rows([None, "T", "T"], 2), rows([None, "T"], 3)]
    )
    assert lines_of(Reference(**QUICK).fit([first, later.reset_index(drop=True)], "name")) == [
        ["T", "CD4", "coarser", 90],
        ["T", "CD8", "coarser", 60],
        ["T", "Treg", "coarser", 7],
        ["b", "B", "same", 30],
    ]


def test_one_name_on_two_types_is_two_classes():
    both = {"old": rows([0, 1], 0), "new": rows([1, None, 0], 1)}
    assert lines_of(Reference(**QUICK).fit(both, "name")) == [
        [0, "0 (new)", "new", 30],
        [1, 0, "same", 30],
    ]


def test_a_third_reference_meets_the_classes_of_the_second():
    parts = [rows(["A", "B"], 0), rows(["a1", None, "C"], 1), rows([None, "b2", "c2"], 2)]
    table = Reference(**QUICK).fit(parts, "name").class_table()
    assert dict(zip(table["name"], table["label"], strict=True)) == {
        **{"a1": "A", "C": "C"},
        **{"b2": "B", "c2": "C"},
    }


def test_a_class_map_overrules_the_data():
    parts = [rows(["B", "CD4", "CD8"], 0), rows(["naive B", "T", "T", "NK"], 1)]
    given = {"naive B": "naive B", "nk": "CD8", "T": ["CD4", "CD8"]}
    assert lines_of(Reference(**QUICK).fit(parts, "name", class_map=given)) == [
        ["NK", "CD8", "given", 30],
        ["T", "CD4", "given", 30],
        ["T", "CD8", "given", 30],
        ["naive B", "naive B", "given", 30],
    ]
    for wrong, words in (({"B": "x"}, "no class of a later"), ({"T": ["CD4", "x"]}, "divides 'T'")):
        with pytest.raises(InputError, match=words):
            Reference(**QUICK).fit(parts, "name", class_map=wrong)


@pytest.mark.parametrize(
    "text",
    [
        "mono,M\n",
        "mono,M,\n",
        '"","from","to"\n"1","mono","M"\n',
        "from to\n1 mono M\n2 mono M\n",
        "from,to\nmono,M\n",
        "name\tlabel\nmono\tM\nb cell\t\n",
    ],
)
def test_a_class_map_may_have_a_header(folder, text):
    Path("map.csv").write_text(text)
    run("fit one.csv two.csv --label name --ignore family --class-map map.csv --k 5 -o m.nearfold")
    assert nearfold.load("m.nearfold").class_table()["label"].tolist() == ["B", "M", "T"]


def test_new_classes_join_the_tree_where_their_relatives_are():
    first = rows(["B", "T", "mono"], 0, family=["lymph", "lymph", "myeloid"])
    names = ["b", "t", None, "NK", "DC", "fibro"]
    later = rows(names, 1, family=["ly", "ly", None, "ly", "Myeloid", "stroma"])
    query = rows(["B", "T", "mono", "NK", "DC", "fibro"], 2)
    for second, families in (
        (later, ["lymph", "myeloid", "stroma"]),
        (later.drop(columns="family"), ["NK", "DC", "fibro"]),
    ):
        result = Reference(**QUICK).fit([first, second], ["family", "name"]).predict(query)
        assert result["label_name"].tolist() == query["name"].tolist()
        assert result["label_family"][::30].tolist() == ["lymph", "lymph", "myeloid", *families]


def test_the_command_gives_what_python_does_from_a_model_and_in_chunks(folder, monkeypatch):
    query = rows(["B", "T", "mono", "odd"], 2).drop(columns="name")
    query.to_parquet("query.parquet", row_group_size=25)
    reference = Reference(**QUICK).fit(["one.csv", folder / "two.csv"], ["family", "name"])
    expected = reference.predict(query, find_clusters=True).drop(columns="id")
    assert expected["cluster"][::30].tolist() == ["B", "T", "mono", "novel_1"]
    assert folder.name not in nearfold.Report(reference, query)._repr_html_()

    said = run("fit one.csv two.csv --label family --label name --space none --k 5 -o m.nearfold")
    assert "'b cell' of two.csv: the same as 'B' (30)." in said
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 25)
    run("label m.nearfold query.parquet --cluster-table t.csv --report r.html -o out.parquet")
    found = pd.read_parquet("out.parquet").drop(columns="id")
    pd.testing.assert_frame_equal(found.fillna(""), expected.fillna(""), check_dtype=False)
    pd.testing.assert_frame_equal(
        nearfold.load("m.nearfold").class_table(), reference.class_table()
    )
    assert "two.csv" in Path("r.html").read_text(encoding="utf-8")


def test_numbers_are_pooled_on_the_features_that_all_have():
    first, later = rows([1.0, 2.0], 0), rows([None, 2.0, 3.0], 1).drop(columns="f")
    with pytest.warns(NearfoldWarning, match="only the 5 features"):
        reference = Reference(**QUICK).fit([first, later], target="name")
    query = rows([1.0, 2.0, 3.0], 2)
    np.testing.assert_allclose(reference.predict(query)["prediction"], query["name"].astype(float))


def test_groups_are_references_or_their_donors_unless_turned_off():
    parts = [rows(["B", "T"], seed).assign(donor=np.arange(60) % 2) for seed in (0, 1)]
    for group, words in ((None, "2 folds that keep"), ("donor", "4 folds"), ("none", "5 folds,")):
        ignore = None if group == "donor" else "donor"
        assert words in Reference(**QUICK).fit(parts, "name", group=group, ignore=ignore).summary()


def test_embeddings_made_apart_are_refused():
    parts = [cells(["B", "T"], seed) for seed in (0, 1)]
    for part in parts:
        part.obsm["X_pca"] = nearfold.PCA(5).fit_transform(part.X.toarray())
    with pytest.raises(InputError, match="computed separately"):
        Reference().fit(parts, "name", use="obsm/X_pca")


def test_mistakes_are_explained_and_no_input_is_overwritten(folder):
    Path("map.nearfold").write_text("mono,M\n")
    Path("wide.csv").write_text("a,b,c\nd,e,f\n")
    rows(["B"], 0).drop(columns="name").to_csv("bare.csv", index=False)
    for arguments, words in (
        ("one.csv --label name --class-map wide.csv", "several references"),
        ("one.csv two.csv --label name --class-map wide.csv", "two columns"),
        ("one.csv two.csv --label name --class-map none.csv", "does not exist"),
        ("one.csv two.csv --target a --class-map map.nearfold", "goes with --label"),
        ("one.csv bare.csv --label name", "bare.csv has no column 'name'"),
        ("bare.csv one.csv --label family --label name", "bare.csv has no column"),
    ):
        assert words in run(f"fit {arguments} -o m.nearfold", 2)
    assert "input" in run(
        "fit one.csv two.csv --label name --class-map map.nearfold -o map.nearfold", 2
    )
    assert Path("map.nearfold").read_text() == "mono,M\n"


def test_two_studies_of_blood_are_matched_as_their_authors_would(real_data):
    first, later, query = (
        anndata.read_h5ad(real_data / "cells" / f"{name}.h5ad")
        for name in ("pbmc_10x_3pv1", "pbmc3k", "pbmc_10x_5p")
    )
    reference = Reference().fit([first, later], "cell_type")
    assert reference.class_table().groupby("name")["label"].agg(set).to_dict() == {
        **{"B": {"B"}, "CD4 T": {"T_CD4"}, "CD8 T": {"T_CD8"}, "DC": {"DC"}, "NK": {"NK"}},
        **{"Monocyte": {"Mono_CD14", "Mono_CD16"}, "Platelet": {"MK"}},
    }
    assert np.mean(reference.predict(query)["best_label"] == query.obs["cell_type"]) > 0.9
