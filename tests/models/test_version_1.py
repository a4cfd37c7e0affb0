"""Files written by the first release still open, and give the answers that they gave then."""

import numpy as np
import pandas as pd
import pytest
from version_1 import CASES, FOLDER, answer

import nearfold as nf


@pytest.mark.parametrize("name", CASES)
def test_a_version_1_file_gives_its_answers(name):
    found = answer(name, nf.load(FOLDER / f"{name}.nearfold"))
    expected = pd.read_csv(FOLDER / f"{name}.csv")
    assert list(found) == list(expected)
    for column, values in expected.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found[column], values, atol=1e-5 * values.abs().max())
        else:
            assert list(found[column]) == list(values)
