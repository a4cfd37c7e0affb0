import numpy as np

from nearfold.prepare import Completion, LinearMap, place


def test_a_map_for_fewer_columns_places_rows_where_the_whole_one_does():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 2)) @ rng.normal(size=(2, 5)) + 3
    whole = LinearMap(rng.normal(size=5), rng.normal(size=(5, 2)), np.array([10.0, -4.0]))
    is_known = np.arange(5) < 3
    steps = Completion.fit(rows).before((whole,), is_known)
    np.testing.assert_allclose(place(steps, rows[:, is_known]), whole.transform(rows), atol=1e-6)
