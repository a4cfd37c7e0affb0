"""The table of clusters, against the types and markers that the data were made with."""

import tracemalloc
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from simulated_cells import N_MARKERS, study
from typer.testing import CliRunner

from nearfold import InputError, Reference
from nearfold.cli.main import app
from nearfold.labelling.clusters import grouping
from nearfold.tables import sizes

pytestmark = pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")


@pytest.fixture(scope="module")
def atlas():
    return Reference().fit(study([80, 80, 80], 0), "kind")


def types_marked(markers):
    return {int(gene[1:]) // N_MARKERS for gene in markers.split("; ")}


def blobs(counts, seed):
    """Kind t is high in feature t, except for kind 3, which is low in it."""
    kinds = np.repeat(np.arange(len(counts)), counts)
    centres = np.diag([12, 12, 12, -12, 12, 12])[kinds]
    values = centres + np.random.default_rng(seed).normal(size=centres.shape)
    return pd.DataFrame(values, columns=list("abcdef")).assign(kind=kinds)


@pytest.fixture(scope="module")
def known():
    return Reference(space="none", prepare="none", k=5).fit(blobs([80, 80], 0), "kind")


def run(arguments, status=0):
    result = CliRunner().invoke(app, ["label", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_each_row_is_a_count_of_the_predictions(atlas):
    query = study([90, 90, 90, 30], 1)
    leiden = np.repeat(["10", "2", "1", "1"], [90, 90, 90, 30]).astype(object)
    leiden[90:110], leiden[:3] = "10", None
    query.obs["leiden"] = leiden
    rows, table = atlas.predict(query, clusters="leiden"), atlas.clusters(query, "leiden")
    assert table["cluster"].tolist() == ["1", "2", "10"]
    for row in table.itertuples():
        own = rows[leiden == row.cluster]
        assert (row.size, {row.label}) == (len(own), set(own["cluster_label"]))
        assert row.label_share == pytest.approx(np.mean(own["label"] == row.label))
        assert row.novel_share == pytest.approx(np.mean(own["status"] == "novel"))
    assert table["runner_up"][2] == 1
    assert table["partly_novel"].tolist() == [True, False, False]
    assert types_marked(table["novel_markers"][0]) == {3}
    assert table["novel_markers"][1:].tolist() == ["", ""]
    assert types_marked(table["markers"][1]) == {1}


@pytest.mark.parametrize("new", [[], [40], [25, 60], [50, 20, 35]])
def test_each_new_type_is_one_group(atlas, new):
    query = study([100, 100, 100, *new], 2)
    table, rows = atlas.clusters(query), atlas.predict(query, find_clusters=True)
    assert dict(zip(table["cluster"], table["size"], strict=True)) == dict(
        rows["cluster"].value_counts()
    )
    groups = table[table["cluster"].str.startswith("novel_")]
    assert groups["cluster"].tolist() == [f"novel_{at + 1}" for at in range(len(new))]
    for group, kind in zip(groups.itertuples(), 3 + np.argsort(new)[::-1], strict=True):
        assert set(query.obs["kind"][rows["cluster"] == group.cluster]) == {kind}
        assert group.size > 0.8 * new[kind - 3]
        assert (group.label, types_marked(group.markers)) == ("unassigned", {kind})


def test_the_tails_of_known_types_are_no_group(atlas):
    query = study([300, 300, 300], 3)
    limit = atlas.predict(query, adapt=False)["novelty"].quantile(0.96)
    table = atlas.clusters(query, adapt=False, novel_above=limit)
    assert set(table["cluster"]) == {"0", "1", "2", "unassigned"}
    assert table.iloc[-1][["size", "markers"]].tolist() == [36, ""]


def test_markers_are_symbols_and_include_genes_that_the_reference_lacks():
    known, query = study([80, 80, 80], 0), study([80, 80, 80, 30], 1)
    symbols = query.var_names
    known.var_names = query.var_names = [f"ENSG{at:011}" for at in range(query.n_vars)]
    query.var["gene_symbols"] = symbols
    reference = Reference().fit(known[:, np.arange(known.n_vars) // N_MARKERS != 3], "kind")
    for values in (query.X, np.log1p(query.X.multiply(1e4 / query.X.sum(axis=1)).tocsr())):
        query.X = sparse.csr_matrix(values)
        assert types_marked(reference.clusters(query, "kind")["markers"][3]) == {3}


@pytest.mark.parametrize("counts", [[0, 60], [0, 0, 0, 0, 60]])
def test_one_cluster_alone_is_compared_with_the_reference(atlas, known, counts):
    (markers,) = atlas.clusters(study(counts, 4), "kind")["markers"]
    assert types_marked(markers) == {len(counts) - 1}
    (markers,) = known.clusters(blobs(counts, 4), "kind")["markers"]
    assert f"{'abcdef'[len(counts) - 1]} (high)" in markers.split("; ")[:2]


def test_a_table_has_groups_with_high_and_low_features_and_strays(known):
    query, rng = blobs([100, 100, 20, 40], 1), np.random.default_rng(1)
    strays = pd.DataFrame(rng.normal(0, 40, (15, 6)), columns=list("abcdef")).assign(kind=9)
    query = pd.concat([query, strays], ignore_index=True)
    found = known.predict(query, find_clusters=True)["cluster"]
    for kind, name in ((3, "novel_1"), (2, "novel_2"), (9, "unassigned")):
        assert set(found[query["kind"] == kind]) == {name}
    markers = known.clusters(query[:-15]).set_index("cluster")["markers"]
    assert markers["novel_1"].startswith("d (low)")
    assert markers["novel_2"].startswith("c (high)")


def test_with_levels_a_cluster_counts_the_rows_that_fell_back():
    rows = blobs([60, 120], 0)
    rows["name"] = np.where(rows.pop("kind") == 0, "B", ["CD4", "CD8"] * 90)
    rows["family"] = rows["name"].where(rows["name"] == "B", "T")
    reference = Reference(space="none", prepare="none", k=9).fit(rows, ["family", "name"])
    query, options = blobs([30, 60], 1), {"novel_above": 9}
    best = reference.predict(query, **options)["best_label"][30:].value_counts(normalize=True)
    row = reference.clusters(query, "kind", **options).iloc[1]
    assert [row["label"], row["runner_up"]] == best.index.tolist()
    assert row["label_share"] == pytest.approx(best.iloc[0])
    sizes = reference.clusters(query, **options).set_index("cluster")["size"]
    assert sizes["T"] > 30
    assert sizes.to_dict() == reference.predict(query, **options)["label"].value_counts().to_dict()


def test_a_group_does_not_take_the_name_of_a_class():
    rows = blobs([50, 50], 0).replace({"kind": {0: "novel_1", 1: "old"}})
    table = Reference(space="none", prepare="none").fit(rows, "kind").clusters(blobs([30] * 3, 1))
    assert table.set_index("cluster")["markers"]["novel_2"].startswith("c (high)")


@pytest.mark.parametrize("flags", ["", "--clusters kind"])
def test_neither_chunks_nor_order_matter(atlas, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(grouping, "_SAMPLED", 60)
    query = study([70, 70, 70, 50, 35], 5)
    atlas.save("r.nearfold")
    results = []
    for order in (np.arange(len(query)), np.random.default_rng(0).permutation(len(query))):
        query[order].copy().write_h5ad("q.h5ad")
        run(f"r.nearfold q.h5ad --cluster-table t.csv -o o.csv {flags}")
        results.append((Path("t.csv").read_text(), pd.read_csv("o.csv", index_col=0).iloc[:, -1]))
        monkeypatch.setattr(sizes, "_CHUNK_ROWS", 40)
    (table, rows), (chunked, shuffled) = results
    assert table == chunked
    assert rows.to_dict() == shuffled.to_dict()
    assert rows.name == ("cluster_label" if flags else "cluster")
    assert flags or "novel_2" in table


def test_memory_does_not_grow_with_the_query(known, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 1_000)
    monkeypatch.setattr(grouping, "_SAMPLED", 200)
    monkeypatch.setattr("nearfold.tables.write.destination._BYTES_IN_MEMORY", 1)
    known.save("r.nearfold")
    peaks = []
    for count in (1_000, 1_000, 8_000):
        blobs([count] * 4, 1).to_parquet("q.parquet", row_group_size=1_000)
        tracemalloc.start()
        run("r.nearfold q.parquet --cluster-table t.csv -o o.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert pd.read_csv("t.csv").set_index("cluster")["size"]["novel_2"] > 7_900
    # Keeping the features of the extra rows would take 1.3 MB.
    assert peaks[2] < peaks[1] + 500_000


def test_the_file_is_an_output_like_any_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blobs([40, 40], 0).to_csv("r.csv", index=False)
    blobs([20, 20], 1).assign(site=["007"] * 20 + ["=A1"] * 20).to_csv("q.csv", index=False)
    for flags, words in (
        ("--label kind --cluster-table q.csv", "input"),
        ("--label kind --cluster-table t.csv -o t.csv", "its own file"),
        ("--label kind --cluster-table t.h5ad", ".csv"),
        ("--label kind --cluster-table t.csv --clusters site --find-clusters", "Drop it"),
        ("--target kind --cluster-table t.csv", "--cluster-table goes with classes"),
    ):
        assert words in " ".join(run(f"r.csv q.csv {flags}", 2).stderr.split())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["q.csv", "r.csv"]
    run("r.csv q.csv --label kind --space none --clusters site --cluster-table t.xlsx")
    assert pd.read_excel("t.xlsx", dtype=object)["cluster"].tolist() == ["007", "=A1"]


def test_numbers_have_no_clusters():
    reference = Reference(space="none").fit(blobs([30, 30], 0), target="a")
    with pytest.raises(InputError, match="clusters goes with classes"):
        reference.clusters(blobs([5, 5], 1))


def test_platelets_are_a_group_with_their_own_genes(real_data):
    reference = Reference().fit(real_data / "cells" / "pbmc_zheng_sorted.h5ad", "cell_type")
    query = anndata.read_h5ad(real_data / "cells" / "pbmc3k.h5ad")
    is_platelet = query.obs["cell_type"] == "Platelet"
    found = reference.predict(query, find_clusters=True)["cluster"]
    name = found[is_platelet].mode()[0]
    assert name.startswith("novel_")
    assert is_platelet[found == name].all()
    for markers in (
        reference.clusters(query).set_index("cluster")["markers"][name],
        reference.clusters(query[is_platelet], "cell_type")["markers"][0],
    ):
        genes = markers.split("; ")
        assert {"PPBP", "PF4"} <= set(genes[:5])
        assert not [gene for gene in genes if gene.startswith(("RPL", "RPS", "MT-", "ACT", "TMSB"))]
