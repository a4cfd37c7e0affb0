"""NCA's loss: minus the expected number of rows whose randomly drawn neighbour shares their class.

Row i draws row j with a probability that is proportional to exp(-squared distance).
"""

import numpy as np

from nearfold.runtime import Array, Matrix, block_rows, iter_blocks

# A block of probabilities this large stays in the second-level cache through its many passes.
_BLOCK_BYTES = 2**19


def soft_neighbor_loss(
    components: Array, rows: Matrix, classes: Array, n_asking: int
) -> tuple[float, Array]:
    """The loss of the first `n_asking` rows among all, and its gradient, in the rows' precision."""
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
