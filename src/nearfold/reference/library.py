"""The reference's rows, and the fits made from them: one for each set of shared features."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from scipy import sparse

from nearfold.data.table import Table
from nearfold.errors import InputError
from nearfold.reference.answers import read_examples
from nearfold.reference.distance import check_discrete
from nearfold.reference.examples import in_canonical_order
from nearfold.reference.expression import Scale, detect_scale, log_normalise, require_comparable
from nearfold.reference.features import Columns, match_features, repeated_names, take
from nearfold.reference.fitted import Fitted
from nearfold.reference.options import Options, Recipe
from nearfold.reference.selection import choose_recipe
from nearfold.runtime.arrays import Matrix
from nearfold.runtime.threads import default_jobs, serial_blas, thread_count

# Each fit holds a copy of the shared values, so only the latest few are kept.
_FITS_KEPT = 8
# Rows this narrow take no more room dense than their positions in a space will.
_WIDEST_DENSE = 50


class Side(NamedTuple):
    """A table, and its values of the shared features. `scale` is None unless these are cells."""

    table: Table
    columns: Columns
    scale: Scale | None
    values: Matrix


class Meeting(NamedTuple):
    """A query beside the reference, with the fit for the features that they share."""

    reference: Side
    query: Side
    fitted: Fitted
    notes: tuple[str, ...]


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
        self.table = replace(
            table,
            values=self.examples.values,
            ids=table.ids[known],
            annotations=table.annotations.iloc[known].reset_index(drop=True),
        )
        options.check_sizes(self.examples, table.source)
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

    def meet(self, query: Table) -> Meeting:
        match = match_features(self.table, query)
        our_scale, their_scale = self._scales(query)
        values = shared_values(query, match.query, their_scale)
        fitted = self._fit(match.reference, our_scale)
        return Meeting(
            Side(self.table, match.reference, our_scale, fitted.examples.values),
            Side(query, match.query, their_scale, values),
            fitted,
            match.notes,
        )

    def _scales(self, query: Table) -> tuple[Scale | None, Scale | None]:
        holds_cells = self.table.holds_cells or query.holds_cells
        if self.options.prepare != "expression" and not (
            self.options.prepare == "auto" and holds_cells
        ):
            return None, None
        self._scale = self._scale or detect_scale(self.table.values)
        ours, theirs = self._scale, detect_scale(query.values)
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
        examples = in_canonical_order(
            replace(self.examples, values=shared_values(self.table, columns, scale))
        )
        self.options.check_sizes(examples, self.table.source)
        check_discrete(self.options.metric, examples.values, self.table.source)
        recipe, is_expression = self.settled, scale is not None
        is_whole = sum(map(len, columns)) == self.table.values.shape[1]
        if recipe is None or not is_whole or (recipe.prepare == "expression") != is_expression:
            recipe = choose_recipe(examples, self.options, is_expression)
        return Fitted(examples, recipe, self.options.n_jobs)


def shared_values(table: Table, columns: Columns, scale: Scale | None) -> Matrix:
    """The preparation that needs nothing but the row itself."""
    if scale is not None:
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
