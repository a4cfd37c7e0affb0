"""Each row's voters, and the features behind its label."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from nearfold import Reference

PLAIN = {"space": "none", "prepare": "none", "k": 4, "weights": "distance"}


def noise(n_rows, seed):
    values = np.random.default_rng(seed).normal(size=(n_rows, 5))
    return pd.DataFrame(values, [f"row{seed}.{at}" for at in range(n_rows)], list("pqrst"))


def test_the_voters_are_the_nearest_rows_with_shares_by_distance():
    known, query, labels = noise(60, 0), noise(9, 1), np.array(["", *"abc"] * 15)
    why = Reference(**PLAIN).fit(known.assign(y=labels), label="y").explain(query)
    distances = np.where(labels == "", np.inf, cdist(query, known))
    nearest, gaps = distances.argsort()[:, :4].ravel(), np.sort(distances)[:, :4]
    assert list(why["id"]) == list(query.index.repeat(4))
    assert list(why["voter"]) == list(known.index[nearest])
    assert list(why["voter_label"]) == list(labels[nearest])
    np.testing.assert_allclose(why["distance"], gaps.ravel())
    np.testing.assert_allclose(why["share"], (1 / gaps / (1 / gaps).sum(1)[:, None]).ravel())


def test_the_voters_values_add_up_to_the_prediction():
    known, query = noise(60, 0), noise(9, 1)
    model = Reference(space="ridge", k=5).fit(known.assign(y=known.p**2 + known.q), target="y")
    why = model.explain(query)
    totals = (why["share"] * why["voter_value"]).groupby(why["id"]).sum()
    np.testing.assert_allclose(totals[query.index], model.predict(query)["prediction"])


def test_rows_tied_for_the_last_place_share_it():
    known = pd.DataFrame({"x": [2.5, 8.5, 20.5], "y": list("aba")})
    model = Reference(**{**PLAIN, "k": 1}).fit(known, label="y")
    why = model.explain(pd.DataFrame({"x": [5.5]}))
    assert sorted(zip(why["voter"], why["share"], strict=True)) == [(1, 0.5), (2, 0.5)]


@pytest.mark.parametrize("space", ["none", "lda", "ridge", "pca"])
def test_the_feature_that_parts_the_classes_comes_first(space):
    known, query = noise(80, 0).assign(flat=1.0), noise(6, 1).assign(flat=1.0)
    for rows in (known, query):
        rows["r"] += 12 * (np.arange(len(rows)) % 2)
    model = Reference(space=space, k=1).fit(known.assign(y=["low", "high"] * 40), label="y")
    why = model.explain(query)
    assert list(why["features"].str.split("; ").str[0]) == ["r (low)", "r (high)"] * 3
    assert list(why["runner_up"]) == ["high", "low"] * 3
