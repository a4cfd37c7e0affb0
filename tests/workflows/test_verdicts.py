"""Statuses, probabilities, clusters, groups, and the comparison with a query's own labels."""

import re

import numpy as np
import pandas as pd
import pytest

from nearfold import InputError, NearfoldWarning, Reference

PLAIN = {"space": "none", "prepare": "none", "k": 7, "weights": "uniform"}
CENTRES = {"a": (0, 0), "b": (2, 0), "c": (0, 9), "far": (60, -60)}


def blobs(labels, seed):
    noise = np.random.default_rng(seed).normal(size=(len(labels), 2))
    points = np.array([CENTRES[label] for label in labels]) + noise
    return pd.DataFrame(points, columns=["u", "v"]).assign(y=labels)


@pytest.fixture(scope="module")
def model():
    return Reference(**PLAIN).fit(blobs(list("cba") * 150, 0), label="y")


@pytest.fixture(scope="module")
def query():
    return blobs(list("abc") * 60 + ["far"] * 20, 1)


def test_rows_between_classes_are_ambiguous_and_rows_far_from_all_are_novel(model, query):
    result = model.predict(query)
    assert ",".join(result) == "id,label,best_label,confidence,runner_up,novelty,status"
    assert set(result["status"][query.y == "far"]) == {"novel"}
    assert np.mean(result["status"][query.y == "c"] == "ok") > 0.9
    assert set(query.y[result["status"] == "ambiguous"]) == {"a", "b"}
    assert set(result["best_label"]) == set("abc")


@pytest.mark.filterwarnings("ignore:Most of")
@pytest.mark.parametrize(("novel", "sure"), [(0.5, 0.9), (np.inf, 0), (0, 1)])
def test_each_threshold_decides_its_status(model, query, novel, sure):
    options = {"novel_above": novel, "ambiguous_below": sure}
    result = model.predict(query, **options)
    is_novel, is_unsure = result["novelty"] > novel, result["confidence"] < sure
    expected = np.select([is_novel, is_unsure], ["novel", "ambiguous"], "ok")
    assert list(result["status"]) == list(expected)
    assert list(result["label"]) == list(result["best_label"].mask(is_novel, "unassigned"))
    counts = (np.sum(expected == status) for status in ("ok", "ambiguous", "novel"))
    tally = "Status: {} ok, {} ambiguous .* {} novel".format(*counts)
    assert re.search(tally, model.summary(query, **options))


def test_probabilities_agree_with_the_table(model, query):
    chances, result = model.predict_proba(query), model.predict(query)
    assert list(chances) == list("abc")
    assert list(chances.index) == list(query.index)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert list(chances.idxmax(axis=1)) == list(result["best_label"])
    ranked = np.sort(chances)
    np.testing.assert_allclose(ranked[:, -1], result["confidence"])
    seconds = chances.to_numpy()[np.arange(200), chances.columns.get_indexer(result["runner_up"])]
    np.testing.assert_allclose(seconds, ranked[:, -2])


def test_a_mostly_novel_query_gets_a_warning(model, query):
    with pytest.warns(NearfoldWarning) as caught:
        model.predict(query[-25:])
    assert re.match(r"Most of the query is novel: 2\d of 25", str(caught[-1].message))


def test_the_querys_own_labels_are_compared_and_change_nothing(model, query):
    result = model.predict(query)
    pd.testing.assert_frame_equal(model.predict(query.drop(columns="y")), result)
    n_right, summary = np.sum(result["best_label"] == query.y), model.summary(query)
    assert f"{n_right / 180:.1%} ({n_right} best labels of 180" in summary
    assert "the reference lacks: 'far'; 20 of their 20 rows are novel" in summary


def test_a_cluster_takes_its_commonest_label_unless_most_of_it_is_novel(model):
    query = blobs(["c", "c", "a", "far", "far", "far", "c", "c"], 2)
    query["leiden"] = ["0", "0", "0", "0", "1", "1", "1", ""]
    labels = model.predict(query, clusters="leiden")["cluster_label"]
    assert list(labels[:7]) == ["c"] * 4 + ["unassigned"] * 3
    assert pd.isna(labels[7])


@pytest.mark.filterwarnings("ignore:Most of")
def test_the_summary_counts_the_labels_that_adapting_changed(model, query):
    shifted = query[:180].assign(u=query.u + 1.5)
    before, after = (model.predict(shifted, adapt=adapt)["best_label"] for adapt in (False, True))
    assert f": {np.sum(before != after)} of 180 best" in model.summary(shifted, adapt=True)
    assert "Adapted" not in model.summary(shifted)


@pytest.mark.filterwarnings("error")
def test_a_group_stays_in_one_fold():
    """Each donor's rows are near copies, and its class is random: only a leak can predict it."""
    rng = np.random.default_rng(0)
    donors = np.repeat(np.arange(80), 5)
    points = rng.normal(size=(80, 3))[donors] + rng.normal(0, 0.01, (400, 3))
    table = pd.DataFrame(points, columns=list("uvw")).assign(y=donors % 2)

    def error(model):
        return float(re.search(r"error rate: ([\d.]+)%", model.summary())[1])

    options = {**PLAIN, "k": 1}
    leaky = Reference(**options).fit(table, label="y")
    grouped = Reference(**options).fit(table.assign(donor=donors), label="y", group="donor")
    assert error(leaky) < 2
    assert error(grouped) > 30
    assert "keep each 'donor' whole" in grouped.summary()
    confidence = grouped.predict(table.assign(donor=donors))["confidence"]
    assert confidence.mean() < leaky.predict(table)["confidence"].mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adapt": "yes"}, "adapt=? must be"),
        ({"novel_above": -1}, "novel_above=? must be"),
        ({"ambiguous_below": float("nan")}, "ambiguous_below=? must be"),
        ({"coverage": 0.9}, "this reference has classes"),
        ({"clusters": "leiden"}, "the query has no column 'leiden'"),
    ],
)
def test_predict_refuses_what_cannot_work(model, query, options, message):
    with pytest.raises(InputError, match=message):
        model.predict(query, **options)
