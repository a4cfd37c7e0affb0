"""Shortest paths in an undirected graph, by Dijkstra's algorithm.

Positions are unsigned throughout, which spares every look-up Numba's test for a negative index.
"""

from typing import NamedTuple

import numpy as np

from nearfold.runtime import Array, helper, kernel

_ONE, _TWO, _THREE, _FOUR = (np.uint64(number) for number in range(1, 5))
# Reading a row costs about a hundredth of a whole search, and the later ones spare little.
_MOST_READS = 32


class Edges(NamedTuple):
    """Node i leads to `ends[starts[i]:starts[i + 1]]`."""

    starts: Array  # uint64
    ends: Array  # uint32
    lengths: Array


class _Heap(NamedTuple):
    """Four children to an entry. Keys past the last entry are infinite."""

    keys: Array
    nodes: Array
    slots: Array  # where each queued node is


@kernel
def both_ways(rows: Array, partners: Array, lengths: Array, n_nodes: int) -> Edges:
    """List each edge from both its ends. Of edges between the same nodes, the shortest stays."""
    starts = np.zeros(n_nodes + 1, np.int64)
    for edge in range(len(rows)):
        starts[rows[edge] + 1] += 1
        starts[partners[edge] + 1] += 1
    starts = np.cumsum(starts)
    free = starts.copy()
    ends, spans = np.empty(2 * len(rows), np.uint32), np.empty(2 * len(rows))
    for edge in range(len(rows)):
        for node, end in ((rows[edge], partners[edge]), (partners[edge], rows[edge])):
            ends[free[node]], spans[free[node]] = end, lengths[edge]
            free[node] += 1

    kept, last_seen = 0, np.full(n_nodes, -1)
    for node in range(n_nodes):
        first = kept
        for edge in range(starts[node], free[node]):
            seen = last_seen[ends[edge]]
            if seen >= first:
                spans[seen] = min(spans[seen], spans[edge])
            else:
                last_seen[ends[edge]], ends[kept], spans[kept] = kept, ends[edge], spans[edge]
                kept += 1
        starts[node] = first
    starts[n_nodes] = kept
    return Edges(starts.astype(np.uint64), ends[:kept].copy(), spans[:kept].copy())


@kernel
def shortest_paths(graph: Edges, entries: Edges, targets: Array, out: Array) -> None:
    """Set `out[i, j]` to the distance from source i, which `entries` links in, to `targets[j]`."""
    n_nodes = len(graph.starts) - 1
    reach = np.empty(n_nodes)
    heap = _empty_heap(n_nodes)
    for source in range(len(out)):
        reach[:] = np.inf
        size = _relax(entries, np.uint64(source), 0.0, reach, heap, np.uint64(0))
        while size:
            distance, node = heap.keys[0], np.uint64(heap.nodes[0])
            size -= _ONE
            _drop_first(heap, size)
            size = _relax(graph, node, distance, reach, heap, size)
        for column in range(len(targets)):
            out[source, column] = reach[targets[column]]


@kernel
def paths_through(table: Array, entries: Edges, out: Array) -> None:
    """The same, given each target's distances to all nodes as a row of `table`."""
    for target in range(len(table)):
        for source in range(len(out)):
            best = np.inf
            for edge in range(entries.starts[source], entries.starts[source + 1]):
                best = min(best, entries.lengths[edge] + table[target, entries.ends[edge]])
            out[source, target] = best


@kernel
def fill_rows(graph: Edges, rows: Array, known: Array, sources: Array, table: Array) -> None:
    """Fill the sources' rows of a table of all distances, in which node i has row `rows[i]`.

    A search that meets a node whose row is `known` reads the paths onward from that row.
    """
    reach, heap = np.empty(len(rows)), _empty_heap(len(rows))
    for source in sources:
        found, reads = table[rows[source]], 0
        found[:], reach[:] = np.inf, np.inf
        reach[source], size = 0.0, _ONE
        _put(heap, np.uint64(0), 0.0, source)
        while size:
            distance, node = heap.keys[0], np.uint64(heap.nodes[0])
            size -= _ONE
            _drop_first(heap, size)
            if found[rows[node]] <= distance:
                continue
            if known[node] and reads < _MOST_READS:
                onward, reads = table[rows[node]], reads + 1
                for column in range(len(found)):
                    found[column] = min(found[column], distance + onward[column])
            else:
                found[rows[node]] = distance
                size = _relax(graph, node, distance, reach, heap, size)


@kernel
def _empty_heap(n_nodes: int) -> _Heap:
    nodes, slots = np.empty(n_nodes, np.uint32), np.empty(n_nodes, np.uint32)
    return _Heap(np.full(n_nodes + 4, np.inf), nodes, slots)


@helper
def _relax(
    graph: Edges, node: np.uint64, distance: float, reach: Array, heap: _Heap, size: np.uint64
) -> np.uint64:
    """Queue the nodes that `node` brings nearer, and return the heap's new size."""
    for edge in range(graph.starts[node], graph.starts[node + _ONE]):
        end, offer = graph.ends[edge], distance + graph.lengths[edge]
        if offer < reach[end]:
            fresh = reach[end] == np.inf
            reach[end] = offer
            _rise(heap, size if fresh else np.uint64(heap.slots[end]), offer, end)
            size += np.uint64(fresh)
    return size


@helper
def _rise(heap: _Heap, slot: np.uint64, key: float, node: np.uint32) -> None:
    while slot:
        parent = (slot - _ONE) >> _TWO
        if heap.keys[parent] <= key:
            break
        _put(heap, slot, heap.keys[parent], heap.nodes[parent])
        slot = parent
    _put(heap, slot, key, node)


@helper
def _drop_first(heap: _Heap, size: np.uint64) -> None:
    """Leave `size` entries. The gap sinks to the bottom without a branch that is hard to guess."""
    keys = heap.keys
    key, node = keys[size], heap.nodes[size]
    keys[size] = np.inf
    slot, child = np.uint64(0), _ONE
    while child < size:
        left = child + np.uint64(keys[child + _ONE] < keys[child])
        right = child + _TWO + np.uint64(keys[child + _THREE] < keys[child + _TWO])
        least = left + (right - left) * np.uint64(keys[right] < keys[left])
        _put(heap, slot, keys[least], heap.nodes[least])
        slot, child = least, _FOUR * least + _ONE
    if size:
        _rise(heap, slot, key, node)


@helper
def _put(heap: _Heap, slot: np.uint64, key: float, node: np.uint32) -> None:
    heap.keys[slot], heap.nodes[slot], heap.slots[node] = key, node, slot
