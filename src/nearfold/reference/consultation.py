"""One query put to the reference: the work is done once, and read off in several forms."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from nearfold.data.read import ReadOptions, read_query
from nearfold.errors import NearfoldWarning
from nearfold.reference.adaptation import adapt
from nearfold.reference.doubts import find_doubts
from nearfold.reference.explanation import explain
from nearfold.reference.intervals import Estimates
from nearfold.reference.library import Library
from nearfold.reference.policy import Policy, require_classes
from nearfold.reference.summary import describe
from nearfold.reference.verdicts import Verdicts


class Consultation:
    """The answers for `query`, which is anything that can be read as a table."""

    def __init__(self, library: Library, query: object, policy: Policy) -> None:
        self.library, has_classes = library, library.examples.has_classes
        policy.check(has_classes)
        reading = ReadOptions().ignoring(library.group, policy.clusters)
        table = read_query(query, library.table, library.column, reading)
        self.clusters = None if policy.clusters is None else table.column(str(policy.clusters))
        self.answers: Verdicts | Estimates
        with library.threads():
            self.meeting = library.meet(table)
            fitted, values = self.meeting.fitted, self.meeting.query.values
            self.adapted = adapt(fitted.model, fitted.examples, values) if policy.adapt else None
            if has_classes:
                self.answers = Verdicts(fitted, values, policy, self.adapted)
            else:
                self.answers = Estimates(fitted, values, policy)

    def doubts(self) -> list[str]:
        """The signs that the answers should not be believed."""
        sources = self.library.table.source, self.meeting.query.table.source
        return [*find_doubts(self.meeting), *self.answers.doubts(*sources)]

    def warn(self) -> None:
        for message in self.doubts():
            warnings.warn(message, NearfoldWarning, stacklevel=4)

    def table(self, with_probabilities: bool = False) -> pd.DataFrame:
        with self.library.threads():
            columns = {"id": self.meeting.query.table.ids, **self.answers.columns()}
        if self.clusters is not None:
            columns["cluster_label"] = self._verdicts("--clusters").consensus(self.clusters)
        if with_probabilities:
            columns |= {f"p_{name}": p.to_numpy() for name, p in self.probabilities().items()}
        return pd.DataFrame(columns)

    def probabilities(self) -> pd.DataFrame:
        return self._verdicts("--probabilities").probability_table(self.meeting.query.table.ids)

    def explanation(self) -> pd.DataFrame:
        with self.library.threads():
            return explain(self.meeting, self.answers)

    def summary(self) -> str:
        library, query = self.library, self.meeting.query.table
        with library.threads():
            lines = [*describe(library, self.meeting), *self._describe_adaptation()]
        lines.append(self.answers.describe())
        if library.column in query.annotations:
            lines += self.answers.agreement(query, library.column, library.unlabelled)
        return "\n".join(lines)

    def _describe_adaptation(self) -> Iterator[str]:
        if self.adapted is not None:
            plain = Verdicts(self.meeting.fitted, self.meeting.query.values, Policy()).best
            n_changed = np.count_nonzero(plain != self._verdicts("--adapt").best)
            yield f"Adapted to the query: {n_changed:,} of {len(plain):,} best labels changed."

    def _verdicts(self, request: str) -> Verdicts:
        require_classes(request, self.library.examples.has_classes)
        assert isinstance(self.answers, Verdicts)
        return self.answers


def own_summary(library: Library) -> str:
    """The summary for a query that has all the reference's features, without its answers."""
    with library.threads():
        return "\n".join(describe(library, library.meet(library.table)))
