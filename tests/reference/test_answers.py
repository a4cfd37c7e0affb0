"""Rows whose answer is not known."""

import numpy as np
import pandas as pd
import pytest

from nearfold import NearfoldWarning, Reference

pytestmark = pytest.mark.filterwarnings("error::nearfold.errors.NearfoldWarning")

PLAIN = {"space": "none", "prepare": "none", "k": 3, "weights": "uniform"}
POINTS = pd.DataFrame({"x": np.random.default_rng(0).uniform(size=40)})


@pytest.mark.parametrize(
    ("column", "answers", "unlabelled"),
    [
        ("label", ["NA"] * 4 + ["a", "b"] * 18, "NA"),
        ("label", ["?", "?", " tbd ", ""] + ["a", "b"] * 18, ["?", "tbd"]),
        ("label", [-1] * 4 + [0, 1] * 18, -1),
        ("label", [-1.0, -1.0, np.nan, np.nan] + [0.0, 1.0] * 18, "-1"),
        ("target", [-999.0] * 4 + list(np.arange(36) / 2), "-999"),
        ("target", ["unknown"] * 4 + [str(at / 2) for at in range(36)], "unknown"),
    ],
)
def test_rows_marked_as_unlabelled_are_left_out_and_counted(column, answers, unlabelled):
    table = POINTS.assign(y=answers)
    expected = Reference(**PLAIN).fit(table[4:], **{column: "y"}).predict(POINTS)
    model = Reference(**PLAIN).fit(table, unlabelled=unlabelled, **{column: "y"})
    pd.testing.assert_frame_equal(model.predict(POINTS), expected)
    summary = model.summary(table)
    assert "Left out: 4 rows" in summary
    assert " of 36" in summary.splitlines()[-1]


@pytest.mark.parametrize("name", ["NA", "unassigned", "Unassigned", "n/a"])
def test_a_class_that_sounds_like_no_label_stays_a_class_with_a_warning(name):
    with pytest.warns(NearfoldWarning, match=f"class called '{name}'.*--unlabelled '{name}'"):
        model = Reference(**PLAIN).fit(POINTS.assign(y=[name, "b"] * 20), label="y")
    assert set(model.predict(POINTS)["best_label"]) == {name, "b"}


def test_labels_that_differ_only_in_case_get_a_warning():
    with pytest.warns(NearfoldWarning, match="differ only in case"):
        Reference(**PLAIN).fit(POINTS.assign(y=["T cell", "T Cell"] * 20), label="y")
