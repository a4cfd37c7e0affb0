import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.isotonic import IsotonicRegression

from nearfold.kernels.ordinal import rising_fit
from nearfold.runtime.arrays import frozen


@pytest.mark.parametrize("noise", [0, 0.01, 1, 100])
@pytest.mark.parametrize("share_tied", [0, 0.5, 0.99])
@pytest.mark.parametrize("size", [1, 33, 3000])
def test_rising_fit_is_isotonic_regression(noise, share_tied, size):
    random = np.random.default_rng(size)
    values = np.round(np.linspace(0, 9, size) + noise * random.random(size), 2)
    weights, tied = random.uniform(0.01, 1, size), random.random(size) < share_tied
    levels, fitted = np.cumsum(~tied) + tied, np.empty(size)
    squares = rising_fit(values, frozen(weights), frozen(tied), fitted)
    expected = IsotonicRegression().fit_transform(levels, values, sample_weight=weights)
    assert_allclose(fitted, expected, atol=1e-9)
    assert_allclose(squares, weights @ expected**2)
