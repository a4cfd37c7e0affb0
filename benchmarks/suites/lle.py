"""Locally linear embedding against scikit-learn's."""

import numpy as np
from scipy.linalg import subspace_angles
from sklearn import manifold
from sklearn.datasets import make_swiss_roll

import nearfold
from benchmarks.harness import OURS, Case, Verdict, faster
from benchmarks.repeats import repeated


def swiss_roll(small):
    return (make_swiss_roll(5_000 if small else 50_000, random_state=0)[0],)


def lle(library, **options):
    return library.LocallyLinearEmbedding(n_neighbors=12, random_state=0, **options).fit_transform


def same_plane(ours, theirs):
    angle = np.max(subspace_angles(ours, theirs))
    return Verdict(f"angle between the embeddings {angle:.0e}", angle < 1e-3)


# scikit-learn's other solver, "dense", needs a matrix of 20 GB here.
CASES = [
    Case(
        "lle",
        "LLE with 12 neighbours, Swiss roll of 50,000",
        swiss_roll,
        {
            OURS: lle(nearfold),
            "scikit-learn arpack": lle(manifold, eigen_solver="arpack", n_jobs=-1),
        },
        same_plane,
        [faster(5)],
    ),
    Case(
        "lle-small",
        "LLE with 12 neighbours, Swiss roll of 150, 100 times",
        lambda small: (make_swiss_roll(150, random_state=0)[0],),
        {OURS: repeated(lle(nearfold)), "scikit-learn": repeated(lle(manifold))},
        same_plane,
        [faster(1)],
    ),
]
