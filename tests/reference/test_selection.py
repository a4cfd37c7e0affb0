import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Peer

from nearfold.reference import selection
from nearfold.reference.examples import Examples
from nearfold.reference.options import Options
from nearfold.reference.spaces import SPACES, Task


@pytest.mark.parametrize("has_classes", [True, False])
def test_the_vote_suits_the_whole_reference_and_not_its_sample(has_classes, monkeypatch):
    """The sample has about two rows from each noisy site, and the reference has dozens."""
    monkeypatch.setattr(selection, "_MOST_ROWS", 400)
    random = np.random.default_rng(0)
    sites = random.integers(200, size=4000)
    values = random.normal(size=(200, 6))[sites] + random.normal(size=(4000, 6)) / 100
    answers = np.where(random.random(4000) < 0.75, sites % 10, random.integers(10, size=4000))
    examples = Examples(values, answers, np.arange(10) if has_classes else None)
    options = Options("none", None, None, "none", None, "euclidean", "uniform", None, None)
    at_scale = selection.choose_recipe(examples, options, False).rule.k
    on_sample = selection.choose_recipe(examples.take(np.arange(400)), options, False).rule.k
    assert on_sample < 5 <= at_scale


def test_the_lda_space_finds_the_direction_of_the_means_in_wide_data():
    y = np.arange(120) % 2
    values = np.random.default_rng(0).normal(size=(120, 150)) + y[:, None] / 4
    place = SPACES["lda"].fit(Task(Examples(values, y, np.arange(2)), False, None), 1)
    right = Peer("lsqr", "auto").fit(values, y).decision_function(values)
    assert abs(np.corrcoef(place(values)[:, 0], right)[0, 1]) == pytest.approx(1)
