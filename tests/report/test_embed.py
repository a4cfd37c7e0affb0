"""The pages of embed and compare."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_swiss_roll
from sklearn.decomposition import PCA as ForeignPCA
from typer.testing import CliRunner

from nearfold import ITML, PCA, ClassicalMDS, InputError, Isomap, Report
from nearfold.cli.main import app

NO_WEBGL = """const own = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
  return kind === "2d" ? own.call(this, kind, ...rest) : null;
};"""


def run(command, source, path):
    verb, *flags = command.split()
    result = CliRunner().invoke(app, [verb, str(source), *flags, "--report", str(path)])
    assert result.exit_code == 0, result.output or result.exception
    return path


@pytest.fixture
def table(blobs, tmp_path):
    frame = blobs(60, ["b", "c", "a"])
    frame.to_csv(tmp_path / "rows.csv")
    return frame, tmp_path / "rows.csv"


@pytest.mark.parametrize(
    ("method", "charts"),
    [
        ("pca", "axes neighbors loadings-1 loadings-2"),
        ("lda --pcs 3", "axes loadings-1 loadings-2"),
        ("kpca", "axes neighbors"),
        ("cmds --metric manhattan", "shepard axes"),
        ("cmds --landmarks 5", "shepard axes"),
        ("mds", "shepard neighbors"),
        ("nmds", "shepard neighbors"),
        ("isomap --seed 1 --k 25", "residuals neighbors"),
        ("lle --k 25", "neighbors"),
        ("umap", "neighbors"),
        ("nca", "weights"),
        ("lmnn", "weights"),
        ("itml", "weights"),
    ],
)
def test_each_method_draws_its_result_and_what_fits_it(method, charts, table, data_of, tmp_path):
    command = f"embed --label kind --method {method} -o {tmp_path / 'out.csv'}"
    data = data_of(run(command, table[1], tmp_path / "r.html"))
    assert list(data["charts"]) == charts.split()
    result = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(np.transpose(data["axes"]), result[["dim1", "dim2"]], 1e-3)
    assert [coloring["name"] for coloring in data["colorings"]] == ["kind", "f0", "f1", "f2", "f3"]


def test_variance_and_loadings_are_those_of_the_covariance(table, data_of, tmp_path):
    frame = table[0].drop(columns="kind")
    Report(PCA(2).fit(frame), table[0].iloc[:, ::-1], label="kind").save(tmp_path / "r.html")
    charts = data_of(tmp_path / "r.html")["charts"]
    values, vectors = np.linalg.eigh(frame.cov())
    np.testing.assert_allclose(charts["axes"]["data"][0]["y"], values[::-1] / values.sum(), 1e-3)
    first = pd.Series(np.abs(vectors[:, -1]), frame.columns).sort_values(ascending=False)
    assert charts["loadings-1"]["layout"]["yaxis"]["ticktext"] == list(first.index)
    np.testing.assert_allclose(np.abs(charts["loadings-1"]["data"][0]["x"]), first, 1e-3)


def test_the_swiss_roll_levels_off_at_two_dimensions(data_of, tmp_path):
    points, position = make_swiss_roll(700, random_state=0)
    Report(Isomap(n_neighbors=8).fit(points), points, label=position).save(tmp_path / "r.html")
    data = data_of(tmp_path / "r.html")
    one, two, *more = data["charts"]["residuals"]["data"][0]["y"]
    assert one > 5 * two > 0
    assert min(more) > two / 2
    np.testing.assert_allclose(data["colorings"][0]["values"], position, 1e-3)


def test_a_small_map_names_its_rows_and_keeps_its_proportions(visit, data_of, tmp_path):
    places = np.array([[0, 0], [9, 0], [9.2, 0.1], [9.1, -0.2], [3, 4], [0, 2]]) * 100
    names = ["Westport", "Eastbourne", "Eastleigh", "East Ham", "Northgate", "Upton"]
    matrix = pd.DataFrame(squareform(pdist(places)), names, names)
    Report(ClassicalMDS(metric="precomputed").fit(matrix), matrix).save(tmp_path / "r.html")
    pairs = data_of(tmp_path / "r.html")["charts"]["shepard"]["data"][0]
    np.testing.assert_allclose([pairs["x"], pairs["y"]], [pdist(places)] * 2, 1e-3)

    page = visit(tmp_path / "r.html", width=390)
    boxes = [page.locator("#map").get_by_text(name, exact=True).bounding_box() for name in names]
    for a, b in itertools.combinations(boxes, 2):
        across = max(a["x"] - b["x"] - b["width"], b["x"] - a["x"] - a["width"])
        assert across > 0 or abs(a["y"] - b["y"]) > 10
    dots = [dot.bounding_box() for dot in page.locator("#map .point").all()]
    drawn = pdist([[dot["x"], dot["y"]] for dot in dots])
    np.testing.assert_allclose(drawn, pdist(places) * drawn.max() / pdist(places).max(), atol=0.5)


@pytest.mark.parametrize(("before", "first"), [(None, "scatter3d"), (NO_WEBGL, "scatter")])
def test_three_dimensions_with_or_without_webgl(before, first, table, visit, tmp_path):
    page = visit(run("embed --dims 3 --label kind", table[1], tmp_path / "r.html"), before)
    drawn = "document.getElementById('map').data[0]"
    assert page.evaluate(f"{drawn}.type") == first
    page.get_by_role("button", name="2 × 3").click()
    page.select_option("#coloring", label="f1")
    assert page.locator("#map .point").count() == 60
    np.testing.assert_allclose(page.evaluate(f"{drawn}.marker.color"), table[0]["f1"], 1e-3)


def test_compare_leads_with_its_recommendation_and_then_the_pictures(table, visit, tmp_path):
    command = f"compare --label kind -o {tmp_path / 'out.csv'}"
    page = visit(run(command, table[1], tmp_path / "r.html"))
    result = pd.read_csv(tmp_path / "out.csv").dropna(subset="stress")
    best = page.locator("tr.recommended code").inner_text()
    assert page.locator(".gallery .plot").first.get_attribute("id") == best
    assert page.locator("header .lead").inner_text().startswith(f"Recommendation: {best},")
    assert (
        page.locator("h1").inner_text().startswith(page.locator(".gallery h3").first.inner_text())
    )
    top = page.locator("#measures").bounding_box()["y"]
    for row in result.itertuples():
        assert page.locator(f"#{row.method} .point").count() == 60
        assert page.locator(f"#{row.method}").bounding_box()["y"] < top
        stress = page.locator("#measures tbody tr").nth(row.Index).locator("td").nth(-2)
        assert float(stress.inner_text()) == pytest.approx(row.stress, abs=1e-3)


def test_a_million_rows_fit_and_keep_a_rare_class(data_of, tmp_path):
    points, classes = np.random.default_rng(0).normal(size=(1_000_000, 3)), np.zeros(10**6, int)
    classes[::100_000] = 1
    Report(PCA(2).fit(points), points, label=classes).save(path := tmp_path / "r.html")
    assert path.stat().st_size < 15_000_000
    assert "to 10,000 of 1,000,000 rows" in path.read_text(encoding="utf-8")
    assert data_of(path)["colorings"][0]["values"].count(1) == 10


def test_a_notebook_shows_the_figures(table, visit, tmp_path):
    frame = table[0]
    report = Report(ITML().fit(frame.drop(columns="kind"), frame["kind"]), frame, label="kind")
    (tmp_path / "cell.html").write_text(f"<meta charset=utf-8>{report._repr_html_()}", "utf-8")
    cell = visit(tmp_path / "cell.html").frame_locator("iframe")
    assert cell.locator("#map .point").count() == 60
    assert cell.locator("#weights .point").count() == 4


def test_wrong_calls_name_the_remedy(table, tmp_path):
    frame = table[0].drop(columns="kind")
    pca = PCA(2).fit(frame)
    for call, words in (
        (lambda: Report(ForeignPCA().fit(frame), frame), "nearfold's embeddings"),
        (lambda: Report(pca, frame, map="a,b"), "map= goes with a Reference"),
        (lambda: Report(pca, frame, label=[1, 2]), "a value for each row"),
        (lambda: Report(pca, frame.drop(columns="f2")), "no feature 'f2'"),
        (lambda: Report(pca, frame).save(tmp_path / "r.txt"), "must end in .html"),
    ):
        with pytest.raises(InputError, match=words):
            call()


def header_of(path):
    return path.read_text(encoding="utf-8").split("<header>")[1].split("</header>")[0]


def test_a_torn_graph_is_on_the_first_screen_and_still_on_the_terminal(tmp_path):
    points = np.random.default_rng(0).normal(size=(70, 3)) + 99 * (np.arange(70) < 30)[:, None]
    pd.DataFrame(points).add_prefix("f").to_csv(tmp_path / "rows.csv", index=False)
    arguments = ["embed", str(tmp_path / "rows.csv"), "--method", "isomap", "--k", "8", "--report"]
    result = CliRunner().invoke(app, [*arguments, str(tmp_path / "r.html")])
    for text in (result.stderr, header_of(tmp_path / "r.html")):
        assert text.count("pieces of 40 and 30 rows") == 1


@pytest.mark.parametrize("command", ["embed", "compare"])
def test_a_feature_in_other_units_does_not_swamp_the_rest(command, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 8))).add_prefix("f")
    frame["f3"] *= 20
    frame.to_csv(tmp_path / "rows.csv", index=False)
    page = run(command, tmp_path / "rows.csv", tmp_path / "r.html").read_text(encoding="utf-8")
    assert "do not seem to be in one unit" in page


def test_the_variance_is_the_fits_even_if_other_rows_are_drawn(table, data_of, tmp_path):
    frame = table[0].drop(columns="kind")
    Report(PCA(2).fit(frame), frame * [1, 1, 1, 50]).save(tmp_path / "r.html")
    drawn = data_of(tmp_path / "r.html")["charts"]["axes"]["data"][0]["y"]
    np.testing.assert_allclose(drawn, ForeignPCA(2).fit(frame).explained_variance_ratio_, 1e-3)
