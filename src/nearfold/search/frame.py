"""The centre and scale at which the scan packs rows and queries."""

import math

import numpy as np

from nearfold.kernels import measure_rows, pack_floats, pack_integers
from nearfold.runtime import Array, aligned_zeros, block_rows, map_blocks
from nearfold.search.geometry import OVERFLOW, Geometry, typical_row


class Frame:
    """Centres rows on the reference's medians, and folds the features' weights into them."""

    def __init__(self, placed: Array, geometry: Geometry) -> None:
        p, weights = geometry.p, geometry.weights
        self._centre, self._factors = typical_row(placed), np.ones(placed.shape[1])
        if len(weights):
            self._factors = np.array(weights if p == np.inf else weights ** (1 / p))

    def measure(self, placed: Array) -> tuple[float, Array]:
        """The size of the largest value, and each row's Euclidean length."""
        squares = np.empty(len(placed))

        def measure_block(block: slice) -> float:
            return measure_rows(placed[block], self._centre, self._factors, squares[block])

        reach = max(map_blocks(measure_block, len(placed), block_rows(32 * placed.shape[1])))
        return reach, np.sqrt(squares)

    def scale_for(self, size: float, wanted: float) -> float:
        """What takes `size` to `wanted`, or as near as float64 allows."""
        if not size < np.inf:
            raise ValueError(OVERFLOW)
        return min(wanted / size, 1e300 / max(1.0, float(self._factors.max()))) if size else 1.0

    def pack(
        self, placed: Array, order: Array, height: int, scale: float, whole: bool
    ) -> tuple[Array, Array]:
        """Panels of `height` rows, typed float32 even when `whole`, and their rows' sums."""
        count, width = math.ceil(len(order) / height), placed.shape[1]
        panels = aligned_zeros((count, (width + 1) // 2 if whole else width, height), np.float32)
        sums, factors = np.zeros((count, 2, height)), scale * self._factors
        fill, target = (pack_integers, panels.view(np.int32)) if whole else (pack_floats, panels)

        def pack_block(block: slice) -> None:
            part = order[block.start * height : block.stop * height]
            fill(placed, part, self._centre, factors, target[block], sums[block])

        map_blocks(pack_block, count, block_rows(32 * width * height))
        return panels, sums
