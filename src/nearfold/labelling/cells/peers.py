"""The cells of a query that are most like each other."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from nearfold.labelling.cells.ridge import CellRidge
from nearfold.labelling.cells.sketch import columns_of, leading_axes
from nearfold.linalg import reciprocal
from nearfold.runtime import Array, Matrix
from nearfold.search import Index, build_index

# A cell's peers are its nearest hundredth of the query, and far fewer than a class has.
_CELLS_PER_PEER, _CELLS_PER_CLASS, _MOST_PEERS = 100, 15, 30
# At least this many speak to its novelty.
_FEWEST_WITNESSES = 6
_COMPONENTS, _GENES, _CELLS_SAMPLED = 20, 1_500, 2_000


class Peers(NamedTuple):
    """A sample of a query in its own principal components, where any of its cells has peers."""

    components: CellRidge
    index: Index  # type: ignore[assignment]
    # How many peers a cell has, counting itself.
    count: int  # type: ignore[assignment]

    @classmethod
    def of(cls, cells: Matrix, variances: Array, marking: Array, n_classes: int) -> Self:
        """Genes count by their variance here, and more if they mark the reference's classes."""
        n_cells, typical = cells.shape[0], variances @ marking**2 / (variances.sum() or 1)
        merit = np.sqrt(marking**2 + typical / 2)
        genes = np.sort(np.argsort(-variances * merit**2, kind="stable")[:_GENES])
        rows = columns_of(cells, np.arange(min(n_cells, _CELLS_SAMPLED)), genes)
        rows *= merit[genes].astype(np.float32)
        rows *= reciprocal(np.sqrt(np.einsum("cg,cg->c", rows, rows)))[:, None].astype(np.float32)
        turns = leading_axes(rows - rows.mean(axis=0), _COMPONENTS)[0]
        weights, axes = np.zeros(len(merit)), np.zeros((len(merit), _COMPONENTS), np.float32)
        weights[genes], axes[genes, : turns.shape[1]] = merit[genes], turns * merit[genes, None]
        components = CellRidge(weights, axes, np.zeros(_COMPONENTS), False)
        count = 1 + min(n_cells // max(_CELLS_PER_PEER, _CELLS_PER_CLASS * n_classes), _MOST_PEERS)
        return cls(components, build_index(components.transform(cells)), count)

    def find(self, scores: Array | None = None) -> Array:
        """For cells with these components, or for the sample: their peers, and then some."""
        placed = self.index.points if scores is None else self.components.positions(scores)
        k = min(max(self.count, _FEWEST_WITNESSES), len(self.index))
        return self.index.nearest(placed, k)[1]

    def drawn(self, own: Array, found: Array, sample: Array) -> Array:
        """Each cell's `own` values, halfway to the mean of its peers' values in `sample`."""
        return own if self.count == 1 else (own + mean_over(found[:, : self.count], sample)) / 2


def mean_over(found: Array, values: Array) -> Array:
    starts, shape = np.arange(0, found.size + 1, found.shape[1]), (len(found), len(values))
    picks = sparse.csr_matrix((np.ones(found.size), found.ravel(), starts), shape)
    return np.asarray(picks @ values / found.shape[1])
