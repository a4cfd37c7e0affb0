import numpy as np
import pandas as pd
import pytest
from simulated_cells import study
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from nearfold import Reference

pytestmark = pytest.mark.filterwarnings("ignore::nearfold.errors.NearfoldWarning")


def table(rows, kinds=None):
    frame = pd.DataFrame(np.asarray(rows, dtype=float)).add_prefix("f")
    return frame if kinds is None else frame.assign(kind=kinds)


def blobs(sizes, seed):
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(seed).normal(size=(len(kinds), 3)) + np.outer(
        kinds, [12, 0, 0]
    ), kinds


@pytest.mark.parametrize("space", ["none", "lda"])
def test_a_digit_that_was_left_out_stands_out(space):
    rows, kinds = load_digits(return_X_y=True)
    known = (np.arange(len(kinds)) % 2 == 0) & (kinds != 4)
    model = Reference(space=space, k=5, weights="distance", prepare="standardize")
    result = model.fit(table(rows[known], kinds[known]), label="kind").predict(table(rows[1::2]))
    is_new = kinds[1::2] == 4
    assert roc_auc_score(is_new, result["novelty"]) > 0.93
    assert np.mean(result["status"][~is_new] == "novel") < 0.05
    assert np.mean(result["status"][is_new] != "ok") > 0.6


@pytest.mark.parametrize("space", ["none", "lda", "ridge", "pca"])
def test_an_outlier_is_novel_even_where_the_space_cannot_see_it(space):
    model = Reference(space=space, k=5, weights="distance").fit(table(*blobs([60, 60], 0)), "kind")
    result = model.predict(table([[0, 0, 0], [12, 0, 0], [0, 200, 0], [1e12, 0, 0]]))
    assert list(result["status"]) == ["ok", "ok", "novel", "novel"]
    assert np.isfinite(result["novelty"]).all()


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_row_beside_a_tiny_class_is_not_novel(size):
    model = Reference(space="none", prepare="none", k=1)
    result = model.fit(table(*blobs([100, size], 0)), "kind").predict(table([[12, 0, 0]]))
    assert (result["label"][0], result["novelty"][0] < 1) == (1, True)


def test_isolation_is_a_ratio_of_gaps_that_ignores_repeats_and_units():
    angles = np.arange(200) * 2 * np.pi / 200
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    gap = (2 * 2 * np.sin(np.pi / 200) + 2 * np.sin(2 * np.pi / 200)) / 3
    for points, unit in (ring, 1), (np.repeat(ring, 5, axis=0), 1), (ring, 1e-9):
        model = Reference(space="none", prepare="none", k=1)
        model.fit(table(points * unit, points[:, 0] > 0.001), label="kind")
        novelty = model.predict(table([[0, 0]]))["novelty"].item()
        np.testing.assert_allclose(1.2 * novelty * model.model.novelty_limit, 1 / gap)


@pytest.mark.parametrize(("space", "n_types"), [("ridge", 2), ("ridge", 4), ("pca", 4)])
def test_an_unknown_cell_type_is_novel_and_another_studys_known_ones_are_not(space, n_types):
    model = Reference(space=space).fit(study([50] * n_types, 0), label="kind")
    query = study([40] * (n_types + 1), 1, distortion=0.2, depth=2)
    result, is_new = model.predict(query), query.obs["kind"].to_numpy() == n_types
    assert roc_auc_score(is_new, result["novelty"]) > 0.99
    assert np.mean(result["status"][~is_new] == "novel") < 0.1
    assert np.mean(result["status"][is_new] == "novel") > 0.7
    alone, unadapted = model.predict(query[-3:].copy()), model.predict(query, adapt=False)
    np.testing.assert_allclose(alone["novelty"], unadapted["novelty"][-3:])
    assert np.mean(unadapted["status"][~is_new] == "novel") < 0.1
    assert np.mean(unadapted["status"][is_new] == "novel") > 0.7


def test_a_type_of_three_cells_is_held_to_the_same_standard_as_the_rest():
    model = Reference().fit(study([80, 80, 3], 0), label="kind")
    result = model.predict(study([60, 60, 60], 1))
    medians = result.groupby("best_label")["novelty"].median()
    assert medians[2] == pytest.approx(medians[0], rel=0.15)


def families(sizes, seed):
    """All the types but the first two are of one family, whose markers they share."""
    cells, family = study(sizes, seed), study([*sizes[:2], sum(sizes[2:])], seed + 9)
    cells.X, cells.obs["family"] = cells.X + family.X[:, ::-1], family.obs["kind"]
    return cells


def test_the_types_within_a_class_are_not_novel():
    known, query = (families([100, 100, 200, 40, 40], seed) for seed in (0, 1))
    result = Reference().fit(known, label="family").predict(query)
    assert (result["status"] == "novel").groupby(query.obs["kind"]).mean().max() < 0.1


@pytest.mark.xfail(
    raises=AssertionError,
    strict=True,
    reason="Peers are found by the genes that mark classes, so they mix these types: AUROC 0.90.",
)
def test_a_further_type_within_a_class_stands_out():
    known, query = families([100, 100, 200, 40, 40], 0), families([100, 100, 200, 40, 40, 40], 1)
    result = Reference().fit(known, label="family").predict(query)
    assert roc_auc_score(query.obs["kind"] == 5, result["novelty"]) > 0.99
