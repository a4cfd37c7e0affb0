"""Joining a neighbour graph that is in several pieces, by Borůvka's spanning tree over them."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from nearfold.errors import InputError, NearfoldWarning, argument_name
from nearfold.runtime import Array, Matrix, block_rows
from nearfold.search.build import build_index
from nearfold.search.index import Index

_SIZES_NAMED = 8
# Neighbour lists are searched for a way out of a piece until they hold this many entries a row.
_LISTED = 16


class Bridges(NamedTuple):
    """Edges from `rows[i]` to `partners[i]`, each listed in one direction."""

    rows: Array
    partners: Array
    distances: Array


def shortest_bridges(
    graph: Matrix,
    index: Index,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
) -> Bridges:
    """The edges of least total length that connect `graph`, with a warning if it needs any.

    Every stored entry of `graph` is an edge, in both directions. `index` holds its rows, and was
    built with `metric` and `metric_params`.
    """
    count, pieces = connected_components(graph, directed=False)
    found = [Bridges(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
    if count == 1:
        return found[0]
    summary = _describe(np.bincount(pieces))
    if metric != "precomputed":
        build = partial(build_index, metric=metric, metric_params=metric_params)
        find_exits: Callable[[Array], Bridges] = _Outsiders(index, build).exits
    elif sparse.issparse(index.points):
        find_exits = partial(_stored_exits, index.points.tocoo(), summary)
    else:
        find_exits = partial(_tabled_exits, index.points)

    while pieces.any():
        bridges, pieces = _merge(pieces, find_exits(pieces))
        if not np.isfinite(bridges.distances).all():
            raise InputError(
                f"{summary}, and some are at no finite distance from the rest. Drop the rows "
                f"whose distances are undefined, or use another {argument_name('metric')}."
            )
        found.append(bridges)
    warnings.warn(
        f"{summary}. They were joined by their shortest bridges, so their places relative to "
        "each other mean little. Use more neighbours to connect them.",
        NearfoldWarning,
        stacklevel=3,
    )
    return Bridges(*map(np.concatenate, zip(*found, strict=True)))


def _describe(sizes: Array) -> str:
    named = [f"{size:,}" for size in np.sort(sizes)[::-1][:_SIZES_NAMED]]
    listed = f"{', '.join(named[:-1])} and {named[-1]} rows"
    return (
        f"The number of connected components of the neighbour graph is {len(sizes):,}: "
        f"{'the largest pieces have' if len(sizes) > len(named) else 'pieces of'} {listed}"
    )


def _merge(pieces: Array, exits: Bridges) -> tuple[Bridges, Array]:
    """Take each piece's shortest exit unless it closes a cycle, and number the pieces anew."""
    order = np.argsort(exits.distances, kind="stable")
    order = order[np.sort(np.unique(pieces[exits.rows[order]], return_index=True)[1])]
    ends = pieces[exits.rows[order]], pieces[exits.partners[order]]
    # Ranks stand in for lengths, because SciPy reads a length of 0 as no edge.
    ranks = sparse.csr_matrix((np.arange(1.0, len(order) + 1), ends), (pieces.max() + 1,) * 2)
    forest = minimum_spanning_tree(ranks)
    taken = order[forest.data.astype(np.intp) - 1]
    merged = connected_components(forest, directed=False)[1]
    return Bridges(*(column[taken] for column in exits)), merged[pieces]


def _outside_largest(pieces: Array) -> Array:
    """The rows that look for an exit. The other pieces will find the largest."""
    return np.flatnonzero(pieces != np.bincount(pieces).argmax())


def _stored_exits(distances: Matrix, summary: str, pieces: Array) -> Bridges:
    crossing = pieces[distances.row] != pieces[distances.col]
    if not crossing.any():
        raise RuntimeError(
            f"{summary}. The sparse matrix holds no distances that would join them all. "
            "Precompute it with more neighbours, or pass the full matrix of distances."
        )
    rows, partners = distances.row[crossing], distances.col[crossing]
    return Bridges(
        np.r_[rows, partners], np.r_[partners, rows], np.tile(distances.data[crossing], 2)
    )


def _tabled_exits(distances: Array, pieces: Array) -> Bridges:
    rows, size = _outside_largest(pieces), block_rows(16 * len(pieces))
    partners = np.concatenate(
        [
            np.where(pieces[block, None] == pieces, np.inf, distances[block]).argmin(axis=1)
            for block in np.split(rows, range(size, len(rows), size))
        ]
    )
    return Bridges(rows, partners, distances[rows, partners])


class _Outsiders:
    """Each row's nearest row in another piece, sought only where it could be the shortest exit.

    A row whose partner is in its own piece knows no outsider, and its distance is a lower bound.
    """

    def __init__(self, index: Index, build: Callable[[Matrix], Index]) -> None:
        self._index, self._build = index, build
        self._partners, self._distances = np.arange(len(index)), np.zeros(len(index))

    def exits(self, pieces: Array) -> Bridges:
        rows, n_rows = _outside_largest(pieces), len(pieces)
        doubtful, k = self._doubtful(rows, pieces), _LISTED
        while 0 < len(doubtful) * k <= _LISTED * n_rows and k <= _LISTED**2:
            self._read_lists(doubtful, pieces, min(k, n_rows))
            doubtful, k = self._doubtful(rows, pieces), 4 * k
        if len(doubtful):
            self._search_apart(doubtful, pieces)
        rows = rows[pieces[self._partners[rows]] != pieces[rows]]
        return Bridges(rows, self._partners[rows], self._distances[rows])

    def _doubtful(self, rows: Array, pieces: Array) -> Array:
        """Those of `rows` that may have a shorter exit than any known for their piece."""
        own, distances = pieces[rows], self._distances[rows]
        known = pieces[self._partners[rows]] != own
        shortest = np.full(pieces.max() + 1, np.nan)
        np.fmin.at(shortest, own[known], distances[known])
        return np.asarray(rows[~known & ~(distances >= shortest[own])])

    def _read_lists(self, rows: Array, pieces: Array, k: int) -> None:
        size = block_rows(16 * k)
        for block in np.split(rows, range(size, len(rows), size)):
            distances, partners = self._index.nearest(self._index.points[block], k)
            outside = pieces[partners] != pieces[block, None]
            outside[:, -1] = True
            first = np.arange(len(block)), outside.argmax(axis=1)
            self._partners[block], self._distances[block] = partners[first], distances[first]

    def _search_apart(self, rows: Array, pieces: Array) -> None:
        """Search in indexes that leave each row's own piece out."""
        self._distances[rows] = np.inf
        asking = np.unique(pieces[rows])
        involved = np.isin(pieces, asking)
        self._offer(rows, np.flatnonzero(~involved))
        # Any two of the asking pieces differ in some bit of their numbers.
        numbers = np.searchsorted(asking, pieces)
        for bit in range((len(asking) - 1).bit_length()):
            ones = (numbers >> bit) % 2 == 1
            for side in (ones, ~ones):
                self._offer(rows[~side[rows]], np.flatnonzero(side & involved))

    def _offer(self, rows: Array, outsiders: Array) -> None:
        if not len(outsiders):
            return
        points = self._index.points
        distances, nearest = self._build(points[outsiders]).nearest(points[rows], 1)
        nearer = distances[:, 0] <= self._distances[rows]
        self._partners[rows[nearer]] = outsiders[nearest[nearer, 0]]
        self._distances[rows[nearer]] = distances[nearer, 0]
