"""Columns as a file or a DataFrame holds them, before each is given its role."""

from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearfold.runtime import Array
from nearfold.tables.names import tidy
from nearfold.tables.numbers import Column, Notation


@dataclass(frozen=True)
class Sheet:
    """Named columns of equal length."""

    source: str
    # Without a header, these are the columns' numbers from 1.
    names: list[str]
    columns: list[Column]
    has_header: bool
    # Row names that the source keeps apart from its columns.
    index: Array | None = None
    notation: Notation = field(default_factory=Notation)
    notes: tuple[str, ...] = ()
    # A second name for each column.
    aliases: list[str] | None = None
    # How many of the source's rows come before these.
    start: int = 0

    @property
    def n_rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def called(self, at: int) -> str:
        """A column, for a message."""
        name = repr(self.names[at]) if self.has_header and self.names[at] else str(at + 1)
        return f"{'row' if self.notation.is_transposed else 'column'} {name}"

    def cell(self, at: int, row: int) -> str:
        column = self.columns[at]
        return str(column.array[row] if isinstance(column, pd.Series) else column[row]).strip()

    def series(self, at: int) -> pd.Series:
        """A column to be kept as it is. Of a file's cells, only an empty one is missing."""
        column = self.columns[at]
        if isinstance(column, pd.Series):
            return column.reset_index(drop=True)
        cells = pc.utf8_trim_whitespace(column)
        cells = pc.if_else(pc.equal(cells, ""), pa.scalar(None, pa.string()), cells)
        return pd.Series(cells.to_numpy(), dtype=object)

    def labels(self, at: int) -> pd.Series:
        """Like `series`, but cells of a file that look the same on a screen are the same."""
        if isinstance(self.columns[at], pd.Series):
            return self.series(at)
        cells = self.columns[at]
        distinct = pc.unique(cells)
        same = [
            normalize("NFC", cell.strip()).replace("\u00a0", " ") for cell in distinct.to_pylist()
        ]
        labels = np.array([cell or None for cell in same], dtype=object)
        return pd.Series(labels[pc.index_in(cells, distinct).to_numpy()], dtype=object)


def sheet_of_frame(frame: pd.DataFrame, source: str, start: int = 0) -> Sheet:
    """A DataFrame's columns. The numbering that pandas supplies does not count as names."""
    has_header = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    rows = pd.RangeIndex(start, start + len(frame))
    has_index = frame.index.name is not None or not frame.index.equals(rows)
    return Sheet(
        source,
        names=[tidy(name) for name in frame.columns] if has_header else numbered(frame.shape[1]),
        columns=[_flat(column) for _, column in frame.items()],
        has_header=has_header,
        index=frame.index.to_numpy() if has_index else None,
        notation=Notation(rows=np.asarray(rows) + 1 if start else None),
        start=start,
    )


def _flat(column: pd.Series) -> pd.Series:
    """Lists and records, as Parquet can hold, count as text."""
    if column.dtype == object and isinstance(
        next(iter(column.dropna()), None), list | dict | np.ndarray
    ):
        return column.map(str, na_action="ignore")
    return column


def numbered(width: int) -> list[str]:
    """Names for columns that have none."""
    return [str(number) for number in range(1, width + 1)]
