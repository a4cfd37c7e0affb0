"""`Reference` on ordinary tables."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearfold import InputError, NearfoldWarning, Reference
from nearfold.runtime.progress import listening
from nearfold.search.build import build_index
from nearfold.tables.table import Table

SPACES = ["auto", "none", "pca", "lda", "ridge"]
PLAIN = {"space": "none", "prepare": "standardize", "k": 5, "weights": "uniform"}


def split(load, seed=0):
    frame = load(as_frame=True).frame.rename(columns={"target": "y"})
    return train_test_split(frame, test_size=0.3, random_state=seed)


def features(frame):
    return frame.drop(columns="y")


def random_table(n_rows, n_features, answers, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, n_features))
    return pd.DataFrame(values).add_prefix("f").assign(y=answers)


def vote_shares(model, query):
    votes = model.explain(query).groupby(["id", "voter_label"])["share"].sum()
    return votes.unstack(fill_value=0).loc[model.predict(query)["id"]]


@pytest.fixture(scope="module")
def wine():
    return split(datasets.load_wine)


def test_a_plain_vote_equals_scikit_learns():
    known, query = split(datasets.load_breast_cancer)
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(5)).fit(features(known), known.y)
    shares = peer.predict_proba(features(query))
    model = Reference(**PLAIN).fit(known, label="y")
    result = model.predict(query)
    assert list(result["id"]) == list(query.index)
    assert list(result["best_label"]) == list(shares.argmax(axis=1))
    np.testing.assert_allclose(np.sort(vote_shares(model, query)), np.sort(shares))
    assert list(result["runner_up"]) == list(shares.argmin(axis=1))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "seuclidean"])
@pytest.mark.parametrize("n_classes", [2, 3, 13])
def test_after_a_unanimous_vote_the_runner_up_is_the_next_nearest_class(n_classes, metric):
    known, query = random_table(78, 4, np.arange(78) % n_classes), random_table(40, 4, 0, seed=1)
    spread = {"V": features(known).var()} if metric == "seuclidean" else {}
    distances = cdist(features(query), features(known), metric, **spread)
    by_class = distances.reshape(40, -1, n_classes)
    winners = by_class.min(axis=1).argmin(axis=1)
    gaps = np.sort(by_class, axis=1)[:, :2].mean(axis=1)
    gaps[np.arange(40), winners] = np.inf
    model = Reference(space="none", prepare="none", k=1, metric=metric).fit(known, label="y")
    assert list(model.predict(query)["runner_up"]) == list(gaps.argmin(axis=1))


def test_a_plain_average_equals_scikit_learns():
    known, query = split(datasets.load_diabetes)
    peer = make_pipeline(StandardScaler(), KNeighborsRegressor(5)).fit(features(known), known.y)
    result = Reference(**PLAIN).fit(known, target="y").predict(query)
    assert list(result) == ["id", "prediction", "lower", "upper", "novelty", "status"]
    np.testing.assert_allclose(result["prediction"], peer.predict(features(query)))


@pytest.mark.parametrize("prepare", ["auto", "standardize"])
def test_the_classic_recipe_is_the_plain_pipeline(wine, prepare):
    known, query = wine
    steps = [StandardScaler()] * (prepare == "standardize") + [PCA(2), KNeighborsClassifier(1)]
    expected = make_pipeline(*steps).fit(features(known), known.y).predict(features(query))
    model = Reference(space="pca", dims=2, k=1, prepare=prepare).fit(known, label="y")
    assert list(model.predict(query)["best_label"]) == list(expected)


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "mahalanobis", "seuclidean"])
def test_other_metrics_equal_scikit_learns(wine, metric):
    known, query = (features(frame).to_numpy() for frame in wine)
    parameters = {
        "mahalanobis": {"VI": np.linalg.inv(np.cov(known.T))},
        "seuclidean": {"V": known.var(axis=0)},
    }
    peer = KNeighborsClassifier(1, metric=metric, metric_params=parameters.get(metric))
    model = Reference(space="none", prepare="none", k=1, metric=metric).fit(wine[0], label="y")
    expected = peer.fit(known, wine[0].y).predict(query)
    assert list(model.predict(wine[1])["best_label"]) == list(expected)


def test_balance_divides_votes_by_class_size():
    known = pd.DataFrame({"x": [0.5, 1.1, 2.3, 9.0, 9.5, 1.4], "y": list("aaaaab")})
    options = {**PLAIN, "k": 4}
    query = pd.DataFrame({"x": [1.0]})
    for balance, winner, share in ((False, "a", 3 / 4), (True, "b", 1 / 1.6)):
        model = Reference(**options, balance=balance).fit(known, label="y")
        assert model.predict(query)["best_label"][0] == winner
        assert vote_shares(model, query)[winner].item() == pytest.approx(share)


@pytest.mark.parametrize(("weights", "spaces"), [("auto", "kriging"), ("distance", "lda|ridge")])
def test_auto_learns_a_space_where_most_features_are_noise(weights, spaces):
    classes = np.arange(600) % 3
    table = random_table(600, 40, classes)
    table["f0"] = table["f0"] / 4 + classes
    model = Reference(weights=weights).fit(table[:400], label="y")
    assert np.mean(model.predict(table[400:])["best_label"] == classes[400:]) > 0.88
    assert re.search(rf"Space: ({spaces}) \(automatic\)", model.summary())


def test_auto_keeps_the_features_where_no_line_parts_the_classes():
    points, classes = datasets.make_circles(300, noise=0.05, factor=0.4, random_state=0)
    table = pd.DataFrame(points, columns=["a", "b"]).assign(y=classes)
    assert "Space: none (automatic)" in Reference(weights="distance").fit(table, "y").summary()


def test_the_ridge_space_for_numbers_beats_the_line_and_the_plain_average():
    table = random_table(900, 20, 0)
    table["y"] = np.exp(0.6 * table.f0) + table.f1
    known, query = table[:700], table[700:]

    def error(found):
        return np.sqrt(np.mean((np.asarray(found) - query.y) ** 2))

    def run(**options):
        return error(Reference(**options).fit(known, target="y").predict(query)["prediction"])

    line = np.linalg.lstsq(known.assign(y=1.0), known.y, rcond=None)[0]
    assert run(space="ridge") < 0.8 * min(run(**PLAIN), error(query.assign(y=1.0) @ line))


@pytest.mark.parametrize("space", ["lda", "ridge", "auto"])
def test_the_error_rate_is_honest_on_noise(space):
    """A space fitted before the folds were drawn would part these classes perfectly."""
    table = random_table(120, 300, np.arange(120) % 2)
    summary = Reference(space=space).fit(table, label="y").summary()
    assert 35 < float(re.search(r"error rate: ([\d.]+)%", summary)[1]) < 65


def test_the_rmse_of_five_rows_is_that_of_leaving_each_out():
    known = pd.DataFrame({"x": [0.5, 1.5, 3.5, 7.5, 15.5], "y": [1.0, 2.0, 4.0, 7.0, 11.0]})
    summary = Reference(space="none", k=1).fit(known, target="y").summary()
    assert f"RMSE: {np.sqrt((1 + 1 + 4 + 9 + 16) / 5):.4g}," in summary


@pytest.mark.parametrize(("seed", "n_rows"), [(0, 90), (1, 90), (2, 150)])
def test_order_of_rows_and_columns_and_class_names_do_not_matter(seed, n_rows):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(3, size=(n_rows + 40, 4)), columns=list("abcd"))
    table["y"] = (table.a + table.b + rng.integers(2, size=len(table))) % 3
    known, query, names = table[:n_rows], table[n_rows:], {0: "z", 1: "m", 2: "a"}
    other = known.sample(frac=1, random_state=seed)[list("ydbca")]
    first = Reference().fit(known, label="y")
    second = Reference().fit(other.assign(y=other.y.map(names)), label="y")
    expected, result = first.predict(query), second.predict(query[list("cadb")])
    assert list(result["best_label"]) == list(expected["best_label"].map(names))
    np.testing.assert_allclose(result["confidence"], expected["confidence"])
    renamed = re.sub(r"'(\d)'", lambda code: repr(names[int(code[1])]), first.summary())
    assert renamed == second.summary()


@pytest.mark.parametrize("space", SPACES)
def test_a_row_does_not_depend_on_the_others(wine, space):
    known, query = wine
    query = query.copy()
    query.iloc[0, 2] = np.nan
    model = Reference(space=space).fit(known, label="y")
    pd.testing.assert_frame_equal(
        model.predict(query[:2]), model.predict(query)[:2], check_dtype=False
    )


@pytest.mark.filterwarnings("ignore:the query lacks")
def test_fewer_features_do_about_as_well_as_a_fit_to_those_alone(wine):
    known, query = wine
    columns = list(known.columns[:4])
    refitted = Reference().fit(known[[*columns, "y"]], label="y").predict(query)
    model = Reference().fit(known, label="y")
    with ThreadPoolExecutor(4) as pool:
        first, *rest = pool.map(model.predict, [query[columns], query[columns[::-1]]] * 2)
    for result in rest:
        pd.testing.assert_frame_equal(result, first)
    right, expected = (np.mean(each["best_label"] == query.y) for each in (first, refitted))
    assert right > expected - 0.04
    assert first["confidence"].mean() == pytest.approx(right, abs=0.08)


def test_gaps_are_filled_from_the_reference_and_counted(wine):
    known, query = (frame.copy() for frame in wine)
    known.iloc[:3, 0] = query.iloc[:2, 0] = np.nan
    means = features(known).mean()
    model = Reference(**{**PLAIN, "weights": "distance"})
    expected = model.fit(known.fillna(means), label="y").explain(query[2:])
    pd.testing.assert_frame_equal(model.fit(known, label="y").explain(query[2:]), expected)
    assert "3 missing values in the reference" in model.summary(query)
    assert "2 missing values in the query" in model.summary(query)


@pytest.mark.filterwarnings("error")
def test_unlabelled_rows_are_left_out_and_counted(wine):
    known, query = wine
    labels = ["", " ", None, *known.y[3:].astype(str)]
    model = Reference(**PLAIN).fit(known.assign(y=labels), label="y")
    expected = Reference(**PLAIN).fit(known[3:].astype({"y": str}), label="y").predict(query)
    pd.testing.assert_frame_equal(model.predict(query), expected)
    assert "Left out: 3 rows" in model.summary()


@pytest.mark.parametrize("space", ["none", "lda", "ridge"])
def test_constant_and_empty_features_change_nothing(wine, space):
    known, query = wine
    model = Reference(space=space, prepare="standardize", k=9, weights="distance")
    expected = model.fit(known, label="y").predict(query)
    model.fit(known.assign(flat=0.1, gap=np.nan), label="y")
    result = model.predict(query.assign(flat=0.1, gap=3.0))
    assert list(result["best_label"]) == list(expected["best_label"])
    np.testing.assert_allclose(result["confidence"], expected["confidence"])


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*has one class")
@pytest.mark.parametrize("prepare", ["auto", "expression"])
@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("labels", ["a", "ab", "aa", "abc", "aab", "aaaaaab", "aabbc"])
def test_tiny_references_give_back_their_own_labels(labels, space, prepare):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 90, (len(labels), 3)), columns=list("pqr"))
    model = Reference(space=space, prepare=prepare, weights="distance")
    model.fit(table.assign(y=list(labels)), label="y")
    assert "".join(model.predict(table)["best_label"]) == labels
    assert "Cross-validated" in model.summary()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("space", SPACES)
def test_rows_that_are_all_alike_get_the_larger_class(space):
    table = pd.DataFrame({"p": 2.5, "q": 0.5, "y": list("abbbabbb")})
    assert set(Reference(space=space).fit(table, label="y").predict(table)["best_label"]) == {"b"}


def test_odd_classes_get_a_warning():
    with pytest.warns(NearfoldWarning, match="one class"):
        Reference().fit(random_table(9, 2, "a"), label="y")
    with pytest.warns(NearfoldWarning, match="target= in place of label="):
        Reference().fit(random_table(50, 2, np.linspace(0, 1, 50)), label="y")


def unnamed(values, answers):
    ids = np.arange(values.shape[0])
    return Table("the array", values, None, ids, pd.DataFrame({"y": answers}))


@pytest.mark.parametrize("space", ["none", "pca", "lda", "ridge"])
def test_sparse_and_dense_rows_agree(space):
    values, classes = datasets.load_digits(return_X_y=True)
    known, query = values[:300], values[300:400].copy()
    known[0, 20] = query[0, 30] = np.nan
    model = Reference(space=space, prepare="standardize", k=7, weights="distance")
    model.dims = 8 if space == "pca" else None
    expected = model.fit(unnamed(known, classes[:300]), label="y").predict(query)
    results = [model.predict(sparse.csr_matrix(query))]
    results.append(model.fit(unnamed(sparse.csr_matrix(known), classes[:300]), "y").predict(query))
    for result in results:
        pd.testing.assert_frame_equal(result, expected, atol=1e-4)


def test_position_serves_only_where_neither_side_has_names(wine):
    known, query = wine
    with pytest.raises(InputError, match="the reference names its features and the query does not"):
        Reference().fit(known, label="y").predict(features(query).to_numpy())
    model = Reference().fit(unnamed(features(known).to_numpy(), known.y.to_numpy()), label="y")
    with pytest.raises(InputError, match="has 13 features and the query has 12"):
        model.predict(features(query).to_numpy()[:, 1:])


@pytest.mark.filterwarnings("error")
def test_spaces_underscores_and_points_in_names_are_alike():
    known = random_table(30, 4, np.arange(30) % 3)
    known.columns = ["Sepal Width", "a_b", "a.b", "day 1", "y"]
    known["day 1"] *= 20
    query = features(known).assign(**{"day 1": np.arange(30)})
    respelled = query.set_axis(["sepal_width", "A_B", "A.B", "Day.1"], axis=1)
    model = Reference(**PLAIN).fit(known, label="y")
    pd.testing.assert_frame_equal(model.predict(respelled.iloc[:, ::-1]), model.predict(query))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["width"], ["widht"]),
        (["1.5"], ["15"]),
        ([".5"], ["5"]),
        (["a_b", "a.b"], ["a b"]),
        (["w"], []),
    ],
)
def test_a_feature_that_finds_no_sure_match_gets_a_warning(ours, theirs):
    known = random_table(30, 1 + len(ours), np.arange(30) % 3).set_axis(["x", *ours, "y"], axis=1)
    query = pd.DataFrame(0.5, index=[0], columns=["x", *theirs])
    with pytest.warns(NearfoldWarning, match=f"lacks {len(ours)} of .* do not use '{min(ours)}'"):
        Reference(**PLAIN).fit(known, label="y").predict(query)


@pytest.mark.filterwarnings("error", "ignore:Most of the query is novel")
@pytest.mark.parametrize(
    ("factor", "finding"), [(1e3, "other units"), (1e-3, "other units"), (np.nan, "stand in")]
)
def test_a_column_that_is_blank_or_in_other_units_gets_a_warning(wine, factor, finding):
    known, query = wine
    model = Reference(**PLAIN).fit(known, label="y")
    model.predict(query)
    with pytest.warns(NearfoldWarning, match=f"{finding}: 'alcohol'\\.$"):
        model.predict(query.assign(alcohol=query.alcohol * factor))


def test_a_query_without_a_header_need_not_have_the_label_column():
    known = pd.DataFrame([["a", 0.5, 2.5], ["b", 7.5, 9.5], ["b", 8.5, 9.0]])
    query = pd.DataFrame([[8.0, 9.0], [0.0, 2.0]])
    assert list(Reference(k=1).fit(known, label=0).predict(query)["best_label"]) == ["b", "a"]


def test_names_that_differ_only_in_case_are_not_confused():
    known = pd.DataFrame({"t": [0.5, 9.5], "T": [9.5, 0.5], "Air speed": 1.5, "y": ["a", "b"]})
    query = pd.DataFrame({"T": [9.0], "t": [1.0], "airspeed": 1.5})
    model = Reference(space="none", k=1).fit(known, label="y")
    assert list(model.predict(query)["best_label"]) == ["a"]
    assert "Shared features: 3 of" in model.summary(query)


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({}, {"label": "y", "target": "y"}, "either label="),
        ({}, {"label": "kind"}, "the reference has no column 'kind'"),
        ({}, {"label": np.arange(124)}, "take the name of a column"),
        ({"space": "tsne"}, {"label": "y"}, "space=? cannot be 'tsne'"),
        ({"prepare": "log"}, {"label": "y"}, "prepare=? cannot"),
        ({"weights": None}, {"label": "y"}, "weights=? cannot"),
        ({"metric": "precomputed"}, {"label": "y"}, "metric cannot"),
        ({"metric": "haversine"}, {"label": "y"}, "metric cannot"),
        ({"k": 0}, {"label": "y"}, "k=? must be"),
        ({"k": 2.5}, {"label": "y"}, "k=? must be"),
        ({"k": 125}, {"label": "y"}, "has 124 rows"),
        ({"penalty": float("nan")}, {"label": "y"}, "penalty=? must"),
        ({"recall": 0.9}, {"label": "y"}, "recall goes with approximate=True"),
        ({"approximate": True, "recall": 95}, {"label": "y"}, "recall=? must"),
        ({"n_jobs": 0}, {"label": "y"}, "n_jobs=? must"),
        ({"space": "none", "dims": 2}, {"label": "y"}, "dims goes with"),
        ({"space": "pca", "penalty": 2}, {"label": "y"}, "penalty with"),
        ({"space": "lda", "dims": 3}, {"label": "y"}, "at most 2"),
        ({"space": "pca", "dims": 14}, {"label": "y"}, "at most 13"),
        ({"space": "lda"}, {"target": "y"}, "Use space='ridge'"),
        ({"balance": True}, {"target": "y"}, "there are none"),
    ],
)
def test_fit_refuses_what_cannot_work(wine, options, columns, message):
    with pytest.raises(InputError, match=message):
        Reference(**options).fit(wine[0], **columns)


def test_an_approximate_search_is_asked_for_and_reported(wine, monkeypatch):
    asked = []

    def build(points, metric, parameters, algorithm, recall):
        asked.append((algorithm, recall))
        return build_index(points, metric, parameters, algorithm, recall=recall)

    monkeypatch.setattr("nearfold.labelling.voters.build_index", build)
    assert "Search" not in Reference(**PLAIN).fit(wine[0], label="y").summary()
    assert {algorithm for algorithm, _ in asked} == {"auto"}
    model = Reference(**PLAIN, approximate=True, recall=0.8).fit(wine[0], label="y")
    assert "Search: approximate; it found 100.0%" in model.summary()
    assert ("approximate", 0.8) in asked


def test_an_existing_embedding_is_not_rescaled(wine):
    table = replace(unnamed(features(wine[0]).to_numpy(), wine[0].y.to_numpy()), is_embedding=True)
    assert "Prepare: none" in Reference(space="none").fit(table, label="y").summary()


def test_predict_needs_a_fit(wine):
    with pytest.raises(NotFittedError):
        Reference().predict(wine[1])


def test_the_summary_tells_given_choices_from_automatic_ones(wine):
    lines = Reference(space="lda", k=3).fit(wine[0], label="y").summary(wine[1]).splitlines()
    assert {"Space: lda (as given).", "Dims: 2 (automatic).", "k: 3 (as given)."} <= set(lines)


def test_a_fit_survives_pickling_and_changes_to_its_input(wine):
    values = features(wine[0]).to_numpy(copy=True)
    query = features(wine[1])
    table = anndata.AnnData(values, {"y": wine[0].y.to_numpy()}, pd.DataFrame(index=query.columns))
    assert np.shares_memory(table.X, values)
    models = (Reference(space="ridge", prepare="standardize") for _ in range(2))
    used, waiting = (model.fit(table, label="y") for model in models)
    expected = used.predict(query)
    values[:] = 0
    pd.testing.assert_frame_equal(waiting.predict(query), expected)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(used)).predict(query), expected)


def test_long_steps_report_their_progress(wine):
    finished = {}

    @contextmanager
    def listener(title, total):
        amounts = []
        yield amounts.append
        finished[title] = sum(amounts) == total

    with listening(listener):
        Reference().fit(wine[0], label="y").summary()
    assert finished["Comparing spaces"]
    assert finished["Cross-validating"]
