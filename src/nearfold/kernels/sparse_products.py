"""The product of a sparse matrix's scatter with a block of vectors, in one pass over its entries.

The entries are visited by tiles, a band of rows by a panel of columns, so that the part of the
block that a tile touches stays in cache. A run is the entries of one row in one panel.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from nearfold.kernels.vectors import Vectors, data_pointers
from nearfold.runtime import Array, cgutils, kernel

# Vectors in a block. A row of the block is one cache line.
LANES = 8


def _run_product(scatters: bool) -> Any:
    """`scores[row] += run @ block` or, if it scatters, `block += outer(run, scores[row])`.

    Numba does not vectorise so short a loop, so this spells out the vector operations.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        columns, values, block, scores = data_pointers(context, builder, signature, arguments[:4])
        row, first, last = arguments[4:]
        vectors = Vectors(builder, LANES)

        score = cgutils.alloca_once_value(builder, builder.load(vectors.row(scores, row), align=8))
        with cgutils.for_range(builder, last, start=first) as loop:
            value = builder.load(builder.gep(values, [loop.index]))
            value = context.cast(builder, value, signature.args[1].dtype, types.float64)
            column = builder.load(builder.gep(columns, [loop.index]))
            column = context.cast(builder, column, signature.args[0].dtype, types.intp)
            line = vectors.row(block, column)
            source, target = (score, line) if scatters else (line, score)
            factor, total = builder.load(source, align=8), builder.load(target, align=8)
            total = vectors.add_product(total, vectors.repeat(value), factor)
            builder.store(total, target, align=8)
        builder.store(builder.load(score), vectors.row(scores, row), align=8)

    def typed(
        context: Any, columns: Any, values: Any, block: Any, scores: Any, row: Any, a: Any, b: Any
    ) -> Any:
        return types.void(columns, values, block, scores, *[types.intp] * 3), generate

    return intrinsic(typed)


_gather, _scatter = _run_product(False), _run_product(True)


@kernel
def tile_entries(
    starts: Array,
    columns: Array,
    values: Array,
    shift: int,
    n_panels: int,
    tiled_values: Array,
    tiled_columns: Array,
) -> Array:
    """Reorder a band of CSR rows by panel, then row. Panels are `2**shift` columns wide.

    Fills in the values and their positions within the panel, and returns the runs' bounds.
    """
    n_rows = len(starts) - 1
    bounds = np.zeros(n_panels * n_rows + 1, np.intp)
    for row in range(n_rows):
        for entry in range(starts[row], starts[row + 1]):
            bounds[(columns[entry] >> shift) * n_rows + row + 1] += 1
    bounds = np.cumsum(bounds)
    cursors = bounds.copy()
    for row in range(n_rows):
        for entry in range(starts[row], starts[row + 1]):
            run = (columns[entry] >> shift) * n_rows + row
            tiled_columns[cursors[run]] = columns[entry] & ((1 << shift) - 1)
            tiled_values[cursors[run]] = values[entry]
            cursors[run] += 1
    return bounds


@kernel
def add_scatter_product(
    bounds: Array, values: Array, columns: Array, shift: int, block: Array, total: Array
) -> None:
    """`total += A.T @ A @ block` for a tiled band A. Both are contiguous and LANES wide."""
    n_panels = ((len(block) - 1) >> shift) + 1
    n_rows = (len(bounds) - 1) // n_panels
    scores = np.zeros((n_rows, LANES))
    for panel in range(n_panels):
        part, runs = block[panel << shift :], bounds[panel * n_rows :]
        for row in range(n_rows):
            _gather(columns, values, part, scores, row, runs[row], runs[row + 1])
    for panel in range(n_panels):
        part, runs = total[panel << shift :], bounds[panel * n_rows :]
        for row in range(n_rows):
            _scatter(columns, values, part, scores, row, runs[row], runs[row + 1])
