"""The losses of NCA and of LMNN, each with its gradient."""

import numpy as np
from scipy import sparse

from nearfold.kernels import margin_loss
from nearfold.methods.routines.descent import Loss
from nearfold.runtime import Array, Matrix, block_rows, iter_blocks, map_blocks
from nearfold.search import build_index

# A block of probabilities this large stays in the second-level cache through its many passes.
_BLOCK_BYTES = 2**19
# Impostors are sought among each row's nearest rows: about this many in all, or this many a row.
_MOST_PAIRS, _FEWEST_NEAR = 250_000, 20
# Rows a little outside the margin are listed too, since the map is about to move.
_REACH = 1.3
_BLOCK_ROWS = 4096
# The rows that a mini-batch looks among.
_LEAST_SAMPLE, _MOST_SAMPLE = 1_024, 4_096


def neighbor_loss(
    rows: Matrix, classes: Array, batch: int | None, random: np.random.RandomState
) -> Loss:
    """NCA's loss or, from a `batch` of rows that look among a larger sample, an estimate of it."""
    if batch is None:
        precise = rows.astype(np.float64)
        return lambda components: soft_neighbor_loss(components, precise, classes, len(classes))
    n_rows, generator = len(classes), np.random.default_rng(random.randint(2**31))
    batch = min(batch, n_rows)
    # Among most of the rows, each would always meet the same neighbours, and the map fit those.
    sample = min(n_rows, max(batch, _LEAST_SAMPLE, min(n_rows // 4, _MOST_SAMPLE)))

    def loss(components: Array) -> tuple[float, Array]:
        chosen = generator.choice(n_rows, sample, replace=False)
        value, gradient = soft_neighbor_loss(components, rows[chosen], classes[chosen], batch)
        return value * n_rows / batch, gradient * (n_rows / batch)

    return loss


def soft_neighbor_loss(
    components: Array, rows: Matrix, classes: Array, n_asking: int
) -> tuple[float, Array]:
    """NCA's loss for the first `n_asking` rows among all, and its gradient, in the rows' precision.

    It is minus the expected number whose randomly drawn neighbour shares their class. Row i draws
    row j with a probability that is proportional to exp(-squared distance).
    """
    placed = rows @ components.T.astype(rows.dtype)
    placed -= placed.mean(axis=0)
    # With this last column, one product gives -|a - b|² up to a constant for each a.
    extended = np.column_stack([2 * placed, -np.einsum("ij,ij->i", placed, placed)])
    with_ones = np.column_stack([placed, np.ones(len(placed), placed.dtype)])
    classes = classes.astype(np.min_scalar_type(classes.max()))
    # Smaller probabilities change nothing, and their products would be slow denormals.
    floor = -25 if placed.dtype == np.float32 else -200

    def of_block(block: slice) -> tuple[float, Array, Array]:
        odds, own = with_ones[block] @ extended.T, np.arange(block.stop - block.start)
        odds[own, own + block.start] = -np.inf
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(np.maximum(odds, floor, out=odds), out=odds)
        odds[own, own + block.start] = 0
        pulls = odds * (classes[block, None] == classes)
        totals = odds @ with_ones[:, -1]
        right = pulls @ with_ones[:, -1] / totals
        # Over `totals`, this is the loss's slope in each squared distance. Its rows sum to 0.
        odds *= right[:, None]
        pulls -= odds
        to_askers = pulls @ placed / totals[:, None]
        return float(right.sum()), to_askers, pulls.T @ (with_ones[block] / totals[:, None])

    size = max(64, block_rows(placed.itemsize * len(placed), _BLOCK_BYTES))
    expected, asked, drawn = 0.0, [], np.zeros_like(with_ones)
    for right, to_askers, to_all in iter_blocks(of_block, n_asking, size):
        expected, drawn = expected + right, drawn + to_all
        asked.append(to_askers)
    slopes = drawn[:, -1:] * placed - drawn[:, :-1]
    slopes[:n_asking] -= np.vstack(asked)
    return -expected, 2 * np.asarray(rows.T @ slopes, dtype=np.float64).T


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
