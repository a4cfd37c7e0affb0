"""The head for levels of classes. The leaves are voted on, and the coarser levels add them up."""

from dataclasses import field, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
import pandas as pd

from nearfold.catalogue import Trust
from nearfold.labelling.heads import UNASSIGNED, Answers, ClassHead, Evidence
from nearfold.runtime import MAPPING, NAMES, Array, Quantity, require


class LevelHead(ClassHead):
    """`classes` are the leaves of a tree. Within a level, a name stands for one node."""

    # The columns, coarse to fine.
    levels: Annotated[Array, Quantity(NAMES, "levels")] = field(kw_only=True)
    # For each level but the finest: the name of each class's ancestor there.
    ancestors: Annotated[dict[str, Array], Quantity(MAPPING)] = field(kw_only=True)

    def check(self) -> None:
        require(sorted(self.ancestors) == sorted(self.levels[:-1]), "its levels are amiss")
        for level, names in self.ancestors.items():
            is_whole = isinstance(names, np.ndarray) and names.shape == self.classes.shape
            require(is_whole, f"{level!r} is no level of its classes")

    @cached_property
    def names(self) -> list[Array]:
        """For each level, what each class is called there."""
        return [*(self.ancestors[level] for level in self.levels[:-1]), self.classes]

    @cached_property
    def nodes(self) -> Array:
        """Levels by classes: a number that the classes under one node share."""
        return np.array([pd.factorize(names)[0] for names in self.names])

    def renumbered(self, ranking: Array) -> Self:
        ancestors = {level: names[ranking] for level, names in self.ancestors.items()}
        return replace(super().renumbered(ranking), ancestors=ancestors)

    def errors_by_level(self, decided: Array, rows: Array) -> Array:
        """The error rates of these decisions about rows of the reference."""
        is_wrong = self.nodes[:, decided.astype(np.intp)] != self.nodes[:, self.answers[rows]]
        return np.asarray(is_wrong.mean(axis=1))

    def answer(self, evidence: Evidence, novelty: Array, trust: Trust, copies: int = 1) -> Answers:
        answers = super().answer(evidence, novelty, trust, copies)
        assert answers.probabilities is not None
        sums = [(answers.probabilities * kin).sum(axis=1) for kin in self._kin(answers.best)]
        return self.with_levels(answers, sums, trust)

    def with_levels(self, answers: Answers, sums: list[Array], trust: Trust) -> Answers:
        """`sums` has, for each coarser level, the chance of the best class's ancestor there."""
        assert answers.confidence is not None
        # Not even rounding may make a coarser level less sure.
        by_level = np.maximum.accumulate([answers.confidence, *sums[::-1]])[::-1].T.clip(max=1)
        depth = np.where(answers.is_novel, 0, (by_level >= trust.ambiguous_below).sum(axis=1))
        return answers._replace(by_level=by_level, depth=depth)

    def columns(self, answers: Answers) -> dict[str, Array | None]:
        assert answers.by_level is not None
        assert answers.depth is not None
        # With no level sure, the coarsest is the least likely to be wrong.
        labels = self._labels[np.maximum(answers.depth - 1, 0), answers.best]
        labels[answers.is_novel] = UNASSIGNED
        columns = super().columns(answers) | {"label": labels}
        columns["level"] = np.array([None, *self.levels], object)[answers.depth]
        for level, names, sums in zip(self.levels, self.names, answers.by_level.T, strict=True):
            columns |= {f"label_{level}": names[answers.best], f"confidence_{level}": sums}
        return columns

    def _even(self, winners: Array) -> Array:
        """A row that may be of a new class is likelier to be of a near relative than a far one.

        So each ancestor that has other leaves, and the root, spread equal parts of the doubt.
        """
        total, count = super()._even(winners), np.ones((len(winners), 1))
        for kin in self._kin(winners):
            sizes = kin.sum(axis=1, keepdims=True)
            total, count = total + kin * (sizes > 1) / sizes, count + (sizes > 1)
        return np.asarray(total / count)

    def _kin(self, codes: Array) -> list[Array]:
        """For each coarser level, rows by classes: whether the two are under one node."""
        return [nodes[codes, None] == nodes for nodes in self.nodes[:-1]]

    @cached_property
    def _labels(self) -> Array:
        return np.array([names.astype(object) for names in self.names])
