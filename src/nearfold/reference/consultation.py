"""One query put to the reference, a chunk at a time, and then read off in several forms."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from operator import add

import pandas as pd

from nearfold.errors import NearfoldWarning
from nearfold.reference.adaptation import ROWS_TO_ADAPT, adapt
from nearfold.reference.doubts import find_doubts
from nearfold.reference.encoding import describe_unseen
from nearfold.reference.excerpt import Excerpt
from nearfold.reference.intervals import Estimates
from nearfold.reference.labeller import Extras, Findings, Labeller, Part
from nearfold.reference.library import Library, Meeting
from nearfold.reference.model import Model
from nearfold.reference.policy import Policy
from nearfold.reference.summary import describe
from nearfold.reference.verdicts import Verdicts
from nearfold.tables import RowSource, Spool, Table

# Like `map`: applies a labeller to each chunk, and gives the results in order.
Mapper = Callable[[Labeller, Iterable[Table]], Iterable[tuple[Part, Findings]]]


class Consultation:
    """The answers for `query`, which wait in `spool` if there is one, and otherwise in memory.

    `findings` are of the whole query. `meeting` and `answers` hold only an excerpt of its rows.
    """

    def __init__(
        self,
        library: Library,
        query: Table | RowSource,
        policy: Policy,
        extras: Extras,
        spool: Spool[Part] | None = None,
        mapper: Mapper = map,
    ) -> None:
        policy.check(library.examples.has_classes, extras.probabilities)
        self.library = library
        self.first = query if isinstance(query, Table) else query.first
        chunks: Iterable[Table] = [query] if isinstance(query, Table) else query
        if policy.clusters is not None:
            self.first.column(str(policy.clusters))
        self._parts: Spool[Part] | list[Part] = [] if spool is None else spool
        with library.threads():
            meeting = library.meet(self.first, chunks)
            adapted = _adapted(meeting, chunks) if policy.adapt else None
            self._labeller = Labeller(library, meeting, policy, extras, adapted)
            self.findings: Findings = reduce(add, self._kept(mapper(self._labeller, chunks)))
        self.meeting = self._with_excerpt(meeting)

    @cached_property
    def answers(self) -> Verdicts | Estimates:
        with self.library.threads():
            return self._labeller.answer(self.meeting.query.values)

    def tables(self) -> Iterator[pd.DataFrame]:
        """The result, a frame for each chunk. A column has one type in them all."""
        counts, ballots = self.findings.counts, self.findings.ballots
        consensus = ballots and ballots.consensus(self._verdicts())
        for part in self._parts:
            columns = {"id": part.ids, **part.columns}
            if counts and counts.n_novel and (labels := columns["label"]) is not None:
                columns["label"] = labels.astype(object, copy=False)
            if consensus:
                columns["cluster_label"] = consensus[1][consensus[0].get_indexer(part.clusters)]
            if part.probabilities is not None:
                columns |= {f"p_{name}": p.to_numpy() for name, p in part.probabilities.items()}
            yield pd.DataFrame(columns)

    def probabilities(self) -> Iterator[pd.DataFrame]:
        return (part.probabilities for part in self._parts)

    def explanations(self) -> Iterator[pd.DataFrame]:
        return (part.explanation for part in self._parts)

    def doubts(self) -> list[str]:
        """The signs that the answers should not be believed."""
        findings = self.findings
        judge = findings.counts or self._estimates()
        return [
            *find_doubts(self.meeting, findings.oddities, findings.n_rows),
            *judge.doubts(self.library.table.source, self.first.source),
        ]

    def warn(self) -> None:
        for message in self.doubts():
            warnings.warn(message, NearfoldWarning, stacklevel=4)

    def summary(self) -> str:
        library, findings = self.library, self.findings
        with library.threads():
            lines = describe(library, self.meeting, findings.n_rows, findings.oddities.n_missing)
        if findings.n_changed is not None:
            changed = f"{findings.n_changed:,} of {findings.n_rows:,}"
            lines.append(f"Adapted to the query: {changed} best labels changed.")
        counts = findings.counts
        lines.append(counts.describe(self._verdicts()) if counts else self._estimates().describe())
        if findings.agreement is not None:
            lines += findings.agreement.describe(library.column, self.first.source)
        return "\n".join(lines)

    def _kept(self, results: Iterable[tuple[Part, Findings]]) -> Iterator[Findings]:
        for part, findings in results:
            self._parts.append(part)
            yield findings

    def _with_excerpt(self, meeting: Meeting) -> Meeting:
        excerpt, unseen = self.findings.excerpt, self.findings.oddities.unseen
        sources = self.first.source, self.library.table.source
        notes = (*self.first.notes, *describe_unseen(unseen, *sources))
        table = replace(meeting.query.table, ids=excerpt.facts["id"].to_numpy(), notes=notes)
        return meeting._replace(query=meeting.query._replace(table=table, values=excerpt.values))

    def _verdicts(self) -> Verdicts:
        assert isinstance(self.answers, Verdicts)
        return self.answers

    def _estimates(self) -> Estimates:
        assert isinstance(self.answers, Estimates)
        return self.answers


def _adapted(meeting: Meeting, chunks: Iterable[Table]) -> Model:
    sides = (meeting.prepare(chunk) for chunk in chunks)
    excerpt = reduce(add, (Excerpt.of(s.values, s.table.ids, ROWS_TO_ADAPT) for s in sides))
    return adapt(meeting.fitted.model, meeting.fitted.examples, excerpt.values)


def own_summary(library: Library) -> str:
    """The summary for a query that has all the reference's features, without its answers."""
    with library.threads():
        return "\n".join(describe(library, library.meet(library.table)))
