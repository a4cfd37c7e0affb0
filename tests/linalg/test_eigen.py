import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearfold.linalg.eigen import orient, top_eigenpairs
from nearfold.linalg.lanczos import lanczos, suits_lanczos

SIZE = 1100
SPECTRA = {
    "close": np.linspace(0, 1, SIZE),
    "large negative": np.r_[-100 - np.arange(20), np.linspace(-1, 1, SIZE - 20)],
    "all negative": -np.arange(1.0, SIZE + 1),
    "low rank": np.r_[5, 3, np.zeros(SIZE - 2)],
    "more copies than a block holds": np.r_[np.full(20, 9.0), 5, 4, 0.7 ** np.arange(SIZE - 22)],
    "identity": np.ones(SIZE),
    "zero": np.zeros(SIZE),
}


@pytest.fixture(scope="module")
def rotation():
    return np.linalg.qr(np.random.default_rng(0).normal(size=(SIZE, SIZE)))[0]


@pytest.mark.parametrize("count", [3, 24])
@pytest.mark.parametrize("name", SPECTRA)
def test_iteration_finds_the_largest_by_value(name, count, rotation):
    assert suits_lanczos(SIZE, count)
    matrix = (rotation * SPECTRA[name]) @ rotation.T
    values, vectors = top_eigenpairs(matrix, count)
    rounding = 1e-12 * np.abs(SPECTRA[name]).max()
    assert_allclose(values, np.sort(SPECTRA[name])[::-1][:count], atol=rounding)
    assert_allclose(matrix @ vectors, vectors * values, atol=rounding)
    assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-12)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_every_call_gives_the_same_answer_at_any_scale(scale, rotation):
    matrix = (rotation * 0.5 ** np.arange(SIZE)) @ rotation.T * scale
    values, vectors = top_eigenpairs(matrix, 2)
    assert_allclose(values / scale, [1, 0.5])
    assert_allclose(vectors, orient(rotation[:, :2]), atol=1e-12)
    assert_array_equal(vectors, top_eigenpairs(matrix, 2)[1])


@pytest.mark.parametrize("size", [5, 2000])
def test_an_operator_needs_no_matrix(size):
    diagonal = 1 / np.arange(1, size + 1)
    values, vectors = lanczos(lambda block: diagonal[:, None] * block, size, 4)
    assert_allclose(values, diagonal[:4])
    assert_allclose(np.abs(vectors), np.eye(size, 4), atol=1e-11)


def test_a_small_matrix_and_signs_that_rounding_does_not_decide():
    values, vectors = top_eigenpairs(np.array([[2.0, -1], [-1, 2]]), 2)
    assert_allclose(values, [3, 1])
    assert_allclose(vectors * 2**0.5, [[1, 1], [-1, 1]])
    assert_array_equal(np.sign(orient(np.array([[-1, 1], [1 + 1e-14, -2]]))), [[1, -1], [-1, 1]])


@pytest.mark.parametrize("size", [50, 61, 150])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_pairs_of_a_small_matrix_whose_eigenvalues_coincide(size, count):
    matrix = np.eye(size) - 1 / size
    values, vectors = top_eigenpairs(matrix, count)
    assert_allclose(values, np.ones(count))
    assert_allclose(matrix @ vectors, vectors, atol=1e-12)
    assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-12)
