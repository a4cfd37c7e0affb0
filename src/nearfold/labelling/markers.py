"""How strange a cell is, by the genes that mark the class that it was given.

A cell of an unknown type still lands nearest to some class, but it shows that class's markers
weakly, or in other proportions. Genes that mark nothing are ignored, and with them most of what
differs between studies.
"""

import numpy as np

from nearfold.kernels import profile_sums
from nearfold.labelling.cell_sketch import CellSketch
from nearfold.linalg import reciprocal
from nearfold.prepare import csr_parts
from nearfold.runtime import Array, Matrix, frozen

# Cells of a known type from another study mostly match its markers at least this well, where the
# reference's own cells average 1. No fold of one study can measure that.
_MATCH_ACROSS_STUDIES = 0.75
_LEAST_MATCH = 0.01


class Markers:
    """A profile of each class: where its genes exceed the other classes', and how specifically."""

    def __init__(self, sketch: CellSketch) -> None:
        means, n_rivals = sketch.means, max(1, np.count_nonzero(sketch.sizes) - 1)
        rivals = (means.sum(axis=0) - means) / np.float32(n_rivals)
        excess = np.maximum(means - rivals, 0)
        specificity = excess / (np.abs(means) + np.abs(rivals) + np.float32(1e-12))
        focus = specificity**2
        strength, pattern = excess * specificity, focus * means
        self._profiles = frozen(np.stack([strength, pattern, focus], axis=-1), np.float32)
        sums = [np.einsum("cg,cg->c", means, each) for each in (strength, pattern)]
        lengths = sketch.mean_squares.sum(axis=1), np.einsum("cg,cg->c", sketch.mean_squares, focus)
        self._expected = np.transpose(sums * reciprocal(np.sqrt(np.maximum(lengths, 0))))

    def matches(self, cells: Matrix, classes: Array) -> Array:
        """For each cell, the strength and the pattern of its class's markers.

        Each is over what the class's own cells, which shaped the profile, would be expected to show.
        """
        sums = profile_sums(*csr_parts(cells), frozen(classes, np.intp), self._profiles)
        shown = np.column_stack([sums[:, 0], sums[:, 1] * reciprocal(np.sqrt(sums[:, 2]))])
        expected = self._expected[classes]
        return np.where(expected > 0, shown * reciprocal(expected), 1)


def usual_matches(matches: Array, classes: Array, sizes: Array) -> Array:
    """Each class's mean match among held-out cells, which is well below 1 for a small class."""
    guess = 1 - 0.5 / np.maximum(sizes, 1)
    totals = [np.bincount(classes, each, len(sizes)) + guess for each in matches.T]
    return np.transpose(
        np.maximum(totals, _LEAST_MATCH) / (np.bincount(classes, None, len(sizes)) + 1)
    )


def strangeness_of(matches: Array) -> Array:
    """Above 1 for a cell that matches its class worse than a change of study explains."""
    return np.asarray(
        _MATCH_ACROSS_STUDIES / np.sqrt(np.maximum(matches, _LEAST_MATCH).prod(axis=1))
    )
