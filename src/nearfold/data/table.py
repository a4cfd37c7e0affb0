"""The one table type that readers, writers and the pipeline share."""

from dataclasses import dataclass, field

import pandas as pd

from nearfold.data.names import find_column, no_such_column
from nearfold.data.numbers import Notation, require_numbers
from nearfold.errors import InputError
from nearfold.runtime.arrays import Array, Matrix


@dataclass(frozen=True)
class Table:
    """Rows of numbers, with their names and whatever else is known of each row."""

    # What messages call it: the file's name, or words such as "the query".
    source: str
    # Rows by features, float32 or float64, dense or CSR. NaN is a missing value.
    values: Matrix
    # None where the input does not name its features.
    feature_names: tuple[str, ...] | None
    # Each row's name or, failing names, its number from 1.
    ids: Array
    # Columns that are not features, such as labels. Those read from text files stay as typed.
    annotations: pd.DataFrame
    # Whether the format says that these are cells by genes.
    holds_cells: bool = False
    # What the reader decided that the user did not ask for, as sentences for the summary.
    notes: tuple[str, ...] = ()
    notation: Notation = field(default_factory=Notation)

    def column(self, name: str) -> pd.Series:
        """An annotation, found ignoring case and surrounding spaces."""
        names = [str(other) for other in self.annotations.columns]
        at = find_column(name, names, self.source)
        if at is not None:
            return self.annotations.iloc[:, at]
        if self.holds_cells:
            raise no_such_column(name, names, self.source)
        if self.feature_names is None:
            raise InputError(
                f"{self.source} has no column {name!r}: its columns have no names. "
                "Add a header, or give the column's number, counting from 1."
            )
        raise no_such_column(name, [*self.feature_names, *names], self.source)

    def numbers(self, name: str) -> Array:
        """An annotation as float64, with NaN where it is missing."""
        remedy = "Correct the cell or, if the column holds classes, use --label."
        return require_numbers(self.column(name), name, self.source, self.notation, remedy)
