"""From votes to probabilities and novelty, by what happened to rows that were held out.

    parts = [Witness(fold_model, train).evidence(test.values) for ...]
    calibration = Calibration(joined(parts), answers)  # Calibration(None, None) with no folds
    evidence = Witness(model, examples).evidence(query)  # keep the Witness: it may fit something
    calibration.probabilities(evidence), calibration.novelty(evidence)

All of this is for classes, not numbers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearfold.reference.examples import Examples
from nearfold.reference.model import Model
from nearfold.reference.novelty import Strangeness
from nearfold.runtime.arrays import Array, Matrix

# A row is novel if its novelty is above the first, or else ambiguous if its confidence is below
# the second.
NOVEL_ABOVE, AMBIGUOUS_BELOW = 1.0, 0.7


class Evidence(NamedTuple):
    """What a model has to say of some rows. Only `votes`, from `Model.vote`, is for others' use."""

    votes: Array
    strangeness: Array


def joined(parts: Sequence[Evidence]) -> Evidence:
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


class Witness:
    """Gathers evidence from a model and the examples that it was fitted to."""

    def __init__(self, model: Model, examples: Examples) -> None:
        self.model, self.strangeness = model, Strangeness(model, examples)

    def evidence(self, values: Matrix, adapted: Model | None = None) -> Evidence:
        """An `adapted` model votes in place of the plain one, which still judges strangeness."""
        return Evidence((adapted or self.model).vote(values), self.strangeness(values))


class Calibration:
    """Fitted to the evidence on held-out rows and their true classes, if there were any."""

    def __init__(self, held_out: Evidence | None, answers: Array | None) -> None:
        self.doubt, self.unit = 0.0, 1.0
        if held_out is not None and answers is not None:
            self.doubt = 1 / (len(answers) + 2)
            self.unit = 2 * float(np.quantile(held_out.strangeness, 0.95)) or 1.0

    def probabilities(self, evidence: Evidence) -> Array:
        """Each class's probability. The vote's winner has the largest."""
        return (1 - self.doubt) * evidence.votes + self.doubt / evidence.votes.shape[1]

    def novelty(self, evidence: Evidence) -> Array:
        """From 0 up, growing as a row gets stranger."""
        return evidence.strangeness / self.unit
