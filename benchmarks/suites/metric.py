"""Metric learning. Cases on real data need NEARFOLD_DATA, or Debian's dataset-fashion-mnist."""

import gzip
import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, neighbors
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import nearfold
from benchmarks.harness import OURS, Case, Verdict, faster

TABLES = Path(os.environ.get("NEARFOLD_DATA", "unset"), "tables")
FASHION = Path("/usr/share/datasets/fashion-mnist")
LARGE = "nearfold, 100,000 rows"


def accuracy(components, X, y, held_X, held_y):
    classifier = nearfold.KNeighborsClassifier(5).fit(X @ components.T, y)
    return classifier.score(held_X @ components.T, held_y)


def side_by_side(ours, theirs):
    return Verdict(f"scores {theirs:.4f}, beside {ours:.4f}", True)


def at_least(level, what="accuracy"):
    return lambda runs: Verdict(
        f"{what} {runs[OURS].answer:.4f} (target {level})", runs[OURS].answer >= level
    )


def classes_in_noise(small):
    rows = 3000 if small else 105_000
    X, y = datasets.make_classification(
        rows, 50, n_informative=10, n_redundant=0, n_classes=5, random_state=0
    )
    held = rows // 21
    return X[held:], y[held:], X[:held], y[:held]


def nca(library, share):
    def fit(X, y, held_X, held_y):
        X, y = X[: len(X) // share], y[: len(y) // share]
        model = library.NeighborhoodComponentsAnalysis(random_state=0).fit(X, y)
        return accuracy(model.components_, X, y, held_X, held_y)

    return fit


def no_worse_than(peer):
    def judge(runs):
        ours, theirs = runs[OURS].answer, runs[peer].answer
        return Verdict(f"scores {ours:.4f} ({peer}: {theirs:.4f})", ours >= theirs)

    return judge


def large_nca(runs):
    share, megabytes = runs[LARGE].seconds / runs["scikit-learn"].seconds, runs[LARGE].megabytes
    text = f"100,000 rows in {share:.2f} of scikit-learn's time for 5,000, and {megabytes:.0f} MB"
    return Verdict(f"{text} (targets 1 and 1,000)", share < 1 and megabytes < 1000)


def letter(small):
    table = pd.read_csv(TABLES / "letter.csv")
    return (table[:2500], table[-100:]) if small else (table[:16_000], table[16_000:])


def as_arrays(*tables):
    for table in tables:
        yield table.drop(columns="label").to_numpy(float)
        yield table["label"].map(ord).to_numpy() - ord("A")


def our_lmnn(train, test):
    X, y, *held = as_arrays(train, test)
    return accuracy(nearfold.LMNN(3, random_state=0).fit(X, y).components_, X, y, *held)


def mlpack_lmnn(train, test, **settings):
    """Far quicker than its defaults, which find the impostors at every step of 50 passes."""
    import mlpack

    X, y, *held = as_arrays(train, test)
    settings |= {"update_interval": 50, "seed": 1, "copy_all_inputs": True}
    learned = mlpack.lmnn(input_=X, labels=y, k=3, **settings)["output"]
    return accuracy(learned.T, X, y, *held)


def fashion(small):
    def read(name, header):
        values = np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8)
        return values[header:]

    parts = []
    for part in ("train", "t10k"):
        images = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784).astype(np.float32)
        parts += [images, read(f"{part}-labels-idx1-ubyte.gz", 8)]
    return tuple(part[:300] if small else part for part in parts)


def then_neighbors(space):
    return lambda X, y, *held: accuracy(space().fit(X, y).components_, X, y, *held)


def noisy_wine(small):
    X, y = datasets.load_wine(return_X_y=True)
    return np.c_[X, np.random.default_rng(0).normal(size=(len(y), 20))], y


def clustered(place):
    """The mean adjusted Rand index over ten draws of 200 pairs."""

    def run(X, y):
        scores = []
        for seed in range(10):
            random = np.random.default_rng(seed)
            pairs = np.array([random.choice(len(y), 2, replace=False) for _ in range(200)])
            same = y[pairs[:, 0]] == y[pairs[:, 1]]
            placed = place(X, must_link=pairs[same], cannot_link=pairs[~same])
            clusters = KMeans(3, n_init=10, random_state=seed).fit_predict(placed)
            scores.append(adjusted_rand_score(y, clusters))
        return np.mean(scores)

    return run


CASES = [
    Case(
        "nca",
        "NCA on 5,000 x 50, then held-out 5-NN accuracy",
        classes_in_noise,
        {OURS: nca(nearfold, 20), "scikit-learn": nca(neighbors, 20), LARGE: nca(nearfold, 1)},
        side_by_side,
        [faster(20, "scikit-learn"), no_worse_than("scikit-learn"), large_nca],
    ),
    Case(
        "nca-small",
        "NCA on 150 x 4, then 5-NN accuracy on the same rows",
        lambda small: datasets.load_iris(return_X_y=True) * 2,
        {OURS: nca(nearfold, 1), "scikit-learn": nca(neighbors, 1)},
        side_by_side,
        [faster(1)],
    ),
    Case(
        "itml",
        "k-means on wine with 20 noise features: adjusted Rand index",
        noisy_wine,
        {
            OURS: clustered(nearfold.ITML(random_state=0).fit_transform),
            "plain k-means": clustered(lambda X, **pairs: X),
            "standardised k-means": clustered(lambda X, **pairs: scale(X)),
        },
        side_by_side,
        [no_worse_than("plain k-means"), no_worse_than("standardised k-means")],
    ),
]
if TABLES.is_dir():
    CASES += [
        Case(
            "lmnn",
            "LMNN on letter, then held-out 5-NN accuracy",
            letter,
            {
                OURS: our_lmnn,
                "mlpack": partial(mlpack_lmnn, passes=5),
                # Shown for its speed. It stops well short of the accuracy of the other two.
                "mlpack, L-BFGS": partial(mlpack_lmnn, optimizer="lbfgs", max_iterations=100),
            },
            side_by_side,
            [faster(5, "mlpack"), no_worse_than("mlpack")],
        ),
    ]
if FASHION.is_dir():
    CASES += [
        Case(
            "fashion",
            "Fashion-MNIST in 50 dimensions, then 5-NN accuracy",
            fashion,
            {
                OURS: then_neighbors(
                    lambda: nearfold.NeighborhoodComponentsAnalysis(50, random_state=0)
                ),
                "PCA": then_neighbors(lambda: nearfold.PCA(50)),
            },
            side_by_side,
            [at_least(0.88)],
        )
    ]
