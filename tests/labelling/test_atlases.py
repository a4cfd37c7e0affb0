"""References that are too large to hold, or have too many classes for one vote."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import nearfold
from nearfold import Reference
from nearfold.catalogue import Columns
from nearfold.labelling import fitting, passes
from nearfold.labelling.cells import branch, branching
from nearfold.labelling.reservoir import Quota, draw_sample, salts_of
from nearfold.tables import ReadOptions, RowSource, sizes

N_GENES, LEVELS = 600, ["family", "kind"]


def cells(counts, seed):
    """So many of each kind. Five kinds make a family, and both have markers."""
    genes, rng = np.random.default_rng(0), np.random.default_rng(seed)
    kinds = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    rates = np.tile(genes.lognormal(-1.5, 1, N_GENES), (len(counts), 1))
    for kind, own in enumerate(rates):
        own[20 * (kind // 5) : 20 * (kind // 5) + 20] += 3
        own[200 + 10 * kind : 210 + 10 * kind] += 3
    names = {"family": [f"F{at // 5}" for at in kinds], "kind": [f"K{at}" for at in kinds]}
    obs = pd.DataFrame(names, [f"cell{at}" for at in range(len(kinds))])
    var = pd.DataFrame(index=[f"G{at}" for at in range(N_GENES)])
    return anndata.AnnData(sparse.csr_matrix(rng.poisson(rates[kinds]), dtype=np.float32), obs, var)


@pytest.fixture(scope="module")
def atlas():
    data = cells([900, 400, 12], 1)
    data.obs.loc[data.obs_names[data.obs["kind"] == "K0"][:300], "kind"] = "unknown"
    return data


def test_a_sample_is_even_keeps_rare_types_and_says_whence_it_came(atlas):
    reference = Reference(voters=312).fit(atlas, "kind")
    head, facts = reference.model.head, reference.model.provenance
    assert dict(zip(head.classes, head.sizes, strict=True)) == {"K0": 150, "K1": 150, "K2": 12}
    assert_array_equal(atlas.obs_names[facts.origins], facts.ids)
    summary = reference.summary()
    assert "1,012 rows, 3 classes" in summary
    assert "Voters: a sample of 312." in summary
    assert "Left out: 300 rows" in summary
    assert "voters held out" in summary
    assert "commonest class of the voters: 51.9% wrong" in summary


@pytest.mark.parametrize("answer", ["label", "target"])
@pytest.mark.parametrize("voters", [40, 100])
def test_rows_without_an_answer_take_no_voters_place(answer, voters):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=1000), "y": rng.choice(["NA", "unknown"], 1000)})
    frame.loc[:74, "y"] = (frame["x"][:75] > 0).astype(int).astype(str)
    facts = Reference(voters=voters, k=3).fit(frame, **{answer: "y"}).model.provenance
    assert (len(facts.ids), facts.n_left_out) == (min(voters, 75), 925)
    assert facts.left_out_as.tolist() == ["NA", "unknown"]


@pytest.mark.parametrize("answer", ["label", "target"])
def test_copies_of_a_row_are_drawn_one_by_one(answer, monkeypatch, tmp_path):
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 100)
    monkeypatch.setattr("nearfold.tables.read.sheets.DECIDING_VALUES", 1)
    frame = pd.DataFrame({"x": np.arange(3000) % 10, "y": np.arange(3000) % 2})
    frame.to_parquet(path := tmp_path / "r.parquet")
    origins = Reference(voters=500, k=3).fit(path, **{answer: "y"}).model.provenance.origins
    # 50 of each are expected, give or take 6.
    assert_allclose(np.bincount(origins % 10, minlength=10), 50, atol=20)


def test_cells_are_sampled_as_cells_whichever_come_first(monkeypatch, tmp_path):
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 100)
    monkeypatch.setattr("nearfold.tables.read.sheets.DECIDING_VALUES", 1)
    data = cells([100, 900, 12], 1)
    frame = pd.DataFrame(data.X.toarray(), data.obs_names, data.var_names)
    frame = frame.assign(kind=data.obs["kind"]).sort_values("kind")
    # So deep that they have no zeros, and alone would pass for measurements.
    frame.iloc[:100, :-1] += 1
    frame.to_parquet(path := tmp_path / "r.parquet")
    head = Reference(voters=112).fit(path, "kind").model.head
    assert dict(zip(head.classes, head.sizes, strict=True)) == {"K0": 50, "K1": 50, "K2": 12}


def test_every_cell_counts_in_its_profile(atlas):
    model = Reference(voters=100).fit(atlas, "kind").model
    roots = np.cbrt(atlas[:, model.projection.features.names].X.toarray().astype(np.float64))
    roots /= np.linalg.norm(roots, axis=1, keepdims=True)
    for code, name in enumerate(model.head.classes):
        own = roots[atlas.obs["kind"] == name]
        assert_allclose(model.sketch.means[code], own.mean(axis=0), atol=1e-5)
        assert_allclose(model.sketch.mean_squares[code], (own**2).mean(axis=0), atol=1e-5)


@pytest.mark.parametrize(
    "layout", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_matrix.toarray]
)
def test_order_chunks_and_layout_do_not_change_the_model(atlas, layout, monkeypatch, tmp_path):
    monkeypatch.setattr(passes, "_CELLS", passes._CELLS._replace(most=100_000, least=0))
    whole = Reference().fit(atlas, "kind").model
    assert len(whole.head.answers) < 300
    other = atlas[np.argsort(atlas.obs["kind"].to_numpy(str), kind="stable")].copy()
    other.X = layout(other.X)
    other.write_h5ad(tmp_path / "sorted.h5ad")
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 170)
    streamed = Reference().fit(tmp_path / "sorted.h5ad", "kind").model
    assert_array_equal(streamed.provenance.ids, whole.provenance.ids)
    assert_array_equal(streamed.sketch.means, whole.sketch.means)
    assert_array_equal(streamed.positions, whole.positions)


def test_the_case_of_a_name_does_not_change_the_sample():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(99, 2)), columns=["a", "b"])
    first, second = (
        Reference(voters=30, k=3).fit(x.assign(y=np.arange(99) % 2), "y").model.provenance.origins
        for x in (frame, frame.rename(columns=str.upper))
    )
    assert sorted(first) == sorted(second)


def test_copies_of_a_cell_do_not_crowd_out_other_cells(atlas):
    few = atlas[atlas.obs["kind"] == "K1"][:60]
    copies = anndata.concat([few] * 10 + [atlas[atlas.obs["kind"] == "K2"]], index_unique="-")
    ids = Reference(voters=112).fit(copies, "kind").model.provenance.ids
    assert len({name.split("-")[0] for name in ids}) == len(ids) == 72


@pytest.mark.parametrize("seed", range(4))
def test_a_table_is_sampled_alike_in_any_chunks(seed, monkeypatch, tmp_path):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.normal(size=400).round(1), "soil": rng.choice(list("pqrstu"), 400)}
    kinds = rng.choice(["a", "b", "c"], 400, p=[0.7, 0.29, 0.01])
    frame = pd.DataFrame(columns | {"kind": kinds, "id": [f"plot{at}" for at in range(400)]})
    quota, drawn = Quota(60, is_even=bool(seed % 2), fewest=3), []
    for size in (400, 23):
        monkeypatch.setattr(sizes, "_CHUNK_ROWS", size)
        monkeypatch.setattr("nearfold.tables.read.sheets.DECIDING_VALUES", 1)
        (frame := frame.sample(frac=1, random_state=seed)).to_parquet(
            path := tmp_path / "r.parquet"
        )
        source = RowSource(path, None, "kind", ReadOptions.of(id="id"))
        sample = draw_sample(
            source, quota, salts_of(source.first.feature_names), Columns(label="kind")
        )
        assert_array_equal(frame["id"].iloc[sample.origins], sample.table.ids)
        assert sample.multiples.sum() == pytest.approx(400)
        drawn.append(sorted(sample.table.ids))
    assert drawn[0] == drawn[1]
    assert 58 <= len(drawn[0]) <= 63
    counts = sample.table.column("kind").value_counts()
    assert counts["c"] >= min(3, np.sum(kinds == "c"))
    assert (counts["a"] == counts["b"]) == quota.is_even


def test_rows_that_differ_only_in_their_labels_are_drawn_alike_in_any_order():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.integers(4, size=600), "kind": rng.choice(["a", "b"], 600)})
    frame.index = [f"plot{at}" for at in range(600)]
    sources = [RowSource(frame.sample(frac=1, random_state=x), None, "kind") for x in range(4)]
    for most in range(100, 106):
        how = Quota(most), salts_of(["x"]), Columns(label="kind")
        assert len({frozenset(draw_sample(x, *how).table.ids) for x in sources}) == 1


def test_a_reference_without_answers_keeps_every_row(atlas, monkeypatch):
    monkeypatch.setattr(passes, "_CELLS", passes._CELLS._replace(most=100_000, least=0))
    assert len(Reference().fit(atlas).model.provenance.ids) == len(atlas)


@pytest.fixture(scope="module")
def fit_branched():
    def fit(data, label, **choices):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(fitting, "MOST_UNBRANCHED", 10)
            patch.setattr(branching, "_MOST_LEAVES", 5)
            patch.setattr(branching, "_FEWEST_LEAVES", 3)
            patch.setattr(branch, "_GENES", 150)
            return Reference(**choices).fit(data, label)

    return fit


@pytest.fixture(scope="module")
def branched(fit_branched):
    """Four families of five kinds, and one of one."""
    return fit_branched(cells([30] * 21, 2), LEVELS, voters=500)


@pytest.fixture(scope="module")
def query():
    return cells([10] * 21, 3)


def families_of(model):
    return sorted(
        sorted({int(x[1:]) // 5 for x in model.head.classes[b.classes]}) for b in model.branches
    )


def test_levels_or_else_the_cells_give_the_branches(branched, fit_branched):
    assert families_of(branched.model) == [[0], [1], [2], [3], [4]]
    assert families_of(fit_branched(cells([20] * 20, 2), "kind").model) == [[0], [1], [2], [3]]
    assert "Branches: 5." in branched.summary()


@pytest.mark.parametrize("adapt", [True, False])
def test_branched_answers_are_right_and_add_up(branched, query, adapt):
    result, chances = (
        branched.predict(query, adapt=adapt),
        branched.predict_proba(query, adapt=adapt),
    )
    assert np.mean(result["label"] == query.obs["kind"].astype(object)) > 0.95
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(chances.idxmax(axis=1), result["best_label"])
    assert_allclose(chances.max(axis=1), result["confidence"])
    assert (result["runner_up"] != result["best_label"]).all()
    families = np.array([f"F{int(name[1:]) // 5}" for name in chances])
    is_kin = result["label_family"].to_numpy(str)[:, None] == families
    assert_allclose(result["confidence_family"], (chances * is_kin).sum(axis=1))


def test_a_new_family_is_novel_among_branches(branched):
    new = cells([10] * 26, 4)
    is_novel = branched.predict(new)["status"] == "novel"
    assert is_novel[new.obs["kind"] == "K25"].mean() >= 0.8
    assert is_novel[new.obs["family"].isin(["F0", "F1", "F2", "F3"])].mean() < 0.05


@pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")
def test_no_branch_vouches_for_another_tissue(branched):
    other = cells([10] * 21, 4)
    other.var_names = np.random.default_rng(0).permutation(other.var_names)
    assert set(branched.predict(other)["status"]) == {"novel"}


def test_a_branch_names_its_voters_and_markers(branched, query):
    few = query[query.obs["kind"] == "K7"]
    votes, nearest = branched.explain(few), branched.neighbors(few, 1)
    assert_allclose(votes.groupby("id")["share"].sum(), 1)
    assert np.mean(votes["voter_label"] == "K7") > 0.9
    assert_array_equal(nearest["neighbor"], votes.groupby("id", sort=False)["voter"].first())
    named = votes["features"].str.extractall(r"G(\d+) \(high\)")[0].astype(int)
    assert np.mean(named.between(270, 279) | named.between(20, 39)) > 0.9


def test_a_branched_model_serves_fewer_genes_a_file_and_a_report(branched, query, tmp_path):
    branched.save(tmp_path / "m.nearfold")
    opened, half = nearfold.load(tmp_path / "m.nearfold"), query[:, ::2]
    pd.testing.assert_frame_equal(result := opened.predict(half), branched.predict(half))
    assert np.mean(result["best_label"] == query.obs["kind"].astype(object)) > 0.9
    nearfold.Report(opened, query).save(tmp_path / "r.html")
    assert "G275" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_branch_that_a_panel_misses_gives_its_family_alone(branched, query):
    model = branched.model
    (blind,) = (x for x in model.branches if "K0" in model.head.classes[x.classes])
    panel = query[:, np.delete(model.projection.features.names, blind.genes)]
    result = branched.predict(panel)[query.obs["family"] == "F0"]
    assert (result["confidence"] <= 0.2).all()
    assert not result["label"].str.startswith("K").any()
