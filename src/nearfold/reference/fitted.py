"""Everything learned from the reference for one set of features."""

import threading
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from nearfold.reference.calibration import Calibration, Evidence, Witness
from nearfold.reference.examples import Examples
from nearfold.reference.model import Model
from nearfold.reference.options import Recipe
from nearfold.reference.validation import HeldOut, cross_validate


class Fitted:
    """A recipe's model and, once they are asked for, the measures of how far to trust it."""

    def __init__(self, examples: Examples, recipe: Recipe, n_jobs: int | None) -> None:
        self.examples, self.recipe = examples, recipe
        self.model = Model(examples, recipe, n_jobs)
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def without_rows(self) -> "Fitted":
        """A copy that has learned all that answering takes, and is light enough to send."""
        self.judges() if self.examples.has_classes else self.held_out()
        light = copy(self)
        light.examples = replace(self.examples, values=self.examples.values[:0])
        return light

    def held_out(self) -> HeldOut | None:
        """What the folds' models said of the rows that they had not seen."""
        with self._lock:
            return self._held_out

    def judges(self) -> tuple[Witness, Calibration]:
        """For classes: what gathers evidence on rows, and what weighs it."""
        with self._lock:
            return self._judges

    @cached_property
    def _held_out(self) -> HeldOut | None:
        return cross_validate(self.examples, self.recipe, self.model.n_jobs)

    @cached_property
    def _judges(self) -> tuple[Witness, Calibration]:
        witness, held_out = Witness(self.model, self.examples), self._held_out
        if held_out is None or held_out.evidence is None or not np.any(held_out.is_known):
            return witness, Calibration(None, None)
        # A row whose class its fold lacked is novel there, and says nothing of what is usual.
        known = held_out.is_known
        evidence = Evidence(*(part[known] for part in held_out.evidence))
        return witness, Calibration(evidence, held_out.answers[known])
