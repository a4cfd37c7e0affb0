"""A table's values: categories become columns, gaps are filled, and units are made alike."""

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from nearfold.errors import InputError, argument
from nearfold.linalg import (
    by_column,
    column_ranges,
    column_spreads,
    observed_means,
    reciprocal,
    scale_columns,
    stored,
    with_entries,
)
from nearfold.prepare.derived import KINDS, MISSING, NEW, derive, worth_deriving
from nearfold.prepare.features import Features, Match
from nearfold.prepare.scales import Scale
from nearfold.runtime import (
    DOUBLES,
    INTEGERS,
    Array,
    Frozen,
    Matrix,
    Quantity,
    dense,
    require,
    require_memory,
)
from nearfold.tables import Table

# Rows this narrow take no more room dense than their positions in a space will.
_WIDEST_DENSE = 50
# Beyond this many categories, a feature takes this many columns in place of one for each.
_MOST_INDICATORS, _CODE_WIDTH = 256, 128
# "enrich" keeps indicators for up to this many, if they take no more entries than this.
_MOST_IF_ENRICHED, _MOST_ENTRIES = 1_000, 20_000_000


class Measurements(Frozen):
    """The preparation that is learned from a table.

    A categorical feature's columns are standardised together, so that it weighs what a numeric
    feature does and a rare category is not magnified.
    """

    # For each feature: its categories, or 0 for a number; and the columns that it becomes.
    levels: Annotated[Array, Quantity(INTEGERS, "features")]
    widths: Annotated[Array, Quantity(INTEGERS, "features")]
    # For each column: what fills its gaps, and one over its spread. A constant has 0, and goes.
    means: Annotated[Array, Quantity(DOUBLES, "columns")]
    factors: Annotated[Array | None, Quantity(DOUBLES, "columns")]
    is_sparse: bool
    name: str = "none"
    # For each column after the features' own: its feature, and its place in `derived.KINDS`.
    derived: Annotated[Array | None, Quantity(INTEGERS, "derived 2")] = None

    is_expression = False

    @classmethod
    def of(cls, features: Features, is_sparse: bool = False) -> Self:
        """One that has learned nothing yet."""
        levels = np.zeros(features.count, np.intp)
        for at, texts in features.categories.items():
            levels[int(at)] = len(texts)
        widths = np.where(levels > _MOST_INDICATORS, _CODE_WIDTH, np.maximum(levels, 1))
        is_sparse = is_sparse and features.count > _WIDEST_DENSE and not features.categories
        return cls(levels, widths, np.zeros(widths.sum()), None, is_sparse)

    def fit(self, features: Features, values: Matrix, name: str) -> Self:
        """`name` is a choice of `prepare`."""
        laid_out = self._laid_out(features, values, name)
        columns = laid_out._encode(values)
        fitted = replace(laid_out, means=observed_means(columns), factors=None)
        if name == "none":
            return fitted
        columns, groups = fitted._fill(columns), fitted._groups
        if name == "range":
            # Two categories differ in two indicators.
            lowest, highest = column_ranges(columns)
            ranges = np.where(self.levels[fitted._origins] > 0, 2, highest - lowest)
            return replace(fitted, factors=reciprocal(ranges) / len(self.levels))
        spreads, pooled = column_spreads(columns), np.zeros(len(groups))
        np.hypot.at(pooled, groups, spreads)
        return replace(fitted, factors=reciprocal(np.where(spreads > 0, pooled[groups], 0)))

    def check(self) -> None:
        is_coded = (self.widths == _CODE_WIDTH) & (self.levels > _MOST_INDICATORS)
        fits = (self.levels >= 0) & (is_coded | (self.widths == np.maximum(self.levels, 1)))
        count, derived = self.widths.sum() + len(self._derived), self._derived
        require(fits.all() and count == len(self.means), "it miscounts its columns")
        is_known = (derived >= 0) & (derived < [len(self.levels), len(KINDS)])
        require(is_known.all(), "it derives a column of no kind")
        is_plain = not (self.levels.any() or len(derived))
        require(is_plain or not self.is_sparse, "its sparse rows have categories")

    @cached_property
    def sources(self) -> Array:
        """For each prepared column, the position of the feature that it came from."""
        return np.asarray(self._origins[self._kept])

    @property
    def groups(self) -> Array:
        """For each prepared column, a number that only one feature's categories share."""
        return np.asarray(self._groups[self._kept])

    @property
    def is_measured(self) -> Array:
        """Whether each prepared column is a feature's own number."""
        return np.asarray((self.levels[self.sources] == 0) & (self._kept < self.widths.sum()))

    @property
    def marks_gaps(self) -> Array:
        """Whether each feature has a column that says where it is missing."""
        features, kinds = self._derived.T
        return np.isin(np.arange(len(self.levels)), features[kinds == MISSING])

    @property
    def units(self) -> Array:
        """What one unit of each prepared column is, in its feature's own."""
        return (
            np.ones(len(self.means))
            if self.factors is None
            else reciprocal(self.factors[self._kept])
        )

    def titles(self, features: Features) -> list[str]:
        """What to call each prepared column."""
        titles = []
        for at, (name, width) in enumerate(zip(features.titles, self.widths, strict=True)):
            texts = features.categories.get(str(at), ())
            titles += (
                [f"{name}={text}" for text in texts] if len(texts) == width else [name] * width
            )
        titles += [f"{features.titles[at]} ({KINDS[kind]})" for at, kind in self._derived]
        return [titles[column] for column in self._kept]

    def take(self, kept: Array) -> Self:
        """For some of the features."""
        columns = np.isin(self._origins, kept)
        factors = None if self.factors is None else self.factors[columns]
        derived = self._derived[np.isin(self._derived[:, 0], kept)]
        derived[:, 0] = np.searchsorted(kept, derived[:, 0])
        parts = self.levels[kept], self.widths[kept], self.means[columns], factors
        return type(self)(*parts, self.is_sparse, self.name, derived if len(derived) else None)

    def gather(self, table: Table, match: Match, scale: Scale | None, rows: Array | None) -> Matrix:
        """The matched features of `table`, in a new matrix."""
        if match.repeated:
            raise InputError(
                f"{table.source} has several columns called {match.repeated[0]!r}. Rename them or, "
                f"to add up counts of one gene, use {argument('prepare', 'expression')}."
            )
        columns = np.argsort(match.places)[-len(match.shared) :]
        values = table.values if rows is None else table.values[rows]
        if sparse.issparse(values):
            # By way of columns, each row comes out in order, which is quicker than sorting it.
            taken = values.tocsc()[:, columns].tocsr()
            return taken if self.is_sparse else taken.toarray()
        taken = np.take(values, columns, axis=1)
        return sparse.csr_matrix(taken) if self.is_sparse else taken

    def transform(self, values: Matrix) -> Matrix:
        values = self._fill(self._encode(values))
        if self.factors is None:
            return values
        # Centring would fill a sparse matrix in, and it changes no difference between rows.
        scaled = scale_columns(values if self.is_sparse else values - self.means, self.factors)
        if len(self._kept) == len(self.means):
            return scaled
        return scaled[:, self._kept] if self.is_sparse else np.take(scaled, self._kept, axis=1)

    def _laid_out(self, features: Features, values: Matrix, name: str) -> Self:
        """With the columns that the preparation of this name has."""
        most, derived = 0, []
        if name == "range":
            most, derived = (
                self.levels.max(),
                [(int(at), NEW) for at in np.flatnonzero(self.levels)],
            )
        elif name == "enrich" and not self.is_sparse:
            most = min(_MOST_IF_ENRICHED, _MOST_ENTRIES // len(values))
            derived = worth_deriving(features, values)
        widths = np.where(self.levels <= most, np.maximum(self.levels, 1), self.widths)
        means, pairs = np.zeros(widths.sum() + len(derived)), np.array(derived) if derived else None
        return replace(self, widths=widths, means=means, name=name, derived=pairs)

    @property
    def _derived(self) -> Array:
        return np.empty((0, 2), np.intp) if self.derived is None else self.derived

    @cached_property
    def _origins(self) -> Array:
        return np.append(np.repeat(np.arange(len(self.widths)), self.widths), self._derived[:, 0])

    @cached_property
    def _groups(self) -> Array:
        own = self._origins[: self.widths.sum()]
        return np.append(own, len(self.widths) + np.arange(len(self._derived)))

    @cached_property
    def _kept(self) -> Array:
        if self.factors is None or not self.factors.any():
            return np.arange(len(self.means))
        return np.flatnonzero(self.factors)

    @cached_property
    def _indicated(self) -> Array:
        """The category that each column indicates, or -1."""
        within = np.arange(len(self.means)) - (np.cumsum(self.widths) - self.widths)[self._origins]
        is_own = np.arange(len(self.means)) < self.widths.sum()
        return np.where((self.levels == self.widths)[self._origins] & is_own, within, -1)

    def _encode(self, values: Matrix) -> Matrix:
        """A new category is 0 in all its feature's columns, and a missing one missing in all."""
        if not self.levels.any() and self.derived is None:
            return values
        require_memory(
            24 * len(values) * len(self.means),
            f"Encoding categories as {len(self.means):,} columns",
            f"Leave out the features with most of them, with {argument('ignore')}.",
        )
        columns = np.take(dense(values), self._origins, axis=1)
        is_indicator = (self._indicated >= 0) & ~np.isnan(columns)
        np.copyto(columns, columns == self._indicated, where=is_indicator)
        for at in np.flatnonzero(self.levels > self.widths):
            codes = np.nan_to_num(values[:, at], nan=self.levels[at]).astype(np.intp)
            columns[:, self._groups == at] = _codebook(int(self.levels[at]))[codes]
        if self.derived is not None:
            last = columns[:, -len(self.derived) :]
            last[:] = derive(last, self.derived[:, 1])
        return columns

    def _fill(self, values: Matrix) -> Matrix:
        entries = stored(values)
        missing = np.isnan(entries)
        if not missing.any():
            return values
        means = by_column(values, self.means.astype(entries.dtype))
        return with_entries(values, np.where(missing, means, entries))


@lru_cache(8)
def _codebook(levels: int) -> Array:
    """Random signs, about as far apart as indicators are; then rows for a gap and a new category.

    NumPy promises that RandomState's numbers never change, so a model file need not hold these.
    """
    signs = np.random.RandomState(0).randint(2, size=(levels, _CODE_WIDTH), dtype=np.int8) * 2 - 1
    codes = signs * np.float32(_CODE_WIDTH**-0.5)
    return np.vstack([codes, np.full_like(codes[0], np.nan), np.zeros_like(codes[0])])
