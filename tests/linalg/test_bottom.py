import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from nearfold.linalg import bottom
from nearfold.linalg.bottom import Cost, bottom_eigenpairs
from nearfold.linalg.elimination import Elimination
from nearfold.runtime import memory


def tangle(size, links=4):
    """I - W for random links, which fill any factor in. A ring among them connects the rows."""
    random = np.random.default_rng(0)
    columns = np.c_[np.roll(np.arange(size), 1), random.integers(size, size=(size, links - 1))]
    weights = random.random((size, links)) - 0.1
    weights /= weights.sum(axis=1, keepdims=True)
    entries = weights.ravel(), (np.repeat(np.arange(size), links), columns.ravel())
    return sparse.eye_array(size, format="csr") - sparse.csr_array(entries, (size, size))


def test_a_long_path_has_cosines():
    size, waves = 20_000, np.arange(1, 4)
    ends = np.r_[1, np.full(size - 2, 2.0), 1]
    laplacian = sparse.diags_array(
        [-np.ones(size - 1), ends, -np.ones(size - 1)], offsets=[-1, 0, 1]
    )
    cosines = np.cos(np.outer(np.arange(size) + 0.5, waves) * np.pi / size) * (2 / size) ** 0.5
    for power in (1, 2):
        values, vectors = bottom_eigenpairs(Cost(laplacian.tocsr(), root=power == 2), 3)
        assert_allclose(values, (2 * np.sin(waves * np.pi / size / 2)) ** (2 * power), rtol=1e-5)
        assert_allclose(np.abs(vectors.T @ cosines), np.eye(3), atol=1e-5)


@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize("route", ["polynomial", "stalled", "elimination", "sparse", "dense"])
def test_every_route_equals_a_full_decomposition(root, route, monkeypatch):
    matrix, iterate = tangle(700), bottom._by_polynomial
    square = (matrix.T @ matrix).tocsr()
    if route == "sparse":
        monkeypatch.setattr(bottom, "_front", lambda links: 1)
    if route in ("polynomial", "stalled"):
        monkeypatch.setattr(bottom, "_FEWEST_PRODUCTS", 0)
    if route == "polynomial":
        monkeypatch.setattr(bottom, "_by_polynomial", lambda *given: iterate(*given[:3], np.inf))
    values, vectors = bottom_eigenpairs(Cost(matrix if root else square, root), 3, route == "dense")
    true_values, true_vectors = np.linalg.eigh(square.toarray())
    assert_allclose(values, true_values[1:4], rtol=1e-8)
    assert_allclose(np.abs(vectors.T @ true_vectors[:, 1:4]), np.eye(3), atol=1e-7)


@pytest.mark.parametrize("root", [False, True])
def test_a_second_null_vector_does_not_drown_the_rest(root):
    matrix = sparse.block_diag([tangle(150), tangle(200)], format="csr")
    square = (matrix.T @ matrix).tocsr()
    values, _ = bottom_eigenpairs(Cost(matrix if root else square, root), 3)
    assert_allclose(values, np.linalg.eigvalsh(square.toarray())[1:4], atol=1e-10)


@pytest.mark.parametrize("trans", ["N", "T"])
def test_elimination_solves_with_a_smaller_dense_part(trans):
    matrix, sizes = tangle(1500) + 0.01 * sparse.eye_array(1500, format="csr"), []
    expected = np.random.default_rng(1).normal(size=(1500, 2))
    image = (matrix.T if trans == "T" else matrix) @ expected
    assert_allclose(Elimination(matrix, sizes.append).solve(image, trans), expected, atol=1e-9)
    assert sizes[0] < 750


def test_what_cannot_fit_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**6)
    monkeypatch.setattr(bottom, "_MOST_PRODUCTS", 10)
    cost = Cost(tangle(12_000), root=True)
    with pytest.raises(MemoryError, match=r"12,000 rows needs .* Fit on a sample"):
        bottom_eigenpairs(cost, 2)
    with pytest.raises(MemoryError, match='eigen_solver="auto"'):
        bottom_eigenpairs(cost, 2, dense=True)
    monkeypatch.setattr(bottom, "_MOST_WORK", 1e6)
    with pytest.raises(MemoryError, match=r"would take hours\. Fit on a sample"):
        bottom_eigenpairs(cost, 2)
