"""Draw the pictures in docs/choosing.md. It needs matplotlib.

python examples/draw_methods.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn import datasets
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import nearfold

CLASS_COLORS = np.array(["#0072b2", "#e69f00", "#009e73"])


def wine():
    X, y = datasets.load_wine(return_X_y=True)
    X = scale(X)
    return CLASS_COLORS[y], {
        "pca": nearfold.PCA(2).fit_transform(X),
        "lda": nearfold.LinearDiscriminantAnalysis().fit_transform(X, y),
        "ridge (two of three scores)": Ridge().fit(X, np.eye(3)[y]).predict(X),
    }


def rings():
    X, y = datasets.make_circles(400, factor=0.3, noise=0.05, random_state=0)
    return CLASS_COLORS[y], {
        "pca": nearfold.PCA(2).fit_transform(X),
        "kpca, gamma=0.5": nearfold.KernelPCA(2, kernel="rbf", gamma=0.5).fit_transform(X),
        "kpca, gamma=5": nearfold.KernelPCA(2, kernel="rbf", gamma=5).fit_transform(X),
    }


def ranks():
    grid = np.indices((10, 10)).reshape(2, -1).T
    distorted = np.linalg.norm(grid[:, None] - grid, axis=2) ** 0.3
    given = {"n_components": 2, "metric": "precomputed"}
    return plt.cm.viridis(grid[:, 0] / 9), {
        "cmds": nearfold.ClassicalMDS(**given).fit_transform(distorted),
        "mds": nearfold.MDS(**given).fit_transform(distorted),
        "nmds": nearfold.MDS(**given, metric_mds=False).fit_transform(distorted),
    }


def roll():
    X, along = datasets.make_swiss_roll(1_200, random_state=0)
    lle = nearfold.LocallyLinearEmbedding
    return plt.cm.viridis((along - along.min()) / np.ptp(along)), {
        "pca": nearfold.PCA(2).fit_transform(X),
        "isomap": nearfold.Isomap(n_neighbors=10).fit_transform(X),
        "lle": lle(n_neighbors=10).fit_transform(X),
        "lle, modified": lle(n_neighbors=10, method="modified").fit_transform(X),
    }


def noisy_features():
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    angles = 2 * np.pi / 3 * y
    signal = np.column_stack([np.cos(angles), np.sin(angles)]) + 0.3 * rng.normal(size=(600, 2))
    X = np.hstack([signal, 3 * rng.normal(size=(600, 8))])
    train, test = X[:300], X[300:]
    nca = nearfold.NeighborhoodComponentsAnalysis(2, random_state=0).fit(train, y[:300])
    lmnn = nearfold.LMNN(n_components=2, random_state=0).fit(train, y[:300])
    itml = nearfold.ITML(2, random_state=0).fit(train, y[:300])
    return CLASS_COLORS[y[300:]], {
        "pca": nearfold.PCA(2).fit(train).transform(test),
        "nca": nca.transform(test),
        "lmnn": lmnn.transform(test),
        "itml": itml.transform(test),
    }


def draw(colors, maps, path):
    size = (2.3 * len(maps), 2.4)
    figure, panels = plt.subplots(1, len(maps), figsize=size, layout="constrained")
    for panel, (title, points) in zip(panels, maps.items(), strict=True):
        panel.scatter(points[:, 0], points[:, 1], c=colors, s=7, linewidths=0)
        panel.set(xticks=[], yticks=[])
        panel.set_title(title, fontsize=10)
        panel.set_aspect("equal", adjustable="datalim")
    figure.savefig(path, dpi=90, metadata={"Software": None})


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "images"
    for example in (wine, rings, ranks, roll, noisy_features):
        draw(*example(), folder / f"methods-{example.__name__.replace('_', '-')}.png")
