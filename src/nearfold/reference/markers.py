"""How strange a cell is, by the genes that mark the class that it was given.

A cell of an unknown type still lands nearest to some class, but it shows that class's markers
weakly, or in other proportions. Genes that mark nothing are ignored, and with them most of what
differs between studies.
"""

import numpy as np
from scipy import sparse

from nearfold.reference.discriminant import class_indicators, gene_weights, members
from nearfold.reference.examples import Examples
from nearfold.reference.matrices import reciprocal, scale_columns, stored, unit_rows, with_entries
from nearfold.reference.model import Model
from nearfold.reference.ridge import over_rows
from nearfold.runtime import Array, Matrix, dense

# Cells of a known type from another study mostly match its markers at least this well, where the
# reference's own cells average 1. No fold of one study can measure that.
_MATCH_ACROSS_STUDIES = 0.75
# Logarithms make little of markers that every cell has some of, so their amount has its own bound.
_AMOUNT_ACROSS_STUDIES = 0.5
_LEAST_MATCH = 0.01
# A class's profile comes from the first number of its cells, and their usual match from the second.
_CELLS_PROFILED, _CELLS_MATCHED = 300, 100


def has_markers(model: Model, examples: Examples) -> bool:
    """Whether the rows are expression values that have not been centred."""
    return model.recipe.prepare == "expression" and not (stored(examples.values) < 0).any()


class Markers:
    """A profile of each class, on two scales: weighted logarithms, and square roots of counts."""

    def __init__(self, model: Model, examples: Examples) -> None:
        rows = _first_rows(examples.answers, _CELLS_PROFILED)
        self.scaling, classes = model.scaling, examples.answers[rows]
        cells = self.scaling.transform(examples.values[rows])
        self.gene_weights = gene_weights(cells, *class_indicators(classes))

        self.sizes = np.bincount(classes)
        shares = _class_averager(classes)
        self.means = [dense(shares @ scaled) for scaled in self._on_both_scales(cells)]
        n_rivals = max(1, np.count_nonzero(self.sizes) - 1)
        self.rivals = [np.maximum(means.sum(axis=0) - means, 0) / n_rivals for means in self.means]
        rows = _first_rows(examples.answers, _CELLS_MATCHED)
        matches = self._matches(examples.values[rows], examples.answers[rows], are_members=True)
        self.usual = _class_averager(examples.answers[rows]) @ matches

    def __call__(self, values: Matrix, winners: Array) -> Array:
        """Above 1 for a cell that matches its class worse than a change of study explains."""
        usual = self.usual[winners]
        matches = np.where(usual > 0, self._matches(values, winners) * reciprocal(usual), 1)
        strength, pattern, amount = np.maximum(matches, _LEAST_MATCH).T
        overall = _MATCH_ACROSS_STUDIES / np.sqrt(strength * pattern)
        return np.asarray(np.maximum(overall, _AMOUNT_ACROSS_STUDIES / amount))

    def _on_both_scales(self, cells: Matrix) -> tuple[Matrix, Matrix]:
        cells = sparse.csr_matrix(cells)
        roots = with_entries(cells, np.sqrt(np.expm1(cells.data)))
        return unit_rows(scale_columns(cells, self.gene_weights)), unit_rows(roots)

    def _matches(self, values: Matrix, classes: Array, are_members: bool = False) -> Array:
        """For each cell, the strength, the pattern and the amount of its class's markers."""
        blocks = over_rows(lambda at: self._match(values[at], classes[at], are_members), values)
        return np.vstack(list(blocks))

    def _match(self, values: Matrix, classes: Array, are_members: bool) -> Array:
        logs, roots = self._on_both_scales(self.scaling.transform(values))
        rows = np.repeat(np.arange(len(classes)), np.diff(logs.indptr))
        owners = classes[rows]
        at = owners * logs.shape[1] + logs.indices

        def profile(scale: int, entries: Array) -> tuple[Array, Array, Array]:
            """For each entry: its class's mean, the excess over rivals, and that as a share."""
            means, rivals = self.means[scale].take(at), self.rivals[scale].take(at)
            if are_members:
                # A cell is left out of its own class's mean, or a small class would seem tight.
                pull = reciprocal(self.sizes - 1)[owners]
                means = np.maximum(means + pull * (means - entries), 0)
            excess = np.maximum(means - rivals, 0)
            return means, excess, excess * reciprocal(means + rivals)

        def total(entries: Array) -> Array:
            return np.bincount(rows, entries, len(classes))

        _, excess, specificity = profile(0, logs.data)
        strength = total(logs.data * excess * specificity)
        means, excess, specificity = profile(1, roots.data)
        shown = specificity * roots.data
        pattern = total(shown * specificity * means) * reciprocal(np.sqrt(total(shown**2)))
        return np.column_stack([strength, pattern, total(shown * excess)])


def _first_rows(classes: Array, most: int) -> Array:
    return np.concatenate(list(members(classes, most).values()))


def _class_averager(classes: Array) -> Matrix:
    shares = 1 / np.bincount(classes)[classes]
    return sparse.csr_matrix((shares, (classes, np.arange(len(classes)))))
