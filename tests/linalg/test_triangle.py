import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearfold.linalg.triangle import Triangle


@pytest.mark.parametrize("size", [1, 255, 256, 257, 601])
def test_acts_as_the_whole_matrix(size):
    random = np.random.default_rng(size)
    matrix = random.normal(size=(size, size))
    matrix += matrix.T
    triangle = Triangle(lambda columns: lambda rows: matrix[rows, columns], size)
    assert_array_equal(triangle.dense(), matrix)
    assert_array_equal(triangle.diagonal(), matrix.diagonal())
    for width in (1, 8, 19):
        vectors = random.normal(size=(size, width))
        assert_allclose(triangle.times(vectors), matrix @ vectors, atol=1e-11)

    centring = np.eye(size) - 1 / size
    assert_allclose(triangle.double_center(), matrix.mean(axis=0), atol=1e-13)
    assert_allclose(triangle.dense(), centring @ matrix @ centring, atol=1e-13)
