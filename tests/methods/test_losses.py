"""Each loss against its textbook formula, and each gradient against finite differences."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax

from nearfold import ITML
from nearfold.methods.routines.descent import penalised
from nearfold.methods.routines.losses import (
    large_margin_loss,
    possible_impostors,
    soft_neighbor_loss,
    target_neighbors,
)
from nearfold.methods.routines.pairs import draw_pairs

R = np.random.default_rng


def problem(seed, n=150):
    rng = R(seed)
    classes = np.r_[rng.integers(3, size=n - 3), 3, 4, 4]  # with classes of one row and of two
    return rng.normal(size=(n, 4)) + classes[:, None] % 2, classes, rng.normal(size=(3, 4))


def assert_gradient(loss, at, size=1e-6):
    steps = size * np.eye(at.size).reshape(-1, *at.shape)
    slopes = [(loss(at + step)[0] - loss(at - step)[0]) / (2 * size) for step in steps]
    np.testing.assert_allclose(loss(at)[1].ravel(), slopes, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n", "asking"), [(150, 150), (150, 40), (700, 700)])
def test_nca(n, asking, form):
    X, y, A = problem(0, n)
    squares = cdist(X @ A.T, X @ A.T, "sqeuclidean")
    np.fill_diagonal(squares, np.inf)
    expected = (softmax(-squares, axis=1) * (y[:, None] == y))[:asking].sum()

    def loss(components):
        return soft_neighbor_loss(components, form(X), y, asking)

    assert loss(A)[0] == pytest.approx(-expected, rel=1e-12)
    assert_gradient(loss, A)
    assert_gradient(penalised(loss, A + 1, 0.7), A)
    single = soft_neighbor_loss(A, form(X.astype("f4")), y, asking)[1]
    np.testing.assert_allclose(single, loss(A)[1], atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_lmnn(seed):
    X, y, A = problem(seed)
    placed, push, expected = X @ A.T, 0.3, 0
    squares = cdist(placed, placed, "sqeuclidean")
    for i in range(len(y)):
        mates = [j for j in np.argsort(squares[i]) if y[j] == y[i] and j != i][:3]
        for j in mates:
            hinges = np.maximum(0, 1 + squares[i, j] - squares[i, y != y[i]])
            expected += (1 - push) * squares[i, j] + push * hinges.sum()

    targets = target_neighbors(placed, y, 3)
    loss = large_margin_loss(X, targets, possible_impostors(placed, y, targets), push)
    assert loss(A)[0] == pytest.approx(expected, rel=1e-12)
    assert_gradient(loss, A, 3e-8)  # a step too small to cross a hinge's corner


@pytest.mark.parametrize("penalty", [0.2, 1, 5])
def test_itml_reaches_the_minimum_of_its_convex_problem(penalty):
    X = R(0).normal(size=(30, 3))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    pairs = np.arange(24).reshape(12, 2)
    model = ITML(penalty=penalty, tol=1e-12, random_state=0)
    model.fit(X, must_link=pairs[:6], cannot_link=pairs[6:])
    near, far = model.bounds_**2

    def objective(flat):
        root = flat.reshape(3, 3)
        squares = np.square((X[pairs[:, 0]] - X[pairs[:, 1]]) @ root).sum(axis=1)
        ratios = np.r_[np.maximum(squares[:6] / near, 1), np.minimum(squares[6:] / far, 1)]
        divergence = np.sum(root**2) - 2 * np.linalg.slogdet(root)[1]
        return divergence + np.sum(ratios - np.log(ratios)) / penalty

    root = minimize(objective, np.eye(3).ravel(), tol=1e-10).x.reshape(3, 3)
    np.testing.assert_allclose(model.get_mahalanobis_matrix(), root @ root.T, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_drawn_pairs_respect_the_classes(seed):
    y = problem(seed, 20)[1]
    near, far = draw_pairs(y, 2000, np.random.RandomState(seed))
    assert (y[near[:, 0]] == y[near[:, 1]]).all()
    assert (near[:, 0] != near[:, 1]).all()
    assert (y[far[:, 0]] != y[far[:, 1]]).all()
    assert set(far[:, 1]) == set(range(20))
