"""LMNN's two kinds of neighbour, found with the search engine, and the loss over them."""

import numpy as np
from scipy import sparse

from nearfold.kernels import margin_loss
from nearfold.methods.descent import Loss
from nearfold.runtime import Array, Matrix, map_blocks
from nearfold.search import build_index

# Impostors are sought among each row's nearest rows: about this many in all, or this many a row.
_MOST_PAIRS, _FEWEST_NEAR = 250_000, 20
# Rows a little outside the margin are listed too, since the map is about to move.
_REACH = 1.3
_BLOCK_ROWS = 4096


def target_neighbors(placed: Array, classes: Array, k: int) -> Array:
    """Each row's `k` nearest rows of its own class, filled with -1 where the class is too small."""
    targets = np.full((len(classes), k), -1)
    order = np.argsort(classes, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        if count := min(k, len(members) - 1):
            targets[members, :count] = members[build_index(placed[members]).nearest(None, count)[1]]
    return targets


def possible_impostors(placed: Array, classes: Array, targets: Array) -> Matrix:
    """A Boolean graph from each row to the rows of other classes in or near its margin."""
    n_rows = len(classes)
    margins = np.zeros(n_rows)
    for column in targets.T:
        gaps = 1 + np.square(placed - placed[column]).sum(axis=1)
        margins = np.maximum(margins, gaps * (column >= 0))
    width = min(n_rows - 1, max(_FEWEST_NEAR, 2 * targets.shape[1], _MOST_PAIRS // n_rows))
    distances, near = build_index(placed).nearest(None, width)
    listed = (classes[near] != classes[:, None]) & (distances**2 < _REACH * margins[:, None])
    starts = np.concatenate([[0], np.cumsum(listed.sum(axis=1))])
    return sparse.csr_array((listed[listed], near[listed], starts), shape=(n_rows, n_rows))


def large_margin_loss(rows: Matrix, targets: Array, rivals: Matrix, push: float) -> Loss:
    starts, listed = rivals.indptr.astype(np.intp), rivals.indices.astype(np.intp)

    def loss(components: Array) -> tuple[float, Array]:
        placed = np.ascontiguousarray(rows @ components.T)

        def of_block(block: slice) -> tuple[float, Array]:
            slopes = np.zeros_like(placed)
            value = margin_loss(
                placed, block.start, block.stop, targets, starts, listed, push, slopes
            )
            return value, slopes

        values, slopes = zip(*map_blocks(of_block, len(placed), _BLOCK_ROWS), strict=True)
        return sum(values), np.asarray(rows.T @ sum(slopes)).T

    return loss
