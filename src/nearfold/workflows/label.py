"""A query of any length answered a chunk at a time, and then read off in several forms."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from operator import add

import pandas as pd

from nearfold.catalogue import Trust, given_in
from nearfold.errors import InputError, NearfoldWarning, argument
from nearfold.labelling import (
    Answers,
    ClassHead,
    Extras,
    Labelled,
    LabelModel,
    Part,
    Query,
    Tally,
    joined,
)
from nearfold.report import doubts_about
from nearfold.tables import Mapper, RowSource, Spool, on_threads
from nearfold.workflows.clusters import Clusters


class Results:
    """The answers for `source`, which wait in `spool` if there is one, and otherwise in memory."""

    def __init__(
        self,
        model: LabelModel,
        reference_notes: tuple[str, ...],
        source: RowSource,
        trust: Trust,
        extras: Extras,
        spool: Spool[Part] | None = None,
        mapper: Mapper = on_threads,
    ) -> None:
        asked = [name for name, value in given_in(trust).items() if value is not False]
        model.head.require([*asked, *["probabilities"] * extras.probabilities])
        if trust.clusters is not None:
            if trust.find_clusters:
                raise InputError(
                    f"{argument('find_clusters', True)} is for a query without clusters of its "
                    f"own. Drop it, or {argument('clusters')}."
                )
            source.first.column(str(trust.clusters))
        self.source = source
        self._parts: Spool[Part] | list[Part] = [] if spool is None else spool
        with model.threads():
            query = Query.of(model, spread := source.on(mapper), trust, extras)
            answering = replace(query, plain=None, sample=None)
            tally: Tally = reduce(add, self._kept(spread.map(answering)))
        self.labelled = Labelled(query, tally, model, reference_notes, source.first.notes)

    def warn(self, stacklevel: int = 2) -> None:
        for message in doubts_about(self.labelled):
            warnings.warn(message, NearfoldWarning, stacklevel=stacklevel + 1)

    def tables(self) -> Iterator[pd.DataFrame]:
        """The result, a frame for each chunk. A column has one type in them all."""
        head, tally = self.labelled.whole.head, self.labelled.tally
        consensus = None
        if tally.clusters is not None and isinstance(head, ClassHead):
            consensus = tally.clusters.consensus(head)
        found = self.clusters.of_chunks() if self.labelled.query.trust.find_clusters else None
        for part in self._parts:
            columns = {"id": part.ids, **head.columns(part.answers)}
            if tally.statuses[-1] and (labels := columns.get("label")) is not None:
                columns["label"] = labels.astype(object, copy=False)
            if consensus:
                columns["cluster_label"] = consensus[1][consensus[0].get_indexer(part.clusters)]
            if found is not None:
                columns["cluster"] = next(found)
            if part.answers.probabilities is not None:
                chances = self._probabilities(part)
                columns |= {f"p_{name}": each.to_numpy() for name, each in chances.items()}
            yield pd.DataFrame(columns, index=part.index, copy=False)

    @cached_property
    def clusters(self) -> Clusters:
        with self.labelled.whole.threads():
            return Clusters(self.labelled, self.source, self._parts)

    def answers(self) -> Answers:
        whole: Answers = joined([part.answers for part in self._parts])
        return whole

    def probabilities(self) -> Iterator[pd.DataFrame]:
        return map(self._probabilities, self._parts)

    def explanations(self) -> Iterator[pd.DataFrame]:
        start = 0
        for part in self._parts:
            assert part.explanation is not None
            frame = part.explanation
            yield frame if part.index is not None else frame.set_axis(frame.index + start)
            start += len(part.ids)

    def _probabilities(self, part: Part) -> pd.DataFrame:
        head = self.labelled.whole.head
        assert isinstance(head, ClassHead)
        assert part.answers.probabilities is not None
        index = pd.Index(part.ids, name="id") if part.index is None else part.index
        chances = part.answers.probabilities[:, head.in_order]
        return pd.DataFrame(chances, index, head.classes[head.in_order])

    def _kept(self, results: Iterable[tuple[Part, Tally]]) -> Iterator[Tally]:
        start = 0
        for part, tally in results:
            self._parts.append(part)
            # A chunk counts its rows from 0, and a picture needs their places in the whole query.
            if "row" in tally.excerpt.facts:
                tally.excerpt.facts["row"] = tally.excerpt.facts["row"] + start
            start += len(part.ids)
            yield tally
