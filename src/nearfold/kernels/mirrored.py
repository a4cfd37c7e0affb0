"""A symmetric matrix's product with a block of vectors, reading each mirrored entry once."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nearfold.kernels.vectors import Vectors, data_pointers
from nearfold.runtime import Array, cgutils, kernel

# Vectors in a block, and rows of the matrix read at once.
MIRRORED_LANES, ROWS = 8, 4


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    strip, block, image = data_pointers(context, builder, signature, arguments[:3])
    first_row, first_column, width = arguments[3:]
    vectors = Vectors(builder, MIRRORED_LANES)

    rows = [builder.add(first_row, first_row.type(step)) for step in range(ROWS)]
    at_rows = [builder.load(vectors.row(block, row), align=8) for row in rows]
    sums = [cgutils.alloca_once_value(builder, vectors.zeros) for _ in rows]
    word = ir.IntType(32)
    prefetch = builder.module.declare_intrinsic(
        "llvm.prefetch",
        [cgutils.voidptr_t],
        ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word]),
    )
    later = builder.gep(strip, [builder.mul(builder.add(first_row, width.type(ROWS)), width)])
    with cgutils.for_range(builder, width) as loop:
        # The processor does not foresee several short rows read side by side.
        ahead = builder.gep(later, [builder.mul(loop.index, width.type(ROWS))])
        builder.call(prefetch, [builder.bitcast(ahead, cgutils.voidptr_t), *map(word, (0, 3, 1))])
        column = builder.add(first_column, loop.index)
        at_column = builder.load(vectors.row(block, column), align=8)
        mirrored = builder.load(vectors.row(image, column), align=8)
        for row, at_row, total in zip(rows, at_rows, sums, strict=True):
            place = builder.add(builder.mul(row, width), loop.index)
            entry = vectors.repeat(builder.load(builder.gep(strip, [place])))
            builder.store(vectors.add_product(builder.load(total), entry, at_column), total)
            mirrored = vectors.add_product(mirrored, entry, at_row)
        builder.store(mirrored, vectors.row(image, column), align=8)
    for row, total in zip(rows, sums, strict=True):
        builder.store(builder.load(total), vectors.row(image, row), align=8)


def _typed(context: Any, strip: Any, block: Any, image: Any, row: Any, a: Any, b: Any) -> Any:
    return types.void(strip, block, image, *[types.intp] * 3), _generate


# Numba does not keep these sums in vector registers, so the operations are spelt out.
_multiply_rows = intrinsic(_typed)


@kernel
def mirrored_product(strip: Array, block: Array, image: Array) -> None:
    """Multiply by the columns that start at `len(strip)`, above their diagonal, and by its mirror.

    Sets the first `len(strip)` rows of `image`, a multiple of ROWS, and adds to the next. All are
    contiguous, and `block` and `image` are MIRRORED_LANES wide.
    """
    for row in range(0, len(strip), ROWS):
        _multiply_rows(strip, block, image, row, len(strip), strip.shape[1])
