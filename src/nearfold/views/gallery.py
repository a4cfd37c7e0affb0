"""The same rows by each method that was compared."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd

from nearfold.catalogue import METHODS
from nearfold.runtime import Array
from nearfold.views.colorings import Coloring
from nearfold.views.points import Points

if TYPE_CHECKING:
    from nearfold.workflows import Comparison

_MOST_ROWS = 2_000


class Gallery(NamedTuple):
    """`maps` begin with the `best`. `scores` are each method's, in the column `measure`."""

    ids: Array
    coloring: Coloring | None
    maps: dict[str, Array]
    best: str
    measure: str
    scores: dict[str, float]

    @classmethod
    def of(cls, comparison: "Comparison", label: str | None = None) -> Self:
        table, labels, coloring = comparison.table, comparison.labels, None
        measure = next(name for name in ("accuracy", "r2", "neighbors_kept") if name in table)
        if labels is not None and measure == "accuracy":
            coloring = Coloring.by_class(label or "", pd.Series(labels))
        elif labels is not None:
            coloring = Coloring.by_number(label or "", labels)
        kept = Points.of(np.empty((len(comparison.ids), 0)), comparison.ids, coloring, _MOST_ROWS)
        order = sorted(comparison.maps, key=lambda method: method != comparison.best)
        maps = {method: comparison.maps[method][kept.rows] for method in order}
        scores = dict(zip(table["method"], table[measure], strict=True))
        return cls(kept.ids, kept.coloring, maps, comparison.best, measure, scores)


def title_of(method: str) -> str:
    name = METHODS[method].title
    return name[0].upper() + name[1:]
