"""Cells' values: counts, or what stands for them, brought to one scale."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from nearfold.errors import InputError, argument
from nearfold.kernels import move_columns, unit_cube_roots
from nearfold.linalg import reciprocal, row_sums, scale_rows, shares_of, unit_rows, with_entries
from nearfold.prepare.features import Features, Match
from nearfold.prepare.scales import SCALED, Scale, unlog
from nearfold.runtime import DOUBLES, Array, Frozen, Matrix, Quantity, frozen, one_of
from nearfold.tables import Table, listing

TOTAL = 10_000


class Expression(Frozen):
    """The preparation of cells, which looks at nothing but the cell itself.

    The `view` "logs" is log1p of counts per 10,000. "roots" is cube roots of counts at unit length,
    whose proportions do not depend on the depth or on which other genes were measured. "unit logs"
    is for bulk profiles, whose faint genes would count for too much as roots. "scaled" is for
    values that have been centred, and can only stay as they are.
    """

    view: Annotated[str, Quantity(one_of("logs", "roots", "unit logs", "scaled"))]
    # Each gene's part of a typical cell's counts. Absent genes would have had theirs.
    shares: Annotated[Array, Quantity(DOUBLES, "features")]

    name, is_expression, is_sparse = "expression", True, True

    @classmethod
    def of(cls, features: Features, scale: Scale, view: str) -> Self:
        """One that has learned nothing yet."""
        if features.categories:
            names = [features.titles[int(at)] for at in features.categories]
            raise InputError(
                f"Expression data are all numbers, and {features.source} has text in "
                f"{listing(names, 6)}. Leave that out with {argument('ignore')}."
            )
        shares = np.full(features.count, 1 / features.count)
        return cls("scaled" if scale == SCALED else view, shares)

    def fit(self, counts: Matrix) -> Self:
        if not self.view.endswith("logs"):
            return self
        totals = counts.T @ reciprocal(row_sums(counts))
        return replace(self, shares=shares_of(totals))

    @cached_property
    def sources(self) -> Array:
        """For each prepared column, the position of the feature that it came from."""
        return np.arange(len(self.shares))

    def titles(self, features: Features) -> list[str]:
        return list(features.titles)

    def take(self, kept: Array) -> Self:
        """For some of the genes."""
        return replace(self, shares=self.shares[kept])

    def gather(self, table: Table, match: Match, scale: Scale | None, rows: Array | None) -> Matrix:
        """Counts of the matched genes, summed under a repeated name. A gap counts as 0.

        Logarithms are undone, so that they give what their counts would.
        """
        assert scale is not None
        given = table.values if sparse.issparse(table.values) else sparse.csr_matrix(table.values)
        rows = np.arange(given.shape[0]) if rows is None else rows
        counts = unlog(_moved(given, rows, match.places, len(match.shared)), scale)
        if match.repeated:
            counts.sum_duplicates()
        return counts

    def transform(self, counts: Matrix) -> Matrix:
        if self.view == "roots":
            return _roots(counts)
        if self.view.endswith("logs"):
            factors = TOTAL * self.shares.sum() * reciprocal(row_sums(counts))
            counts = scale_rows(counts, factors.astype(np.float32))
            np.log1p(counts.data, out=counts.data)
        if self.view == "unit logs":
            return _at_unit_length(counts)
        # Estimators want each row's columns in order, and this is the quick way there.
        return counts.tocsc().tocsr()

    def roots(self, prepared: Matrix) -> Matrix:
        """Prepared rows of any view, as the reference's sketch sees them."""
        if self.view == "logs":
            return _roots(with_entries(prepared, np.expm1(prepared.data)))
        if self.view == "scaled":
            return _at_unit_length(prepared)
        return prepared


def csr_parts(rows: Matrix) -> tuple[Array, Array, Array]:
    """Entries, columns and starts, in the one layout that the kernels are compiled for."""
    return (
        frozen(rows.data, np.float32),
        frozen(rows.indices, np.int32),
        frozen(rows.indptr, np.int64),
    )


def some_genes(cells: Matrix, rows: Array, genes: Array) -> Matrix:
    """`cells[rows][:, genes]`."""
    places = np.full(cells.shape[1], -1)
    places[genes] = np.arange(len(genes))
    return _moved(cells, rows, places, len(genes))


def _moved(cells: Matrix, rows: Array, places: Array, width: int) -> Matrix:
    # NumPy asks for huge pages, which are far quicker to fill than those that a kernel gets.
    room = int(np.diff(cells.indptr)[rows].sum()) + 1
    parts = np.empty(room, np.float32), np.empty(room, np.int32)
    ends = move_columns(*csr_parts(cells), frozen(rows, np.intp), frozen(places, np.int32), *parts)
    return sparse.csr_matrix((*(each[: ends[-1]] for each in parts), ends), (len(rows), width))


def _at_unit_length(rows: Matrix) -> Matrix:
    return with_entries(rows, unit_rows(rows).data.astype(np.float32))


def _roots(counts: Matrix) -> Matrix:
    entries, _, starts = csr_parts(counts)
    unit_cube_roots(entries, starts, roots := np.empty(len(entries), np.float32))
    return with_entries(counts, roots)
