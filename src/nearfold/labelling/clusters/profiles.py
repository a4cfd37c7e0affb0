"""A query's rows as clusters are compared on them: a cell on all its genes, known or not."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfold.labelling.query import Query
from nearfold.labelling.table_model import TableModel
from nearfold.linalg import column_spreads, reciprocal, squares, unit_for
from nearfold.prepare import SCALED, Expression, Features
from nearfold.runtime import Array, Matrix, dense
from nearfold.tables import Table, are_ensembl_ids

_REFERENCE_ROWS = 10_000


class Sums(NamedTuple):
    """For each of some sets of rows: its size; and by column, the sums of values and of squares."""

    sizes: Array
    moments: Array

    @classmethod
    def of(cls, rows: Matrix, codes: Array, count: int) -> "Sums":
        ones, places = np.ones(len(codes)), (codes, np.arange(len(codes)))
        members = sparse.csr_matrix((ones, places), (count, len(codes)))
        moments = [dense(members @ each) for each in (rows, squares(rows))]
        return cls(np.bincount(codes, minlength=count), np.stack(moments, axis=1))


class Profiles:
    titles: list[str]
    # Whether the values are levels of genes, where 0 means absent.
    is_expression = are_levels = False

    def rows(self, table: Table) -> Matrix:
        raise NotImplementedError

    def reference(self, own: Array) -> Sums:
        """Its classes, on the scale of a query with these mean squares. What it lacks is NaN."""
        raise NotImplementedError


def profiles_of(query: Query, first: Table) -> Profiles:
    return _Genes(query, first) if query.scale else _Measured(query)


class _Genes(Profiles):
    is_expression = True

    def __init__(self, query: Query, first: Table) -> None:
        genes = Features.of(first)
        genes = genes.take(np.setdiff1d(np.arange(genes.count), list(map(int, genes.categories))))
        assert query.scale is not None
        self._query, self._match = query, genes.match(first)
        self._kind = Expression.of(genes, query.scale, "roots")
        self.are_levels = query.scale != SCALED
        # Each shared gene's position here, and in the model.
        places = np.array([self._match.places, query.match.places])
        self._ours, self._theirs = places[:, places.min(axis=0) >= 0]
        titles = genes.titles.copy()
        if are_ensembl_ids(titles):
            titles[self._ours] = query.model.projection.features.titles[self._theirs]
        self.titles = titles.tolist()

    def rows(self, table: Table) -> Matrix:
        counts = self._kind.gather(table, self._match, self._query.scale, None)
        return self._kind.roots(self._kind.transform(counts))

    def reference(self, own: Array) -> Sums:
        sizes = np.bincount(self._query.model.coarsest.head.answers)
        means, mean_squares = (each[:, self._theirs] for each in self._query.model.class_moments())
        # Each side's cells have unit length on its own genes, and should on those that they share.
        ratios = own[self._ours].sum() * reciprocal(mean_squares.sum(axis=1))[:, None]
        moments = np.full((len(sizes), 2, len(own)), np.nan)
        moments[:, :, self._ours] = np.stack([means * ratios**0.5, mean_squares * ratios], axis=1)
        return Sums(sizes, moments * sizes[:, None, None])


class _Measured(Profiles):
    """A table's prepared columns, near enough to 0 and to 1 for their squares to be summed."""

    def __init__(self, query: Query) -> None:
        model = query.model
        assert isinstance(model, TableModel)
        self._query, self.titles = query, model.projection.titles()
        known = model.projection.prepare(model.values[:_REFERENCE_ROWS])
        self._unit = unit_for(column_spreads(known).max() or 1)
        self._centre = None if sparse.issparse(known) else np.median(known, axis=0)
        classes = model.head.answers
        self._known = Sums.of(self._moved(known), classes[:_REFERENCE_ROWS], classes.max() + 1)

    def rows(self, table: Table) -> Matrix:
        return self._moved(self._query.model.projection.prepare(self._query.gather(table).values))

    def reference(self, own: Array) -> Sums:
        return self._known

    def _moved(self, rows: Matrix) -> Matrix:
        return (rows if self._centre is None else rows - self._centre) / self._unit
