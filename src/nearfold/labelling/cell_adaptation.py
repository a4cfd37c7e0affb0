"""What a query of cells shows as a whole: the shift of its platform, and which cells are alike."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from nearfold.labelling.cell_sketch import CellRidge, CellSketch, columns_of, leading_axes
from nearfold.linalg import reciprocal, unit_rows
from nearfold.runtime import Array, Matrix, slices
from nearfold.search import Index, build_index

# The offset is found in this many steps, and is shrunk as if this many more cells had none.
_STEPS, _UNSHIFTED_CELLS = 8, 5
# A teacher has this share of the vote at least.
_SURE_VOTE = 0.8
# A cell's peers are its nearest hundredth of the query, in this many components of this many genes.
_CELLS_PER_PEER, _MOST_PEERS, _PEER_COMPONENTS, _PEER_GENES = 100, 30, 20, 1_500
_CELLS_PER_CLASS, _FEWEST_WITNESSES, _CELLS_AT_ONCE = 15, 6, 4_000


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
        weights = np.sqrt(marking**2 + typical / 2).astype(np.float32)
        genes = np.sort(np.argsort(-variances * weights**2, kind="stable")[:_PEER_GENES])
        rows = _weighted(cells, np.arange(cells.shape[0]), genes, weights[genes])
        axes = leading_axes(rows[:_CELLS_AT_ONCE] - rows.mean(axis=0), _PEER_COMPONENTS)[0]
        return cls(genes, weights[genes], axes, build_index(_coordinates(rows, axes)))

    def find(self, cells: Matrix | None, count: int) -> Array:
        """For each cell, its nearest in the sample, which may have it too. None is the sample."""
        if cells is None:
            return self.index.nearest(self.index.points, count)[1]
        blocks = (np.arange(at.start, at.stop) for at in slices(cells.shape[0], _CELLS_AT_ONCE))
        placed = [_coordinates(_weighted(cells, at, self.genes, self.weights), self.axes) for at in blocks]
        return self.index.nearest(np.vstack(placed), count)[1]


class Adaptation(NamedTuple):
    """The step that places a query's cells, and what its sample showed of their novelty."""

    # With the platform's offset taken off, and its loss of contrast made good.
    ridge: CellRidge
    peers: Peers
    n_peers: int
    # For each cell of the sample: its scores, and its `CELL_SIGNS` beside the rest.
    scores: Array
    signs: Array
    # The sample's `QUERY_SIGNS`, and the part of the classes' contrast that it kept.
    overall: Array
    contrast: float

    def transform(self, cells: Matrix) -> Array:
        return self.assess(cells)[0]

    def assess(self, cells: Matrix) -> tuple[Array, Array]:
        """The cells' positions, each drawn halfway to its peers', and their peers' mean signs."""
        found = self.peers.find(cells, witnesses(self.n_peers, len(self.scores)))
        scores = self.ridge.scores(cells)
        if self.n_peers > 1:
            scores = (scores + mean_over(found[:, : self.n_peers], self.scores)) / 2
        return self.ridge.positions(scores), mean_over(found, self.signs)


def count_peers(n_cells: int, n_classes: int) -> int:
    """With the cell itself. They must be far fewer than a class has, or it would be smoothed away."""
    return 1 + min(n_cells // max(_CELLS_PER_PEER, _CELLS_PER_CLASS * n_classes), _MOST_PEERS)


def witnesses(n_peers: int, n_cells: int) -> int:
    """How many peers speak to a cell's novelty."""
    return min(max(n_peers, _FEWEST_WITNESSES), n_cells)


def mean_over(found: Array, values: Array) -> Array:
    return np.asarray(sum(values[column] for column in found.T) / found.shape[1])


def corrected(ridge: CellRidge, offset: Array, contrast: float) -> CellRidge:
    """The ridge whose scores are without this background. They still add up to 1."""
    even = 1 / len(offset)
    axes = ridge.axes / np.float32(contrast)
    return replace(ridge, axes=axes, offset=(ridge.offset - offset - even) / contrast + even)


def platform_gap(sketch: CellSketch, level: Array, variances: Array, classes: Array) -> float:
    """One less the cosine between a query's mean cell and the reference's, for the same mix."""
    mix, weights = np.bincount(classes, minlength=len(sketch.sizes)) / len(classes), sketch.gene_weights**2
    units = reciprocal(np.sqrt(sketch.mean_squares.sum(axis=1)))
    expected = (mix * units) @ sketch.means
    # Each mean's own noise would pass for a gap.
    theirs = level**2 @ weights - variances @ weights / len(classes)
    spreads = (sketch.mean_squares - sketch.means**2) @ weights
    ours = expected**2 @ weights - ((mix * units) ** 2 * reciprocal(sketch.sizes)) @ spreads
    return float(1 - (level * expected) @ weights / np.sqrt(max(ours * theirs, 1e-30)))


def coherence(ridge: CellRidge, cells: Matrix, scores: Array) -> float:
    """How well the scores from half of the genes foretell those from the rest.

    In another tissue the reference's markers of a class do not rise and fall together.
    """
    is_kept = np.random.RandomState(0).random_sample(len(ridge.axes)) < 0.5
    half = replace(ridge, axes=ridge.axes * is_kept[:, None]).scores(cells)
    one, other = (each - each.mean(axis=0) for each in (half, scores - half))
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) or 1))


def _weighted(cells: Matrix, rows: Array, genes: Array, weights: Array) -> Array:
    values = columns_of(cells, rows, genes)
    values *= weights
    values *= reciprocal(np.sqrt(np.einsum("cg,cg->c", values, values)))[:, None].astype(np.float32)
    return values


def _coordinates(rows: Array, axes: Array) -> Array:
    return rows @ axes if axes.size else rows[:, :1]
