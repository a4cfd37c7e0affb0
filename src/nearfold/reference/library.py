"""The reference's rows, and the fits made from them: one for each set of shared features."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearfold.errors import InputError
from nearfold.reference.answers import read_examples
from nearfold.reference.distance import check_discrete
from nearfold.reference.encoding import Encoded, encode, features_of_columns
from nearfold.reference.examples import in_canonical_order
from nearfold.reference.expression import (
    Scale,
    detect_scale,
    detect_scale_in,
    log_normalise,
    require_comparable,
)
from nearfold.reference.features import Columns, Match, match_features, repeated_names, take
from nearfold.reference.fitted import Fitted
from nearfold.reference.matrices import count_missing
from nearfold.reference.options import Options, Recipe
from nearfold.reference.selection import choose_recipe
from nearfold.runtime import Matrix, default_jobs, serial_blas, thread_count
from nearfold.tables import Table, listing, numbered

# Each fit holds a copy of the shared values, so only the latest few are kept.
_FITS_KEPT = 8
# Rows this narrow take no more room dense than their positions in a space will.
_WIDEST_DENSE = 50


class Side(NamedTuple):
    """A table with its categories encoded, and its values of the shared features.

    `scale` is None unless these are cells.
    """

    table: Table
    columns: Columns
    scale: Scale | None
    values: Matrix

    @property
    def names(self) -> list[str]:
        """What the table calls each column of `values`."""
        names = self.table.feature_names or numbered(self.table.values.shape[1])
        return [names[at] for at, *_ in self.columns]

    def count_missing(self) -> int:
        """A missing category is one value, though it is missing in several columns."""
        features = features_of_columns(self.table, self.columns)
        firsts = None if features is None else np.unique(features, return_index=True)[1]
        return count_missing(self.values if firsts is None else self.values[:, firsts])


class Preparer(NamedTuple):
    """Brings any chunk of one query to the shared features.

    `given` and `encoded` are the reference, without its rows.
    """

    given: Table
    encoded: Table
    columns: Columns
    scale: Scale | None

    def __call__(self, chunk: Table) -> Side:
        table = encode(chunk, like=self.given)
        # A categorical feature that is not shared has other columns in each chunk.
        columns = self.columns if table is chunk else match_features(self.encoded, table).query
        return Side(table, columns, self.scale, shared_values(table, columns, self.scale))


class Meeting(NamedTuple):
    """A query beside the reference, with the fit for the features that they share.

    `match` is of the features as they were given, before any was encoded.
    """

    reference: Side
    query: Side
    fitted: Fitted
    match: Match
    prepare: Preparer

    @property
    def feature_names(self) -> list[str]:
        """What the reference calls each column of either side's `values`."""
        return self.reference.names


