"""UMAP beside umap-learn, with all threads and no seed, the neighbour graph included.

umap-learn runs at its defaults, and with the newer layout that it offers as an option.
"""

from functools import cache, partial

import numpy as np
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier

import nearfold
from benchmarks import studies
from benchmarks.harness import OURS, Case, Verdict, faster
from benchmarks.suites.metric import fashion

# umap-learn has other code for small data, so it warms up on this many rows.
WARMING, JUDGED, K, SLACK, TENTH = 11_000, 5_000, 15, 0.01, "a tenth as many"
DEFAULT, NEWER = "umap-learn", "umap-learn, newer layout"


def theirs(**options):
    from umap import UMAP

    return UMAP(**options)


MAKERS = {
    OURS: partial(nearfold.UMAP, random_state=0),
    DEFAULT: partial(theirs, compatibility_layout=True),
    NEWER: partial(theirs, compatibility_layout=False),
}


def flow(small):
    cells = studies.read("flow_1369")[: WARMING if small else None]
    X = cells.X.toarray()
    return (X - X.mean(axis=0)) / X.std(axis=0), cells.obs[studies.LABEL].to_numpy(str)


@cache
def clothes(small):
    train, known, test, held = fashion(False)
    X, y = np.vstack([train, test]), np.r_[known, held]
    rows = slice(2 * WARMING if small else None)
    return nearfold.PCA(50).fit_transform(X[rows]).astype(np.float32), y[rows]


def quality(X, y, placed):
    """Trustworthiness, on a sample; and the accuracy of a vote by half of the rows on the rest."""
    rows = np.random.default_rng(0).permutation(len(X))
    sample, (voters, asked) = rows[:JUDGED], np.array_split(rows, 2)
    voter = KNeighborsClassifier(K).fit(placed[voters], y[voters])
    trust = trustworthiness(X[sample], placed[sample], n_neighbors=K)
    return np.array([trust, voter.score(placed[asked], y[asked])])


def as_good(data, ours, other):
    mine, its = (quality(*data(False), placed) for placed in (ours, other))
    words = f"trustworthiness {its[0]:.4f} and accuracy {its[1]:.4f}"
    return Verdict(f"{words}; ours {mine[0]:.4f} and {mine[1]:.4f}", (mine >= its - SLACK).all())


def map_case(name, title, data):
    contenders = {
        name: lambda X, y, make=make: make().fit_transform(X) for name, make in MAKERS.items()
    }
    targets = [faster(3, DEFAULT), faster(3)]
    return Case(name, title, data, contenders, partial(as_good, data), targets)


@cache
def fitted(name):
    """By the small run, so that the timed one finds it made."""
    return MAKERS[name]().fit(clothes(False)[0][:60_000])


def as_well_placed(*answers):
    y = clothes(False)[1]
    mine, its = (
        KNeighborsClassifier(K).fit(known, y[:60_000]).score(placed, y[60_000:])
        for known, placed in answers
    )
    return Verdict(f"accuracy {its:.4f}, ours {mine:.4f}", mine >= its - SLACK)


def clusters(small):
    """The rows of `approximate-million`, and each one's cluster."""
    rng, count = np.random.default_rng(0), 10 * WARMING if small else 1_000_000
    centres = 2 * rng.standard_normal((100, 50), np.float32)
    X, y = rng.standard_normal((count, 50), np.float32), rng.integers(100, size=count)
    for axis, places in zip(X.T, centres.T, strict=True):
        axis += places[y]
    return X, y


def first_rows(share):
    def work(X, y):
        count = int(share * len(X))
        return MAKERS[OURS]().fit_transform(X[:count])[:20_000], y[:20_000]

    return work


def both_part_the_clusters(*answers):
    mine, its = (
        KNeighborsClassifier(K).fit(placed[::2], y[::2]).score(placed[1::2], y[1::2])
        for placed, y in answers
    )
    return Verdict(f"accuracy {its:.4f}, and {mine:.4f} on all the rows", min(mine, its) > 0.99)


def at_scale(runs):
    ratio, gigabytes = runs[OURS].seconds / runs[TENTH].seconds, 0.2 + runs[OURS].megabytes / 1e3
    words = f"{ratio:.1f}x the time for a tenth (target 12x)"
    return Verdict(
        f"{words}, in {gigabytes:.2f} GB with the data (2)", ratio <= 12 and gigabytes < 2
    )


CASES = [
    *[map_case("umap-flow", "flow_1369, 34,000 x 7, standardised", flow)] * bool(studies.FOLDER),
    map_case("umap-fashion", "Fashion-MNIST, 70,000 x 50 principal components", clothes),
    Case(
        name="umap-place",
        title="Fashion-MNIST's 10,000 test rows, placed on the map of the other 60,000",
        data=lambda small: (clothes(False)[0][60_000:],),
        contenders={
            name: lambda X, name=name: (fitted(name).embedding_, fitted(name).transform(X))
            for name in MAKERS
        },
        agreement=as_well_placed,
        targets=[faster(10, DEFAULT), faster(10)],
    ),
    Case(
        name="umap-million",
        title="1,000,000 x 50 in 100 clusters",
        data=clusters,
        contenders={OURS: first_rows(1), TENTH: first_rows(0.1)},
        agreement=both_part_the_clusters,
        targets=[at_scale],
    ),
]
