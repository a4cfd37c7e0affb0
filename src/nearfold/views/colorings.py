"""A column as colours for its rows."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from nearfold.labelling import class_codes
from nearfold.runtime import Array
from nearfold.tables import Table, parse_numbers
from nearfold.views.palette import COLORS, SCALE, Look, looks_of
from nearfold.views.words import short

_MOST_CLASSES = 200


class Coloring(NamedTuple):
    """`values` are places among `looks`, or -1 for none; or numbers on a `scale`, or NaN."""

    name: str
    values: Array
    looks: list[Look] | None = None
    # The numbers at the two ends of the scale.
    ends: tuple[float, float] = (0, 0)
    scale: tuple[str, ...] = SCALE

    @classmethod
    def of(cls, name: str, column: pd.Series, decimal: str | None = None) -> Self:
        """By number if the column holds measurements, and not a few codes for classes."""
        if not isinstance(column.dtype, pd.CategoricalDtype):
            numbers, text_rows = parse_numbers(column, decimal)
            distinct = np.unique(numbers[np.isfinite(numbers)])
            if (len(distinct) > len(COLORS) or np.any(distinct % 1)) and not len(text_rows):
                return cls.by_number(name, numbers)
        return cls.by_class(name, column)

    @classmethod
    def of_table(cls, table: Table, label: str | None) -> Self | None:
        return None if label is None else cls.of(label, table.column(label), table.notation.decimal)

    @classmethod
    def by_class(cls, name: str, column: pd.Series) -> Self:
        """Rows with no class, or with one of very many rare ones, get no look."""
        codes, classes = class_codes(column)
        sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
        kept = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
        places = np.full(len(classes) + 1, -1)
        looks, places[kept] = looks_of(classes[kept])
        return cls(short(name), places[codes], looks)

    @classmethod
    def by_number(cls, name: str, numbers: Array) -> Self:
        numbers = np.where(np.isfinite(numbers), numbers, np.nan)
        low, high = np.nan_to_num([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
        return cls(short(name), numbers, ends=(low, high))

    def take(self, rows: Array | slice) -> Self:
        return self._replace(values=self.values[rows])
