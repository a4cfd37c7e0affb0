"""The label page: its figures against independent answers, and its behaviour in a browser."""

import hashlib
import re
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from typer.testing import CliRunner

from nearfold import InputError, NearfoldWarning, Reference, Report, __version__, load
from nearfold.cli.main import app

PLAIN = {"space": "none", "prepare": "none", "k": 5, "weights": "uniform", "balance": False}
FEATURES = ["f0", "f1", "f2", "f3"]


@pytest.fixture(scope="module")
def case(blobs, tmp_path_factory):
    """The query's first row is far from everything, and its second between two classes."""
    known, new = blobs(150, ["b", "c", "a"]), blobs(30, ["b", "c", "a"], seed=1)
    new.loc[new.index[:2], FEATURES] = [[-9, -9, -9, 20], [2, 2, 0, 0]]
    reference = Reference(**PLAIN).fit(known, label="kind")
    path = tmp_path_factory.mktemp("label") / "report.html"
    Report(reference, new, ambiguous_below=0.9).save(path)
    return known, new, reference, path


def test_a_click_shows_the_nearest_rows(case, visit, point_at, data_of):
    known, new, _, path = case
    page, data = visit(path), data_of(path)
    distances = cdist(new[FEATURES], known[FEATURES])
    for switch, view, row in zip(["Space used", "PCA"], data["maps"], [7, 1], strict=True):
        page.get_by_role("button", name=switch).click()
        hover, position = point_at(page, *(axis[row] for axis in view["query"]))
        assert hover.startswith(new.index[row])
        page.mouse.click(*position)
        page.get_by_role("heading", name=f"Row {new.index[row]}").wait_for()

        nearest = np.argsort(distances[row])[:5]
        lines = page.locator("#neighbours tbody tr").all_inner_texts()
        ids, labels, lengths, shares = zip(*map(str.split, lines), strict=True)
        assert list(ids) == list(known.index[nearest])
        assert list(labels) == list(known["kind"].iloc[nearest])
        np.testing.assert_allclose(np.float64(lengths), distances[row, nearest], rtol=5e-3)
        assert set(shares) == {"20%"}
        shapes = page.evaluate("document.getElementById('map').layout.shapes")
        ends = [(shape["x1"], shape["y1"]) for shape in shapes if shape["type"] == "line"]
        places = dict(zip(data["reference"]["ids"], np.transpose(view["reference"]), strict=True))
        np.testing.assert_array_equal(ends, [places[id] for id in ids])
        assert page.locator("#features .chip").count() > 0

    # A zoom outlasts a change of colours, and can be undone.
    across = "() => document.getElementById('map').layout.xaxis.range"
    whole = page.evaluate(across)
    page.mouse.down()
    page.mouse.move(position[0] + 90, position[1] + 60, steps=2)
    page.mouse.up()
    page.get_by_role("button", name="Novelty").click()
    assert np.ptp(page.evaluate(across)) < np.ptp(whole) / 2
    page.get_by_role("button", name="Zoom out").click()
    np.testing.assert_allclose(page.evaluate(across), whole, atol=np.ptp(whole) / 100)


def test_the_first_screen_has_the_verdict_and_the_table_can_be_searched(case, visit):
    _, new, reference, path = case
    page = visit(path)
    result = reference.predict(new, ambiguous_below=0.9)
    counts = result["status"].value_counts()[["ok", "ambiguous", "novel"]]
    assert page.locator(".tile b").all_inner_texts()[:3] == [str(count) for count in counts]
    box = page.locator("#map").bounding_box()
    assert box["y"] + box["height"] < 768
    assert page.locator(".plot").count() == page.locator(".js-plotly-plot").count() == 7

    page.get_by_role("button", name="Confidence").click()
    colors = page.evaluate("document.getElementById('map').data[1].marker.color")
    np.testing.assert_allclose(colors, result["confidence"][result["status"] == "ok"], atol=1e-3)

    page.fill("#search", "NOVEL")
    listed = page.locator("#unsure tbody button")
    assert set(listed.all_inner_texts()) == set(result["id"][result["status"] == "novel"])
    page.fill("#search", "s1r0")
    listed.click()
    assert page.locator("#why .answer").inner_text() == "unassigned novel"

    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")


