"""What the label page says of a whole query, of which it may draw only some rows."""

from typing import NamedTuple

import numpy as np

from nearfold.reference.consultation import Consultation
from nearfold.reference.verdicts import Verdicts
from nearfold.runtime.arrays import Array

THRESHOLDS = np.arange(100) / 100


class Counts(NamedTuple):
    """Counts of rows. Those of a query's parts add up, field by field, to those of the whole."""

    n_ambiguous: int
    n_novel: int
    # Of the rows that are not novel: by label, and how many reach each of `THRESHOLDS`.
    labels: Array
    reaching: Array

    @classmethod
    def of(cls, verdicts: Verdicts) -> "Counts":
        labelled = ~verdicts.is_novel
        confidence = np.sort(verdicts.confidence[labelled])
        return cls(
            int(verdicts.is_ambiguous.sum()),
            int(verdicts.is_novel.sum()),
            np.bincount(verdicts.best[labelled], minlength=len(verdicts.classes)),
            len(confidence) - np.searchsorted(confidence, THRESHOLDS),
        )


class Tally(NamedTuple):
    """`counts` is None where the answers are numbers."""

    n_rows: int
    counts: Counts | None
    summary: list[str]
    doubts: list[str]

    @classmethod
    def of(cls, consultation: Consultation) -> "Tally":
        answers = consultation.answers
        return cls(
            len(consultation.meeting.query.table.ids),
            Counts.of(answers) if isinstance(answers, Verdicts) else None,
            consultation.summary().splitlines(),
            consultation.doubts(),
        )
