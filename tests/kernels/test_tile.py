"""The scan is exact only if float32 scores keep to their bounds, so the bounds are tested."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numba import njit

from nearfold.kernels import tile
from nearfold.runtime.arrays import frozen
from nearfold.search.build import build_index


@njit
def all_scores(form, p, groups, panels, biases):
    scores = np.empty((len(groups), len(panels), tile.QUERIES, tile.ROWS), np.float32)
    limits = np.full(len(groups) * tile.QUERIES, np.inf, np.float32)
    masks = np.empty(tile.QUERIES, np.int64)
    for g in range(len(groups)):
        for i in range(len(panels)):
            tile.next_hit(form, p, groups, g, panels, biases, i, i + 1, limits, scores[g, i], masks)
    return scores


def test_the_polynomials_are_as_close_as_stated():
    x = np.linspace(0, 1, 200_001)

    def bent(a, b):
        return x + x * (1 - x) * (a + b * x)

    # The margins cover float32's rounding of the fixed-point numbers.
    assert np.abs(bent(*tile.LOG2_TERMS) - np.log2(1 + x)).max() < tile.LOG2_ERROR - 4e-5
    assert np.abs(np.log2(1 + bent(*tile.EXP2_TERMS)) - x).max() < tile.EXP2_ERROR - 4e-5


@pytest.mark.parametrize("width", [1, 4, 200])
@pytest.mark.parametrize(
    ("form", "p"),
    [
        (tile.DOT, 2),
        *[(tile.WHOLE_DOT, 2)] * tile.HAS_WHOLE_DOT,
        (tile.SQUARES, 2),
        (tile.MAXIMA, 1),
        (tile.LARGEST, np.inf),
        (tile.LARGEST, 20),
        *[(tile.POWERS, p) for p in (0.1, 0.5, 1.01, 3, 7.3, 16)],
    ],
)
def test_every_score_is_within_its_bound(form, p, width):
    rng, whole = np.random.default_rng(0), form == tile.WHOLE_DOT
    points = rng.normal(size=(640, width)) * 10 ** rng.uniform(-0.3 if whole else -5, 0, (640, 1))
    queries = points[:48] * (1 + rng.normal(size=(48, width)) * 10 ** rng.uniform(-9, -1, (48, 1)))
    index = build_index(points, "minkowski", {"p": p}, "brute")
    layout = index._layout()
    probe = layout.scorer.probe(frozen(queries), form)
    packed = layout.packed(probe)
    scores = all_scores(form, float(p), probe.groups, packed.panels, packed.biases)
    scores = scores.transpose(0, 2, 1, 3).reshape(48, 640)

    lengths = np.linalg.norm(queries[:, None] - points[packed.order], p, axis=2)
    truth = (probe.scale * lengths) ** probe.exponent
    estimate = scores + probe.bases[:, None]
    if whole:  # The limits allow for the rounding of an integer score to float32.
        estimate += np.clip(truth**2 - estimate, -abs(scores) * 1e-7, abs(scores) * 1e-7)
    estimate = np.maximum(estimate, 0) ** (1 / probe.degree)
    assert np.isfinite(probe.slacks).all()
    assert (estimate >= probe.low * truth - probe.slacks[:, None]).all()
    assert (estimate <= probe.high * truth + probe.slacks[:, None]).all()


def test_the_scan_is_exact_on_a_generic_processor():
    script = """
import numpy as np
from scipy.spatial.distance import cdist
from nearfold.kernels.tile import ROWS
from nearfold.search.build import build_index
points = np.random.default_rng(0).normal(size=(1000, 9))
for p in (1, 2, 3, np.inf):
    rows = build_index(points, "minkowski", {"p": p}, "brute").nearest(points[:31], 5)[1]
    print((rows == cdist(points[:31], points, "minkowski", p=p).argsort(axis=1)[:, :5]).all())
"""
    settings = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    done = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True)
    assert done.stdout.split() == [b"True"] * 4, done.stderr
