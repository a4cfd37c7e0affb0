"""Kernel PCA and classical MDS against scikit-learn's."""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn import decomposition, manifold
from sklearn.datasets import make_blobs

import nearfold
from benchmarks.harness import OURS, Case, Verdict, faster
from benchmarks.repeats import repeated

# What n_landmarks="auto" takes for a million rows, which that case checks.
LANDMARKS = 1_000


def clusters(n_rows):
    return lambda small: (
        make_blobs(1_200 if small else n_rows, 50, centers=10, random_state=0)[0],
    )


def distances(small):
    """City-block distances, which have negative eigenvalues and no low rank to exploit."""
    points = np.random.default_rng(0).normal(size=(800 if small else 5_000, 20))
    return (squareform(pdist(points, "cityblock")),)


def kernel_pca(library, **options):
    return lambda X: library.KernelPCA(5, kernel="rbf", random_state=0, **options).fit_transform(X)


def classical_mds(library):
    return lambda D: library.ClassicalMDS(2, metric="precomputed").fit_transform(D)


def default_landmarks(X):
    model = nearfold.KernelPCA(5, kernel="rbf").fit(X)
    return model.n_landmarks_, model.eigenvalues_


def small_case(name, title, fit, module):
    def data(small):
        points = make_blobs(150, 4, random_state=0)[0]
        return (squareform(pdist(points)) if fit is classical_mds else points,)

    contenders = {OURS: repeated(fit(nearfold)), "scikit-learn": repeated(fit(module))}
    return Case(name, f"{title}, 150 rows, 100 times", data, contenders, close, [faster(1)])


def close(ours, theirs):
    error = np.abs(ours - theirs).max() / np.abs(theirs).max()
    return Verdict(f"relative difference {error:.0e}", error < 1e-7)


def eigenvalues_within_a_percent(ours, exact):
    error = np.abs(np.sum(ours**2, axis=0) / np.sum(exact**2, axis=0) - 1).max()
    return Verdict(f"eigenvalues within {error:.2%} (target 1%)", error <= 0.01)


def fits_in_two_gigabytes(runs):
    n_landmarks, eigenvalues = runs[OURS].answer
    total = runs[OURS].megabytes + 400
    return Verdict(
        f"{total:.0f} MB with the data, {n_landmarks} landmarks (target 2000 MB, {LANDMARKS})",
        total <= 2_000 and n_landmarks == LANDMARKS and bool(np.all(eigenvalues > 0)),
    )


CASES = [
    Case(
        "kpca-exact",
        "Gaussian kernel PCA to 5, 10,000 x 50 in 10 clusters",
        clusters(10_000),
        {
            OURS: kernel_pca(nearfold, n_landmarks=None),
            "scikit-learn arpack": kernel_pca(decomposition, eigen_solver="arpack"),
            "scikit-learn randomized": kernel_pca(decomposition, eigen_solver="randomized"),
        },
        close,
        [faster(3)],
    ),
    Case(
        "kpca-landmarks",
        f"The same from {LANDMARKS:,} landmarks",
        clusters(10_000),
        {
            OURS: kernel_pca(nearfold, n_landmarks=LANDMARKS),
            "scikit-learn arpack, exact": kernel_pca(decomposition, eigen_solver="arpack"),
        },
        eigenvalues_within_a_percent,
    ),
    Case(
        "kpca-million",
        "Gaussian kernel PCA to 5, 1,000,000 x 50",
        clusters(1_000_000),
        {OURS: default_landmarks},
        close,
        [fits_in_two_gigabytes],
    ),
    Case(
        "cmds",
        "Classical MDS to 2, 5,000 x 5,000 distances",
        distances,
        {OURS: classical_mds(nearfold), "scikit-learn": classical_mds(manifold)},
        close,
        [faster(30)],
    ),
    small_case("kpca-small", "Gaussian kernel PCA to 5", kernel_pca, decomposition),
    small_case("cmds-small", "Classical MDS of distances", classical_mds, manifold),
]
