"""Conformal intervals round predicted numbers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from nearfold import InputError, NearfoldWarning, Reference
from nearfold.labelling import NumberHead
from nearfold.labelling.heads import Evidence

PLAIN = {"space": "none", "prepare": "standardize", "k": 7, "weights": "distance"}


def wave(n_rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, n_rows)
    return pd.DataFrame({"x": x, "y": np.sin(x) + rng.standard_t(3, n_rows) * (0.1 + x / 10)})


def covered(result, truth):
    return np.mean((result["lower"] <= truth.to_numpy()) & (truth.to_numpy() <= result["upper"]))


@pytest.mark.parametrize(
    ("n", "coverage", "rank"), [(9, 0.9, 9), (8, 0.9, np.inf), (99, 0.9, 90), (100, 0.9, 91)]
)
def test_the_width_is_the_residual_of_the_conformal_rank(n, coverage, rank):
    evidence = Evidence(-np.arange(n, 0, -1.0)[:, None], np.empty((n, 0)), spreads=np.ones((n, 3)))
    assert NumberHead(np.zeros(n)).calibrated(evidence, np.arange(n)).reach(coverage) == rank


@pytest.mark.parametrize("coverage", [None, 0.5, 0.99])
def test_intervals_cover_as_often_as_they_promise(coverage):
    model, query = Reference(**PLAIN).fit(wave(3000, 0), target="y"), wave(3000, 1)
    share = covered(model.predict(query, coverage=coverage), query.y)
    promise = coverage or 0.9
    assert share == pytest.approx(promise, abs=3 * np.sqrt(2 * promise * (1 - promise) / 3000))
    assert f"{share:.1%} of 3,000 within" in model.summary(query, coverage=coverage)


def test_too_few_rows_give_an_infinite_interval_and_a_warning():
    with pytest.warns(NearfoldWarning, match="needs at least 9 held-out rows"):
        result = Reference(**PLAIN).fit(wave(8, 0), target="y").predict(wave(1, 1))
    assert (result["lower"][0], result["upper"][0]) == (-np.inf, np.inf)


def test_numbers_have_no_probabilities():
    with pytest.raises(InputError, match="predict_proba goes with classes"):
        Reference(**PLAIN).fit(wave(20, 0), target="y").predict_proba(wave(1, 1))


@pytest.mark.parametrize("name", ["concrete", "abalone"])
def test_intervals_cover_real_tables(real_data, name):
    table, shares = pd.read_csv(real_data / f"tables/{name}.csv"), []
    for seed in range(10):
        known, new = train_test_split(table, test_size=0.25, random_state=seed)
        result = Reference(**PLAIN).fit(known, target="target").predict(new)
        shares.append(covered(result, new["target"]))
    assert 0.88 <= np.mean(shares) <= 0.93
