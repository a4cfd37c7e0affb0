"""The 15-neighbour graph at a recall of 0.95, building the index included.

Each peer gets its cheapest setting that reaches the recall on the very rows that judge it. That is
found while it warms up, so it is not timed. nearfold's time includes its own tuning.
"""

import time
from functools import cache, partial

import numpy as np
from sklearn import neighbors

import nearfold
from benchmarks.harness import OURS, Case, Verdict
from benchmarks.suites.metric import fashion

K, RECALL, JUDGED = 15, 0.95, 2000
# On a million rows the graph methods take many minutes to tune. They get this part of the
# clusters instead, and their time is multiplied. That favours them: it grows faster than the rows.
PARTS = 20


def with_truth(points):
    """The rows, and the true neighbours of the first few."""
    search = neighbors.NearestNeighbors(n_neighbors=K + 1, algorithm="brute").fit(points)
    return points, search.kneighbors(points[:JUDGED], return_distance=False)[:, 1:]


def recall(rows, truth):
    return float((truth[:, :, None] == rows[:JUDGED, None, :]).any(axis=2).mean())


@cache
def fashion_components(small):
    train, _, test, _ = fashion(False)
    images = np.vstack([train, test])[: 6000 if small else None]
    return with_truth(nearfold.PCA(50).fit_transform(images).astype(np.float32))


@cache
def clustered(small, count=100):
    """Clusters of 10,000 rows, each as wide in all 50 directions."""
    rng, rows = np.random.default_rng(0), 6000 if small else 10_000 * count
    centres = 2 * rng.standard_normal((count, 50), np.float32)
    noise = rng.standard_normal((rows, 50), np.float32)
    return with_truth(centres[rng.integers(count, size=rows)] + noise)


def ours(points, truth):
    model = nearfold.NearestNeighbors(n_neighbors=K, algorithm="approximate", recall=RECALL)
    return recall(model.fit(points).kneighbors()[1], truth)


def inverted_file(points, lists_per_root, rounds):
    import faiss

    width, count = points.shape[1], int(lists_per_root * len(points) ** 0.5)
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, count)
    index.cp.niter, index.cp.max_points_per_centroid = rounds, 40
    index.cp.min_points_per_centroid = 1
    index.train(points)
    index.add(points)
    return lambda queries, effort: index.search(
        queries, K + 1, params=faiss.SearchParametersIVF(nprobe=effort)
    )[1]


def small_world(points, links, build_effort):
    import faiss

    index = faiss.IndexHNSWFlat(points.shape[1], links)
    index.hnsw.efConstruction = build_effort
    index.add(points)
    return lambda queries, effort: index.search(
        queries, K + 1, params=faiss.SearchParametersHNSW(efSearch=effort)
    )[1]


def efforts():
    """Whole numbers in steps of a tenth."""
    return np.unique(np.geomspace(1, 500, 65).astype(int)).tolist()


def cheapest(build, options, points, truth):
    """The options for `build`, and the effort of a search, that make the graph soonest."""
    trials = []
    for option in options:
        start = time.perf_counter()
        search = build(points, *option)
        building = time.perf_counter() - start
        judged = points[:JUDGED]
        effort = next((e for e in efforts() if recall(search(judged, e), truth) >= RECALL), None)
        if effort is None:
            continue
        start = time.perf_counter()
        search(points[:10_000], effort)
        searching = (time.perf_counter() - start) * len(points) / len(points[:10_000])
        trials.append((building + searching, option, effort))
    return min(trials)[1:]


def faiss_peer(build, options, data):
    setting = cache(lambda: cheapest(build, options, *data(False)))

    def graph(points, truth):
        option, effort = setting()
        return recall(build(points, *option)(points, effort), truth)

    return graph


def descent(points, truth, k):
    from pynndescent import NNDescent

    index = NNDescent(points, n_neighbors=k, random_state=0, n_jobs=-1, low_memory=False)
    return recall(index.neighbor_graph[0][:, : K + 1], truth)


def descent_peer(data):
    sizes = (K + 1, 18, 20, 24, 28, 33, 40, 48, 60, 80)
    size = cache(lambda: next(k for k in sizes if descent(*data(False), k) >= RECALL))
    return lambda points, truth: descent(points, truth, size())


def graph_peers(data):
    return {
        "FAISS HNSW": faiss_peer(small_world, [(12, 20), (12, 40), (24, 40), (32, 80)], data),
        "pynndescent": descent_peer(data),
    }


def on_a_part(peer, part):
    return lambda points, truth: peer(*part(False))


def both_reach_it(mine, theirs):
    return Verdict(f"recall {theirs:.4f}, beside {mine:.4f}", min(mine, theirs) >= RECALL - 0.005)


def reaches_it(runs):
    return Verdict(f"recall {runs[OURS].answer:.4f} (target {RECALL})", runs[OURS].answer >= RECALL)


def twice_the_fastest(runs):
    seconds = {
        name: run.seconds * (PARTS if name.endswith(f"1/{PARTS}") else 1)
        for name, run in runs.items()
        if name != OURS
    }
    best = min(seconds, key=seconds.get)
    ratio = seconds[best] / runs[OURS].seconds
    return Verdict(f"{ratio:.2f}x {best} (target 2x)", ratio >= 2)


def graph_case(name, title, data, peers):
    inverted = faiss_peer(inverted_file, [(0.5, 5), (1, 5), (2, 5), (4, 3)], data)
    contenders = {OURS: ours, "FAISS IVF": inverted, **peers}
    return Case(name, title, data, contenders, both_reach_it, [reaches_it, twice_the_fastest])


few_clusters = partial(clustered, count=100 // PARTS)
CASES = [
    graph_case(
        "approximate-fashion",
        "Fashion-MNIST, 70,000 x 50 principal components",
        fashion_components,
        graph_peers(fashion_components),
    ),
    graph_case(
        "approximate-million",
        "1,000,000 x 50 in 100 clusters",
        clustered,
        {
            f"{name}, 1/{PARTS}": on_a_part(peer, few_clusters)
            for name, peer in graph_peers(few_clusters).items()
        },
    ),
]
