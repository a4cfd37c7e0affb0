import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from nearfold.runtime.threads import default_jobs
from nearfold.search import geodesics
from nearfold.search.bridges import Bridges
from nearfold.search.geodesics import build_network, distances_through
from nearfold.search.index import Neighborhoods


def random_network(seed, n_rows):
    """Its edges have tied, zero or very unequal lengths, and may differ between directions."""
    rng = np.random.default_rng(seed)
    graph = sparse.random(n_rows, n_rows, min(1, 4 / n_rows), "csr", random_state=seed)
    graph.data = rng.integers(3, size=graph.nnz) * (1.0 if seed % 2 else np.exp(30 * graph.data))
    bridges = Bridges(np.arange(n_rows - 1), np.arange(1, n_rows), np.full(n_rows - 1, 5.0))
    lengths = np.full((n_rows, n_rows), np.inf)
    lengths[graph.tocoo().row, graph.tocoo().col] = graph.data
    np.minimum.at(lengths, bridges[:2], bridges.distances)
    oracle = sparse.csgraph.csgraph_from_dense(lengths, null_value=np.inf)
    return build_network(graph, bridges), shortest_path(oracle, "D", directed=False)


@pytest.mark.parametrize("n_rows", [1, 2, 7, 200])
@pytest.mark.parametrize("seed", range(4))
def test_paths_match_scipy(seed, n_rows):
    network, expected = random_network(seed, n_rows)
    rows = np.arange(n_rows)
    assert_allclose(network.distances(rows, rows), expected, rtol=1e-13)
    assert_allclose(network.all_distances(), expected, rtol=1e-13)

    rng = np.random.default_rng(seed)
    neighbors, lengths = rng.integers(n_rows, size=(9, 3)), rng.random((9, 3))
    links = Neighborhoods(np.arange(10) * 3, neighbors.ravel(), lengths.ravel())
    onward = (expected[neighbors] + lengths[:, :, None]).min(axis=1)
    assert_allclose(network.distances_via(links, rows[::-2]), onward[:, ::-2], rtol=1e-13)
    assert_allclose(distances_through(expected[::2], links), onward[:, ::2], rtol=1e-13)


def test_threads_give_the_same_paths(monkeypatch):
    monkeypatch.setattr(geodesics, "_EDGES_PER_BLOCK", 20_000)
    (network, expected), rows = random_network(2, 900), np.arange(900)
    with default_jobs(1):
        serial = network.all_distances()
    with default_jobs(3):
        assert_array_equal(network.all_distances(), serial)
        assert_allclose(network.distances(rows, rows), expected, rtol=1e-13)
    assert_allclose(serial, expected, rtol=1e-13)
