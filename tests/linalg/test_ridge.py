import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from nearfold.linalg import ridge


def problem(shape, layout):
    rng = np.random.default_rng(sum(shape))
    rows = rng.poisson(0.4, shape) * rng.random(shape)
    targets = np.eye(4)[rng.integers(4, size=shape[0])]
    return layout(rows), rows, targets, rng.uniform(0.2, 3, shape[0])


@pytest.mark.parametrize("shape", [(80, 12), (30, 200), (40, 40), (9, 1), (2, 30)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("iterative", [False, True])
def test_every_solver_finds_the_ridge_solution(shape, layout, iterative, monkeypatch):
    monkeypatch.setattr(ridge, "_LARGEST_GRAM", 0 if iterative else 10**6)
    monkeypatch.setattr(ridge, "_DIGITS", 7)
    monkeypatch.setattr(ridge, "_ENTRIES_PER_BLOCK", 100)
    monkeypatch.setattr(ridge, "_LEAST_PIECE", 100)
    monkeypatch.setattr(ridge, "block_rows", lambda size: 7)
    given, rows, targets, weights = problem(shape, layout)
    coefficients, intercepts = ridge.solve_ridge(given, targets, weights, 0.7)
    peer = Ridge(0.7, solver="svd").fit(rows, targets, sample_weight=weights)
    np.testing.assert_allclose(coefficients, peer.coef_.T, atol=1e-5)
    np.testing.assert_allclose(intercepts, peer.intercept_, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_conjugate_gradients_stop_close_enough_to_leave_scores_alone(dtype, monkeypatch):
    _, rows, targets, weights = problem((300, 400), np.asarray)
    given = sparse.csr_matrix(rows, dtype=dtype)
    monkeypatch.setattr(ridge, "_LARGEST_GRAM", 0)
    coefficients, intercepts = ridge.solve_ridge(given, targets, weights, 30.0)
    expected = Ridge(30.0, solver="svd").fit(rows, targets, sample_weight=weights).predict(rows)
    np.testing.assert_allclose(rows @ coefficients + intercepts, expected, atol=2e-4)


def test_conjugate_gradients_take_many_classes_and_a_column_far_from_zero(monkeypatch):
    _, rows, _, weights = problem((200, 30), np.asarray)
    targets = np.eye(11)[np.arange(200) % 11]
    expected = Ridge(0.7, solver="svd").fit(rows, targets, sample_weight=weights).coef_.T
    rows[:, 3] += 1e7
    monkeypatch.setattr(ridge, "_LEAST_PIECE", 500)
    monkeypatch.setattr(ridge, "_LARGEST_GRAM", 0)
    coefficients, _ = ridge.solve_ridge(sparse.csr_matrix(rows), targets, weights, 0.7)
    np.testing.assert_allclose(coefficients, expected, atol=1e-5)


def test_conjugate_gradients_warn_if_cut_short(monkeypatch):
    monkeypatch.setattr(ridge, "_LARGEST_GRAM", 0)
    monkeypatch.setattr(ridge, "_MOST_STEPS", 1)
    rows, _, targets, weights = problem((60, 50), np.asarray)
    with pytest.warns(UserWarning, match="larger penalty"):
        ridge.solve_ridge(rows, targets, weights, 0.1)
