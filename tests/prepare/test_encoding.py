"""Categorical features."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from nearfold import NearfoldWarning, Reference

pytestmark = pytest.mark.filterwarnings("ignore:Most of the query is novel")

COLOURS = ["red", "green", "blue"]
PLAIN = {"space": "none", "k": 3, "weights": "distance"}


def fruit(n_rows, seed):
    rng = np.random.default_rng(seed)
    colours = rng.choice(COLOURS, n_rows, p=[0.6, 0.3, 0.1])
    return pd.DataFrame({"colour": colours, "size": rng.normal(size=n_rows), "y": colours == "red"})


def indicators(rows):
    columns = [rows["colour"] == colour for colour in COLOURS]
    return np.column_stack([*columns, rows["size"]]).astype(float)


@pytest.mark.parametrize("prepare", ["none", "standardize"])
def test_distances_are_those_of_indicators_that_share_one_unit(prepare):
    known, query = fruit(50, 0), fruit(12, 1)
    query.loc[:1, "colour"] = "mauve"
    ours, theirs = indicators(known), indicators(query)
    variances = [ours[:, :3].var(axis=0).sum()] * 3 + [ours[:, 3].var()]
    distances = cdist(theirs, ours, "seuclidean", V=np.ones(4) if prepare == "none" else variances)

    model = Reference(**PLAIN, prepare=prepare).fit(known, label="y")
    np.testing.assert_allclose(model.explain(query)["distance"], np.sort(distances)[:, :3].ravel())
    query.loc[2, "colour"] = None
    summary = model.summary(query)
    assert "Shared features: 2 of the reference's 2." in summary
    assert "a category that the reference lacks: 2 ('colour=mauve')" in summary
    assert ": 1 missing value in the query" in summary


def test_categories_match_by_their_text_whatever_the_order_and_case():
    known, query = fruit(50, 0), fruit(12, 1)
    expected = Reference().fit(known, label="y").predict(query)
    model = Reference().fit(known.sort_values("colour", ignore_index=True), label="y")
    respelled = query.assign(colour=query["colour"].str.upper()).rename(columns=str.title)
    pd.testing.assert_frame_equal(model.predict(respelled), expected)
    assert model.predict(query[-1:])["confidence"].item() == expected["confidence"].iloc[-1]
    assert list(expected["best_label"]) == list(query["y"])


def test_a_category_can_explain_a_label():
    model = Reference(**PLAIN, prepare="none").fit(fruit(50, 0), label="y")
    why = model.explain(pd.DataFrame({"colour": ["red"], "size": [0.1]}))
    assert "colour=red (high)" in why["features"].iloc[0]


def test_a_column_that_is_absent_or_in_other_words_gets_a_warning():
    model, query = Reference(**PLAIN).fit(fruit(50, 0), label="y"), fruit(12, 1)
    with pytest.warns(NearfoldWarning, match="lacks 1 of the 2 features .* do not use 'colour'"):
        model.predict(query.drop(columns="colour"))
    with pytest.warns(NearfoldWarning, match="categories that the reference lacks: 'colour'"):
        model.predict(query.replace({"red": "rouge", "green": "vert"}))
