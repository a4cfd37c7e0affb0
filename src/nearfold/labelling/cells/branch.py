"""Some dozens of close cell types, with the genes and the voters that part them."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from nearfold.catalogue import Choices
from nearfold.labelling.cells.model import CellModel
from nearfold.labelling.cells.novelty import by_itself, novelty_of
from nearfold.labelling.examples import Examples
from nearfold.labelling.heads import ClassHead
from nearfold.labelling.model import Provenance
from nearfold.linalg import unit_rows
from nearfold.prepare import Features, Projection, some_genes
from nearfold.runtime import (
    INTEGERS,
    Array,
    Frozen,
    Matrix,
    Quantity,
)

_GENES = 2_000


class Branch(Frozen):
    """The classes and origins of its `model` are positions among the whole model's."""

    genes: Annotated[Array, Quantity(INTEGERS, "features")]
    model: CellModel
    # Whether a query has none of its genes.
    is_blind: bool = False

    @classmethod
    def fit(
        cls, examples: Examples, projection: Projection, facts: Provenance, chosen: Choices
    ) -> Self:
        """Its folds have every gene: those that it keeps were chosen with their answers."""
        model = CellModel.fit(examples, projection, facts, chosen, chosen)
        sketch = model.sketch
        merits = sketch.gene_weights**2 * sketch.means.var(axis=0)
        genes = np.sort(np.argsort(-merits, kind="stable")[:_GENES])
        cells = some_genes(model.roots(examples.values), np.arange(len(examples)), genes)
        features = Features(projection.features.source, len(genes), None, None, {})
        narrow = replace(model.projection.for_features(genes), features=features)
        model = replace(model, projection=narrow)
        return cls(genes, model.with_sketch(sketch.for_genes(genes), cells))

    @property
    def classes(self) -> Array:
        assert isinstance(self.model.head, ClassHead)
        return self.model.head.classes

    @property
    def voters(self) -> Array:
        return self.model.provenance.origins

    def own(self, values: Matrix, rows: Array) -> Matrix:
        """These rows, on its genes."""
        if self.is_blind:
            return sparse.csr_matrix((len(rows), len(self.genes)), dtype=np.float32)
        return some_genes(values, rows, self.genes)

    def transform(self, cells: Matrix, rows: Array) -> Array:
        return self.model.ridge.transform(self.own(cells, rows))

    def chances(self, cells: Matrix, rows: Array) -> Array:
        """Rows by classes, given that the rows are of this branch."""
        if self.is_blind:
            return np.full((len(rows), len(self.classes)), 1 / len(self.classes))
        return self.model.head.chances(self.model.voters.evidence(self.transform(cells, rows)))

    def novelty(self, cells: Matrix, rows: Array, classes: Array) -> Array:
        """How poorly each row shows the markers of its class, by itself."""
        signs = self.model.signs(
            unit_rows(self.own(cells, rows)), np.searchsorted(self.classes, classes)
        )
        return novelty_of(by_itself(signs)) / self.model.novelty_limit

    def for_features(self, shared: Array) -> Self:
        if not len(kept := np.flatnonzero(np.isin(self.genes, shared))):
            return replace(self, is_blind=True)
        genes = np.searchsorted(shared, self.genes[kept])
        return replace(self, genes=genes, model=self.model.for_features(kept))
