"""Rows whose answer is not known."""

import numpy as np
import pandas as pd
import pytest

from nearfold import InputError, NearfoldWarning, Reference, load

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


@pytest.mark.parametrize("name", ["NA", "unassigned", "Unknown", "n/a", "NaN", "?", " unlabeled"])
@pytest.mark.parametrize("column", ["label", "target"])
@pytest.mark.parametrize("is_file", [False, True])
def test_the_usual_words_for_no_answer_are_left_out_unasked(name, column, is_file, tmp_path):
    table = POINTS.assign(y=[name] * 24 + ["1", "2"] * 8)
    expected = Reference(**PLAIN).fit(table[24:], **{column: "y"}).predict(POINTS, novel_above=99)
    if is_file:
        table.to_csv(table := tmp_path / "t.csv", index=False)
    model = Reference(**PLAIN).fit(table, **{column: "y"})
    pd.testing.assert_frame_equal(model.predict(POINTS, novel_above=99), expected)
    summary = model.summary(table)
    assert f"Left out: 24 rows with no 'y', or with '{name.strip()}'" in summary
    assert " of 16" in summary.splitlines()[-1]


@pytest.mark.parametrize(
    ("unlabelled", "classes"), [([], "NA b unknown"), ("", "NA b unknown"), ("unknown", "NA b")]
)
def test_a_list_that_is_given_replaces_the_usual_one_in_the_query_too(
    unlabelled, classes, tmp_path
):
    table = POINTS.assign(y=["NA", "b", "unknown", "b"] * 10)
    Reference(**PLAIN).fit(table, label="y", unlabelled=unlabelled).save(tmp_path / "m.nearfold")
    model = load(tmp_path / "m.nearfold")
    assert list(model.predict_proba(POINTS)) == classes.split()
    assert f"best labels of {10 + 10 * len(classes.split())}," in model.summary(table)


@pytest.mark.parametrize("name", ["None", "none", "other"])
def test_a_word_that_is_often_a_class_stays_one(name):
    model = Reference(**PLAIN).fit(POINTS.assign(y=[name, "b"] * 20), label="y")
    assert set(model.predict(POINTS)["best_label"]) == {name, "b"}


@pytest.mark.parametrize(("name", "unlabelled"), [("Na", None), ("null", None), ("unassigned", [])])
def test_a_class_that_sounds_like_no_label_stays_a_class_with_a_warning(name, unlabelled):
    table = POINTS.assign(y=[name, "b"] * 20)
    with pytest.warns(NearfoldWarning, match=f"class called '{name}'.*unlabelled='{name}'"):
        model = Reference(**PLAIN).fit(table, label="y", unlabelled=unlabelled)
    assert set(model.predict(POINTS)["best_label"]) == {name, "b"}


def test_a_column_with_no_answer_is_refused():
    with pytest.raises(InputError, match=r"holds only 'unknown'.*unlabelled=''"):
        Reference().fit(POINTS.assign(y="unknown"), label="y")


def test_labels_that_differ_only_in_case_get_a_warning():
    with pytest.warns(NearfoldWarning, match="differ only in case"):
        Reference(**PLAIN).fit(POINTS.assign(y=["T cell", "T Cell"] * 20), label="y")
