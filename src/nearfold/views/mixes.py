"""Several samples side by side: what is kept of each, and their shares of the classes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from nearfold.labelling import UNASSIGNED, ClassHead, Labelled, LabelModel, Part
from nearfold.runtime import Array
from nearfold.views.palette import COLORS, GREY, INK, Legend, Look, legends_of, main_legend
from nearfold.views.words import short

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


class Mix(NamedTuple):
    """One sample. `values` count its rows that are not novel by class, or are `QUANTILES`."""

    name: str
    statuses: Array
    values: Array

    @classmethod
    def of(cls, name: str, labelled: Labelled, parts: Iterable[Part]) -> Self:
        if (tally := labelled.tally).labels is not None:
            return cls(name, tally.statuses, tally.labels.labels)
        predictions = np.concatenate([part.answers.best for part in parts])
        return cls(name, tally.statuses, np.quantile(predictions, QUANTILES))


class Mixes(NamedTuple):
    """`statuses` and `values` have a row for each of the `names`. Numbers have no `legends`."""

    names: list[str]
    statuses: Array
    values: Array
    column: str
    legends: list[Legend]

    @classmethod
    def of(cls, model: LabelModel, each: Sequence[Mix]) -> Self:
        names, statuses, values = zip(*each, strict=True)
        head, columns = model.head, model.answer_columns
        legends = legends_of(head, columns) if isinstance(head, ClassHead) else []
        return cls(
            list(map(short, names)), np.array(statuses), np.array(values), columns[-1], legends
        )

    @property
    def sizes(self) -> Array:
        return np.asarray(self.statuses.sum(axis=1))

    def shares(self, legend: Legend, most: int) -> tuple[list[Look], Array]:
        """The `most` commonest classes found, any others, and the novel rows; by sample."""
        counts = np.array([np.bincount(legend.places, each) for each in self.values])
        means = (counts / self.sizes[:, None]).mean(axis=0)
        kept = np.sort(np.argsort(-means, kind="stable")[: min(most, np.count_nonzero(means))])
        looks, columns = [legend.looks[at] for at in kept], list(counts[:, kept].T)
        for name, color, rest in (
            ("other classes", GREY, np.delete(counts, kept, axis=1).sum(axis=1)),
            (UNASSIGNED, INK, self.statuses[:, -1]),
        ):
            if rest.any():
                looks.append({"name": name, "color": color, "symbol": "square"})
                columns.append(rest)
        return looks, np.column_stack(columns) / self.sizes[:, None]

    def stacks(self) -> tuple[str, list[Look], Array]:
        """The level that colours can tell apart, and its `shares`."""
        legend = main_legend(self.legends)
        return legend.name, *self.shares(legend, len(COLORS))
