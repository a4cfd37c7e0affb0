"""A reader at work on a page: its lead, search, names, focus and keyboard."""

import itertools

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from nearfold import Reference, Report, embed
from nearfold.tables import sizes
from nearfold.views import name_places

PLAIN = {"space": "none", "prepare": "none", "k": 5, "weights": "uniform", "balance": False}
RANGES = "['xaxis', 'yaxis'].map((axis) => byId('map').layout[axis].range)"
IS_FOCUS_SEEN = """(() => {
  const { top, bottom } = document.activeElement.getBoundingClientRect();
  return top >= 0 && bottom <= innerHeight;
})()"""


def typed(kinds, seed):
    """Types 0 to 32 are in three families, and any later one is in a family of its own."""
    centres = np.random.default_rng(0).normal(size=(34, 8)) * 3
    families = np.array(["north", "south", "west", "lost"])[kinds // 11]
    noise = np.random.default_rng(seed).normal(size=(len(kinds), 8)) / 3
    frame = pd.DataFrame(centres[kinds] + 12 * np.eye(8)[kinds // 11] + noise).add_prefix("f")
    return frame.assign(family=families, kind=[f"type {kind}" for kind in kinds])


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """The query has a type that the reference lacks, ten wrong labels, and too many rows."""
    known, new = typed(np.arange(264) % 33, 1), typed(np.r_[np.arange(200) % 33, [33] * 30], 2)
    new.loc[:9, "kind"] = "type 10"
    reference = Reference(**PLAIN).fit(known, label=["family", "kind"])
    path = tmp_path_factory.mktemp("exploring") / "report.html"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nearfold.report.votes._MOST_ROWS", 150)
        Report(reference, new).save(path)
    return new, reference, path


def assert_apart(names):
    boxes = names.evaluate_all("(all) => all.map((name) => name.getBoundingClientRect().toJSON())")
    for a, b in itertools.combinations(boxes, 2):
        gaps = a["left"] - b["right"], b["left"] - a["right"], a["top"] - b["bottom"]
        assert max(*gaps, b["top"] - a["bottom"]) > -2


def test_the_label_page_on_a_phone(case, visit, data_of):
    new, reference, path = case
    page, data, result = visit(path, width=400), data_of(path), reference.predict(new)
    assert page.evaluate("document.documentElement.scrollWidth") == 400

    # It leads with what was measured on the query, and with what the reference lacks.
    assert page.locator("h1").inner_text().startswith("95% of the best labels agree")
    assert "type 33 (30 rows). All of those" in page.locator("#lacking").inner_text()
    assert page.locator(".tile").last.inner_text().startswith("5% error on the query")

    # The map is a UMAP, in the level that has a colour for each class.
    assert page.locator(".switch [aria-pressed=true]").all_inner_texts() == ["UMAP", "family"]
    names = page.locator("#map .annotation-text")
    assert sorted(names.all_text_contents()) == ["north", "novel_1", "south", "west"]
    page.get_by_role("button", name="kind", exact=True).click()
    assert names.count() > 20
    assert_apart(names)
    page.locator("#legend").get_by_role("button", name="type 20").click()
    assert names.all_text_contents() == ["type 20"]
    layers = page.evaluate("byId('map').data.filter(({ x }) => x.length).map((x) => x.marker)")
    assert (set(layers[-1]["color"]), layers[-1]["opacity"]) == ({data["levels"][20]["color"]}, 1)
    assert set(layers[0]["color"]) == {"#e1e4e8"}

    # The search is beside the map, puts the very name first, and finds rows that are not drawn.
    box = page.locator("#search")
    assert 0 < page.locator("#map").bounding_box()["y"] - box.bounding_box()["y"] < 200
    undrawn = data["undrawn"]["ids"][-1]
    assert len({*data["query"]["ids"], *data["undrawn"]["ids"]}) == 230
    for name in "12", undrawn:
        box.fill(name)
        assert page.locator("#matches b").first.inner_text() == name
        box.press("Enter")
        assert page.evaluate("document.activeElement.textContent") == f"Row {name}"
        assert page.evaluate(IS_FOCUS_SEEN)
        row = result[result["id"] == int(name)].iloc[0]
        assert page.locator("#why .answer").inner_text() == f"{row['label']} {row['status']}"
        page.keyboard.press("Escape")
        assert page.locator("#why").is_hidden()
        assert page.evaluate("document.activeElement.id") == "search"

    # From the far end of the page, the focus comes into view, and goes back.
    box.fill("")
    page.locator("#unsure button").first.press("Enter")
    assert page.evaluate(f"byId('why').contains(document.activeElement) && {IS_FOCUS_SEEN}")
    page.keyboard.press("Escape")
    assert page.evaluate(f"byId('unsure').contains(document.activeElement) && {IS_FOCUS_SEEN}")

    whole = np.array(page.evaluate(RANGES))
    for key in "+", "ArrowRight":
        page.locator("#map").press(key)
    near = np.array(page.evaluate(RANGES))
    np.testing.assert_allclose(np.ptp(near, axis=1), np.ptp(whole, axis=1) / 1.4, 0.02)
    assert near[0].mean() > whole[0].mean() + np.ptp(near[0]) / 10
    page.locator("#map").press("0")
    np.testing.assert_allclose(page.evaluate(RANGES), whole, atol=np.ptp(whole) / 100)

    clusters = reference.clusters(new).set_index("cluster")
    listed = [line.split("\t") for line in page.locator("#clusters tbody tr").all_inner_texts()]
    sizes = {cells[0].removesuffix(" novel"): int(cells[1]) for cells in listed}
    assert (sizes, listed[0][0]) == (clusters["size"].to_dict(), "novel_1 novel")
    ranked = reference.importance().loc[lambda shares: shares > 0]
    assert page.locator("#importance .ytick").all_text_contents() == list(ranked.index)


def test_many_types_take_shades_of_their_familys_colour(case, data_of):
    families, kinds = (each["levels"] for each in data_of(case[2])["colorings"][:2])
    rgb = [[list(bytes.fromhex(x["color"][1:])) for x in each] for each in (kinds, families)]
    assert len({(x["color"], x["symbol"]) for x in kinds}) == 33
    # Black and white change neither which of the three parts is largest, nor which is least.
    np.testing.assert_array_equal(np.argsort(rgb[0]), np.repeat(np.argsort(rgb[1]), 11, axis=0))


def test_a_class_in_two_parts_is_not_named_on_the_class_between_them():
    centres = np.repeat([[-9, 0], [0, 0], [9, 0]], [100, 300, 101], axis=0)
    points = centres + np.random.default_rng(0).normal(size=centres.shape)
    codes = (centres[:, 0] != 0).astype(int)
    names = np.array(name_places(points, codes, np.ones(len(codes))))
    assert names[:, 0].tolist() == [0, 1]
    assert np.round(np.abs(names[:, 1]) / 9).tolist() == [0, 1]


def test_a_long_cloud_in_three_dimensions_is_named_turned_and_mirrored(visit, tmp_path):
    random = np.random.default_rng(0)
    places = np.r_[random.normal(size=(10, 3)), [[24, 0, 1], [0, 9, -1], [-24, -3, 0]]]
    towns = [f"Town {at}" for at in range(13)]
    matrix = pd.DataFrame(cdist(places, places), towns, towns)
    result = embed(matrix, distances=True, dims=3, report=tmp_path / "r.html")
    page = visit(tmp_path / "r.html", width=900)
    names = page.locator("#map .annotation-text")
    names.first.wait_for()
    assert sorted(names.all_text_contents()) == sorted(towns)
    assert_apart(names)

    # It keeps its proportions, in a box that fits.
    box = page.evaluate("byId('map').layout.scene.aspectratio")
    sides, spans = np.array([box[x] for x in "xyz"]), np.ptp(result.iloc[:, 1:].to_numpy(), axis=0)
    np.testing.assert_allclose(sides / sides[0], spans / spans[0], 1e-2)
    assert np.linalg.norm(sides) < 2

    eye = "(({ x, y, z }) => [Math.atan2(y, x), z])(byId('map').layout.scene.camera.eye)"
    before = page.evaluate(eye)
    page.locator("#map").press("ArrowRight")
    np.testing.assert_allclose(np.subtract(page.evaluate(eye), before), [np.pi / 12, 0], atol=1e-6)

    page.get_by_role("button", name="1 × 2").click()
    across, mirror = page.evaluate("byId('map').data[0].x"), page.get_by_text("left to right")
    assert mirror.get_attribute("aria-pressed") == "false"
    mirror.click()
    assert mirror.get_attribute("aria-pressed") == "true"
    assert page.evaluate("byId('map').data[0].x") == [-x for x in across]
    assert "dim1 grows to the left, dim2 grows up" in names.all_text_contents()


def test_the_querys_own_coordinates_serve_as_a_map(blobs, data_of, tmp_path, monkeypatch):
    known, new = blobs(60, ["b", "c", "a"]), blobs(40, ["b", "c", "a"], seed=1).drop(columns="kind")
    own = np.random.default_rng(2).normal(size=(40, 2))
    obs, var = (pd.DataFrame(index=axis.astype(object)) for axis in new.axes)
    anndata.AnnData(new.to_numpy(), obs, var, obsm={"X_umap": own}).write(tmp_path / "q.h5ad")
    monkeypatch.setattr(sizes, "_CHUNK_ROWS", 15)
    monkeypatch.setattr("nearfold.report.votes._MOST_ROWS", 25)
    reference = Reference(**PLAIN).fit(known, label="kind")
    for name, places in ("obsm/X_umap", own), ("query:f3,f0", new[["f3", "f0"]].to_numpy()):
        Report(reference, tmp_path / "q.h5ad", map=name).save(tmp_path / "r.html")
        data = data_of(tmp_path / "r.html")
        view, rows = data["maps"][0], new.index.get_indexer(data["query"]["ids"])
        assert (view["reference"], len(rows)) == ([[], []], 25)
        np.testing.assert_allclose(np.transpose(view["query"]), places[rows], atol=1e-3)


def test_rows_that_a_saved_model_placed_have_a_page(blobs, data_of, tmp_path):
    known, new = (blobs(60, ["b", "c", "a"], seed) for seed in (0, 1))
    model, page = tmp_path / "m.nearfold", tmp_path / "r.html"
    embed(known, "umap", label="kind", save=model)
    placed = embed(new.assign(email="secret@x.org"), model=model, label="kind", report=page)
    data, html = data_of(page), page.read_text(encoding="utf-8")
    np.testing.assert_allclose(np.transpose(data["axes"]), placed[["dim1", "dim2"]], 1e-3)
    kinds = data["colorings"][0]
    assert [kinds["levels"][at]["name"] for at in kinds["values"]] == list(new["kind"])
    assert ("by a saved UMAP" in html, "secret@" in html) == (True, False)
