"""Distances beyond float64 are refused: their rows cannot be ranked."""

import numpy as np
import pytest
from scipy import sparse

from nearfold import KNeighborsClassifier
from nearfold.search.build import build_index

ROWS = np.random.default_rng(0).uniform(-1, 1, (12, 6))


@pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("metric", "params", "scale"),
    [
        ("euclidean", None, 1.7e308),
        ("manhattan", None, 1.7e308),
        ("correlation", None, 1.7e308),
        ("mahalanobis", {"VI": 1e20 * (np.eye(6) + 1)}, 1e300),
        ("sqeuclidean", None, 1e200),
    ],
)
def test_a_vote_on_distances_that_overflow_is_refused(metric, params, scale, kind):
    rows = kind(scale * ROWS)
    model = KNeighborsClassifier(metric=metric, metric_params=params)
    with pytest.raises(ValueError, match="overflow float64"):
        model.fit(rows, np.arange(12) % 2).predict(rows)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_rows_that_overflowed_earlier_never_leave_a_place_empty(algorithm):
    rows = ROWS.copy()
    rows[:, 0] = np.inf
    with pytest.raises(ValueError, match="overflow float64"):
        build_index(rows, algorithm=algorithm).nearest(rows, 3)


def test_a_row_too_far_to_measure_does_not_hide_the_others():
    rows = np.vstack([ROWS, np.full(6, 1.7e308)])
    expected = build_index(ROWS).nearest(ROWS, 3)[1]
    np.testing.assert_array_equal(build_index(rows).nearest(ROWS, 3)[1], expected)
