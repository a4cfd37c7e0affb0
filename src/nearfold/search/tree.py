"""The index for data of few dimensions."""

import math
from typing import Any

import numpy as np

from nearfold.kernels import Norm, Tree, fit_boxes, home_nodes, search_tree, split_nodes
from nearfold.runtime import Array, Matrix, frozen, map_blocks, require_memory
from nearfold.search.blocks import NO_HEAPS, NO_RADII, BlockIndex
from nearfold.search.geometry import Geometry

# A subtree of this many rows fits in the cache, and is built by one thread.
_SUBTREE_ROWS = 16_384


class TreeIndex(BlockIndex):
    method = "kd_tree"
    _largest_block = 4096

    def __init__(self, points: Array, geometry: Geometry, leaf_size: int) -> None:
        super().__init__(points)
        require_memory(
            points.size * 12 + len(points) * 16,
            f"Building a tree of {len(points):,} rows",
            "Use fewer rows.",
        )
        self._geometry, self._leaf_size = geometry, leaf_size
        self._placed = geometry.place(points)
        weights = geometry.weights if len(geometry.weights) else np.ones(self._placed.shape[1])
        self._norm = Norm(geometry.norm.p, frozen(weights), geometry.report)
        self._levels = max(0, math.ceil(math.log2(len(points) / (1.5 * max(leaf_size, 4)))))
        self._tree = _grow(self._placed, self._levels)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.points, self._geometry, self._leaf_size)

    def _cycles(self, k: int) -> float:
        width = self._placed.shape[1]
        return float(min(len(self), (k + 30) * 2.0 ** min(width, 40)) * width + 200 * k)

    def _query_order(self, queries: Matrix, n_jobs: int | None) -> Array | None:
        if len(self) < _SUBTREE_ROWS or queries.shape[0] < 1000:
            return None
        # Queries that are neighbours read the same leaves, so they are answered in turn.
        homes = np.empty(queries.shape[0], np.uint16)

        def locate(block: slice) -> None:
            home_nodes(self._tree, self._place(queries[block]), min(self._levels, 14), homes[block])

        map_blocks(locate, len(homes), 8192, n_jobs)
        return np.argsort(homes, kind="stable")

    def _rank_block(self, queries: Matrix, distances: Array, rows: Array) -> None:
        placed = self._place(queries)
        search_tree(self._tree, self._placed, placed, self._norm, NO_RADII, distances, rows)

    def _gather_block(self, queries: Matrix, radii: Array) -> Array:
        placed = self._place(queries)
        return search_tree(self._tree, self._placed, placed, self._norm, radii, *NO_HEAPS)

    def _place(self, queries: Matrix) -> Array:
        return frozen(self._geometry.place(queries), np.float64)


def _grow(placed: Array, levels: int) -> Tree:
    (count, width), leaves = placed.shape, 2**levels
    tree = Tree(
        columns=np.array(placed.T, order="C"),
        order=np.arange(count),
        spans=np.zeros((2 * leaves, 3), np.intp),
        axes=np.zeros(leaves, np.intp),
        cuts=np.zeros(leaves),
        boxes=np.empty((2 * leaves, 2, width), placed.dtype),
    )
    tree.spans[1, 1] = count
    top = min(levels, (count // _SUBTREE_ROWS).bit_length())

    def split_level(level: int, depth: int) -> None:
        def split(block: slice) -> None:
            first, end = 2**level + block.start, 2**level + block.stop
            split_nodes(tree, first, end, depth)
            if level == top:
                fit_boxes(tree, first, end, depth)

        map_blocks(split, 2**level, 1)

    for level in range(top):
        split_level(level, 1)
    split_level(top, levels - top)
    fit_boxes(tree, 1, 2, top - 1)
    return tree
