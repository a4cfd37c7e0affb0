"""The scatter of centred sparse data as an operator, at a cost that follows the stored entries."""

import numpy as np

from nearfold.kernels import LANES, add_scatter_product, tile_entries
from nearfold.linalg.deviations import add_up
from nearfold.linalg.lanczos import Operator
from nearfold.linalg.moments import centre_crowded_columns
from nearfold.runtime import Array, Matrix, aligned_zeros, iter_blocks, map_blocks, require_memory

_BAND_ROWS = 1024
# Panels are as narrow as leaves runs of about this many entries, which pay for starting a loop.
_RUN_ENTRIES = 48
_PART_ENTRIES = 2**22


def sparse_scatter(X: Matrix, means: Array, transposed: bool) -> tuple[Operator, float]:
    """`A.T @ A` as an operator, and its trace, where A is `X - means` or its transpose."""
    n_rows = X.shape[0]
    require_memory(
        (24 if transposed else 12) * X.nnz, f"Arranging {X.nnz:,} entries", "Use fewer rows."
    )
    X, _ = centre_crowded_columns(X, means)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    # Measured afresh, because a large mean was subtracted only to its last digit.
    rest = X.T @ np.ones(n_rows) / n_rows
    trace = np.einsum("i,i->", X.data, X.data, dtype=np.float64) - n_rows * (rest @ rest)
    product = uncentred_scatter(X.T.tocsr() if transposed else X)

    def apply(block: Array) -> Array:
        if not transposed:
            return np.asarray(product(block) - np.outer(n_rows * rest, rest @ block))
        image = product(block - block.mean(axis=0))
        return np.asarray(image - image.mean(axis=0))

    return apply, float(trace)


def uncentred_scatter(X: Matrix) -> Operator:
    """`X.T @ X` as an operator, for CSR rows, of which it keeps a rearranged copy."""
    n_rows, n_columns = X.shape
    width = min(n_columns, _RUN_ENTRIES * n_rows * n_columns / max(1, X.nnz))
    shift = int(np.ceil(np.log2(width)))
    n_panels = ((n_columns - 1) >> shift) + 1

    # Allocated here, since malloc keeps what a pool's thread took for that thread's own use.
    values = np.empty_like(X.data)
    columns = np.empty(len(values), np.uint16 if shift <= 16 else np.uint32)

    def tile(rows: slice) -> tuple[Array, Array, Array]:
        starts = X.indptr[rows.start : rows.stop + 1]
        tiled = values[starts[0] : starts[-1]], columns[starts[0] : starts[-1]]
        return tile_entries(starts, X.indices, X.data, shift, n_panels, *tiled), *tiled

    bands = map_blocks(tile, n_rows, _BAND_ROWS)
    # Each part has a total to clear and add, which must stay small beside its entries.
    n_parts = 2 * (1 + X.nnz // (2 * max(_PART_ENTRIES, 100 * n_columns)))

    def product(block: Array) -> Array:
        if block.shape[1] > LANES:
            starts = range(0, block.shape[1], LANES)
            return np.hstack([product(block[:, start : start + LANES]) for start in starts])
        padded = aligned_zeros((n_columns, LANES), np.float64)
        padded[:, : block.shape[1]] = block

        def part(chosen: slice) -> Array:
            total = aligned_zeros((n_columns, LANES), np.float64)
            for band in bands[chosen]:
                add_scatter_product(*band, shift, padded, total)
            return total

        return add_up(iter_blocks(part, len(bands), -(-len(bands) // n_parts)))[:, : block.shape[1]]

    return product
