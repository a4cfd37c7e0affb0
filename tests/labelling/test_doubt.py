"""A gap, a repeated row or a value beyond the reference's experience shows in the result."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from nearfold import Reference

pytestmark = pytest.mark.filterwarnings("ignore::nearfold.NearfoldWarning")


def patients(n_rows, seed, share_blank=0.0, n_others=3):
    """`glucose` alone decides both `kind` and `dose`."""
    rng = np.random.default_rng(seed)
    level = rng.integers(3, size=n_rows)
    table = pd.DataFrame(rng.normal(size=(n_rows, n_others))).add_prefix("x")
    glucose = rng.normal(60 + 40 * level, 5)
    return table.assign(
        glucose=np.where(rng.random(n_rows) < share_blank, np.nan, glucose),
        kind=np.array(["low", "normal", "high"])[level],
        dose=2 * glucose + rng.normal(size=n_rows),
    )


def error_rate(model):
    return float(re.search(r"error rate: ([\d.]+)%", model.summary())[1]) / 100


def is_covered(result, truth):
    return (result["lower"] <= truth) & (truth <= result["upper"])


@pytest.mark.parametrize("share_blank", [0, 0.3, 0.8])
@pytest.mark.parametrize(("space", "n_others"), [("auto", 3), ("none", 1), ("lda", 30)])
def test_confidence_reflects_what_a_row_lacks(space, n_others, share_blank):
    known, query = patients(600, 0, share_blank, n_others), patients(600, 1, 1 / 3, n_others)
    result = Reference(space=space).fit(known, label="kind", ignore="dose").predict(query)
    is_blank = query["glucose"].isna()
    assert result["confidence"][is_blank].mean() < 0.55
    assert np.mean(result["status"][is_blank] == "ok") < 0.1
    assert np.mean(result["status"][is_blank] == "novel") < 0.05
    if not share_blank:
        assert np.mean(result["label"][~is_blank] == query["kind"][~is_blank]) > 0.95
        assert result["confidence"][~is_blank].mean() > 0.95


def test_a_missing_category_costs_confidence_too():
    known, query = (patients(450, seed) for seed in range(2))
    known, query = (t.assign(glucose=t["kind"].str.upper()) for t in (known, query))
    query.loc[:149, "glucose"] = None
    result = Reference().fit(known, label="kind", ignore="dose").predict(query)
    assert result["confidence"][:150].mean() < 0.55
    assert result["confidence"][150:].mean() > 0.95


def test_a_gap_that_another_feature_fills_costs_little():
    known, query = (patients(450, seed) for seed in range(2))
    known, query = (t.assign(again=t["glucose"] + 3 * t["x0"]) for t in (known, query))
    model = Reference().fit(known, label="kind", ignore="dose")
    result = model.predict(query.assign(glucose=np.nan))
    assert np.mean(result["best_label"] == query["kind"]) > 0.97
    assert result["confidence"].mean() > 0.85


def test_gaps_that_go_with_a_class_are_ordinary(real_data):
    """Some of the soybean's diseases were never examined for most symptoms."""
    listed = pd.read_csv(real_data / "tables/mixed.csv", index_col=0).loc["soybean"]
    table = pd.read_csv(real_data / "tables" / listed.iloc[0]).sample(frac=1, random_state=0)
    result = Reference(space="lda").fit(table[200:], label=listed.iloc[1]).predict(table[:200])
    lacking = result[table[:200].isna().any(axis=1)]
    assert np.mean(lacking["label"] == table[listed.iloc[1]][lacking.index]) > 0.85


@pytest.mark.parametrize("share_blank", [0, 0.3, 0.8])
def test_an_interval_reflects_what_a_row_lacks(share_blank):
    known, query = patients(600, 0, share_blank), patients(900, 1, 1 / 3)
    result = Reference().fit(known, target="dose", ignore="kind").predict(query)
    is_blank, widths = query["glucose"].isna(), result["upper"] - result["lower"]
    for rows in (is_blank, ~is_blank):
        assert is_covered(result, query["dose"])[rows].mean() > 0.85
    assert share_blank or widths[is_blank].mean() > 10 * widths[~is_blank].mean()


