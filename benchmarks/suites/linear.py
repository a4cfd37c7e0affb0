"""PCA and linear discriminant analysis against scikit-learn's."""

import numpy as np
from scipy import sparse
from sklearn import decomposition, discriminant_analysis
from sklearn.datasets import load_iris

import nearfold
from benchmarks.harness import OURS, Case, Verdict, faster, leaner


def labelled_rows(small):
    random = np.random.default_rng(0)
    y = random.integers(10, size=2_000 if small else 200_000)
    X = random.normal(size=(len(y), 200)) @ random.normal(size=(200, 200))
    X += random.normal(size=(10, 200))[y]
    return X, y


def sparse_rows(small):
    """Noise, whose close eigenvalues make it the hardest input for an iterative solver."""
    random = np.random.default_rng(0)
    n_rows, n_columns = (5_000, 4_000) if small else (50_000, 20_000)
    chosen = (random.random((1_000, n_columns), np.float32) < 0.05 for _ in range(n_rows // 1_000))
    X = sparse.vstack([sparse.csr_array(block) for block in chosen], format="csr", dtype=float)
    X.data = random.random(X.nnz)
    return (X,)


def pca(library, n_components=50, repeats=1, **options):
    def fit(X, y=None):
        for _ in range(repeats):
            model = library.PCA(n_components, **options).fit(X)
        return model.components_ * model.singular_values_[:, None]

    return fit


def lda(library, repeats=1):
    def fit(X, y):
        for _ in range(repeats):
            model = library.LinearDiscriminantAnalysis().fit(X, y)
            model.predict(X[:150])
        return model.coef_

    return fit


def close(ours, theirs):
    error = np.abs(ours - theirs).max() / np.abs(theirs).max()
    return Verdict(f"relative difference {error:.0e}", error < 1e-7)


# scikit-learn's "randomized" solver is no peer: its components are off by whole percents here.
CASES = [
    Case(
        "pca-dense",
        "PCA to 50, 200,000 x 200",
        labelled_rows,
        {
            OURS: pca(nearfold),
            "scikit-learn covariance_eigh": pca(decomposition, svd_solver="covariance_eigh"),
        },
        close,
        [faster(1)],
    ),
    Case(
        "pca-small",
        "PCA to 2, 150 x 4, 500 times",
        lambda small: load_iris(return_X_y=True),
        {OURS: pca(nearfold, 2, 500), "scikit-learn": pca(decomposition, 2, 500)},
        close,
        [faster(1)],
    ),
    Case(
        "pca-sparse",
        "PCA to 50, sparse 50,000 x 20,000 at 5%",
        sparse_rows,
        {OURS: pca(nearfold), "scikit-learn arpack": pca(decomposition, svd_solver="arpack")},
        close,
        [faster(3)],
    ),
    Case(
        "lda",
        "LDA, 200,000 x 200 in 10 classes",
        labelled_rows,
        {OURS: lda(nearfold), "scikit-learn": lda(discriminant_analysis)},
        close,
        [faster(10), leaner(1 / 3, "scikit-learn")],
    ),
    Case(
        "lda-small",
        "LDA, 150 x 4, fitted and applied 500 times",
        lambda small: load_iris(return_X_y=True),
        {OURS: lda(nearfold, 500), "scikit-learn": lda(discriminant_analysis, 500)},
        close,
        [faster(1)],
    ),
]