def test_the_charts_agree_with_the_summary_and_the_data(case, data_of):
    known, new, reference, path = case
    data = data_of(path)
    charts = {id: chart["data"] for id, chart in data["charts"].items()}
    error = float(re.search(r"error rate: ([\d.]+)%", reference.summary(new))[1]) / 100
    marked = data["charts"]["error-by-k"]["layout"]["shapes"][0]["x0"]
    assert charts["error-by-k"][0]["hovertext"][marked].startswith("k = 5:")
    assert charts["error-by-k"][0]["y"][marked] == pytest.approx(error, abs=6e-4)
    assert charts["threshold"][1]["y"][0] == pytest.approx(error, abs=6e-4)

    result = reference.predict(new).query("status != 'novel'")
    aside = [np.mean(result["confidence"] < at) for at in charts["threshold"][0]["x"]]
    np.testing.assert_allclose(charts["threshold"][0]["y"], aside, atol=1e-3)

    counts = np.array([[int(text or 0) for text in row] for row in charts["confusion"][0]["text"]])
    assert counts.sum(axis=1).tolist() == [50, 50, 50]
    assert 1 - np.trace(counts) / len(known) == pytest.approx(error, abs=6e-4)
    leaders = re.findall(r'<td class="listing">(\w+)', path.read_text(encoding="utf-8"))
    assert leaders == ["f2", "f0", "f1"]


def test_a_distinct_class_would_be_noticed_and_a_twin_would_not(blobs, data_of, tmp_path):
    known = blobs(400, ["far", "other", "twin", "twin"])
    known.loc[known["kind"] == "far", "f0"] += 20
    known.iloc[3::8, -1] = "twin's twin"
    Report(Reference(**PLAIN).fit(known, label="kind"), known[:20]).save(tmp_path / "r.html")
    novel, _, passed = data_of(tmp_path / "r.html")["charts"]["noticing"]["data"]
    assert novel["x"][0] == 1
    assert passed["x"][3] > 0.8


