"""The page that compares samples."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd

from nearfold import Reference, Report

NAMES = ["<b>a</b>", "b", "c"]


def test_the_mixes_are_those_of_the_table_on_a_phone(blobs, visit, tmp_path):
    reference = Reference(space="none", k=3).fit(blobs(90, NAMES), label="kind")
    even, skewed = blobs(30, NAMES, 1), blobs(60, NAMES, 2).query("kind != 'c'")
    skewed.iloc[:4, 0] = 90
    samples = {"<i>even": even, "skewed": skewed.drop(columns="kind")}
    Report(reference, samples).save(tmp_path / "r.html")
    page, result = visit(tmp_path / "r.html", width=400), reference.predict(samples)
    shares = pd.crosstab(result["label"], result["source"], normalize="columns")
    bars = page.evaluate("byId('mixes').data.map(({ x }) => x)")
    np.testing.assert_allclose(bars, shares, atol=1e-3)
    assert page.locator("#legend > span").all_inner_texts() == [*NAMES, "unassigned"]
    assert page.locator("#mixes .ytick").all_text_contents() == list(samples)
    assert page.locator("#widest").inner_text().startswith("They differ most in c, from 0% of skew")
    cells = [line.split("\t") for line in page.locator("#samples tbody tr").all_inner_texts()]
    agreement = (reference.predict(even)["best_label"] == even["kind"]).mean()
    assert [(row[0], row[1]) for row in cells] == [("<i>even", "30"), ("skewed", "40")]
    assert (abs(float(cells[0][-1][:-1]) - 100 * agreement) < 0.06, cells[1][-1]) == (True, "–")
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    with page.expect_download() as download:
        page.get_by_label("Save this chart as SVG").first.click()
    saved = ElementTree.parse(download.value.path())
    legend = saved.iterfind(".//{*}text[@class='legendtext']")
    assert ["".join(each.itertext()) for each in legend] == [*NAMES, "unassigned"]


def test_numbers_get_a_box_for_each_sample(blobs, data_of, tmp_path):
    known, *samples = (blobs(40, ["a", "b"], seed).drop(columns="kind") for seed in range(3))
    reference = Reference(space="none", k=3).fit(known, target="f0")
    Report(reference, samples).save(tmp_path / "r.html")
    box = data_of(tmp_path / "r.html")["charts"]["mixes"]["data"][0]
    predictions = reference.predict(samples).groupby("source")["prediction"]
    for field, share in ("lowerfence", 0.05), ("median", 0.5), ("q3", 0.75):
        np.testing.assert_allclose(box[field], predictions.quantile(share), 1e-3)
