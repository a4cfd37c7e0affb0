"""The product of a sparse matrix's scatter with a block of vectors, in one pass over its rows."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nearfold.runtime.arrays import Array
from nearfold.runtime.jit import kernel

# Vectors in a block. A row of the block is one cache line.
LANES = 8


@intrinsic  # type: ignore[untyped-decorator]
def _add_row(typing_context: Any, columns: Any, values: Any, block: Any, total: Any) -> Any:
    """`total += outer(row, row @ block)` for one sparse row.

    Numba does not vectorise so short a loop, so this spells out the vector operations.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        columns_, values_, block_, total_ = (
            context.make_array(kind)(context, builder, argument)
            for kind, argument in zip(signature.args, arguments, strict=True)
        )
        vector = ir.VectorType(ir.DoubleType(), LANES)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)

        def entry(position: Any, matrix: Any) -> tuple[Any, Any]:
            """An entry's value in every lane, and the row of `matrix` for its column."""
            column = builder.load(builder.gep(columns_.data, [position]))
            value = builder.load(builder.gep(values_.data, [position]))
            value = context.cast(builder, value, values.dtype, types.float64)
            lanes = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            rows = builder.bitcast(matrix.data, vector.as_pointer())
            return builder.shuffle_vector(lanes, lanes, zeros), builder.gep(rows, [column])

        def multiply_add(left: Any, right: Any, addend: Any) -> Any:
            product = builder.fmul(left, right, flags=["contract"])
            return builder.fadd(product, addend, flags=["contract"])

        score = cgutils.alloca_once(builder, vector)
        builder.store(vector(None), score)
        with cgutils.for_range(builder, columns_.nitems) as loop:
            value, row = entry(loop.index, block_)
            builder.store(
                multiply_add(value, builder.load(row, align=8), builder.load(score)), score
            )
        with cgutils.for_range(builder, columns_.nitems) as loop:
            value, row = entry(loop.index, total_)
            updated = multiply_add(value, builder.load(score), builder.load(row, align=8))
            builder.store(updated, row, align=8)

    return types.void(columns, values, block, total), generate


@kernel
def add_scatter_product(
    starts: Array, columns: Array, values: Array, block: Array, total: Array
) -> None:
    """`total += A.T @ A @ block` for CSR rows A. All are contiguous; the last two, LANES wide."""
    for row in range(len(starts) - 1):
        first, last = starts[row], starts[row + 1]
        _add_row(columns[first:last], values[first:last], block, total)
