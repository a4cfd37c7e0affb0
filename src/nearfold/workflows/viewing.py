"""A query that has been answered, made ready for a page or a figure."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nearfold.errors import InputError
from nearfold.labelling import ClassHead, Part, joined
from nearfold.prepare import Excerpt
from nearfold.report import rows_to_draw
from nearfold.runtime import Array
from nearfold.tables import Table, concatenate
from nearfold.views import LabelView
from nearfold.workflows.clusters import Clusters
from nearfold.workflows.label import Results
from nearfold.workflows.own_maps import own_map
from nearfold.workflows.reference import Reference

# Clusters take three more passes over a query, so a longer one's are those of the rows drawn.
_MOST_CLUSTERED = 50_000


class Viewing:
    """`results` are those of `reference`, made with `Extras(report=True)`.

    The query's `row`, a position or a name, is drawn in any case, and is then at `chosen`.
    """

    def __init__(
        self, reference: Reference, results: Results, map: str | None, row: object = None
    ) -> None:
        self.results, labelled = results, results.labelled
        drawn = rows_to_draw(labelled.query.model, labelled.tally.excerpt)
        if row is not None:
            position = self._position_of(row)
            drawn = drawn if position in drawn.facts["row"] else self._with_row(drawn, position)
            self.chosen = int(np.searchsorted(drawn.facts["row"], position))
        self._rows, own = drawn.facts["row"], None
        if map is not None:
            own = own_map(reference, results.source.first, map)
            own = own_map(reference, self._drawn[0], map) if own.kind == "query" else own
        groups = np.full(len(drawn.ids), "", object)
        if isinstance(reference.model.head, ClassHead) and labelled.tally.statuses[-1]:
            with reference.model.threads():
                groups = self.clusters.novel_groups(*self._drawn)
        self.view = LabelView(labelled, drawn, groups, own)

    @property
    def are_all_clustered(self) -> bool:
        trust, n_rows = self.results.labelled.query.trust, self.results.labelled.tally.n_rows
        return trust.find_clusters or trust.clusters is not None or n_rows <= _MOST_CLUSTERED

    @cached_property
    def clusters(self) -> Clusters:
        if self.are_all_clustered:
            return self.results.clusters
        table, part = self._drawn
        return Clusters(self.results.labelled, table, [part])

    @cached_property
    def _drawn(self) -> tuple[Table, Part]:
        return self._take(self._rows)

    def _take(self, rows: Array) -> tuple[Table, Part]:
        """The query's rows at these ascending positions, read again, with their answers."""
        tables, answers, start = [], [], 0
        for chunk, part in zip(self.results.source, self.results._parts, strict=True):
            if len(own := rows[(start <= rows) & (rows < start + len(part.ids))] - start):
                tables.append(chunk if len(own) == len(part.ids) else chunk.take(own))
                answers.append(part.answers.take(own))
            start += len(part.ids)
        table = concatenate(tables)
        return table, Part(table.ids, None, joined(answers), None, None)

    def _with_row(self, drawn: Excerpt, position: int) -> Excerpt:
        table, part = self._take(np.array([position]))
        known = part.answers._asdict() | {"row": np.array([position])}
        facts = {name: known.get(name, np.zeros(1, int)) for name in drawn.facts}
        values = self.results.labelled.query.gather(table).values
        both = replace(drawn, size=len(drawn.ids) + 1) + Excerpt(values, table.ids, facts, 1)
        return both.take(np.argsort(both.facts["row"]))

    def _position_of(self, row: object) -> int:
        ids = np.concatenate([part.ids for part in self.results._parts])
        if isinstance(row, int | np.integer) and -len(ids) <= row < len(ids):
            return int(row) % len(ids)
        if isinstance(row, str) and len(found := np.flatnonzero(ids.astype(str) == row)):
            return int(found[0])
        raise InputError(
            f"{self.results.source.first.source} has no row {row!r}. Give a position from 0 to "
            f"{len(ids) - 1:,}, or an id as text, such as {str(ids[0])!r}."
        )
