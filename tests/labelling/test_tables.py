"""The default model of a table: real columns, intervals, rare classes and what mattered."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import nearfold as nf
from nearfold import Reference

R = np.random.default_rng
pytestmark = pytest.mark.filterwarnings("error")


def houses(n_rows, seed):
    """Prices whose noise grows with them. `door` says nothing."""
    rng = R(seed)
    area, town = rng.lognormal(0, 0.6, n_rows), rng.integers(0, 4, n_rows)
    price = area * np.array([1, 3, 0.2, 2])[town] * rng.lognormal(0, 0.15, n_rows)
    columns = {"area": area, "town": np.array(list("NESW"))[town], "door": rng.random(n_rows)}
    return pd.DataFrame({**columns, "price": price})


def loans(n_rows, seed):
    """One in twelve goes bad, and `chance` is the truth."""
    rng = R(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["debt", "income", "age"])
    chance = 1 / (1 + np.exp(3.4 - 1.5 * table["debt"] + 0.7 * table["income"]))
    return table.assign(outcome=np.where(rng.random(n_rows) < chance, "bad", "good")), chance


@pytest.fixture(scope="module")
def prices():
    return Reference().fit(houses(700, 0), target="price")


@pytest.fixture(scope="module")
def lender():
    return Reference().fit(loans(400, 0)[0], "outcome")


def test_the_default_is_near_the_least_error_and_a_named_option_gives_the_classic_vote(prices):
    query = houses(1000, 1)
    assert (prices.model.chosen.space, prices.model.chosen.weights) == ("kriging", "kriging")
    assert np.median(np.abs(np.log(prices.predict(query)["prediction"] / query["price"]))) < 0.125
    for named in ({"k": 5}, {"space": "pca"}, {"weights": "uniform"}):
        classic = Reference(**named).fit(houses(150, 0), target="price")
        assert classic.model.chosen.space != "kriging"
        assert classic.explain(query[:20])["share"].min() > 0


def test_a_prediction_is_its_voters_values_by_their_shares(prices):
    query = houses(60, 1)
    lines = prices.explain(query)
    assert lines["share"].min() < 0
    sums = lines.assign(part=lines["share"] * lines["voter_value"]).groupby("id", sort=False)
    np.testing.assert_allclose(sums["share"].sum(), 1)
    np.testing.assert_allclose(sums["part"].sum(), prices.predict(query)["prediction"])


def test_the_class_with_the_greatest_share_wins(lender):
    query = loans(300, 1)[0]
    shares = lender.explain(query).pivot_table("share", "id", "voter_label", "sum", sort=False)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert list(shares.idxmax(axis=1)) == list(lender.predict(query)["best_label"])


def test_intervals_cover_each_fifth_and_are_never_negative(prices):
    query = houses(3000, 1)
    result = prices.predict(query)
    is_inside = query["price"].between(result["lower"], result["upper"])
    assert 0.88 <= is_inside.mean() <= 0.93
    assert is_inside.groupby(pd.qcut(result["prediction"], 5, labels=False)).mean().min() >= 0.85
    assert result["lower"].min() >= 0


def test_importance_ranks_the_features(prices, lender):
    ranked = prices.importance()
    assert list(ranked.index[:2]) in (["area", "town"], ["town", "area"])
    assert ranked["door"] < 0.01
    assert ranked.sum() == pytest.approx(1)
    assert lender.importance().index[0] == "debt"


def test_a_rare_class_is_ranked_nearly_as_the_truth_ranks_it(lender):
    query, chance = loans(3000, 1)
    found, is_bad = lender.predict_proba(query)["bad"], query["outcome"] == "bad"
    assert roc_auc_score(is_bad, found) > roc_auc_score(is_bad, chance) - 0.03
    summary, share = lender.summary(), np.mean(loans(400, 0)[0]["outcome"] == "bad")
    assert f"{share:.1%}" in next(line for line in summary.splitlines() if "commonest" in line)
    assert "Recall" in summary


def test_balance_moves_the_decision_and_not_the_probabilities(lender):
    query, known = loans(1000, 1)[0], loans(400, 0)[0]
    balanced = Reference(balance=True).fit(known, "outcome")
    chances = balanced.predict_proba(query)
    pd.testing.assert_frame_equal(chances, lender.predict_proba(query))
    is_called = balanced.predict(query)["best_label"] == "bad"
    assert is_called.equals(chances["bad"] > np.mean(known["outcome"] == "bad"))
    assert is_called[query["outcome"] == "bad"].mean() > 0.7


def test_a_saved_model_answers_alike_even_without_a_feature(prices, tmp_path):
    prices.save(tmp_path / "m.nearfold")
    loaded, query = nf.load(tmp_path / "m.nearfold"), houses(500, 1)
    pd.testing.assert_frame_equal(loaded.predict(query), prices.predict(query))
    with pytest.warns(nf.NearfoldWarning, match="town"):
        results = [each.predict(query.drop(columns="town")) for each in (loaded, prices)]
    pd.testing.assert_frame_equal(*results)
    assert query["price"].between(results[0]["lower"], results[0]["upper"]).mean() > 0.86


def error_on(table):
    """Of the last rows from the first 250, over the spread of `y`."""
    result = Reference().fit(table[:250], target="y").predict(table[250:])
    return np.sqrt(np.mean((result["prediction"] - table["y"][250:]) ** 2)) / table["y"].std()


def test_a_gap_can_carry_the_answer():
    table = pd.DataFrame(R(0).normal(size=(400, 2)), columns=["a", "b"])
    is_gap = R(1).random(400) < 0.3
    assert error_on(table.assign(y=table["b"] + 4 * is_gap, a=table["a"].mask(is_gap))) < 0.1


def test_dates_have_their_cycles():
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(R(0).integers(0, 24 * 900, 400), "h")
    y = np.sin(2 * np.pi * when.hour / 24) + 2.0 * (when.day_of_week >= 5)
    assert error_on(pd.DataFrame({"when": when, "y": y})) < 0.2


def test_a_date_past_the_end_of_a_trend_is_novel():
    table = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=300), "x": R(0).random(300)})
    table["y"] = 100 + np.arange(300) / 2 + R(1).normal(size=300)
    status = Reference().fit(table[:200], target="y").predict(table[100:230])["status"]
    assert set(status[115:]) == {"novel"}
    assert np.mean(status[:100] == "ok") > 0.95


@pytest.mark.parametrize("typed", [1e4, -1e9])
def test_one_mistyped_answer_spoils_no_other(typed):
    table = pd.DataFrame(R(0).normal(size=(400, 3))).add_prefix("x")
    table["y"] = 100 + 10 * np.sin(table["x0"]) + 5 * table["x1"] + R(1).normal(size=400)
    table.loc[5, "y"] = typed
    reference = Reference().fit(table[:200], target="y")
    result = reference.predict(table[200:])
    assert np.std(result["prediction"] - table["y"][200:]) < 2
    assert np.median(result["upper"] - result["lower"]) < 6
    assert f"{typed:.6g}" in next(x for x in reference.summary().splitlines() if "no say" in x)


def test_many_categories_each_get_their_own_effect():
    shops, x = R(0).integers(0, 40, 400), R(1).normal(size=400)
    y = R(2).normal(size=40)[shops] + x
    assert error_on(pd.DataFrame({"shop": [f"s{at}" for at in shops], "x": x, "y": y})) < 0.2


@pytest.mark.parametrize("option", ["label", "target"])
def test_the_summary_names_a_column_that_gives_the_answer_away(option, prices, lender):
    table = houses(100, 0).assign(tax=lambda rows: np.log(rows["price"]))
    table["price"] = (
        table["price"] if option == "target" else np.where(table["tax"] > 0, "up", "no")
    )
    table.loc[::12, "tax"] = np.nan
    lines = Reference(k=3).fit(table, **{option: "price"}).summary().splitlines()
    assert ["tax" in line and "area" not in line for line in lines if "leak" in line] == [True]
    assert "leak" not in prices.summary() + lender.summary()


def test_gowers_distance_is_the_mean_of_scaled_gaps_and_mismatches():
    known, query = houses(50, 0), houses(8, 1).assign(town=[*"NESWNES", "new"])
    gaps = [
        np.abs(query[name].to_numpy()[:, None] - known[name].to_numpy()) / np.ptp(known[name])
        for name in ("area", "door")
    ]
    gower = (sum(gaps) + (query["town"].to_numpy()[:, None] != known["town"].to_numpy())) / 3
    found = Reference(metric="gower").fit(known, target="price").neighbors(query, k=4)
    np.testing.assert_allclose(found["distance"], np.sort(gower)[:, :4].ravel(), rtol=1e-6)


def test_kriging_weights_serve_a_named_space():
    x = R(0).uniform(-2, 2, (500, 2))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.sin(2 * x[:, 0]) * x[:, 1]})
    errors = []
    for weights in ("kriging", "distance"):
        reference = Reference(space="none", weights=weights).fit(table[:300], target="y")
        errors.append(np.std(reference.predict(table[300:])["prediction"] - table["y"][300:]))
    assert errors[0] < errors[1] / 2


def test_groups_are_held_out_whole():
    """Each person's own level can be learned from their rows, and says nothing of a new person."""
    people = np.arange(240) // 8
    table = pd.DataFrame(R(0).normal(size=(30, 3))[people] + R(1).normal(0, 0.05, (240, 3)))
    table = table.add_prefix("x").assign(y=R(2).normal(size=30)[people], person=people)
    model = Reference().fit(table, target="y", group="person").model
    truth = model.head.answers[model.held_out.rows]
    assert np.std(model.held_out.decided - truth) > 0.9 * truth.std()


def test_compare_scores_each_map_on_a_target():
    table = houses(120, 0).drop(columns="town").assign(price=lambda rows: np.log(rows["area"]))
    scores = nf.compare(table, target="price").table
    assert scores["r2"].max() > 0.9
