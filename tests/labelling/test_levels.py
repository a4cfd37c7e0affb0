"""Levels of classes, against sums and tables worked out from a plain model's answers."""

import re
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from simulated_cells import study
from typer.testing import CliRunner

import nearfold
from nearfold import InputError, NearfoldWarning, Reference, Report
from nearfold.catalogue import Trust
from nearfold.cli.main import app
from nearfold.labelling.heads import Evidence
from nearfold.runtime import Damage
from nearfold.tables import sizes

LEVELS = ["family", "genus", "species"]
# Siblings overlap, cousins less so, and the two families touch.
TREE = {
    ("F", "a", "a1"): (0, 0),
    ("F", "a", "a2"): (1.5, 0),
    ("F", "b", "b1"): (0, 3.5),
    ("F", "b", "b2"): (1.5, 3.5),
    ("G", "c", "c1"): (5.5, 0),
    ("G", "c", "c2"): (7, 0),
}


def rows(seed, size=40):
    paths = [path for path in TREE for _ in range(size)]
    points = np.random.default_rng(seed).normal([TREE[path] for path in paths])
    return pd.DataFrame(paths, columns=LEVELS).assign(x=points[:, 0], y=points[:, 1])


def fit(known, label=LEVELS, **options):
    return Reference(space="none", k=15, prepare="none").fit(known, label, **options)


def paths_of(reference):
    return set(zip(*reference.model.head.names, strict=True))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture(scope="module")
def model():
    return fit(rows(0))


@pytest.fixture(scope="module")
def plain():
    return fit(rows(0).drop(columns=LEVELS[:2]), "species")


@pytest.fixture(scope="module")
def query():
    new = rows(1)
    new.loc[:2, "x"] = 60
    return new


@pytest.mark.parametrize("threshold", [0.5, 0.7, 0.95])
def test_each_level_sums_its_leaves_and_label_is_the_finest_that_is_sure(
    model, plain, query, threshold
):
    result = model.predict(query, ambiguous_below=threshold)
    usual = plain.predict(query[["x", "y"]], ambiguous_below=threshold)
    pairs = [f"{kind}_{level}" for level in LEVELS for kind in ("label", "confidence")]
    assert list(result) == [*usual, "level", *pairs]
    pd.testing.assert_frame_equal(
        result[list(usual)].drop(columns="label"), usual.drop(columns="label")
    )
    chances, path_of = plain.predict_proba(query[["x", "y"]]), {path[-1]: path for path in TREE}
    for (_, row), (_, odds) in zip(result.iterrows(), chances.iterrows(), strict=True):
        path = path_of[row.best_label]
        label, level = path[0], None
        for at, name in enumerate(LEVELS):
            total = sum(odds[other[-1]] for other in TREE if other[at] == path[at])
            assert row[f"label_{name}"] == path[at]
            assert row[f"confidence_{name}"] == pytest.approx(total)
            label, level = (path[at], name) if total >= threshold else (label, level)
        expected = ("unassigned", None) if row.status == "novel" else (label, level)
        assert (row.label, None if pd.isna(row.level) else row.level) == expected
    assert (np.diff(result[pairs[1::2]].to_numpy()) <= 0).all()
    assert ((result.level == "species") == (result.status == "ok")).all()
    if threshold == 0.7:
        assert set(result.level[result.status != "novel"].fillna("")) == {"", *LEVELS}


def test_the_summary_gives_each_levels_error_rows_and_agreement(model, query):
    result, summary = model.predict(query), model.summary(query)
    held, head = model.model.held_out, model.model.head
    truth = rows(0).iloc[model.model.provenance.origins[held.rows]]
    path_of = {path[-1]: path for path in TREE}
    given = np.array([path_of[name] for name in head.classes[held.decided.astype(int)]])
    for at, level in enumerate(LEVELS):
        assert f"{np.mean(given[:, at] != truth[level]):.1%} in {level!r}" in summary
        assert f"{np.sum(result.level == level)} at {level!r}" in summary
        right = np.sum(result[f"label_{level}"] == query[level])
        assert f"{level!r} in the query: {right / 240:.1%} ({right} best labels of 240" in summary
    assert f"{np.sum(result.level.isna() & (result.status != 'novel'))} at none" in summary


