"""UMAP's graph, in which an edge's weight is the chance that its two rows are neighbours."""

import numpy as np
from scipy import sparse

from nearfold.kernels import memberships
from nearfold.runtime import Array, Matrix, frozen, map_blocks

_BLOCK = 4_000


def neighbor_weights(distances: Array, n_neighbors: int, connectivity: float) -> Array:
    """Each row's nearest weigh 1, and all its neighbours log2(n_neighbors) together."""
    weights, total = np.empty(distances.shape, np.float32), float(np.log2(n_neighbors))

    def weigh(rows: slice) -> None:
        memberships(frozen(distances[rows], np.float64), float(connectivity), total, weights[rows])

    map_blocks(weigh, len(distances), _BLOCK)
    return weights


def both_ways(graph: Matrix, union_share: float = 1) -> Matrix:
    """The chance that either row counts the other or, for the rest of the share, that both do."""
    back = graph.T.tocsr()
    graph = back.T.tocsr()  # which sorts it, in linear time
    either, both = graph + back, graph.multiply(back)
    either.data *= union_share
    both.data *= 1 - 2 * union_share
    return either + both


def parted_by_class(graph: Matrix, classes: Array, weight: float) -> Matrix:
    """Weaken the edges between classes, and those of rows whose class, -1, is not known."""
    ours, theirs = classes.repeat(np.diff(graph.indptr)), classes[graph.indices]
    gaps = np.where((ours < 0) | (theirs < 0), 1, (ours != theirs) * 2.5 / max(1 - weight, 1e-12))
    graph = graph.astype(np.float64)
    graph.data *= np.exp(-gaps)
    graph.eliminate_zeros()
    graph.data /= graph.max(axis=1).toarray().ravel().repeat(np.diff(graph.indptr))
    return both_ways(graph.astype(np.float32))


def with_copies(graph: Matrix, copies: Array) -> Matrix:
    """The graph of distinct rows, for all: a copy is joined to its original and its neighbours."""
    first = np.unique(copies, return_index=True)[1]
    lines = (graph + sparse.identity(len(first), graph.dtype))[copies].tocoo()
    is_edge = lines.row != first[lines.col]
    edges = lines.data[is_edge], (lines.row[is_edge], first[lines.col[is_edge]])
    whole = sparse.csr_matrix(edges, (len(copies), len(copies)))
    return whole.maximum(whole.T)
