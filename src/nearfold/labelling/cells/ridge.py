"""The linear map that takes cells to their scores."""

from functools import cached_property
from typing import Annotated

import numpy as np

from nearfold.kernels import AXES_IN_BLOCK, place_cells
from nearfold.linalg import reciprocal, unit_rows
from nearfold.prepare import csr_parts
from nearfold.runtime import DOUBLES, Array, Frozen, Matrix, Quantity, floats, frozen, map_blocks

SINGLES = floats(np.float32)
_ENTRIES_PER_THREAD = 500_000


class CellRidge(Frozen):
    """The step that scores a cell linearly, over the length that it has with its genes weighted."""

    weights: Annotated[Array, Quantity(DOUBLES, "inputs")]
    axes: Annotated[Array, Quantity(SINGLES, "inputs outputs")]
    offset: Annotated[Array, Quantity(DOUBLES, "outputs")]
    # Cells of another study score lower all round, so for classes only the direction is compared.
    is_unit: bool

    def scores(self, cells: Matrix) -> Array:
        return self._packed.scores(cells)[0]

    def positions(self, scores: Array) -> Array:
        return np.asarray(unit_rows(scores) if self.is_unit else scores, np.float32)

    def transform(self, cells: Matrix) -> Array:
        return self.positions(self.scores(cells))

    @cached_property
    def _packed(self) -> "PackedRidges":
        return PackedRidges(self)


class PackedRidges:
    """One ridge or two, laid out so that one visit to a cell gives its scores under each."""

    def __init__(self, *ridges: CellRidge) -> None:
        self._offsets = [ridge.offset for ridge in ridges]
        self._weights = frozen(np.column_stack([ridges[0].weights, ridges[-1].weights]))
        # A gene of weight 0 is left out.
        axes = np.hstack([ridge.axes * (ridge.weights != 0)[:, None] for ridge in ridges])
        axes = np.pad(axes, ((0, 0), (0, -axes.shape[1] % AXES_IN_BLOCK)))
        self._axes = frozen(axes.reshape(len(axes), -1, AXES_IN_BLOCK).swapaxes(0, 1), np.float32)

    def scores(self, cells: Matrix, are_counts: bool = False) -> list[Array]:
        """`cells` are cube roots of counts, at any length, unless they `are_counts`."""
        if cells.shape[1] != len(self._weights):
            raise ValueError("its steps do not fit together")
        (entries, columns, starts), space = csr_parts(cells), (self._weights, self._axes)

        def place(rows: slice) -> tuple[Array, Array]:
            own = starts[rows.start : rows.stop + 1]
            return place_cells(entries, columns, own, are_counts, *space)

        size = max(1, _ENTRIES_PER_THREAD * cells.shape[0] // max(1, cells.nnz))
        products, lengths = map(
            np.vstack, zip(*map_blocks(place, cells.shape[0], size), strict=True)
        )
        parts = np.hsplit(products, np.cumsum([len(offset) for offset in self._offsets]))
        each = zip(parts, reciprocal(lengths).T, self._offsets, strict=False)
        return [part * scales[:, None] + offset for part, scales, offset in each]
