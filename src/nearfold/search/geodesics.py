"""Distances along a connected neighbour graph."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from nearfold.errors import NearfoldWarning, argument_name
from nearfold.kernels import Edges, both_ways, fill_rows, paths_through, shortest_paths
from nearfold.runtime import Array, Matrix, frozen, map_blocks, progress, require_memory
from nearfold.search.bridges import Bridges
from nearfold.search.index import Index, Neighborhoods

# One block of searches follows about this many edges.
_EDGES_PER_BLOCK = 2**21
_ROUNDS = 16
_TITLE = "Finding shortest paths"


class Network(NamedTuple):
    """A two-way graph. Row i is node `nodes[i]`, so that neighbours are close in memory."""

    starts: Array
    ends: Array
    lengths: Array
    nodes: Array

    def distances(self, sources: Array, targets: Array) -> Array:
        """The lengths of the shortest paths between rows, of shape (sources, targets)."""
        links = Neighborhoods(np.arange(len(sources) + 1), sources, np.zeros(len(sources)))
        return self.distances_via(links, targets, _TITLE)

    def distances_via(
        self, links: Neighborhoods, targets: Array, title: str | None = None
    ) -> Array:
        """The same from new points, each of which is joined to its neighbours in `links`."""
        count = len(links.starts) - 1
        out = _empty_table(count, len(targets))
        graph = _edges(self.starts, self.ends, self.lengths)
        entries = _edges(links.starts, self.nodes[links.rows], links.distances)
        columns = frozen(self.nodes[targets], np.uint32)

        def search(block: slice) -> None:
            starts = entries.starts[block.start : block.stop + 1]
            shortest_paths(graph, entries._replace(starts=starts), columns, out[block])

        map_blocks(search, count, self._block_size(), title=title)
        return out

    def all_distances(self) -> Array:
        """The same between every two rows. Each round of searches builds on the earlier ones."""
        n_rows = len(self.nodes)
        table, known = _empty_table(n_rows, n_rows), np.zeros(n_rows, bool)
        graph = _edges(self.starts, self.ends, self.lengths)
        rows = frozen(np.argsort(self.nodes), np.uint32)

        def search(sources: Array, block: slice) -> None:
            fill_rows(graph, rows, frozen(known), frozen(sources[block], np.uint32), table)

        with progress(_TITLE, n_rows) as advance:
            for first in range(_ROUNDS):
                sources = np.arange(first, n_rows, _ROUNDS)
                map_blocks(partial(search, sources), len(sources), self._block_size())
                known[sources] = True
                advance(len(sources))
        return table

    def graph(self) -> Matrix:
        """The edges' lengths as a CSR matrix, numbered by row. A stored 0 is an edge."""
        rows = np.argsort(self.nodes)
        owners = np.repeat(rows, np.diff(self.starts).astype(np.intp))
        return sparse.csr_matrix((self.lengths, (owners, rows[self.ends])), (len(rows),) * 2)

    def _block_size(self) -> int:
        return 1 + _EDGES_PER_BLOCK // (len(self.ends) + 1)


def nearest_links(index: Index, queries: Matrix, k: int | None, radius: float) -> Neighborhoods:
    """Each query's `k` nearest rows or, without `k`, those in `radius`, at finite distances."""
    if k is None:
        starts, rows, distances = index.within(queries, radius)
    else:
        distances, rows = index.nearest(queries, k)
        starts, rows, distances = np.arange(len(rows) + 1) * k, rows.ravel(), distances.ravel()
    finite = np.isfinite(distances)
    if finite.all():
        return Neighborhoods(starts, rows, distances)
    return Neighborhoods(np.r_[0, finite.cumsum()][starts], rows[finite], distances[finite])


def link_strays(links: Neighborhoods, index: Index, queries: Matrix) -> Neighborhoods:
    """Join each query that has no neighbour to its nearest row, with a warning."""
    sizes = np.diff(links.starts)
    strays = np.flatnonzero(sizes == 0)
    if not len(strays):
        return links
    distances, rows = index.nearest(queries[strays], 1)
    warnings.warn(
        f"{len(strays):,} of the {len(sizes):,} rows have no training row within reach, so each "
        f"was joined to its nearest, up to {distances.max():.3g} away. "
        f"Use a larger {argument_name('radius')}.",
        NearfoldWarning,
        stacklevel=2,
    )
    return Neighborhoods(
        np.r_[0, np.maximum(sizes, 1).cumsum()],
        np.insert(links.rows, links.starts[strays], rows[:, 0]),
        np.insert(links.distances, links.starts[strays], distances[:, 0]),
    )


def build_network(graph: Matrix, bridges: Bridges) -> Network:
    """Join a CSR graph's stored entries and its bridges, each in both directions."""
    n_rows = graph.shape[0]
    owners = np.repeat(np.arange(n_rows, dtype=np.uint32), np.diff(graph.indptr))
    rows = np.concatenate([owners, bridges.rows], dtype=np.uint32, casting="unsafe")
    partners = np.concatenate([graph.indices, bridges.partners], dtype=np.uint32, casting="unsafe")
    lengths = np.concatenate([graph.data, bridges.distances], dtype=np.float64)

    pattern = sparse.csr_matrix((np.ones(len(rows), bool), (rows, partners)), graph.shape)
    nodes = np.empty(n_rows, np.uint32)
    # The order decides how sums round, so it must not depend on how the edges were listed.
    pattern = (pattern + pattern.T).sorted_indices()
    nodes[reverse_cuthill_mckee(pattern, symmetric_mode=True)] = np.arange(n_rows)
    return Network(*both_ways(nodes[rows], nodes[partners], lengths, n_rows), nodes)


def distances_through(table: Array, links: Neighborhoods) -> Array:
    """`Network.distances_via` without a search, where `table` holds each target's distances."""
    out = np.empty((len(links.starts) - 1, len(table)))
    paths_through(frozen(table), _edges(*links), out)
    return out


def _empty_table(n_rows: int, n_columns: int) -> Array:
    what = f"A table of {n_rows:,} by {n_columns:,} geodesic distances"
    require_memory(8 * n_rows * n_columns, what, "Use fewer rows.")
    return np.empty((n_rows, n_columns))


def _edges(starts: Array, ends: Array, lengths: Array) -> Edges:
    return Edges(frozen(starts, np.uint64), frozen(ends, np.uint32), frozen(lengths, np.float64))
