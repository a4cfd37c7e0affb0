"""Passes over cells' sparse counts, each one row at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nearfold.kernels.vectors import Vectors, data_pointers
from nearfold.runtime import Array, cgutils, helper, kernel

# A gene's part of a block of axes is one cache line.
AXES_IN_BLOCK = 16
_MEMO_BITS = 10


@helper
def _cube_root(counts: Array, words: Array, entry: Any, keys: Array, roots: Array) -> Any:
    """A cell has few distinct values, even once normalised, so their roots are remembered."""
    slot = np.uint32(words[entry] * np.uint32(2654435761)) >> np.uint32(32 - _MEMO_BITS)
    if keys[slot] != words[entry]:
        keys[slot], roots[slot] = words[entry], np.cbrt(np.float64(counts[entry]))
    return roots[slot]


def _emit_block_product(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    values, lines, axes, out = data_pointers(context, builder, signature, arguments[:4])
    count, first_line, place = arguments[4:]
    vectors, singles = Vectors(builder, AXES_IN_BLOCK), ir.VectorType(ir.FloatType(), AXES_IN_BLOCK)
    block = builder.gep(builder.bitcast(axes, singles.as_pointer()), [first_line])
    total = cgutils.alloca_once_value(builder, vectors.zeros)
    with cgutils.for_range(builder, count) as loop:
        value, line = (builder.load(builder.gep(x, [loop.index])) for x in (values, lines))
        pulls = builder.fpext(builder.load(builder.gep(block, [line]), align=4), vectors.zeros.type)
        builder.store(vectors.add_product(builder.load(total), vectors.repeat(value), pulls), total)
    builder.store(builder.load(total), vectors.row(out, place), align=8)


def _type_block_product(
    context: Any, values: Any, lines: Any, axes: Any, out: Any, count: Any, first: Any, place: Any
) -> Any:
    """`out[place] = values[:count] @ axes[first + lines[:count]]`, in blocks of axes.

    Numba would not keep the sums in registers.
    """
    return types.void(values, lines, axes, out, *[types.intp] * 3), _emit_block_product


_block_product = intrinsic(_type_block_product)


@kernel
def entry_signs(entries: Array, large: float) -> tuple[bool, bool, bool]:
    """Whether any entry is negative, a fraction, and above `large`."""
    is_negative = is_fraction = is_large = False
    for at in range(len(entries)):
        is_negative |= entries[at] < 0
        is_fraction |= np.floor(entries[at]) < entries[at]
        is_large |= entries[at] > large
    return is_negative, is_fraction, is_large


@kernel
def row_digests(entries: Array, columns: Array, starts: Array, salts: Array) -> tuple[Array, Array]:
    """For each row, a hash of its values that ignores their order; and how many are not 0."""
    digests, counts = np.empty(len(starts) - 1, np.uint64), np.empty(len(starts) - 1, np.int64)
    words = entries.view(np.uint32)
    for row in range(len(digests)):
        digest, count = np.uint64(0), 0
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            # Zeros and gaps each have several spellings in bits.
            value = entries[entry]
            bits = np.uint32(0) if value == 0 else words[entry] if value == value else np.uint32(1)
            digest += salts[np.uint32(columns[entry])] * np.uint64(bits ^ (bits >> np.uint32(15)))
            count += value != 0
        digests[row], counts[row] = digest, count
    return digests, counts


@kernel
def move_columns(
    entries: Array,
    columns: Array,
    starts: Array,
    rows: Array,
    places: Array,
    values: Array,
    moved: Array,
) -> Array:
    """Copy `rows`, with column j at `places[j]`, and return their ends. Zeros, gaps and -1 go.

    `values` and `moved` need room for one more entry than the rows have.
    """
    ends, end = np.zeros(len(rows) + 1, np.int64), np.uintp(0)
    for at, row in enumerate(rows):
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            value, place = entries[entry], places[np.uint32(columns[entry])]
            values[end], moved[end] = value, place
            end += np.uintp((place >= 0) & (abs(value) > 0))
        ends[at + 1] = end
    return ends


@kernel
def dense_columns(
    entries: Array, columns: Array, starts: Array, rows: Array, places: Array, width: int
) -> Array:
    """`rows`, filled in, with column j at `places[j]`. A place of `width` is left out."""
    values, line = np.empty((len(rows), width), np.float32), np.empty(width + 1, np.float32)
    for at, row in enumerate(rows):
        line[:] = 0
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            line[np.uint32(places[np.uint32(columns[entry])])] = entries[entry]
        for column in range(width):
            values[at, column] = line[column]
    return values


@kernel
def unit_cube_roots(counts: Array, starts: Array, roots: Array) -> None:
    """Fill `roots` with the cube root of each entry, with each row scaled to unit length."""
    keys, known = np.zeros(2**_MEMO_BITS, np.uint32), np.zeros(2**_MEMO_BITS, np.float32)
    words = counts.view(np.uint32)
    for row in range(len(starts) - 1):
        squares = 0.0
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            roots[entry] = _cube_root(counts, words, entry, keys, known)
            squares += np.float64(roots[entry]) ** 2
        factor = np.float32(1 / np.sqrt(squares))
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            roots[entry] *= factor


@kernel
def gene_moments(
    entries: Array,
    columns: Array,
    starts: Array,
    rows: Array,
    classes: Array,
    scores: Array,
    sums: Array,
    squares: Array,
    products: Array,
) -> None:
    """Add `rows` to their classes' sums and squares, and to each gene's products with `scores`."""
    for row in rows:
        own_sums, own_squares, own_scores = sums[classes[row]], squares[classes[row]], scores[row]
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            gene, value = np.uint32(columns[entry]), entries[entry]
            own_sums[gene] += value
            own_squares[gene] += np.float64(value) ** 2
            for component in range(len(own_scores)):
                products[gene, component] += value * own_scores[component]


@kernel
def place_cells(
    entries: Array, columns: Array, starts: Array, are_counts: bool, weights: Array, axes: Array
) -> tuple[Array, Array]:
    """From cells, as counts or as their cube roots, to coordinates, in one visit to each.

    `axes` is blocks by genes by `AXES_IN_BLOCK`, and `weights` is genes by 2. Returns the roots'
    products with all the axes, and their two lengths, with the genes weighted in each way.
    """
    n_rows, (n_blocks, n_genes, _) = len(starts) - 1, axes.shape
    products, lengths = np.empty((n_rows, n_blocks * AXES_IN_BLOCK)), np.empty((n_rows, 2))
    keys, known = np.zeros(2**_MEMO_BITS, np.uint32), np.zeros(2**_MEMO_BITS, np.float32)
    words, room = entries.view(np.uint32), np.diff(starts).max() if n_rows else 0
    values, genes = np.empty(room), np.empty(room, np.intp)
    for row in range(n_rows):
        count, first, second = np.uintp(0), 0.0, 0.0
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            root = _cube_root(entries, words, entry, keys, known) if are_counts else entries[entry]
            gene, value = np.uint32(columns[entry]), np.float64(root)
            values[count], genes[count], count = value, gene, count + np.uintp(1)
            first += (value * weights[gene, 0]) ** 2
            second += (value * weights[gene, 1]) ** 2
        lengths[row, 0], lengths[row, 1] = np.sqrt(first), np.sqrt(second)
        for block in range(n_blocks):
            place = row * n_blocks + block
            _block_product(values, genes, axes, products, np.intp(count), block * n_genes, place)
    return products, lengths


@kernel
def profile_sums(
    entries: Array, columns: Array, starts: Array, classes: Array, profiles: Array
) -> Array:
    """For each row, the sums of x·a, x·b, x·c and x²·d, where `profiles[class, gene]` is a to d."""
    sums = np.empty((len(classes), 4))
    for row in range(len(classes)):
        own, first, second, third, fourth = profiles[classes[row]], 0.0, 0.0, 0.0, 0.0
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            gene, value = np.uint32(columns[entry]), np.float64(entries[entry])
            first += value * own[gene, 0]
            second += value * own[gene, 1]
            third += value * own[gene, 2]
            fourth += value * value * own[gene, 3]
        sums[row, 0], sums[row, 1], sums[row, 2], sums[row, 3] = first, second, third, fourth
    return sums
