"""Metric and non-metric MDS against scikit-learn's."""

import numpy as np
from scipy.spatial.distance import pdist
from sklearn import decomposition, manifold
from sklearn.isotonic import IsotonicRegression

import nearfold
from benchmarks.harness import OURS, Case, Verdict, faster


def ours(metric_mds):
    return lambda X: (X, nearfold.MDS(metric_mds=metric_mds).fit_transform(X))


def theirs(metric_mds):
    """Given its default start by way of PCA, which saves it a full eigendecomposition."""

    def fit(X):
        start = decomposition.PCA(2).fit_transform(X)
        return X, manifold.MDS(metric_mds=metric_mds).fit_transform(X, init=start)

    return fit


def stress1(X, embedding, metric_mds):
    wanted, found = pdist(X), pdist(embedding)
    if not metric_mds:
        wanted = IsotonicRegression().fit_transform(wanted, found)
    return np.linalg.norm(wanted - found) / np.linalg.norm(found)


def case(name, title, n_rows, metric_mds, times):
    def rows(small):
        noise = np.random.default_rng(0).normal(size=(100 if small else n_rows, 20))
        return (noise / np.sqrt(np.arange(1, 21)),)

    def no_worse(*answers):
        mine, peer = (stress1(*answer, metric_mds) for answer in answers)
        return Verdict(f"stress-1 {mine:.6f} against {peer:.6f}", mine <= peer)

    contenders = {OURS: ours(metric_mds), "scikit-learn": theirs(metric_mds)}
    return Case(name, title, rows, contenders, no_worse, [faster(times)])


CASES = [
    case("mds-metric", "Metric MDS, 3,000 x 20", 3_000, True, 20),
    case("mds-nonmetric", "Non-metric MDS, 1,000 x 20", 1_000, False, 10),
    case("mds-metric-small", "Metric MDS, 150 x 20", 150, True, 1),
    case("mds-nonmetric-small", "Non-metric MDS, 150 x 20", 150, False, 1),
]
