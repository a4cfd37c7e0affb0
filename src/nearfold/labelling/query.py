"""One query put to a model. A chunk needs no other chunk, so it can be sent to a worker."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.catalogue import Trust
from nearfold.errors import InputError
from nearfold.labelling.agreement import ClassAgreement
from nearfold.labelling.answers import target_numbers
from nearfold.labelling.heads import STATUSES, Answers, ClassHead
from nearfold.labelling.model import LabelModel
from nearfold.labelling.offset import FEWEST_TO_ADAPT, ROWS_TO_ADAPT
from nearfold.labelling.reservoir import Quota, Sample, draw_sample, salts_of
from nearfold.labelling.tallies import (
    Additive,
    ClusterCounts,
    LabelCounts,
    NumberAgreement,
    Oddities,
    spelled_codes,
)
from nearfold.linalg import count_missing, unit_rows, with_entries
from nearfold.prepare import SAMPLE_ROWS, Excerpt, Match, Matched, Scale, fingerprints
from nearfold.runtime import Array, Matrix
from nearfold.tables import RowSource, Table

_ROWS_FOR_REPORT = 5_000


class Extras(NamedTuple):
    """What is wanted beside the answers."""

    probabilities: bool = False
    explanation: bool = False
    report: bool = False


class Part(NamedTuple):
    """What there is to write of a chunk's rows. `index` is the query's own, if it has one."""

    ids: Array
    index: pd.Index | None  # type: ignore[assignment]
    answers: Answers
    clusters: Array | None
    explanation: pd.DataFrame | None


@dataclass(frozen=True)
class Tally(Additive):
    """What a chunk adds to the summary, the warnings and the report."""

    n_rows: int
    # The rows of each of `STATUSES`.
    statuses: Array
    oddities: Oddities
    # Matched values. For a report, its facts are the `Answers`, a `kind`, and numbers `observed`.
    excerpt: Excerpt
    agreement: ClassAgreement | NumberAgreement | None
    labels: LabelCounts | None = None
    clusters: ClusterCounts | None = None


@dataclass(frozen=True)
class Query:
    """A model made ready for one query: on the features that they share, and adapted if asked."""

    model: LabelModel
    source: str
    match: Match
    scale: Scale | None
    trust: Trust
    extras: Extras
    # The model before it was adapted, and the values that it was adapted to.
    plain: LabelModel | None = None
    sample: Matrix = None

    @classmethod
    def of(cls, model: LabelModel, source: RowSource, trust: Trust, extras: Extras) -> Self:
        """The source is read through once if it holds cells, or is to be adapted to."""
        first, are_cells = source.first, model.projection.preparation.is_expression
        match = model.projection.features.match(first)
        is_wanted = model.adapts if trust.adapt is None else trust.adapt
        size, sample = ROWS_TO_ADAPT if is_wanted else SAMPLE_ROWS, Sample.of_all(first)
        if (is_wanted or are_cells) and not (source.is_whole and len(first.ids) <= size):
            salts = np.where(match.places < 0, np.uint64(0), salts_of(match.places))
            sample = draw_sample(source, Quota(size, are_cells=are_cells), salts)
        scale = model.projection.scale_of([sample.table], first.source, sample.signs)
        query = cls(model.for_features(match.shared), first.source, match, scale, trust, extras)
        return query._adapted(sample.table) if is_wanted else query

    def gather(self, table: Table) -> Matched:
        return self.model.projection.gather(table, self.match, self.scale)

    def __call__(self, table: Table) -> tuple[Part, Tally]:
        model, (values, unseen) = self.model, self.gather(table)
        answers = model.answer(values, self.trust, self.extras.probabilities)
        is_blank, n_present, n_far = model.is_blank(values), None, None
        if not sparse.issparse(values):
            n_present, n_far = np.sum(~np.isnan(values), axis=0), model.is_far(values).sum(axis=0)
        n_missing = count_missing(table.values if self.scale else values)
        blank_ids = table.ids[is_blank][:1].tolist()
        oddities = Oddities(n_missing, int(is_blank.sum()), blank_ids, unseen, n_present, n_far)

        clusters = None
        if self.trust.clusters is not None:
            codes, names = spelled_codes(table.column(str(self.trust.clusters)))
            clusters = names[codes]
        agreement, facts = self._beside_its_own(table, answers)
        size, facts = (_ROWS_FOR_REPORT, facts) if self.extras.report else (SAMPLE_ROWS, {})
        tally = Tally(
            len(table.ids),
            np.bincount(answers.status, minlength=len(STATUSES)),
            oddities,
            Excerpt.of(values, table.ids, size, **facts),
            agreement,
            LabelCounts.of(model.head, answers) if isinstance(model.head, ClassHead) else None,
            None if clusters is None else ClusterCounts.of(answers, clusters),
        )
        explanation = self._explain(table, values, answers) if self.extras.explanation else None
        return Part(table.ids, table.index, answers, clusters, explanation), tally

    def _beside_its_own(
        self, table: Table, answers: Answers
    ) -> tuple[ClassAgreement | NumberAgreement | None, dict[str, Array]]:
        """The agreement with the answers that the query came with, and the facts for a report."""
        head, column = self.model.head, self.model.provenance.column or ""
        blanks, named = self.model.provenance.blanks, self.model.answer_columns
        own = {name: table.column(name) for name in named if name in table.annotations}
        fields = answers._replace(probabilities=None)._asdict()
        facts = {name: each for name, each in fields.items() if each is not None}
        facts["row"] = np.arange(len(table.ids))
        if isinstance(head, ClassHead):
            facts["kind"] = 2 * answers.best + answers.is_novel
            return ClassAgreement.of(answers, own, blanks) if own else None, facts
        observed, agreement = np.full(len(table.ids), np.nan), None
        if own:
            try:
                observed = target_numbers(table, column, blanks)
                agreement = NumberAgreement.of(answers, observed)
            except InputError:
                agreement = NumberAgreement(n_unreadable=1)
        return agreement, facts | {"kind": answers.status, "observed": observed}

    def _explain(self, table: Table, values: Matrix, answers: Answers) -> pd.DataFrame:
        """The rows in order, each with its voters, nearest first."""
        model, head = self.model, self.model.head
        rows, voters, distances, shares = model.ballots(values)
        names, theirs, best = model.provenance.ids[voters], head.answers[voters], answers.best[rows]
        weighing = {"distance": distances, "share": shares}
        if isinstance(head, ClassHead):
            runner_up = features = None
            if answers.runner_up is not None:
                runner_up = head.classes[answers.runner_up[rows]]
                words = model.telling_features(values, answers.best, answers.runner_up)
                features = np.array(list(map("; ".join, words)), object)[rows]
            columns = {"best_label": head.classes[best], "runner_up": runner_up, "voter": names}
            columns |= {"voter_label": head.classes[theirs], **weighing, "features": features}
        else:
            columns = {"prediction": best, "voter": names, "voter_value": theirs, **weighing}
        index = rows if table.index is None else table.index[rows]
        return pd.DataFrame({"id": table.ids[rows], **columns}, index=index)

    def _adapted(self, sample: Table) -> Self:
        values, model = self.gather(sample).values, self.model
        if values.shape[0] >= FEWEST_TO_ADAPT and np.ptp(model.head.answers) > 0:
            # In an order of their own, so that the query's changes nothing.
            order = np.lexsort(_order_keys(values))
            model = model.adapted(values[order[np.random.default_rng(0).permutation(len(order))]])
        return replace(self, model=model, plain=self.model, sample=values)

    def count_changed(self) -> tuple[int, int]:
        """How many best labels adapting changed, among how many rows of its sample."""
        assert self.plain is not None
        if self.model is self.plain:
            return 0, self.sample.shape[0]
        before, after = (x.answer(self.sample, self.trust).best for x in (self.plain, self.model))
        return int(np.sum(before != after)), len(after)


def _order_keys(values: Matrix) -> list[Array]:
    """Sparse rows go by which entries they have, so that normalising cells moves none."""
    if not sparse.issparse(values):
        return [fingerprints(values)]
    return [fingerprints(unit_rows(values)), fingerprints(with_entries(values, values.data**0))]


class Labelled(NamedTuple):
    """All that is known once a query has been answered: what a summary and a report are made of."""

    query: Query
    tally: Tally
    # The model on all its features; and what the readers decided of the reference and the query.
    whole: LabelModel
    reference_notes: tuple[str, ...]
    notes: tuple[str, ...]
