"""The work on one chunk of a query, which needs no other chunk and can be sent to a worker."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearfold.errors import InputError
from nearfold.reference.answers import target_numbers
from nearfold.reference.doubts import Oddities, plausible_range
from nearfold.reference.excerpt import Excerpt
from nearfold.reference.explanation import Explainer
from nearfold.reference.expression import SAMPLE_ROWS
from nearfold.reference.intervals import Estimates
from nearfold.reference.library import Library, Meeting, Side
from nearfold.reference.model import Model
from nearfold.reference.policy import Policy
from nearfold.reference.tallies import (
    Additive,
    Ballots,
    ClassAgreement,
    Counts,
    NumberAgreement,
    spelled_codes,
)
from nearfold.reference.verdicts import Verdicts
from nearfold.runtime import Array, Matrix
from nearfold.tables import Table

_ROWS_FOR_REPORT = 5_000


class Extras(NamedTuple):
    """What is wanted beside the answers."""

    probabilities: bool = False
    explanation: bool = False
    report: bool = False


class Part(NamedTuple):
    """What there is to write of a chunk's rows."""

    ids: Array
    columns: dict[str, Array | None]
    clusters: Array | None
    probabilities: pd.DataFrame | None
    explanation: pd.DataFrame | None


@dataclass(frozen=True)
class Findings(Additive):
    """What a chunk adds to the summary, the warnings and the report."""

    n_rows: int
    oddities: Oddities
    excerpt: Excerpt
    agreement: ClassAgreement | NumberAgreement | None
    counts: Counts | None = None
    ballots: Ballots | None = None
    # Best labels that adapting changed.
    n_changed: int | None = None


class Labeller:
    """Holds the reference's values only if it is to explain."""

    def __init__(
        self,
        library: Library,
        meeting: Meeting,
        policy: Policy,
        extras: Extras,
        adapted: Model | None,
    ) -> None:
        self.policy, self.extras, self.adapted = policy, extras, adapted
        self.column, self.unlabelled = library.column, library.unlabelled
        self.prepare, self.range = meeting.prepare, plausible_range(meeting)
        self.fitted = meeting.fitted.without_rows()
        model = adapted or self.fitted.model
        self.explain = Explainer(meeting, model) if extras.explanation else None

    def __call__(self, table: Table) -> tuple[Part, Findings]:
        query = self.prepare(table)
        answers = self.answer(query.values)
        clusters = probabilities = None
        if isinstance(answers, Estimates):
            findings = self._of_numbers(table, query, answers)
        else:
            if self.policy.clusters is not None:
                codes, names = spelled_codes(table.column(str(self.policy.clusters)))
                clusters = names[codes]
            if self.extras.probabilities:
                probabilities = answers.probability_table(table.ids)
            findings = self._of_classes(table, query, answers, clusters)
        explanation = self.explain(query, answers) if self.explain else None
        return Part(table.ids, answers.columns(), clusters, probabilities, explanation), findings

    def answer(self, values: Matrix) -> Verdicts | Estimates:
        if self.fitted.examples.has_classes:
            return Verdicts(self.fitted, values, self.policy, self.adapted)
        return Estimates(self.fitted, values, self.policy)

    def _of_classes(
        self, table: Table, query: Side, verdicts: Verdicts, clusters: Array | None
    ) -> Findings:
        agreement = n_changed = None
        if self.column in table.annotations:
            agreement = ClassAgreement.of(verdicts, table.column(self.column), self.unlabelled)
        if self.adapted is not None:
            plain = self.fitted.model.vote(query.values).argmax(axis=1)
            n_changed = int(np.count_nonzero(plain != verdicts.best))
        kinds = 2 * verdicts.best + verdicts.is_novel
        return Findings(
            len(table.ids),
            Oddities.of(query, self.range),
            self._excerpt(
                query, kind=kinds, confidence=verdicts.confidence, novelty=verdicts.novelty
            ),
            agreement,
            Counts.of(verdicts),
            None if clusters is None else Ballots.of(verdicts, clusters),
            n_changed,
        )

    def _of_numbers(self, table: Table, query: Side, estimates: Estimates) -> Findings:
        observed, agreement = np.full(len(table.ids), np.nan), None
        if self.column in table.annotations:
            try:
                observed = target_numbers(table, self.column, self.unlabelled)
                agreement = NumberAgreement.of(estimates, observed)
            except InputError:
                agreement = NumberAgreement(n_unreadable=1)
        excerpt = self._excerpt(query, observed=observed)
        return Findings(len(table.ids), Oddities.of(query, self.range), excerpt, agreement)

    def _excerpt(self, query: Side, **for_report: Array) -> Excerpt:
        if self.extras.report:
            return Excerpt.of(query.values, query.table.ids, _ROWS_FOR_REPORT, **for_report)
        return Excerpt.of(query.values, query.table.ids, SAMPLE_ROWS)
