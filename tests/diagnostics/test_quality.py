"""The quality of an embedding, against scikit-learn and naive sums."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse
from scipy.spatial.distance import pdist, squareform
from sklearn import datasets, manifold

from nearfold import NearfoldWarning
from nearfold.diagnostics import continuity, neighbors_kept, stress, trustworthiness

MEASURES = [trustworthiness, continuity, neighbors_kept, stress]


def rows_and_map(n_rows=150, width=12):
    X = np.random.default_rng(0).normal(size=(n_rows, width)) * np.linspace(3, 1, width)
    return X, X[:, :2].copy()


@pytest.mark.parametrize(
    "metric",
    [
        *["euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "correlation"],
        *["seuclidean", "mahalanobis", "canberra", "nan_euclidean"],
        lambda a, b: np.abs(a - b).sum() ** 0.5,
    ],
)
def test_trustworthiness_agrees_with_scikit_learn(metric):
    X, Y = rows_and_map(60 if callable(metric) else 150)
    expected = manifold.trustworthiness(X, Y, n_neighbors=7, metric=metric)
    assert trustworthiness(X, Y, n_neighbors=7, metric=metric) == pytest.approx(expected, abs=1e-12)


def test_several_tiles_and_continuity():
    X, Y = rows_and_map(2_200)
    assert trustworthiness(X, Y) == pytest.approx(manifold.trustworthiness(X, Y), abs=1e-7)
    assert continuity(X, Y) == pytest.approx(manifold.trustworthiness(Y, X), abs=1e-7)


def test_tied_distances():
    X = datasets.load_digits().data[:400]
    Y = X @ np.random.default_rng(0).normal(size=(64, 2))
    assert trustworthiness(X, Y) == pytest.approx(manifold.trustworthiness(X, Y), abs=1e-4)
    assert trustworthiness(X[::-1], Y[::-1]) == trustworthiness(X, Y)
    # Iris has ties to rounding, and copies.
    for X in (datasets.load_iris().data, np.tile(datasets.load_iris().data, (2, 3))):
        assert [measure(X, X) for measure in MEASURES] == pytest.approx([1, 1, 1, 0], abs=1e-7)


def test_neighbors_kept_is_the_overlap():
    X, Y = rows_and_map()
    lists = [np.argsort(squareform(pdist(each)))[:, 1:9] for each in (X, Y)]
    expected = np.mean([len(set(a) & set(b)) for a, b in zip(*lists, strict=True)]) / 8
    assert neighbors_kept(X, Y, n_neighbors=8) == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "sqeuclidean", "cityblock"])
def test_stress_is_least_over_scales(metric):
    X, Y = rows_and_map()
    wanted, found = pdist(X, metric), pdist(Y)
    best = optimize.minimize_scalar(lambda s: np.sum((wanted - s * found) ** 2) / (wanted @ wanted))
    assert stress(X, Y, metric=metric) == pytest.approx(best.fun**0.5)


def test_stress_of_a_single_point():
    X, Y = rows_and_map()
    assert (stress(X, 0 * Y), stress(0 * X, 0 * Y)) == (1, 0)


@pytest.mark.parametrize("measure", MEASURES)
def test_the_form_of_the_input_changes_nothing(measure):
    X, Y = rows_and_map()
    X = np.round(X * 2**16) / 2**16 * (np.random.default_rng(1).random(X.shape) < 0.6)
    expected = pytest.approx(measure(X, Y), abs=1e-9)
    for same in (sparse.coo_matrix(X), pd.DataFrame(X), X + 2.0**30, X * 1e200, X * 1e-200):
        assert measure(same, Y) == expected
    assert measure(X.astype(np.float32), sparse.csr_array(Y * 1e150)) == expected
    assert measure(squareform(pdist(X)), Y, metric="precomputed") == expected


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "correlation", "chebyshev"])
def test_sparse_rows_under_other_metrics(metric):
    X, Y = rows_and_map()
    X[X < -1] = 0
    expected = trustworthiness(X, Y, metric=metric)
    assert trustworthiness(sparse.csr_array(X), Y, metric=metric) == pytest.approx(expected)


def test_tight_clusters_far_apart_keep_their_ranks():
    X, Y = rows_and_map()
    X[::2] += 1e8
    Y[::2] += 100
    expected = manifold.trustworthiness(squareform(pdist(X)), Y, metric="precomputed")
    assert trustworthiness(X, Y) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_sample_estimates_the_whole(measure):
    X, Y = rows_and_map(2_000, 4)
    whole, estimate = measure(X, Y, sample_size=None), measure(X, Y, sample_size=500)
    assert 0 < abs(whole - estimate) < 0.015


def test_many_rows_are_sampled_in_little_memory():
    X, Y = rows_and_map(20_001, 3)
    trustworthiness(X[:50], Y[:50])
    tracemalloc.start()
    with pytest.warns(NearfoldWarning, match="2,000 of these 20,001") as caught:
        found = trustworthiness(X, np.random.default_rng(1).permutation(Y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx(0.5, abs=0.02)
    assert caught[0].filename == __file__
    assert peak < 8 * 2_000 * 20_001 / 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"n_neighbors": 75}, r"less than n_samples / 2"),
        ({"n_neighbors": 2.5}, "whole number"),
        ({"sample_size": "all"}, "sample_size must be"),
        ({"metric": "precomputed"}, "square"),
        ({"metric": "nope"}, "not valid"),
        ({"X_embedded": np.ones((9, 2))}, "the same rows"),
        ({"X_embedded": np.full((150, 2), np.nan)}, "X_embedded contains NaN"),
    ],
)
def test_bad_input(change, words):
    X, Y = rows_and_map()
    with pytest.raises(ValueError, match=words):
        trustworthiness(**{"X": X, "X_embedded": Y, **change})
