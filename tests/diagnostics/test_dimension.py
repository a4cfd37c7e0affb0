"""Dimension, concentration and hubs, on shapes where they are known."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_swiss_roll

from nearfold.diagnostics import distance_concentration, hubness, intrinsic_dimension

MEASURES = [intrinsic_dimension, distance_concentration, hubness]


def noise(n_rows, width):
    return np.random.default_rng(0).normal(size=(n_rows, width))


@pytest.mark.parametrize("dims", [1, 2, 5])
def test_the_dimension_of_a_sphere_in_a_wide_space(dims):
    X = noise(3_000, dims + 1) @ np.linalg.qr(noise(30, dims + 1))[0].T
    assert intrinsic_dimension(X, metric="cosine") == pytest.approx(dims, rel=0.05)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    assert intrinsic_dimension(X) == pytest.approx(dims, rel=0.05)
    assert intrinsic_dimension(X, sample_size=500) == pytest.approx(dims, rel=0.08)


def test_a_rolled_sheet_has_two_dimensions():
    assert intrinsic_dimension(make_swiss_roll(2_000, random_state=0)[0]) == pytest.approx(2, 0.05)


@pytest.mark.parametrize("width", [3, 200])
def test_concentration(width):
    X = noise(400, width)
    assert distance_concentration(X) == pytest.approx(stats.variation(pdist(X)))
    law = stats.chi(width)
    assert distance_concentration(X, sample_size=300) == pytest.approx(law.std() / law.mean(), 0.08)


def test_hubs_come_with_dimensions():
    X = noise(500, 100)
    counts = np.bincount(np.argsort(squareform(pdist(X)))[:, 1:11].ravel(), minlength=500)
    assert hubness(X) == pytest.approx(stats.skew(counts))
    assert hubness(X[:, :2]) < 0.3 < 2 < hubness(X)


def test_shapes_with_no_variation():
    angles = np.arange(40) * np.pi / 20
    assert hubness(np.column_stack([np.cos(angles), np.sin(angles)])) == 0
    assert intrinsic_dimension(np.eye(12)) == np.inf
    assert distance_concentration(np.eye(12)) == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("measure", MEASURES)
def test_copies_units_and_layout_change_nothing(measure):
    X = noise(200, 10)
    expected, twice = pytest.approx(measure(X)), np.repeat(X, 2, axis=0)
    for same in (twice, sparse.csr_array(twice), X * 1e200, X * 1e-200, X + 1e6):
        assert measure(same) == expected
    assert measure(squareform(pdist(twice)), metric="precomputed") == expected
    with pytest.raises(ValueError, match="all alike"):
        measure(np.ones((20, 3)))


def test_too_few_distinct_rows():
    with pytest.raises(ValueError, match="the 3 distinct rows"):
        intrinsic_dimension(np.tile(np.eye(3), (9, 1)))
