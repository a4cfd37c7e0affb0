"""Small fitted models of every kind, for the tests of saving and loading."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

import nearfold as nf

_random = np.random.RandomState(0)
CLASSES = np.array(["ash", "beech", "cedar"] * 16)
_ALL = _random.normal(size=(54, 4)) * [3, 2, 1, 0.5] + np.arange(54)[:, None] % 3
ROWS, NEW = _ALL[:48], _ALL[46:]
ROWS[5] = ROWS[2]


def _frame(rows):
    return pd.DataFrame(rows, columns=["height", "girth", "crown", "Åge"])


# How the rows are handed to an estimator.
FORMS = {
    "array": lambda rows: rows,
    "frame": _frame,
    "float32": lambda rows: (rows + 1000).astype(np.float32),
    "sparse": lambda rows: sparse.csr_matrix(np.where(rows > -1, rows, 0)),
    "huge": lambda rows: rows * 1e160,
    "distances": lambda rows: cdist(rows, ROWS),
    "products": lambda rows: rows @ ROWS.T,
}
_LDA, _LLE = nf.LinearDiscriminantAnalysis, nf.LocallyLinearEmbedding
ESTIMATORS = {
    "pca": (nf.PCA(2), "frame"),
    "pca-whitened": (nf.PCA(0.9, whiten=True), "float32"),
    "pca-sparse": (nf.PCA(np.int64(3)), "sparse"),
    "pca-huge": (nf.PCA(2), "huge"),
    "lda": (_LDA(n_components=1), "frame"),
    "lda-eigen": (_LDA("eigen", "auto", priors=np.array([0.5, 0.5, 0])), "float32"),
    "lda-lsqr": (_LDA("lsqr", 0.3), "array"),
    "nca": (nf.NeighborhoodComponentsAnalysis(2, init=np.eye(4)[:2], max_iter=3), "frame"),
    "lmnn": (nf.LMNN(max_iter=2, random_state=0), "array"),
    "itml": (nf.ITML(n_pairs=40, random_state=0), "array"),
    "kriging": (nf.KrigingMetric(max_iter=3, random_state=0), "frame"),
    "kpca": (nf.KernelPCA(2, kernel="rbf", gamma="median", fit_inverse_transform=True), "frame"),
    "kpca-landmarks": (nf.KernelPCA(2, kernel="poly", gamma=1e-6, n_landmarks=20), "array"),
    "kpca-cosine": (nf.KernelPCA(kernel="cosine"), "sparse"),
    "kpca-huge": (nf.KernelPCA(2, kernel="rbf", gamma="median"), "huge"),
    "kpca-precomputed": (nf.KernelPCA(2, kernel="precomputed"), "products"),
    "cmds": (nf.ClassicalMDS(), "frame"),
    "cmds-landmarks": (nf.ClassicalMDS(metric="mahalanobis", n_landmarks=20), "array"),
    "cmds-constant": (nf.ClassicalMDS(metric="manhattan", additive_constant=True), "array"),
    "cmds-similarity": (nf.ClassicalMDS(metric="precomputed_similarity"), "products"),
    "mds": (nf.MDS(metric="precomputed", max_iter=20), "distances"),
    "mds-ordinal": (nf.MDS(metric_mds=False, max_iter=20, n_landmarks=20), "frame"),
    "isomap": (nf.Isomap(n_neighbors=8), "frame"),
    "isomap-landmarks": (nf.Isomap(n_neighbors=8, n_landmarks=20, p=1), "array"),
    "isomap-radius": (nf.Isomap(n_neighbors=None, radius=9, metric="precomputed"), "distances"),
    "lle": (_LLE(n_neighbors=8), "frame"),
    "lle-modified": (_LLE(n_neighbors=8, method="modified"), "sparse"),
    "umap": (nf.UMAP(8, n_epochs=30, random_state=0), "frame"),
    "umap-sparse": (nf.UMAP(8, metric="cosine", n_epochs=30, random_state=0), "sparse"),
    "umap-precomputed": (
        nf.UMAP(8, metric="precomputed", n_epochs=30, random_state=0),
        "distances",
    ),
}
# The methods that format 1 did not have.
SINCE_FORMAT_2 = ("kriging", "umap", "umap-sparse", "umap-precomputed")


def fitted(name):
    """The estimator, and rows to place: two that it was fitted to, and six new ones."""
    estimator, form = ESTIMATORS[name]
    with np.errstate(over="ignore"):
        return clone(estimator).fit(FORMS[form](ROWS), CLASSES), FORMS[form](NEW)


def table(rows=ROWS, **columns):
    return _frame(rows).assign(**columns)
