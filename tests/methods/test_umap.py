import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.datasets import load_digits, make_blobs, make_swiss_roll
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearfold import UMAP, InputError, NearfoldWarning
from nearfold.methods.routines import springs

R = np.random.default_rng
DIGITS, DIGIT = load_digits(return_X_y=True)


@pytest.mark.filterwarnings("ignore:The number of distinct rows")
@parametrize_with_checks([UMAP(5, n_epochs=20)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def naive_graph(distances, k, connectivity=1, mix=1):
    """Algorithms 2 and 3 of the paper, a row at a time."""
    graph = np.zeros(distances.shape)
    for row, line in enumerate(distances):
        near = np.argsort(line, kind="stable")[1:k]
        gaps = np.maximum(line[near] - np.interp(connectivity, range(k), [0, *line[near]]), 0)
        scale = brentq(lambda s, gaps=gaps: np.exp(-gaps / s).sum() - np.log2(k), 1e-6, 1e3)
        graph[row, near] = np.exp(-gaps / scale)
    both = graph * graph.T
    return mix * (graph + graph.T - both) + (1 - mix) * both


@pytest.mark.parametrize(
    ("metric", "connectivity", "mix"),
    [("euclidean", 1, 1), ("cosine", 1.5, 1), ("cityblock", 0, 0.25), ("correlation", 2, 0)],
)
def test_the_graph_is_the_papers(metric, connectivity, mix):
    X = R(0).normal(size=(150, 6))
    expected = naive_graph(cdist(X, X, metric), 12, connectivity, mix)
    options = {"local_connectivity": connectivity, "set_op_mix_ratio": mix, "n_epochs": 0}
    for rows, name in (X, metric), (cdist(X, X, metric).clip(0), "precomputed"):
        graph = UMAP(12, metric=name, **options).fit(rows).graph_
        assert_allclose(graph.toarray(), expected, atol=2e-5)


def test_a_metric_takes_its_arguments():
    X = R(0).normal(size=(80, 4))
    graph = UMAP(8, metric="minkowski", metric_kwds={"p": 3}, n_epochs=0).fit(X).graph_
    assert_allclose(graph.toarray(), naive_graph(cdist(X, X, "minkowski", p=3), 8), atol=2e-5)


def test_the_curve_is_umap_learns():
    # What umap-learn's `find_ab_params` gives for its defaults.
    assert_allclose(springs.curve_for(0.1, 1), (1.577, 0.8951), atol=1e-3)
    a, b = springs.curve_for(0.1, 1)
    assert_allclose(springs.curve_for(0.3, 3), (a / 9**b, b))


def test_a_first_step_goes_down_the_gradient_of_the_attraction():
    start, (a, b) = R(0).normal(size=(300, 3)), (1.6, 0.9)
    graph = sparse.random(300, 300, 0.03, "csr", random_state=0).sign()
    graph = graph.maximum(graph.T)
    moved = springs.relaxed(springs.springs_of(graph, a, b, 0, 1), start, [0.1], [0]) - start
    gaps, squares = start - start[:, None], cdist(start, start, "sqeuclidean") + np.eye(300)
    sizes = graph.toarray() * squares ** (b - 1) / (1 + a * squares**b)
    force = np.einsum("ij,ijk->ik", sizes, gaps)
    assert_allclose(moved, 0.05 * force / np.linalg.norm(force, axis=1)[:, None], atol=2e-4)


def test_digits_are_mapped_and_new_ones_placed_among_their_kind():
    model = UMAP(random_state=0).fit(DIGITS[::2])
    assert trustworthiness(DIGITS[::2], model.embedding_, n_neighbors=15) > 0.975
    voter = KNeighborsClassifier().fit(model.embedding_, DIGIT[::2])
    placed = model.transform(DIGITS[1::2])
    assert voter.score(placed, DIGIT[1::2]) > 0.95
    assert_array_equal(model.transform(DIGITS[1::2][:7]), placed[:7])
    assert_array_equal(model.transform(DIGITS[::2]), model.embedding_)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(DIGITS[1::2]), placed)


def test_a_row_between_two_clusters_is_put_in_one():
    X = np.r_[R(0).normal(size=(60, 2)), R(1).normal(size=(60, 2)) + np.array([40, 0])]
    model = UMAP(random_state=0).fit(X)
    placed = model.transform(np.c_[np.linspace(19, 21, 41), np.zeros(41)])
    assert cdist(placed, model.embedding_).min(axis=1).max() < 1


def test_the_start_unrolls_a_roll():
    X, along = make_swiss_roll(1500, random_state=0)
    start = UMAP(n_epochs=0, random_state=0).fit_transform(X)
    assert max(abs(spearmanr(axis, along)[0]) for axis in start.T) > 0.98


def test_a_seed_gives_one_map_at_any_number_of_threads():
    X = make_blobs(12_000, 20, centers=30, cluster_std=4, random_state=0)[0]
    models = [UMAP(n_epochs=8, random_state=1, n_jobs=jobs).fit(X) for jobs in (1, 2, 5)]
    assert 0.9 < models[0].recall_ < 1
    for model in models[1:]:
        assert_array_equal(model.embedding_, models[0].embedding_)
        assert_array_equal(model.transform(X + 1), models[0].transform(X + 1))
    assert (UMAP(n_epochs=8, random_state=2).fit_transform(X) != models[0].embedding_).any()


def test_copies_count_once_and_stay_together():
    X, again = R(0).normal(size=(100, 4)), np.r_[np.arange(100), np.zeros(40, int), 7]
    plain, model = (UMAP(random_state=0).fit(rows) for rows in (X, X[again]))
    assert_array_equal(model.embedding_, plain.embedding_[again])
    graph = model.graph_.toarray()
    assert_array_equal(graph, graph.T)
    assert_array_equal(graph[:100, :100], plain.graph_.toarray())
    assert_array_equal(graph[-1, :100], graph[7, :100] + (np.arange(100) == 7))


def test_classes_part_rows_that_the_features_do_not():
    X, y = R(0).normal(size=(400, 5)), np.arange(400) % 2

    def accuracy(placed):
        return KNeighborsClassifier().fit(placed[:200], y[:200]).score(placed[200:], y[200:])

    placed = UMAP(random_state=0).fit_transform(X, y)
    assert accuracy(placed) > 0.95 > 0.65 > accuracy(UMAP(random_state=0).fit_transform(X))
    assert_array_equal(UMAP(random_state=0).fit_transform(X, np.array(["a", "b"])[y]), placed)
    unknown = UMAP(target_weight=1, n_epochs=0).fit(X, np.r_[-1, y[1:]]).graph_
    assert {*y[unknown[0].indices]} == {0, 1}
    assert {*y[unknown[1].indices[1:]]} == {1}


def test_measurements_are_not_taken_for_classes():
    with pytest.raises(ValueError, match="y must hold classes"):
        UMAP(n_epochs=0).fit(DIGITS[:50], np.linspace(0, 1, 50))


def test_min_dist_spreads_the_rows():
    def gap(min_dist):
        placed = UMAP(min_dist=min_dist, random_state=0).fit_transform(DIGITS[:400])
        return np.median(np.sort(cdist(placed, placed))[:, 1])

    assert gap(0) * 1.3 < gap(0.25) < gap(0.9) / 1.3


@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, lambda X: X * 2.0**500, lambda X: X / 2.0**500]
)
def test_the_form_and_unit_of_the_rows_leave_the_graph_alone(form):
    X = R(0).normal(size=(120, 30)) * (R(1).random((120, 30)) < 0.2)
    model = UMAP(n_epochs=10).fit(form(X))
    assert_allclose(model.graph_.toarray(), UMAP(n_epochs=0).fit(X).graph_.toarray(), atol=1e-5)
    assert np.isfinite(model.transform(form(X + 1))).all()


@pytest.mark.parametrize("n_distinct", [1, 2, 3])
@pytest.mark.parametrize("n_components", [1, 5])
def test_very_few_rows_get_finite_places(n_distinct, n_components):
    X = np.arange(20.0)[:, None] % n_distinct * [1, 2]
    with pytest.warns(NearfoldWarning, match=f"only {n_distinct}"):
        model = UMAP(n_components=n_components, random_state=0).fit(X)
    assert len(np.unique(model.embedding_, axis=0)) == n_distinct
    assert np.isfinite(np.r_[model.embedding_, model.transform(X + 0.1)]).all()


def test_a_start_is_taken_as_given_and_bad_arguments_are_named():
    X, start = R(0).normal(size=(40, 3)), R(1).normal(size=(40, 2))
    assert_allclose(UMAP(init=start, n_epochs=0).fit_transform(X), start, rtol=1e-6)
    with pytest.raises(InputError, match=r"shape \(39, 2\), and the map has \(40, 2\)"):
        UMAP(init=start[1:]).fit(X)
    with pytest.raises(InputError, match="min_dist=2 is more than the map's spread"):
        UMAP(min_dist=2).fit(X)