@pytest.mark.parametrize("kind", ["plain", "categories", "gaps", "one feature", "uneven"])
def test_copies_share_a_fold(kind):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 1 if kind == "one feature" else 4))).add_prefix("x")
    if kind == "categories":
        table["x0"] = rng.choice(["p", "q", "r"], 100)
    if kind == "gaps":
        table = table.mask(rng.random(table.shape) < 0.15)
    table["y"] = rng.choice(["a", "b"], 100)
    repeated = table.loc[table.index.repeat(rng.integers(1, 6, 100) if kind == "uneven" else 3)]
    model = Reference().fit(repeated.reset_index(drop=True), label="y")
    assert 0.35 < error_rate(model) < 0.65
    assert f"held out with it: {len(repeated) - 100} rows" in model.summary()


def test_rows_that_are_equal_by_chance_are_no_copies():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 4))).add_prefix("x")
    assert error_rate(Reference().fit(table.assign(y=table.sum(axis=1) % 2), label="y")) == 0


def test_intervals_from_repeated_rows_still_cover(real_data):
    table = pd.read_csv(real_data / "tables/concrete.csv").sample(frac=1, random_state=0)
    model = Reference().fit(pd.concat([table[:400]] * 3), target="target")
    share = is_covered(model.predict(table[400:]), table["target"][400:]).mean()
    assert share == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("n_others", [0, 20])
def test_a_number_far_beyond_the_reference_is_novel(n_others):
    table = patients(200, 0, n_others=n_others).filter(like="x")
    table["area"] = np.random.default_rng(0).uniform(30, 150, 200)
    model = Reference().fit(table.assign(price=3 * table["area"]), target="price")
    query = table[:4].assign(area=[90, 5_000, -5_000, 500])
    assert list(model.predict(query)["status"]) == ["ok", "novel", "novel", "novel"]


@pytest.mark.parametrize("column", [{"label": "kind"}, {"target": "dose"}])
@pytest.mark.parametrize("constant", [0.0, 7.5])
def test_a_new_value_of_a_constant_feature_is_novel(column, constant):
    known = patients(150, 0).assign(flat=constant)
    model = Reference().fit(known, **column, features=["glucose", "x0", "flat"])
    query = known[:3].assign(flat=[constant, 1e6, -1e3])
    assert list(model.predict(query)["status"]) == ["ok", "novel", "novel"]


def test_balanced_probabilities_keep_their_order_and_their_calibration(real_data):
    table = pd.read_csv(real_data / "tables/lending_club.csv.gz").sample(6000, random_state=0)
    column = pd.read_csv(real_data / "tables/mixed.csv", index_col=0).loc["lending_club"].iloc[1]
    model = Reference(balance=True, k=50, space="ridge", penalty=1, weights="uniform")
    chances = model.fit(table[:4000], label=column).predict_proba(table[4000:])["bad"]
    is_bad = table[column][4000:] == "bad"
    shares = model.explain(table[4000:]).query("voter_label == 'bad'")["share"].groupby(level=0)
    assert stats.spearmanr(chances, shares.sum().reindex(chances.index, fill_value=0))[0] > 0.9
    assert np.mean(np.isclose(chances, 0.5)) < 0.005
    assert roc_auc_score(is_bad, chances) > 0.68
    assert chances.mean() == pytest.approx(is_bad.mean(), abs=0.015)


def test_one_bulk_profile_for_each_type_still_ranks_cells(real_data):
    import anndata

    names = "pbmc_10x_3pv2", "pbmc_10x_5p"
    cells, query = (anndata.read_h5ad(real_data / f"cells/{name}.h5ad") for name in names)
    bulk = cells.to_df().groupby(cells.obs["cell_type"], observed=True).sum()
    obs = pd.DataFrame({"cell_type": bulk.index.astype(str)}).rename(str)
    model = Reference().fit(anndata.AnnData(bulk.to_numpy(), obs, cells.var), label="cell_type")
    result = model.predict(query)
    is_right = result["best_label"] == query.obs["cell_type"].astype(str)
    assert "Nothing could be held out" in model.summary()
    assert is_right.mean() > 0.88
    assert roc_auc_score(is_right, result["confidence"]) > 0.75
