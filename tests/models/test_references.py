"""A `Reference` is fitted once, and its file holds the fit and nothing else."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from recorded import fit, plants, query_for
from simulated_cells import study
from version_2 import FITS, answer

import nearfold as nf
from nearfold.labelling import TableModel, fitting, heads, selection, spaces, table_model
from nearfold.models.archive import read_archive
from nearfold.prepare import Features, Measurements

pytestmark = pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.nearfold"


def contents(path):
    """All the text in a file, however it is stored."""
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist())).replace(b"\0", b"").decode("latin-1")


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_reference_gives_the_same_digits(name, path):
    model, query = fit(name, FITS), query_for(name)
    model.save(path)
    loaded = nf.load(path)
    pd.testing.assert_frame_equal(answer(name, loaded), answer(name, model), check_exact=True)
    for call in ["transform", "neighbors", *["explain"] * (name != "no-answers")]:
        found, expected = (getattr(each, call)(query) for each in (loaded, model))
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert repr(loaded) == repr(model)
    assert set(loaded.summary().splitlines()) <= set(model.summary().splitlines())


@pytest.mark.parametrize("name", [name for name in FITS if name != "no-answers"])
def test_loading_and_predicting_fit_nothing_and_match_names_once(name, path, monkeypatch):
    fit(name, FITS).save(path)
    for owner, fitter in [
        (fitting, "read_examples"),
        (selection, "fit_space"),
        (spaces, "fit_method"),
        (spaces, "solve_ridge"),
        (table_model, "validate"),
        (heads, "fit_weights"),
        (heads.NumberHead, "calibrated"),
        (TableModel, "_with_gaps"),
        (Measurements, "fit"),
        (nf.PCA, "fit"),
    ]:
        monkeypatch.setattr(owner, fitter, None)
    matched, match = [], Features._match
    monkeypatch.setattr(Features, "_match", lambda *given: matched.append(1) or match(*given))
    model, query = nf.load(path), query_for(name)
    for rows in (query, query[:1], query[2:]):
        model.predict(rows)
    assert len(matched) == 1


def test_a_query_that_lacks_features_has_its_model_derived_once(monkeypatch):
    model, query = fit("classes", FITS), query_for("classes").drop(columns="a")
    expected = model.predict(query)
    monkeypatch.setattr(TableModel, "_derive", None)
    pd.testing.assert_frame_equal(model.predict(query[query.columns[::-1]]), expected)


@pytest.mark.parametrize("columns", [["a", "c"], ["a", "b", "c", "soil"]])
def test_later_changes_to_a_frame_do_not_reach_its_model(columns):
    table, query = plants(slice(60))[[*columns, "worth"]].copy(), plants(slice(60, None))
    table["id"] = np.arange(60)
    expected = nf.Reference(space="none").fit(table.copy(), target="worth").explain(query)
    model = nf.Reference(space="none").fit(table, target="worth")
    for name in table:
        values = table[name].to_numpy()
        values.flags.writeable = True
        values[:] = 0
    pd.testing.assert_frame_equal(model.explain(query), expected)


@pytest.mark.parametrize("space", ["auto", "pca"])
def test_a_model_of_cells_holds_none_of_their_values(space, path):
    sizes = []
    for n_cells in (150, 450):
        cells = study([n_cells] * 3, 0)
        cells.obs["donor_name"] = "Ada Lovelace"
        nf.Reference(space=space, dims=10 if space == "pca" else None).fit(cells, "kind").save(path)
        sizes.append(path.stat().st_size)
        assert max(array.size for array in read_archive(path)[2].values()) < cells.X.nnz / 3
    assert sizes[1] - sizes[0] < 400 * 900
    assert not any(word in contents(path) for word in ("Lovelace", "donor_name"))


@pytest.mark.parametrize("reading", [{"features": ["a", "c"]}, {"ignore": "salary,soil"}, {}])
@pytest.mark.parametrize("n_rows", [40, 160])
@pytest.mark.parametrize("form", ["first", "last", "frame"])
def test_a_model_holds_no_column_that_was_not_used_and_no_folder(reading, n_rows, form, path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "c"]).assign(
        y=["p", "q"] * (n_rows // 2), soil=["peat", "chalk"] * (n_rows // 2), salary=31415.926
    )
    table.insert(5 * (form == "last"), "email", [f"user{at}@example.org" for at in range(n_rows)])
    (folder := path.parent / "private-folder").mkdir()
    table.to_csv(folder / "t.csv", index=False)
    model = nf.Reference(k=1, space="none")
    model.fit(table if form == "frame" else folder / "t.csv", label="y", **reading).save(path)
    words = ["email", "example.org", "private-folder"]
    words += ["salary", "soil", "peat", np.float64(31415.926).tobytes().decode("latin-1")] * len(
        reading
    )
    assert [word for word in words if word in contents(path)] == []
    assert list(nf.load(path).explain(table[:3])["voter"]) == [1, 2, 3]


@pytest.mark.parametrize(
    ("column", "reading"), [("email", {"id": "email"}), ("sample_id", {}), ("ID", {}), ("", {})]
)
def test_ids_that_were_named_or_are_called_so_are_kept(column, reading, path):
    table = plants(slice(60))[["a", "c", "kind"]]
    table.to_csv(file := path.with_suffix(".csv"), index_label=column)
    nf.Reference(k=1, space="none").fit(file, label="kind", **reading).save(path)
    assert list(nf.load(path).explain(table[:1])["voter"]) == ["plant0"]
