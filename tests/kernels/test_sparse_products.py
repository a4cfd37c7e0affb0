import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from nearfold.kernels.sparse_products import LANES, add_scatter_product


@pytest.mark.parametrize(("index", "value"), [("i4", "f8"), ("i8", "f4")])
def test_adds_the_product_to_the_total(index, value):
    random = np.random.default_rng(0)
    A = (random.normal(size=(40, 23)) * (random.random((40, 23)) < 0.2)).astype(value)
    A[7] = 0
    X, block, total = sparse.csr_array(A), random.normal(size=(23, LANES)), np.ones((23, LANES))
    add_scatter_product(X.indptr.astype(index), X.indices.astype(index), X.data, block, total)
    assert_allclose(total, 1 + A.T @ (A @ block), atol=1e-12)
