"""What a query of cells shows as a whole: the shift of its platform, and which cells are alike."""

from typing import NamedTuple, Self

import numpy as np

from nearfold.labelling.cell_sketch import CellRidge, columns_of, leading_axes
from nearfold.linalg import reciprocal, unit_rows
from nearfold.runtime import Array, Matrix, slices
from nearfold.search import Index, build_index

# The offset is found in this many steps, and is shrunk as if this many more cells had none.
_STEPS, _UNSHIFTED_CELLS = 8, 5
# A teacher has this share of the vote at least.
_SURE_VOTE = 0.8
# A cell's peers are its nearest hundredth of the query, in this many components of this many genes.
_CELLS_PER_PEER, _MOST_PEERS, _PEER_COMPONENTS, _PEER_GENES = 100, 30, 20, 1_500
_CELLS_AT_ONCE = 4_000


def background(scores: Array, centres: Array) -> tuple[Array, float]:
    """What a platform adds to every cell's scores, and how much of their contrast it keeps.

    Each cell is its class's centre, weakened and then shifted. The classes are given and the shift
    is estimated in turn, so nothing assumes that the query has the reference's mix of types.
    """
    scores, centres = (each - each.mean(axis=1, keepdims=True) for each in (scores, centres))
    directions, offset, contrast = unit_rows(centres), np.zeros(scores.shape[1]), 1.0
    for _ in range(_STEPS):
        expected = centres[((scores - offset) @ directions.T).argmax(axis=1)]
        contrast = float(np.clip(np.vdot(scores - offset, expected) / (np.vdot(expected, expected) or 1), 0.2, 1.2))
        offset = (scores - contrast * expected).sum(axis=0) / (len(scores) + _UNSHIFTED_CELLS)
    return offset, contrast


def are_teachers(votes: Array, scores: Array) -> Array:
    """Whether each cell is sure, and in the better half of its class by its lead in the scores."""
    winners = votes.argmax(axis=1)
    leads = scores[np.arange(len(scores)), winners] - np.partition(scores, -2, axis=1)[:, -2]
    is_teacher: Array = votes.max(axis=1) > _SURE_VOTE
    for rows in (np.flatnonzero(winners == code) for code in np.unique(winners)):
        is_teacher[rows] &= leads[rows] >= np.median(leads[rows])
    return is_teacher


class Peers(NamedTuple):
    """A sample of the query in its own principal components, where any of its cells has peers."""

    genes: Array
    weights: Array
    axes: Array
    index: Index  # type: ignore[assignment]

    @classmethod
    def of(cls, cells: Matrix, variances: Array, marking: Array) -> Self:
        """Genes count by their variance here, and more if they mark the reference's classes."""
        typical = variances @ marking**2 / (variances.sum() or 1)
        weights = np.sqrt(marking**2 + PW * typical).astype(np.float32)
        genes = np.sort(np.argsort(-variances * weights**2, kind="stable")[:_PEER_GENES])
        rows = _weighted(cells, np.arange(cells.shape[0]), genes, weights[genes])
        axes = leading_axes(rows[:_CELLS_AT_ONCE] - rows.mean(axis=0), _PEER_COMPONENTS)[0]
        return cls(genes, weights[genes], axes, build_index(_coordinates(rows, axes)))

    def find(self, cells: Matrix) -> Array:
        """For each cell, the positions of its peers in the sample. It may be among them."""
        blocks = (np.arange(at.start, at.stop) for at in slices(cells.shape[0], _CELLS_AT_ONCE))
        placed = [_coordinates(_weighted(cells, at, self.genes, self.weights), self.axes) for at in blocks]
        k = 1 + min(len(self.index) // _CELLS_PER_PEER, _MOST_PEERS)
        return self.index.nearest(np.vstack(placed), k)[1]


PW = 0.5


def _weighted(cells: Matrix, rows: Array, genes: Array, weights: Array) -> Array:
    values = columns_of(cells, rows, genes)
    values *= weights
    values *= reciprocal(np.sqrt(np.einsum("cg,cg->c", values, values)))[:, None].astype(np.float32)
    return values


def _coordinates(rows: Array, axes: Array) -> Array:
    return rows @ axes if axes.size else rows[:, :1]
