import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

from nearfold import Reference
from nearfold.catalogue import Trust
from nearfold.labelling.calibration import with_winners
from nearfold.labelling.heads import ClassHead, Evidence
from nearfold.labelling.validation import novelty_limit


def overlapping(n_rows, seed):
    """Two unit normals, 2 apart. The second's true probability at x is expit(2x)."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(2, size=n_rows)
    return pd.DataFrame({"x": rng.normal(2 * kind - 1), "y": rng.normal(size=n_rows), "kind": kind})


@pytest.mark.parametrize("k", [1, 15])
def test_confidence_is_the_true_chance_of_being_right(k):
    model = Reference(space="none", prepare="none", k=k, weights="uniform")
    query = overlapping(3000, 1)[["x", "y"]]
    result = model.fit(overlapping(1500, 0), label="kind").predict(query)
    chance = special.expit(2 * query["x"] * (2 * result["best_label"] - 1))
    quarters = pd.qcut(result["confidence"].rank(method="first"), 4, labels=False)
    gaps = (result["confidence"] - chance).groupby(quarters).mean()
    assert gaps.abs().mean() < 0.04


def test_labels_drawn_at_random_get_no_confidence():
    known = overlapping(600, 0).assign(kind=np.arange(600) % 4)
    model = Reference(space="none", k=1).fit(known, label="kind")
    assert model.predict(overlapping(200, 1)[["x", "y"]])["confidence"].mean() < 0.3


@pytest.mark.parametrize("n_rows", [6, 60, 600])
def test_a_perfect_record_earns_laplaces_rule_and_not_certainty(n_rows):
    answers = np.arange(n_rows) % 3
    votes = np.eye(3)[answers]
    evidence = Evidence(votes, 0.2 + 0.8 * votes)
    head = ClassHead(answers, np.arange(3)).calibrated(evidence, np.arange(n_rows))
    confidence = head.answer(evidence, np.zeros(n_rows), Trust()).confidence
    np.testing.assert_allclose(1 - confidence, 1 / (n_rows + 2), rtol=0.05)


def test_two_held_out_rows_in_a_hundred_are_novel_and_confidence_fades_beyond():
    answers = np.arange(5000) % 2
    votes = np.eye(2)[answers]
    strangeness = np.linspace(0, 10, 5000)
    limit = novelty_limit([strangeness])
    assert np.mean(strangeness > limit) == pytest.approx(0.02, abs=0.002)
    head = ClassHead(answers, np.arange(2)).calibrated(Evidence(votes, votes), np.arange(5000))
    novelty = np.array([5, 50, 1e6]) / limit
    usual, odd, absurd = head.answer(Evidence(votes[:3], votes[:3]), novelty, Trust()).confidence
    assert usual > 0.999
    assert 0.6 < odd < 0.9
    assert absurd == pytest.approx(0.5, abs=1e-3)


def test_the_winner_is_put_first_by_the_least_change():
    rng = np.random.default_rng(0)
    given = np.vstack([rng.dirichlet(np.ones(4), 20), np.full(4, 0.25)])
    winners = np.append(rng.integers(4, size=20), 3)
    found = with_winners(given, winners)
    np.testing.assert_array_equal(found.argmax(axis=1), winners)
    for row, winner, pooled in zip(given, winners, found, strict=True):
        nearest = optimize.minimize(
            lambda p, row=row: np.sum((p - row) ** 2),
            np.full(4, 0.25),
            constraints={"type": "ineq", "fun": lambda p, winner=winner: p[winner] - p},
            tol=1e-12,
        )
        np.testing.assert_allclose(pooled, nearest.x, atol=1e-5)
