import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from nearfold.kernels.sparse_products import LANES, add_scatter_product, tile_entries


@pytest.mark.parametrize("shift", [0, 3, 5])
@pytest.mark.parametrize(("position", "value"), [("u2", "f8"), ("u4", "f4")])
def test_adds_the_product_to_the_total(position, value, shift):
    random = np.random.default_rng(0)
    A = (random.normal(size=(40, 23)) * (random.random((40, 23)) < 0.2)).astype(value)
    A[7] = 0
    X, block, total = sparse.csr_array(A), random.normal(size=(23, LANES)), np.ones((23, LANES))
    columns = np.empty(X[5:].nnz, position)
    values, n_panels = np.empty(len(columns), X.dtype), -(-23 // 2**shift)
    tiles = tile_entries(X.indptr[5:], X.indices, X.data, shift, n_panels, values, columns), values
    add_scatter_product(*tiles, columns, shift, block, total)
    assert_allclose(total, 1 + A[5:].T @ (A[5:] @ block), atol=1e-12)
