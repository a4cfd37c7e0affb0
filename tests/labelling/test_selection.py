import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Peer

from nearfold import Reference
from nearfold.labelling import selection


@pytest.mark.parametrize("has_classes", [True, False])
def test_the_vote_suits_the_whole_reference_and_not_its_sample(has_classes, monkeypatch):
    """The sample has about two rows from each noisy site, and the reference has dozens."""
    monkeypatch.setattr(selection, "_MOST_ROWS", 400)
    random = np.random.default_rng(0)
    sites = random.integers(200, size=4000)
    values = random.normal(size=(200, 6))[sites] + random.normal(size=(4000, 6)) / 100
    answers = np.where(random.random(4000) < 0.75, sites % 10, random.integers(10, size=4000))
    table = pd.DataFrame(values).add_prefix("f").assign(y=answers)
    model = Reference(space="none", prepare="none", weights="uniform")
    column = {"label" if has_classes else "target": "y"}
    at_scale, on_sample = (
        model.fit(rows, **column).model.chosen.k for rows in (table, table[:400])
    )
    assert on_sample < 5 <= at_scale


def test_the_lda_space_finds_the_direction_of_the_means_in_wide_data():
    y = np.arange(120) % 2
    values = np.random.default_rng(0).normal(size=(120, 150)) + y[:, None] / 4
    table = pd.DataFrame(values).add_prefix("f")
    placed = Reference(space="lda", k=1).fit(table.assign(y=y), label="y").transform(table)
    right = Peer("lsqr", "auto").fit(values, y).decision_function(values)
    assert abs(np.corrcoef(placed["dim1"], right)[0, 1]) == pytest.approx(1)
