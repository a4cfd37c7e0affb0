"""Classes for a query's rows, each with how far to believe it."""

import numpy as np
import pandas as pd

from nearfold.reference.answers import UNASSIGNED
from nearfold.reference.calibration import AMBIGUOUS_BELOW, NOVEL_ABOVE
from nearfold.reference.fitted import Fitted
from nearfold.reference.matrices import blank_rows
from nearfold.reference.model import Model
from nearfold.reference.policy import Policy
from nearfold.runtime import Array, Matrix

_STATUSES = np.array(["ok", "ambiguous", "novel"], dtype=object)
# Filled with the means, a row with no values at all would pass for the most ordinary.
_NOVELTY_OF_BLANK = 10 * NOVEL_ABOVE


class Verdicts:
    """Each row's verdict comes from that row alone, by the vote of the `adapted` model if given.

    `best` and `runners_up` are positions in `classes`, as the columns of `probabilities` are.
    """

    def __init__(
        self, fitted: Fitted, values: Matrix, policy: Policy, adapted: Model | None = None
    ) -> None:
        self.model = adapted or fitted.model
        self.classes = np.asarray(fitted.examples.classes)
        self.novel_above = NOVEL_ABOVE if policy.novel_above is None else policy.novel_above
        self.ambiguous_below = (
            AMBIGUOUS_BELOW if policy.ambiguous_below is None else policy.ambiguous_below
        )

        witness, calibration = fitted.judges()
        evidence = witness.evidence(values, adapted)
        self.probabilities = np.minimum(calibration.probabilities(evidence), 1.0)
        self.novelty = np.where(
            blank_rows(values), _NOVELTY_OF_BLANK, calibration.novelty(evidence)
        )

        self.best = self.probabilities.argmax(axis=1)
        self.confidence = self.probabilities.max(axis=1)
        has_rivals = len(self.classes) > 1
        self.runners_up = _seconds(self.probabilities, evidence.closeness) if has_rivals else None
        self.is_novel = self.novelty > self.novel_above
        self.is_ambiguous = ~self.is_novel & (self.confidence < self.ambiguous_below)

    def columns(self) -> dict[str, Array | None]:
        return {
            "label": self.labels(self.best, self.is_novel),
            "best_label": self.classes[self.best],
            "confidence": self.confidence,
            "runner_up": None if self.runners_up is None else self.classes[self.runners_up],
            "novelty": self.novelty,
            "status": _STATUSES[self.is_ambiguous + 2 * self.is_novel],
        }

    def probability_table(self, ids: Array) -> pd.DataFrame:
        """A column for each class, numbers by size and then words by spelling."""
        keys = [(isinstance(name, str), name) for name in self.classes]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        rows = pd.Index(ids, name="id")
        return pd.DataFrame(self.probabilities[:, order], rows, self.classes[order])

    def labels(self, codes: Array, is_novel: Array) -> Array:
        labels: Array = self.classes[codes]
        return np.where(is_novel, UNASSIGNED, labels.astype(object)) if is_novel.any() else labels


def _seconds(probabilities: Array, closeness: Array) -> Array:
    """Each row's second likeliest class or, of several that are level, the nearest."""
    others = probabilities.copy()
    others[np.arange(len(others)), probabilities.argmax(axis=1)] = -1
    return np.asarray(np.where(others == others.max(axis=1)[:, None], closeness, -1).argmax(axis=1))
