"""Names that look like markup stay text: in the page, its hover boxes and its saved figures."""

from xml.etree import ElementTree

import numpy as np
from scipy.spatial.distance import cdist

from nearfold import PCA, Reference, Report

NAMES = ["</script><b>", "<!--<script>", '<a href="x">&amp;%{x}']
MARKUP = "main b:not(.warning b), main a, main i:not([style]), .plot [style*='font-weight:bold']"


def marked_up(frame):
    frame = frame.rename(columns={"f0": "<i>f</i>", "kind": "<b>kind"})
    return frame.set_axis([f"<b>{id}</b>" for id in frame.index])


def saved(page, format):
    with page.expect_download() as download:
        page.get_by_label(f"Save the map as {format}").click()
    return download.value.path()


def words_in(svg):
    """Older releases of Plotly turn "&amp;" into "&" here, so the last name is not sought."""
    return {"".join(node.itertext()) for node in ElementTree.parse(svg).iterfind(".//{*}text")}


def test_on_the_label_page(blobs, visit, point_at, data_of, tmp_path):
    known, new = (marked_up(blobs(45, NAMES, seed)) for seed in (0, 1))
    reference = Reference(space="none", k=3).fit(known, label="<b>kind")
    Report(reference, new).save(path := tmp_path / "r.html")
    page = visit(path)
    for place in (
        "#legend button",
        "#map .annotation-text",
        "#confusion .ytick",
        "#classes .named",
    ):
        assert sorted(page.locator(place).all_text_contents()) == sorted(NAMES)
    assert "<i>f</i>" in page.locator("#markers .xtick").all_text_contents()
    assert set(NAMES) <= set(page.locator("#clusters td:first-child").all_text_contents())
    assert "<i>f</i>" in page.locator("#importance .ytick").all_text_contents()
    assert "<b>kind" in page.title()

    # Of the first class's rows, the one that no other covers.
    places = np.transpose(data_of(path)["maps"][0]["query"])
    row = 3 * np.sort(cdist(places[::3], places))[:, 1].argmax()
    hover, position = point_at(page, *places[row])
    assert hover.startswith(f"<b>s1r{row}</b></script><b> (")
    page.mouse.click(*position)
    why = page.locator("#why").inner_text()
    assert all(words in why for words in (f"Row <b>s1r{row}</b>", "</script><b>", "<b>s0r"))
    assert "</script><b>" in point_at(page, 1, 1, "confusion")[0]
    assert page.locator(MARKUP).count() == 0

    assert {*NAMES[:2], "reference", "query"} <= words_in(saved(page, "SVG"))
    assert saved(page, "PNG").read_bytes().startswith(b"\x89PNG")


def test_on_the_embed_page(blobs, visit, point_at, data_of, tmp_path):
    frame = marked_up(blobs(12, NAMES))
    pca = PCA(2).fit(frame.drop(columns="<b>kind"))
    Report(pca, frame, label="<b>kind").save(path := tmp_path / "r.html")
    page = visit(path)
    assert sorted(page.locator("#legend button").all_text_contents()) == sorted(NAMES)
    assert page.locator("option").all_text_contents()[1:3] == ["<b>kind", "<i>f</i>"]
    hover, _ = point_at(page, *(axis[2] for axis in data_of(path)["axes"]))
    assert hover == f"<b>s0r2</b><b>kind: {NAMES[2]}"
    assert page.locator(MARKUP).count() == 0
    assert {*NAMES[:2], *frame.index} <= words_in(saved(page, "SVG"))
    page.select_option("#coloring", label="<i>f</i>")
    assert "<i>f</i>" in words_in(saved(page, "SVG"))