def test_one_name_is_the_plain_case(plain, query):
    listed = fit(rows(0).drop(columns=LEVELS[:2]), ["species"])
    pd.testing.assert_frame_equal(listed.predict(query), plain.predict(query))


def test_numbers_as_labels_are_no_features_and_stay_numbers(model, query):
    numbers = {name: at for names in zip(*TREE, strict=True) for at, name in enumerate(names)}

    def numbered(frame):
        return frame.assign(**{level: frame[level].map(numbers) for level in LEVELS})

    reference = fit(numbered(rows(0)))
    assert "Shared features: 2 of the reference's 2" in reference.summary(numbered(query))
    result, named = reference.predict(numbered(query)), model.predict(query)
    for level in LEVELS:
        assert result[f"label_{level}"].dtype.kind == "i"
        assert (result[f"label_{level}"] == named[f"label_{level}"].map(numbers)).all()


def test_a_name_under_two_parents_is_two_classes(query):
    known, new = (each.replace({"a2": "Other", "c2": "Other"}) for each in (rows(0), query))
    with pytest.warns(NearfoldWarning, match=r"'Other \(a\)', 'Other \(c\)'"):
        reference = fit(known)
    assert {("F", "a", "Other (a)"), ("G", "c", "Other (c)")} < paths_of(reference)
    right = np.sum(reference.predict(new).best_label.str.split().str[0] == new.species)
    assert f"({right} best labels of 240" in reference.summary(new).splitlines()[-1]


def test_a_few_rows_that_break_the_tree_are_moved(model, query):
    known = rows(0)
    known.loc[0, "genus"], known.loc[200, "family"] = "b", "F"
    with pytest.warns(NearfoldWarning, match="1 of its rows under an unusual parent"):
        reference = fit(known)
    pd.testing.assert_frame_equal(reference.predict(query), model.predict(query))


def test_blanks_are_filled_where_the_tree_allows_and_otherwise_left_out():
    known = rows(0)
    known.loc[known.family == "G", ["genus", "species"]] = None
    known.loc[:2, "species"] = "Unknown"
    known.loc[3, "genus"] = known.loc[4, "family"] = None
    known.loc[5, ["family", "genus"]] = known.loc[6, LEVELS] = None
    reference = fit(known)
    assert paths_of(reference) == {*list(TREE)[:4], ("G", "G", "G")}
    assert "Left out: 4 rows with no 'species', or with 'Unknown'" in reference.summary()


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        (LEVELS[::-1], {}, "give 'genus' before 'species'"),
        (["genus", "family", "species"], {}, "give 'family' before 'genus'"),
        (["genus", "Genus"], {}, "each once"),
        ([], {}, "takes the name of a column"),
        (["order", "species"], {}, "no column 'order'"),
        (["empty", "species"], {}, "'empty' of the reference has no labels"),
        (LEVELS, {"group": "family"}, "names the answers"),
    ],
)
def test_what_is_no_list_of_levels_is_refused(label, options, message):
    with pytest.raises(InputError, match=message):
        fit(rows(0).assign(empty=None), label, **options)


def test_compare_takes_one_level():
    with pytest.raises(InputError, match="one level"):
        nearfold.compare(rows(0), label=LEVELS)


def test_doubt_of_a_type_falls_mostly_on_its_relatives(model, plain):
    head = model.model.head
    votes = 1.0 * (head.classes == "a1")[None]
    evidence = Evidence(votes, votes, np.array([0.6]))
    ours, usual = (x.model.head.answer(evidence, np.zeros(1), Trust()) for x in (model, plain))
    assert ours.confidence == pytest.approx(0.6) == usual.confidence
    odds = pd.Series(ours.probabilities[0], head.classes)
    assert odds.sum() == pytest.approx(1)
    assert odds.a2 > odds.b1 > odds.c1
    assert odds.a1 + odds.a2 == pytest.approx(ours.by_level[0, 1])
    assert usual.probabilities[0, np.isin(head.classes, ["a1", "a2"])].sum() < 0.7
    assert head.columns(ours)["label"] == ["a"]


def test_a_model_whose_tree_is_amiss_is_damaged(model):
    head = model.model.head
    for ancestors in ({}, head.ancestors | {"genus": head.classes[:2]}):
        with pytest.raises(Damage):
            replace(head, ancestors=ancestors).check()


