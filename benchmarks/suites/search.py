"""Exact search: 15 neighbours, building the index included."""

from functools import partial

import numpy as np

from benchmarks.harness import OURS, Case, Verdict, faster

K = 15
MATRIX_PRODUCT = "float32 matrix product"


def normal(rows, width, queries, dtype=np.float32):
    def data(small):
        rng = np.random.default_rng(0)
        # Enough rows, even to warm up, that the same index is chosen.
        sizes = (min(rows, 20_000), min(queries, rows // 500)) if small else (rows, queries)
        return tuple(rng.standard_normal((size, width), dtype) for size in sizes)

    return data


def ours(points, queries, p=2, n_jobs=None):
    from nearfold import NearestNeighbors

    return NearestNeighbors(n_neighbors=K, p=p, n_jobs=n_jobs).fit(points).kneighbors(queries)[1]


def scikit_learn(points, queries, p=2):
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=K, p=p, n_jobs=-1).fit(points).kneighbors(queries)[1]


def faiss_flat(points, queries, p=2):
    import faiss

    if p == 2:
        index = faiss.IndexFlatL2(points.shape[1])
    else:
        metric = {1: faiss.METRIC_L1, np.inf: faiss.METRIC_Linf}.get(p, faiss.METRIC_Lp)
        index = faiss.IndexFlat(points.shape[1], metric)
        index.metric_arg = p
    index.add(points)
    return index.search(queries, K)[1]


def scipy_tree(points, queries):
    from scipy.spatial import cKDTree

    tree = cKDTree(points, balanced_tree=False, compact_nodes=False)  # its quickest setting
    return tree.query(queries, K, workers=-1)[1]


def pykdtree(points, queries):
    from pykdtree.kdtree import KDTree

    return KDTree(points).query(queries, K)[1]


def matrix_product(points, queries):
    """As many multiplications as the search has, and nothing else."""
    products = np.empty((len(queries), 4000), np.float32)
    for start in range(0, len(points), 4000):
        np.matmul(queries, points[start : start + 4000].T, out=products)


def same_neighbors(mine, theirs):
    """Peers that work in float32 swap a few rows that are nearly tied."""
    share = (mine[:, :, None] == theirs[:, None, :]).any(axis=2).mean()
    return Verdict(f"{share:.4%} of neighbours agree", share > 0.999)


def scan_case(name, p, targets, queries=10_000, peers=("FAISS", "scikit-learn")):
    contenders = {OURS: ours, "FAISS": faiss_flat, "scikit-learn": scikit_learn}
    return Case(
        name,
        f"100,000 x 50, {queries:,} queries",
        normal(100_000, 50, queries),
        {who: partial(contenders[who], p=p) for who in (OURS, *peers)},
        same_neighbors,
        targets,
    )


CASES = [
    scan_case("euclidean", 2, [faster(2, "FAISS"), faster(6, "scikit-learn")]),
    Case(
        "wide-euclidean",
        "60,000 x 784, 10,000 queries",
        normal(60_000, 784, 10_000),
        {OURS: ours, "FAISS": faiss_flat, MATRIX_PRODUCT: matrix_product},
        same_neighbors,
        [faster(0.8, MATRIX_PRODUCT)],
    ),
    Case(
        "threads",
        "100,000 x 50, 50,000 queries: what this machine's cores add",
        normal(100_000, 50, 50_000),
        {OURS: ours, "one thread": partial(ours, n_jobs=1)},
        same_neighbors,
        [faster(1)],
    ),
    scan_case("manhattan", 1, [faster(5)]),
    scan_case("chebyshev", np.inf, [faster(5)]),
    scan_case("minkowski", 3, [faster(10)], queries=200, peers=["FAISS"]),
    Case(
        "tree",
        "1,000,000 x 3, 200,000 queries",
        normal(1_000_000, 3, 200_000, np.float64),
        {OURS: ours, "cKDTree": scipy_tree, "pykdtree": pykdtree},
        same_neighbors,
        [faster(1.5)],
    ),
]
