import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from nearfold import InputError, NearfoldWarning
from nearfold.search.bridges import shortest_bridges
from nearfold.search.build import build_index
from nearfold.search.graph import neighbor_graph


def bridges_of(points, k, metric="euclidean"):
    index = build_index(points, metric)
    graph = neighbor_graph(*index.nearest(None, k), len(index))
    return graph, shortest_bridges(graph, index, metric)


def prims_lengths(distances, pieces):
    inside, lengths = pieces == 0, []
    reach = distances[inside].min(axis=0)
    while not inside.all():
        row = np.where(inside, np.inf, reach).argmin()
        lengths.append(reach[row])
        inside |= pieces == pieces[row]
        reach = np.minimum(reach, distances[pieces == pieces[row]].min(axis=0))
    return np.sort(lengths)


def scattered(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "dust":
        return rng.normal(size=(400, 3)), 1
    if kind == "ties":
        return rng.integers(1, 7, size=(400, 2)).astype(float), 2
    centres = np.repeat(rng.normal(size=(7, 3)) * 30, rng.integers(5, 350, size=7), axis=0)
    return rng.permutation(centres + rng.normal(size=centres.shape)), 4


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["dust", "ties", "clusters"])
@pytest.mark.parametrize("form", ["euclidean", "cityblock", "csr", "table", "stored"])
def test_bridges_are_a_minimum_spanning_tree_of_the_pieces(form, kind, seed):
    points, k = scattered(kind, seed)
    metric = "cityblock" if form == "cityblock" else "euclidean"
    distances = cdist(points, points, metric)
    if form == "csr":
        points = sparse.csr_matrix(points)
    elif form == "table":
        points, metric = distances, "precomputed"
    elif form == "stored":
        columns = np.indices(distances.shape)[1]
        points, metric = neighbor_graph(distances, columns, len(columns)), "precomputed"
    with pytest.warns(NearfoldWarning, match="shortest bridges"):
        graph, (rows, partners, lengths) = bridges_of(points, k, metric)

    pieces = connected_components(graph, directed=False)[1]
    np.testing.assert_allclose(np.sort(lengths), prims_lengths(distances, pieces))
    np.testing.assert_allclose(lengths, distances[rows, partners])
    links = (np.ones(len(rows)), (pieces[rows], pieces[partners]))
    assert connected_components(sparse.csr_matrix(links, (len(rows) + 1,) * 2))[0] == 1


def test_a_connected_graph_needs_no_bridge():
    assert len(bridges_of(np.arange(9.0)[:, None], 2)[1].rows) == 0


def test_the_warning_gives_the_sizes():
    points = np.r_[0:3, 50:55, 90:94].astype(float)[:, None]
    with pytest.warns(NearfoldWarning, match="is 3: pieces of 5, 4 and 3 rows"):
        bridges_of(points, 2)


def test_pieces_with_no_distance_between_them_are_refused():
    with pytest.raises(RuntimeError, match="pieces of 2 and 2 rows"):
        bridges_of(sparse.csr_matrix(np.kron(np.eye(2), 1 - np.eye(2))), 1, "precomputed")
    points = np.array([[0, np.nan], [1, np.nan], [np.nan, 0], [np.nan, 1]])
    with pytest.raises(InputError, match="no finite distance"):
        bridges_of(points, 1, "nan_euclidean")