def test_the_command_maps_by_obsm_and_ends_with_its_origin(blobs, data_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known, new = blobs(60, ["b", "c", "a"]), blobs(9, ["b", "c", "a"], seed=1)
    known.iloc[4, -1] = ""
    umap = np.random.default_rng(2).normal(size=(60, 2))
    for frame, name, obsm in ((known, "r.h5ad", {"X_umap": umap}), (new, "q.h5ad", None)):
        frame = frame.astype({"kind": object}).set_axis(frame.index.astype(object))
        names = pd.DataFrame(index=pd.Index(FEATURES, dtype=object))
        anndata.AnnData(frame[FEATURES].to_numpy(), frame[["kind"]], names, obsm=obsm).write(name)
    command = "label r.h5ad q.h5ad --label kind --space none --prepare none --k 3 --weights uniform"
    arguments = [*command.split(), "--report", "r.html", "--map", "obsm/X_umap"]
    monkeypatch.setattr(sys, "argv", ["anywhere/nearfold", *arguments])
    assert CliRunner().invoke(app, arguments).exit_code == 0

    distances = cdist(new[FEATURES], known[FEATURES])
    distances[:, 4] = np.inf
    placed = umap[np.argsort(distances, axis=1)[:, :3]].mean(axis=1)
    view = data_of(tmp_path / "r.html")["maps"][0]
    np.testing.assert_allclose(np.transpose(view["query"]), placed, atol=2e-3)
    ending = (tmp_path / "r.html").read_text(encoding="utf-8").split("<footer>")[1]
    digest = hashlib.sha256((tmp_path / "q.h5ad").read_bytes()).hexdigest()
    for words in (f"nearfold {' '.join(arguments)}", digest, __version__, "3 (as given)"):
        assert words in ending.split("</footer>")[0]

    for flags, words in (
        ("--report x.html --map obsm/X_tsne", "It has 'obsm/X_umap'"),
        ("--map obsm/X_umap", "Add --report"),
        ("--report x.pdf", "must end in .html"),
    ):
        refused = CliRunner().invoke(app, [*command.split(), *flags.split()])
        assert (refused.exit_code, words in refused.output) == (2, True)
    assert not (tmp_path / "x.html").exists()


def test_two_columns_serve_as_a_map(case, data_of, tmp_path):
    known, new, reference, _ = case
    Report(reference, new, map="f3,f0").save(tmp_path / "r.html")
    across, up = data_of(tmp_path / "r.html")["maps"][0]["reference"]
    np.testing.assert_allclose(np.sort([across, up]).T, np.sort(known[["f3", "f0"]], 0), atol=1e-3)
    with pytest.raises(InputError, match="map='X,Y'"):
        Report(reference, new, map="umap")


def test_numbers_are_drawn_against_what_was_observed(blobs, visit, data_of, tmp_path):
    known, new = (blobs(80, ["a", "b"], seed).drop(columns="kind") for seed in (0, 1))
    reference = Reference(space="pca", k=4).fit(known, target="f0")
    Report(reference, new).save(tmp_path / "r.html")
    result = reference.predict(new).set_index("id")
    band, *_, query = data_of(tmp_path / "r.html")["charts"]["predicted"]["data"]
    np.testing.assert_allclose([query["x"], query["y"]], [result["prediction"], new["f0"]], 1e-3)
    ends = np.transpose([band["y"][0::3], band["y"][1::3]])
    np.testing.assert_allclose(ends, result[["lower", "upper"]], 2e-3)

    page = visit(tmp_path / "r.html")
    page.click("#least-sure")
    row = page.locator("#why h3").inner_text().removeprefix("Row ")
    values = page.locator("#neighbours td:nth-child(2)").all_inner_texts()
    voters = reference.explain(new).set_index("id").loc[row]
    np.testing.assert_allclose(np.float64(values), voters["voter_value"], 1e-3)


@pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")
@pytest.mark.parametrize("answer", ["label", "target"])
@pytest.mark.parametrize(
    "known",
    [
        {"x": [1.0], "y": [1]},
        {"x": [1.0, 2], "y": [1, 2]},
        {"x": [1.0, 2, 4], "z": [3, 1, 7], "y": [1, 1, 1]},
        {"x": [5.0] * 6, "z": [0.0] * 6, "w": [1.0] * 6, "y": [1, 2, 3] * 2},
        {"x": [1, np.nan, 3, 4, 5, 7], "z": list("uvwuvw"), "y": [1, 2, 3] * 2},
    ],
)
def test_tiny_references_have_pages_too(known, answer, data_of, tmp_path):
    known = pd.DataFrame(known)
    Report(Reference().fit(known, **{answer: "y"}), known[:1]).save(tmp_path / "r.html")
    for view in data_of(tmp_path / "r.html")["maps"]:
        assert np.isfinite(np.float64(view["query"])).tolist() == [[True], [True]]


def test_warnings_reach_the_first_screen(case, tmp_path):
    _, new, reference, _ = case
    with pytest.warns(NearfoldWarning):
        Report(reference, new[FEATURES] + 50).save(tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    header = html.split("<header>")[1].split("</header>")[0]
    assert "None of the 30 rows is labelled" in header
    assert "Most of the query is novel" in header


def test_a_million_rows_are_thinned_to_fit_and_keep_a_rare_class(data_of, tmp_path):
    def rows(count, seed):
        frame = pd.DataFrame(
            np.random.default_rng(seed).normal(size=(count, 2)), columns=["x", "y"]
        )
        frame.loc[:19, "y"] = 30 + frame["y"][:20] / 10
        return frame

    known = rows(80_000, 0)
    known["kind"] = np.where(known["y"] > 20, "rare", np.where(known["x"] > 0, "right", "left"))
    known.index = [f"{'a long name ' * 7}{row}" for row in known.index]
    reference = Reference(**PLAIN | {"k": 9}).fit(known, label="kind")
    Report(reference, rows(1_000_000, 1)).save(path := tmp_path / "r.html")
    assert path.stat().st_size < 15_000_000
    assert "of the query's 1,000,000 rows" in path.read_text(encoding="utf-8")
    data = data_of(path)
    assert data["levels"][1]["name"] == "rare"
    assert data["reference"]["values"][: data["reference"]["n_drawn"]].count(1) == 20
    assert data["query"]["values"].count(1) == 20


def test_agreement_with_the_querys_own_labels_stands_beside_the_expected_error(case, tmp_path):
    _, new, reference, _ = case
    new = new.assign(kind="a")
    Report(reference, new).save(tmp_path / "r.html")
    body = (tmp_path / "r.html").read_text(encoding="utf-8").split("<footer>")[0]
    assert f"({reference.predict(new)['best_label'].eq('a').sum()} best labels of 30," in body


def test_numbers_show_their_own_intervals_and_what_is_novel(blobs, visit, data_of, tmp_path):
    known, new = (blobs(80, ["a", "b"], seed).drop(columns="kind") for seed in (0, 1))
    new.iloc[3, 1:], new.iloc[5, 1] = 500, np.nan
    reference = Reference(space="none", k=4).fit(known, target="f0")
    Report(reference, new).save(path := tmp_path / "r.html")
    result, drawn = reference.predict(new), data_of(path)["query"]
    assert drawn["status"] == result["status"].tolist()
    for name in ("lower", "upper", "novelty"):
        np.testing.assert_allclose(drawn[name], result[name], 1e-3)
    page = visit(path)
    bars, ranked = page.evaluate("byId('intervals').data[0].y"), result.sort_values("prediction")
    np.testing.assert_allclose([bars[0::3], bars[1::3]], ranked[["lower", "upper"]].T, 2e-3)
    counts = result["status"].value_counts()[["ok", "novel"]]
    assert page.locator(".tile b").all_inner_texts()[:2] == [str(count) for count in counts]
    page.click("#least-sure")
    assert page.locator("#why h3").inner_text() == "Row s1r3"
    assert page.locator("#why .status").inner_text() == "novel"


@pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")
@pytest.mark.parametrize("space", ["auto", "none", "pca"])
@pytest.mark.parametrize("adapt", [False, True])
@pytest.mark.parametrize("prepare", ["expression", "standardize"])
def test_a_loaded_model_explains_a_query_that_lacks_features(
    prepare, adapt, space, data_of, tmp_path
):
    random, kinds = np.random.default_rng(0), np.arange(240) % 3
    rates = 0.5 + 6 * (np.arange(30) % 3 == kinds[:, None])
    rows = pd.DataFrame(random.poisson(rates)).add_prefix("g").assign(kind=kinds)
    Reference(prepare=prepare, space=space).fit(rows[:120], label="kind").save(
        tmp_path / "m.nearfold"
    )
    reference, new = load(tmp_path / "m.nearfold"), rows.iloc[120:, :20]
    Report(reference, new, adapt=adapt).save(tmp_path / "r.html")
    data, result = data_of(tmp_path / "r.html"), reference.predict(new, adapt=adapt)
    drawn, why = data["query"], reference.explain(new, adapt=adapt)
    assert len(data["charts"].keys() - {"importance"}) == 5
    # Shuffling one feature of this table changes no answer, so none has any importance.
    assert ("importance" in data["charts"]) == (prepare == "expression")
    assert (drawn["values"], drawn["status"]) == (
        list(result["best_label"]),
        list(result["status"]),
    )
    assert list(map("; ".join, drawn["features"])) == list(why.groupby(level=0)["features"].first())
    shares = why.pivot_table("share", "id", "voter_label", "sum", sort=False).loc[result["id"]]
    for votes, (_, expected) in zip(drawn["votes"], shares.iterrows(), strict=True):
        assert dict(votes) == pytest.approx(expected.dropna().to_dict(), abs=1e-3)
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert ("simulated from the model" in html) == (prepare == "expression")
    with pytest.raises(InputError, match="holds no column of numbers 'x'"):
        Report(reference, new, map="g0,x" if prepare == "standardize" else "x,g0")


def test_an_ignored_column_is_in_no_page_unless_it_is_the_map(case, data_of, tmp_path):
    known, new = (
        rows.assign(email=[f"{id}@example.org" for id in rows.index], x=7654.0, y=rows["f0"])
        for rows in case[:2]
    )
    known.to_csv(tmp_path / "known.csv", sep=";", decimal=",", index=False)
    ignored = {"ignore": ["email", "x", "y"]}
    reference = Reference(**PLAIN).fit(tmp_path / "known.csv", label="kind", **ignored)
    Report(reference, new, **ignored).save(path := tmp_path / "r.html")
    assert "@example.org" not in path.read_text(encoding="utf-8")
    assert tmp_path.name not in path.read_text(encoding="utf-8")
    assert "7654.0" not in str(data_of(path))

    Report(reference, new, map="x,y", **ignored).save(path)
    data = data_of(path)
    across, up = np.array(data["maps"][0]["reference"])
    assert set(across) == {7654}
    # Only the rows of class "b" are high in this column.
    high = known["y"][known["kind"] == "b"]
    np.testing.assert_allclose(
        np.sort(up[np.equal(data["reference"]["values"], 1)]), np.sort(high), 1e-3
    )


def test_of_thousands_of_classes_the_largest_are_charted(data_of, tmp_path):
    random, kinds = np.random.default_rng(0), np.r_[np.arange(6_000) % 2_000, [1_234] * 9]
    values = random.normal(size=(2_000, 8))[kinds] + random.normal(size=(len(kinds), 8)) / 20
    known = pd.DataFrame(values).add_prefix("f").assign(kind=kinds)
    Report(Reference(**PLAIN).fit(known, label="kind"), known[:50]).save(
        path := tmp_path / "r.html"
    )
    for chart, count in (("confusion", 50), ("noticing", 10)):
        names = data_of(path)["charts"][chart]["layout"]["yaxis"]["ticktext"]
        assert (len(names), "1234" in names) == (count, True)
    assert "Each of the 10 largest classes" in path.read_text(encoding="utf-8")
