"""The one table type that readers, writers and the pipeline share."""

from dataclasses import dataclass

import pandas as pd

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
    # Each row's name as text or, failing names, its number from 1.
    ids: Array
    # Columns that are not features, such as labels. Those read from text files stay as typed.
    annotations: pd.DataFrame
    # Whether the format says that these are cells by genes.
    holds_cells: bool = False
