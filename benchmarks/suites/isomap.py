"""Isomap against scikit-learn's. The peer takes about a minute, so one case holds its targets."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.spatial import procrustes
from scipy.stats import spearmanr
from sklearn import manifold
from sklearn.datasets import make_swiss_roll

import nearfold
from benchmarks.harness import OURS, Case, Verdict, faster, leaner
from benchmarks.repeats import repeated

PEER, LANDMARKS, MILLION = "scikit-learn", "nearfold, landmarks", "nearfold, 1,000,000 rows"


class Answer(NamedTuple):
    contender: str
    embedding: np.ndarray
    roll: np.ndarray  # each row's position along the roll


def rolls(small):
    """The small large roll is still beyond the exact limit, so that it warms up the landmarks."""
    sizes = (1_500, 20_000) if small else (10_000, 1_000_000)
    return tuple(make_swiss_roll(size, random_state=0) for size in sizes)


def isomap(contender, library, **options):
    def fit(usual, large):
        X, roll = large if contender == MILLION else usual
        with warnings.catch_warnings(action="ignore", category=nearfold.NearfoldWarning):
            embedding = library.Isomap(n_neighbors=10, **options).fit_transform(X)
        return Answer(contender, embedding, roll)

    return fit


def agree(exact, other):
    if other.contender == MILLION:
        correlation = abs(spearmanr(other.embedding[:, 0], other.roll).statistic)
        return Verdict(f"rank correlation {correlation:.5f} (target 0.999)", correlation >= 0.999)
    if other.contender == LANDMARKS:
        disparity = procrustes(exact.embedding, other.embedding)[2]
        return Verdict(f"Procrustes disparity {disparity:.1e} (target 1e-4)", disparity <= 1e-4)
    error = np.abs(exact.embedding - other.embedding).max() / np.abs(other.embedding).max()
    return Verdict(f"relative difference {error:.0e}", error < 1e-7)


def by(contender, target):
    """A target for one of our other contenders."""

    def judge(runs):
        verdict = target({**runs, OURS: runs[contender]})
        return Verdict(f"{contender}: {verdict.text}", verdict.met)

    return judge


def within_3_gb(runs):
    return Verdict(f"{runs[OURS].megabytes / 1e3:.2f} GB (target 3)", runs[OURS].megabytes <= 3e3)


CASES = [
    Case(
        "isomap",
        "Isomap with 10 neighbours, Swiss roll of 10,000",
        rolls,
        {
            OURS: isomap(OURS, nearfold, n_landmarks=None),
            LANDMARKS: isomap(LANDMARKS, nearfold),
            MILLION: isomap(MILLION, nearfold),
            PEER: isomap(PEER, manifold, eigen_solver="arpack", path_method="D", n_jobs=-1),
        },
        agree,
        [
            faster(3, PEER),
            leaner(1 / 2, PEER),
            by(LANDMARKS, faster(50, PEER)),
            by(MILLION, faster(1, PEER)),
            by(MILLION, within_3_gb),
        ],
    ),
    Case(
        "isomap-small",
        "Isomap with 10 neighbours, Swiss roll of 150, 100 times",
        lambda small: (make_swiss_roll(150, random_state=0), None),
        {OURS: repeated(isomap(OURS, nearfold)), PEER: repeated(isomap(PEER, manifold))},
        agree,
        [faster(1)],
    ),
]
