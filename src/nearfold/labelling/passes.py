"""A reference of any size, in two passes: one draws its voters, and one sums all its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from nearfold.catalogue import Choices, Columns
from nearfold.labelling.cells.branched import BranchedModel
from nearfold.labelling.cells.model import CellModel
from nearfold.labelling.fitting import fit_model
from nearfold.labelling.model import LabelModel, limited_threads
from nearfold.labelling.reservoir import Quota, Sample, draw_sample, kinds_of, places_in, salts_of
from nearfold.linalg import stored
from nearfold.prepare import Match, Scale, expression_scale
from nearfold.runtime import Array, Matrix
from nearfold.tables import RowSource, Table, fold, numbered

# This many stored values are fitted in about a gigabyte. A type keeps enough cells to be learned.
_CELLS = Quota(25_000_000, lightest=400, is_even=True, fewest=15, least=24_000, are_cells=True)
# A table's accuracy keeps rising with its rows, so it is sampled only where memory would run out.
_TABLE_VALUES, _TABLE_ROWS, _ROWS_OF_A_CLASS = 2**27, 100_000, 100


def sample_reference(source: RowSource, columns: Columns, given: Choices) -> Sample:
    """The rows that are to vote: all of them, unless there are very many."""
    first = source.first
    heaviest = stored(first.values).size + _CELLS.lightest * len(first.ids)
    if source.is_whole and given.voters is None and heaviest <= _CELLS.most:
        return Sample.of_all(source.joined([first]))
    quota = _quota(first, columns, given)
    if source.is_whole and quota.lightest == 1 and len(first.ids) <= quota.most:
        return Sample.of_all(source.joined([first]))
    salts = salts_of(list(map(fold, first.feature_names or numbered(first.values.shape[1]))))
    with limited_threads(given.n_jobs):
        sample = draw_sample(source, quota, salts, columns)
        # The first rows may be unlike the rest, and the fit will go by the sample.
        if (better := _quota(sample.table, columns, given)).are_cells != quota.are_cells:
            sample = draw_sample(source, better, salts, columns)
    return sample


def fit_sample(source: RowSource, sample: Sample, columns: Columns, given: Choices) -> LabelModel:
    """Cells that do not vote still count in their classes' profiles."""
    model, table = fit_model(sample.table, columns, given), sample.table
    is_summed = isinstance(model, CellModel | BranchedModel) and model.adapts
    if is_summed and (sample.multiples[model.provenance.origins] > 1).any():
        assert isinstance(model, CellModel | BranchedModel)
        rows, projection = model.provenance.origins, model.projection
        match, scale = projection.features.match(table), projection.scale_of([table], table.source)
        kinds = kinds_of(table, columns.answers)[rows]
        classes = pd.Series(model.head.answers, kinds).groupby(level=0).first()
        with model.threads():
            summing = _Summing(model, match, scale, columns.answers, classes)
            totals = reduce(_added, source.map(summing))
            model = model.with_totals(lambda some: summing.cells(table, rows[some]), iter(totals))
    return with_origins(model, [sample])


def with_origins(model: LabelModel, samples: Sequence[Sample]) -> LabelModel:
    """For a model of these samples, end to end: where its voters were in the references."""
    *starts, n_rows = np.cumsum([0, *(sample.n_rows for sample in samples)]).tolist()
    origins = np.concatenate([x.origins + at for x, at in zip(samples, starts, strict=True)])
    if len(origins) == n_rows:
        return model
    facts, multiples = model.provenance, np.concatenate([x.multiples for x in samples])
    n_known = round(multiples[facts.origins].sum())
    counts = {"n_left_out": n_rows - n_known, "n_unsampled": n_known - len(facts.origins)}
    return replace(model, provenance=replace(facts, origins=origins[facts.origins], **counts))


def _quota(first: Table, columns: Columns, given: Choices) -> Quota:
    are_cells = given.prepare == "expression" or (
        given.prepare == "auto" and expression_scale(first) is not None
    )
    is_even = are_cells and given.balance is not False
    if given.voters is not None:
        return Quota(given.voters, is_even=is_even, fewest=1, are_cells=are_cells)
    if not columns.answers:
        # Any row may be the neighbour that is sought.
        return Quota(np.inf, are_cells=are_cells)
    if are_cells:
        return _CELLS._replace(is_even=is_even)
    width = max(1, stored(first.values).size / len(first.ids))
    return Quota(max(_TABLE_VALUES // width, _TABLE_ROWS), fewest=_ROWS_OF_A_CLASS)


@dataclass(frozen=True)
class _Summing:
    model: CellModel | BranchedModel
    match: Match
    scale: Scale | None
    columns: tuple[str, ...]
    # By `kinds_of`. Rows of any other kind have no label.
    classes: pd.Series

    def __call__(self, chunk: Table) -> list[Array]:
        found = places_in(self.classes, kinds_of(chunk, self.columns))
        rows = np.flatnonzero(found >= 0)
        return self.model.totals(self.cells(chunk, rows), self.classes.to_numpy()[found[rows]])

    def cells(self, table: Table, rows: Array) -> Matrix:
        return self.model.roots(
            self.model.projection.gather(table, self.match, self.scale, rows).values
        )


def _added(totals: list[Array], more: list[Array]) -> list[Array]:
    for ours, theirs in zip(totals, more, strict=True):
        ours += theirs
    return totals