class Library:
    """Which features count is known only when a query arrives, so fitting waits until then.

    `table` and `examples` hold the rows that have an answer, in their given order: the first has
    their ids and the features' names, the second their answers, classes and groups. `column` and
    `group` name the columns that those came from, and `unlabelled` the answers that count as none.
    """

    def __init__(
        self,
        table: Table,
        column: str,
        has_classes: bool,
        options: Options,
        group: str | None = None,
        unlabelled: Sequence[str] = (),
    ) -> None:
        self.column, self.group, self.options = column, group, options
        self.unlabelled = tuple(unlabelled)
        self.examples, known = read_examples(table, column, has_classes, group, unlabelled)
        self.n_left_out = len(table.ids) - len(known)
        # The examples have already taken the values.
        rest = replace(table, values=np.empty((len(table.ids), 0))).take(known)
        self.table = replace(rest, values=self.examples.values)
        self._encoded = encode(self.table)
        options.check_sizes(replace(self.examples, values=self._encoded.values), table.source)
        # The choices that a saved model recorded, for a query that has all the features.
        self.settled: Recipe | None = None
        self._scale: Scale | None = None
        self._fits: dict[tuple[Columns, Scale | None], Fitted] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        # Neither a lock nor a fit can be pickled, and both can be made again.
        return {**vars(self), "_fits": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @contextmanager
    def threads(self) -> Iterator[None]:
        """Hold every step to `n_jobs`, and BLAS too, which would otherwise take all the cores."""
        n_jobs = self.options.n_jobs
        is_limited = thread_count(n_jobs) < thread_count()
        with default_jobs(n_jobs), serial_blas() if is_limited else nullcontext():
            yield

    def meet(self, first: Table, chunks: Iterable[Table] = ()) -> Meeting:
        """Pair the features, and fit the reference if none fits yet.

        The query's side has one row of `first`, which is the first of `chunks` or the reference.
        """
        ours, match = self._encoded, match_features(self.table, first)
        row, no_rows = first.take(np.arange(1)), np.arange(0)
        theirs = encode(row, like=self.table)
        columns = match if theirs is row else match_features(ours, theirs)
        our_scale, their_scale = self._scales(first, chunks)
        prepare = Preparer(self.table.take(no_rows), ours.take(no_rows), columns.query, their_scale)
        query = prepare(row)
        fitted = self._fit(columns.reference, our_scale)
        reference = Side(ours, columns.reference, our_scale, fitted.examples.values)
        query = reference if first is self.table else query
        return Meeting(reference, query, fitted, match, prepare)

    def _scales(self, query: Table, chunks: Iterable[Table]) -> tuple[Scale | None, Scale | None]:
        holds_cells = (self.table.holds_cells or query.holds_cells) and not self.table.is_embedding
        if self.options.prepare != "expression" and not (
            self.options.prepare == "auto" and holds_cells
        ):
            return None, None
        self._scale = self._scale or detect_scale(self.table.values)
        ours = self._scale
        theirs = ours if query is self.table else detect_scale_in(chunks)
        require_comparable((self.table, ours), (query, theirs))
        return ours, theirs

    def _fit(self, columns: Columns, scale: Scale | None) -> Fitted:
        with self._lock:
            fitted = self._fits.pop((columns, scale), None) or self._fit_anew(columns, scale)
            self._fits[columns, scale] = fitted
            if len(self._fits) > _FITS_KEPT:
                del self._fits[next(iter(self._fits))]
            return fitted

    def _fit_anew(self, columns: Columns, scale: Scale | None) -> Fitted:
        table, options = self._encoded, self.options
        values, features = shared_values(table, columns, scale), features_of_columns(table, columns)
        examples = in_canonical_order(replace(self.examples, values=values, features=features))
        del values
        options.check_sizes(examples, table.source)
        check_discrete(options.metric, examples.values, table.source)
        if table.is_embedding and options.prepare == "auto":
            options = replace(options, prepare="none")
        recipe, is_expression = self.settled, scale is not None
        is_whole = sum(map(len, columns)) == table.values.shape[1]
        if recipe is None or not is_whole or (recipe.prepare == "expression") != is_expression:
            recipe = choose_recipe(examples, options, is_expression)
        return Fitted(examples, replace(recipe, recall=options.least_recall()), options.n_jobs)


def shared_values(table: Table, columns: Columns, scale: Scale | None) -> Matrix:
    """The preparation that needs nothing but the row itself."""
    if scale is not None:
        if isinstance(table, Encoded) and features_of_columns(table, columns) is not None:
            raise InputError(
                f"Expression data are all numbers, and {table.source} has text in "
                f"{listing(table.categorical, 6)}. Leave that out with --ignore."
            )
        values = log_normalise(table.values, columns, scale)
    elif repeated := repeated_names(table, columns):
        raise InputError(
            f"{table.source} has several columns called {repeated[0]!r}. Rename them or, "
            "to add up counts of one gene, use --prepare expression."
        )
    else:
        values = take(table.values, columns)
    is_narrow = sparse.issparse(values) and len(columns) <= _WIDEST_DENSE
    return values.toarray() if is_narrow else values