def test_files_models_chunks_and_pages(model, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows(0).to_csv("known.csv", index=False)
    query.to_csv("new.csv", index=False)
    flags = [part for level in LEVELS for part in ("--label", level)]
    choices = "--space", "none", "--k", 15, "--prepare", "none"
    assert run("fit", "known.csv", *flags, *choices, "-o", "m.nearfold").exit_code == 0
    extras = "--probabilities", "--clusters", "genus", "--explain", "why.csv", "--report", "r.html"
    whole = run("label", "known.csv", "new.csv", *flags, *choices, *extras, "-o", "a.csv")
    assert whole.exit_code == 0, whole.output
    assert (
        "Rows by the finest level" in (tmp_path / "r.html").read_text("utf-8").split("<footer>")[0]
    )
    expected = model.predict(query).fillna({"level": np.nan})
    pd.testing.assert_frame_equal(pd.read_csv("a.csv")[list(expected)], expected, check_dtype=False)

    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 37)
    parts = run("label", "m.nearfold", "new.csv", *flags, *extras[:3], "-o", "b.parquet")
    assert parts.output.split("Status:")[1] == whole.output.split("Status:")[1]
    texts = (each.astype("string") for each in (pd.read_parquet("b.parquet"), pd.read_csv("a.csv")))
    pd.testing.assert_frame_equal(*(each.filter(regex="label|level") for each in texts))
    refused = run("label", "m.nearfold", "new.csv", "--label", "genus")
    assert refused.exit_code == 2
    assert "'family', 'genus', 'species'" in refused.output


def test_cells_get_levels_in_obs(tmp_path):
    known, new = (study([40] * 4, seed) for seed in (0, 1))
    known.obs["lineage"] = np.where(known.obs.kind < 2, "T", "B")
    reference = Reference().fit(known, ["lineage", "kind"])
    reference.save(tmp_path / "m.nearfold")
    new.write_h5ad(tmp_path / "new.h5ad")
    outcome = run(
        "label", tmp_path / "m.nearfold", tmp_path / "new.h5ad", "-o", tmp_path / "o.h5ad"
    )
    assert outcome.exit_code == 0, outcome.output
    for obs in (anndata.read_h5ad(tmp_path / "o.h5ad").obs, reference.annotate(new).obs):
        assert np.mean(obs.nearfold_label_lineage == np.where(obs.kind < 2, "T", "B")) == 1
        assert np.mean(obs.nearfold_level == "kind") > 0.9


def test_own_labels_are_compared_at_the_level_that_has_their_names(model, query):
    right = np.sum(model.predict(query).label_genus == query.genus)
    summary = model.summary(query[["x", "y"]].assign(species=query.genus))
    assert f"those of 'genus': {right / 240:.1%} ({right} best labels of 240" in summary


@pytest.mark.parametrize("is_coarser", [True, False])
def test_coarser_or_finer_labels_are_compared_through_a_table(plain, query, is_coarser, tmp_path):
    # The few names that match would say that all is well, or that nothing is.
    reference = (
        plain if is_coarser else fit(rows(0)[["x", "y"]].assign(species=rows(0).genus), "species")
    )
    own = query.genus.replace("c", "c1") if is_coarser else query.species.replace("c1", "c")
    new = query[["x", "y"]].assign(species=own)
    result, summary = reference.predict(new), reference.summary(new)
    table = pd.crosstab(own, result.best_label.where(result.status != "novel"))
    count = table.max(axis=0 if is_coarser else 1).sum()
    assert f"({count} of {table.sum().sum()} rows that are not novel, if each " in summary
    assert "where the reference has the class" not in summary
    for label, counts in table.iterrows():
        size = np.sum(own == label)
        assert f"  {label!r} ({size}): {counts.max() / size:.0%} {counts.idxmax()!r}" in summary
    Report(reference, new).save(tmp_path / "r.html")
    assert re.search(
        'id="agreement">.*through a table.*<br>', (tmp_path / "r.html").read_text("utf-8")
    )


def test_a_class_that_the_reference_lacks_leaves_the_agreement_by_name(query):
    known = rows(0).drop(columns=LEVELS[:2])
    summary = fit(known[known.species != "a2"], "species").summary(query)
    assert "best labels of 200, where the reference has the class" in summary
    assert "the reference lacks: 'a2'" in summary
