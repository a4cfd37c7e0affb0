import numpy as np
import pytest
from scipy import sparse

from nearfold.linalg import column_ranges, column_spreads, observed_means


def test_sparse_column_ranges_count_zeros_and_skip_gaps():
    values = np.array([[1, -2, 0, np.nan, 0], [3, 0, 0, 4, np.nan], [2, -1, 0, 5, 6]])
    lowest, highest = column_ranges(sparse.csr_matrix(values))
    assert (list(lowest), list(highest)) == ([1, -2, 0, 4, 0], [3, 0, 0, 5, 6])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("dtype", "scale"), [("f8", 1e307), ("f8", 1e-200), ("f4", 1e30)])
def test_moments_do_not_overflow(form, dtype, scale):
    values = form(np.array([[0, 1], [8 * scale, 3]] * 4, dtype))
    np.testing.assert_allclose(observed_means(values), [4 * scale, 2], rtol=1e-6)
    np.testing.assert_allclose(column_spreads(values), [4 * scale, 1], rtol=1e-6)
