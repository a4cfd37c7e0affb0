"""Error rates, against scikit-learn's leave-one-out and the known error of two normal classes."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import pdist, squareform
from sklearn.neighbors import KNeighborsClassifier

from nearfold import InputError, NearfoldWarning
from nearfold.diagnostics import bayes_error_bounds, misclassification_rate


def two_normals(n_rows):
    """Their means are 2 apart, so the least error is the normal tail beyond 1."""
    y = np.arange(n_rows) % 2
    return np.random.default_rng(0).normal(size=(n_rows, 2)) + np.outer(y, [2, 0]), y


@pytest.mark.parametrize("k", [1, 5])
def test_each_row_is_left_out(k):
    X, y = two_normals(200)
    expected = pytest.approx(1 - KNeighborsClassifier(k).fit(X, y).score(None, y))
    assert misclassification_rate(X, np.array(["a", "b"])[y], n_neighbors=k) == expected
    assert misclassification_rate(sparse.csr_array(X), y, n_neighbors=k) == expected


def test_a_sample_of_a_matrix_of_distances():
    X, y = two_normals(500)
    found = misclassification_rate(squareform(pdist(X)), y, metric="precomputed", sample_size=50)
    assert 0.1 < found == misclassification_rate(X, y, sample_size=50)


def test_the_bounds_hold_the_least_error():
    X, y = two_normals(100_001)
    with pytest.warns(NearfoldWarning, match="10,000 of these 100,001"):
        lower, upper = bayes_error_bounds(X, y)
    grid = np.linspace(-8, 10, 2_000)
    first, second = stats.norm.pdf(grid), stats.norm.pdf(grid, 2)
    limit = np.sum(first * second / (first + second)) * (grid[1] - grid[0])
    assert upper == pytest.approx(limit, abs=0.012)
    assert lower < stats.norm.sf(1) < upper


def test_the_lower_bound_is_reached_by_uniform_label_noise():
    rng = np.random.default_rng(0)
    truth = np.arange(20_000) % 4
    y = (truth + (rng.random(len(truth)) < 0.2) * rng.integers(1, 4, len(truth))) % 4
    X = (10 * truth + rng.random(len(truth)))[:, None]
    assert bayes_error_bounds(X, y).lower == pytest.approx(0.2, abs=0.01)


def test_the_extremes():
    X = np.arange(10.0)[:, None] ** 2
    assert bayes_error_bounds(X, [0] * 10) == (0, 0)
    assert bayes_error_bounds(X, [0, 1] * 5) == (0.5, 0.5)


@pytest.mark.parametrize(
    ("y", "k", "words"),
    [([0, 1], 1, "inconsistent"), ([0.5, 1.5, 2.1], 1, "continuous"), ([0, 1, 0], 3, "3 voters")],
)
def test_bad_input(y, k, words):
    with pytest.raises(ValueError, match=words):
        misclassification_rate(np.eye(3), y, n_neighbors=k)


@pytest.mark.parametrize("y", [["a", None, "b", np.nan, "a"], [1, np.nan, 2, np.nan, 1]])
def test_missing_classes_are_counted_and_refused(y):
    with pytest.raises(InputError, match="no class for 2 of its 5 rows"):
        misclassification_rate(np.eye(5), y)
