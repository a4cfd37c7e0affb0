"""Passes over cells' sparse counts, each one row at a time."""

import numpy as np

from nearfold.runtime import Array, kernel

# Most counts are small, and a cube root costs far more than looking one up.
_LOOKED_UP = 256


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
def moved_columns(
    entries: Array, columns: Array, starts: Array, rows: Array, places: Array
) -> tuple[Array, Array, Array]:
    """CSR parts of `rows`, with column j moved to `places[j]`. Zeros, gaps and place -1 go."""
    room = 1
    for row in rows:
        room += starts[row + 1] - starts[row]
    values, moved = np.empty(room, np.float32), np.empty(room, np.int32)
    ends, end = np.zeros(len(rows) + 1, np.int64), 0
    for at, row in enumerate(rows):
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            values[end], moved[end] = entries[entry], places[np.uint32(columns[entry])]
            end += (moved[end] >= 0) & (abs(values[end]) > 0)
        ends[at + 1] = end
    return values[:end], moved[:end], ends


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
def unit_cube_roots(counts: Array, starts: Array) -> Array:
    """The cube root of each entry, with each row scaled to unit length."""
    known = np.cbrt(np.arange(_LOOKED_UP)).astype(np.float32)
    roots = np.empty(len(counts), np.float32)
    for row in range(len(starts) - 1):
        squares = 0.0
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            count = counts[entry]
            is_known = 0 <= count < _LOOKED_UP and count == int(count)
            roots[entry] = known[int(count)] if is_known else np.cbrt(count)
            squares += np.float64(roots[entry]) ** 2
        factor = np.float32(1 / np.sqrt(squares))
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            roots[entry] *= factor
    return roots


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
def weighted_unit_product(
    entries: Array, columns: Array, starts: Array, weights: Array, axes: Array
) -> Array:
    """Each row times `axes`, over the length that it has once its genes are weighted.

    A gene of weight 0 is left out.
    """
    products = np.zeros((len(starts) - 1, axes.shape[1]))
    for row in range(len(products)):
        squares, own = 0.0, products[row]
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            gene = np.uint32(columns[entry])
            if weights[gene] == 0:
                continue
            value = np.float64(entries[entry])
            squares += (value * weights[gene]) ** 2
            for axis in range(len(own)):
                own[axis] += value * axes[gene, axis]
        if squares > 0:
            own /= np.sqrt(squares)
    return products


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
