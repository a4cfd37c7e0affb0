import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from nearfold.linalg.deviations import Deviations
from nearfold.linalg.moments import column_means, group_means
from nearfold.linalg.projection import project

FORMS = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csr_matrix]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("transposed", [False, True])
def test_blocks_add_up_to_the_whole_matrix(form, transposed):
    random = np.random.default_rng(0)
    n, d = (30, 20_000) if transposed else (20_000, 30)
    X, means = random.poisson(0.5, (n, d)).astype("f4"), random.normal(size=(3, d))
    groups, rows, columns = random.integers(3, size=n), random.random(n), random.random(d)
    ours = Deviations(form(X), means, groups, rows, columns)
    whole = (X - means[groups]) * rows[:, None] * columns
    if transposed:
        ours, whole = ours.transpose(), whole.T
    block, triangle = random.normal(size=(30, 2)), ours.triangle()
    assert_allclose(ours.scatter(), whole.T @ whole, atol=1e-9)
    assert_allclose(triangle.T @ triangle, whole.T @ whole, atol=1e-9)
    assert_allclose(ours.column_squares(), (whole**2).sum(axis=0))
    assert_allclose(ours.times(block), whole @ block, atol=1e-12)
    assert_allclose(ours.scatter_times(block), whole.T @ whole @ block)


@pytest.mark.parametrize("form", FORMS)
def test_means_and_projections_keep_their_digits(form):
    random = np.random.default_rng(0)
    counts, groups = random.poisson(0.5, (5000, 2)), random.integers(3, size=5000)
    X = np.c_[counts[:, 0] + 1e14, counts[:, 1], np.full(5000, 0.1), 0.3 * groups]
    means = column_means(form(X))
    assert_array_equal(means[[0, 2]], [1e14 + counts[:, 0].mean(), 0.1])
    by_group = group_means(form(X), groups)
    assert_allclose(by_group[:, 1], [counts[groups == g, 1].mean() for g in range(3)])
    assert_array_equal(by_group[:, 3], 0.3 * np.arange(3))
    axes = random.normal(size=(4, 2))
    assert_allclose(project(form(X), means, axes), (X - means) @ axes, atol=1e-12)
