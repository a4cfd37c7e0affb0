"""How strange a cell is by itself, by the genes that mark the class that it was given.

A cell of an unknown type still lands nearest to some class, but it shows that class's markers
weakly, or in other proportions. Another platform weakens them too, but with all the other genes,
so the markers are judged beside the cell's likeness as a whole and its depth.
"""

import numpy as np

from nearfold.kernels import profile_sums
from nearfold.labelling.cells.sketch import CellSketch
from nearfold.linalg import reciprocal
from nearfold.prepare import csr_parts
from nearfold.runtime import Array, Matrix, frozen

SIGNS = ("strength", "pattern", "likeness", "depth")
_LEAST_MATCH = 0.01


class Markers:
    """A profile of each class: where its genes exceed the other classes', and how specifically."""

    def __init__(self, sketch: CellSketch) -> None:
        means, squares, tiny = sketch.means, sketch.mean_squares, np.float32(1e-12)
        rivals = (means.sum(axis=0) - means) / np.float32(
            max(1, int(np.count_nonzero(sketch.sizes)) - 1)
        )
        excess = np.maximum(means - rivals, 0)
        specificity = excess / (np.abs(means) + np.abs(rivals) + tiny)
        focus = specificity**2
        profiles = excess * specificity, focus * means, means, focus
        self._profiles = frozen(np.stack(profiles, axis=-1), np.float32)
        strength, pattern, likeness = (np.einsum("cg,cg->c", means, x) for x in profiles[:3])
        whole = reciprocal(np.sqrt(squares.sum(axis=1)))
        focused = reciprocal(np.sqrt(np.einsum("cg,cg->c", squares, focus)))
        # Were a gene either there at one level or not, this is the share of cells that have it.
        depth = (means**2 / (squares + tiny)).sum(axis=1) if means.min() >= 0 else 0 * whole
        self._expected = np.transpose(
            [strength * whole, pattern * focused, likeness * whole, depth]
        )

    def signs(self, cells: Matrix, classes: Array) -> Array:
        """For each cell, the logarithm of each of `SIGNS` over what its class's sketch expects."""
        shown = profile_sums(*csr_parts(cells), frozen(classes, np.intp), self._profiles)
        shown[:, 1] *= reciprocal(np.sqrt(shown[:, 3]))
        shown[:, 3], expected = np.diff(cells.indptr), self._expected[classes]
        ratios = np.where(expected > 0, shown * reciprocal(expected), 1)
        return np.asarray(np.log(np.maximum(ratios, _LEAST_MATCH)))


def usual_signs(signs: Array, classes: Array, sizes: Array) -> Array:
    """Each class's mean among held-out cells. A small class's own cells flatter its profile."""
    guesses = np.outer([1, 1, 0.5, 0], np.log(1 - 0.5 / np.maximum(sizes, 1)))
    totals = guesses + [np.bincount(classes, each, len(sizes)) for each in signs.T]
    return np.asarray(totals / (np.bincount(classes, None, len(sizes)) + 1)).T
