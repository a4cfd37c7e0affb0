"""How a model did on rows that it had not seen."""

from typing import NamedTuple, Self

import numpy as np

from nearfold.labelling import ClassHead, LabelModel
from nearfold.runtime import Array
from nearfold.views.palette import legends_of

MOST_CLASSES = 50


class ErrorByK(NamedTuple):
    """`curves` has, for each way to vote, its `measure` at each of the `counts` of neighbours."""

    counts: list[int]
    curves: dict[str, Array]
    chosen: int | None
    measure: str

    @classmethod
    def of(cls, model: LabelModel) -> Self | None:
        """In the folds that gave the expected error, so that the chosen point is that figure."""
        if not (losses := model.losses_by_k()):
            return None
        errors, has_classes = np.array(list(losses.values())), model.head.codes is not None
        curve, measure = (errors, "Error") if has_classes else (np.sqrt(errors), "RMSE")
        return cls(list(losses), {"": curve}, model.chosen.k or 1, measure)


class Confusion(NamedTuple):
    """Rows by their true class and the label they got. `sizes` count labels not shown too."""

    counts: Array
    sizes: Array
    truths: list[str]
    labels: list[str]
    is_right: Array

    @classmethod
    def of(cls, truth: Array, given: Array, classes: Array, names: list[str]) -> Self:
        """Among the codes `classes`, whose names these are."""
        places = np.full(max(truth.max(), given.max(), classes.max()) + 1, width := len(classes))
        places[classes] = np.arange(width)
        table = np.zeros((width + 1, width + 1), int)
        np.add.at(table, (places[truth], places[given]), 1)
        return cls(table[:-1, :-1], table[:-1].sum(axis=1), names, names, np.eye(width, dtype=bool))

    @classmethod
    def held_out(cls, model: LabelModel) -> Self:
        """Of the largest classes, in the model's own folds."""
        head, held_out = model.head, model.held_out
        assert isinstance(head, ClassHead)
        assert held_out is not None
        legend = legends_of(head, model.answer_columns)[-1]
        classes = largest_classes(model, MOST_CLASSES)
        names = [legend.looks[place]["name"] for place in legend.places[classes]]
        return cls.of(head.answers[held_out.rows], held_out.decided.astype(np.intp), classes, names)

    def trimmed(self) -> Self:
        """Without the classes that no row has, and the labels that no row has or got."""
        rows = self.sizes > 0
        columns = rows | self.counts.any(axis=0)
        truths, labels = (np.array(self.truths, object)[x].tolist() for x in (rows, columns))
        cells = np.ix_(rows, columns)
        return type(self)(
            self.counts[cells], self.sizes[rows], truths, labels, self.is_right[cells]
        )

    @property
    def shares(self) -> Array:
        return np.asarray(self.counts / np.maximum(self.sizes, 1)[:, None])

    @property
    def tints(self) -> Array:
        """The root lets a few mistakes show; their sign gives them a colour of their own."""
        return np.asarray(np.sqrt(self.shares) * np.where(self.is_right, 1, -1))


def largest_classes(model: LabelModel, most: int) -> Array:
    """In the legend's order."""
    assert isinstance(model.head, ClassHead)
    largest = np.argsort(-model.head.sizes, kind="stable")[:most]
    places = legends_of(model.head, model.answer_columns)[-1].places
    return np.asarray(largest[np.argsort(places[largest])])
