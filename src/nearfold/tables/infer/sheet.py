"""Columns as a file or a frame holds them, and what a column is, judged by its name and cells."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearfold.runtime import Array
from nearfold.tables.names import tidy
from nearfold.tables.numbers import MISSING, Column, Notation, looks_numeric, parse_numbers

# What pandas, and R's readr, call a column that had no name.
_NO_NAME = re.compile(r"(Unnamed: \d+(\.\d+)?|\.\.\.\d+)?")
_MEASUREMENT = re.compile(
    r"[$€£¥(<>~=+\-− ]*[.,]?\d([\d.,]*\d)?(e[+-]?\d+)?(\s?[%$€£)-]|\s\D{1,4}|[cmk]?[mg])?"
)
# A unit only ever follows its number.
_NAME = re.compile(r"^[^\W\d]|[^\W\d]\d")
_BAND = re.compile(r"(?P<between>[\d.]+ ?(-|–|to) ?[\d.]+)|[<>≤≥]=? ?[\d.]+|[\d.]+ ?\+")
# In a wider table, a column with any number in it is taken for measurements.
_WIDEST_WITH_NAMES = 1_000
# Up to this many, even categories of one row each are taken for categories.
_FEW_CATEGORIES = 20
# In fewer rows than this, categories may all differ by chance.
_FEW_ROWS = 5
_CELLS_ASKED = 1000


@dataclass(frozen=True)
class Sheet:
    """Named columns of equal length, before each is given its role."""

    source: str
    # Without a header, these are the columns' numbers.
    names: list[str]
    # A file's cells. A source that has types has a `frame` in their place.
    cells: list[Column]
    has_header: bool
    frame: Any = None
    # The source's own index, and the ids that it gives unless it merely counts the rows.
    index: pd.Index | None = None
    row_names: Array | None = None
    notation: Notation = field(default_factory=Notation)
    notes: tuple[str, ...] = ()
    # A second name for each column.
    aliases: list[str] | None = None
    # How many of the source's rows come before these, and whether any come after.
    start: int = 0
    is_last: bool = True
    # False while a later row may yet show another decimal mark.
    is_mark_shown: bool = True
    # The columns that further rows of the header call "categories", or "no feature".
    declared: dict[str, str] = field(default_factory=dict)
    # `Table.skipped`.
    skipped: tuple[str, ...] = ()

    @property
    def is_typed(self) -> bool:
        return self.frame is not None

    @property
    def n_rows(self) -> int:
        return len(self.frame if self.is_typed else self.cells[0])

    def called(self, at: int) -> str:
        """A column, for a message."""
        name = repr(self.names[at]) if self.has_header and self.names[at] else self.names[at]
        return f"{'row' if self.notation.is_transposed else 'column'} {name or at + 1}"

    def column(self, at: int) -> Column:
        if not self.is_typed:
            return self.cells[at]
        column = self.frame.iloc[:, at]
        # Records, and lists of anything but numbers, count as text.
        filled = (c for c in column if c is not None and not isinstance(c, float))
        first = next(filled, None) if column.dtype == object else None
        is_nested = isinstance(first, list | dict | set | np.ndarray)
        return column.map(str, na_action="ignore") if is_nested else column

    def numbers(self, at: int) -> tuple[Array, Array]:
        """A column as numbers, and the rows that hold text instead."""
        return parse_numbers(self.column(at), self.notation.decimal)

    def cell(self, at: int, row: int) -> str:
        cell = self.frame.iat[row, at] if self.is_typed else self.cells[at][row].as_py()
        return as_typed(cell)

    def text(self, at: int) -> Column:
        """A column as text, with "" for what is missing."""
        column = self.column(at)
        if self.is_typed:
            cells = column.to_numpy(object, na_value=None)
        elif column.type == pa.string():
            return column
        else:
            cells = column.to_pylist()
        return pa.chunked_array([list(map(as_typed, cells))], pa.string())

    def series(self, at: int) -> pd.Series:
        """A column to be kept as it is. Of a file's cells, only an empty one is missing."""
        if self.is_typed:
            return self.column(at).reset_index(drop=True)
        cells = pc.utf8_trim_whitespace(self.text(at))
        cells = pc.if_else(pc.equal(cells, ""), pa.scalar(None, pa.string()), cells)
        return pd.Series(cells.to_numpy(), dtype=object)

    def labels(self, at: int) -> pd.Series:
        """Like `series`, but cells of a file that look the same on a screen are the same."""
        if self.is_typed:
            return self.series(at)
        distinct = pc.unique(cells := self.text(at))
        same = [unicodedata.normalize("NFC", as_typed(cell)) for cell in distinct.to_pylist()]
        labels = np.array([cell.replace("\u00a0", " ") or None for cell in same], dtype=object)
        return pd.Series(labels[pc.index_in(cells, distinct).to_numpy()], dtype=object)

    def part(self, columns: list[int]) -> pd.DataFrame:
        """These columns as they are, with nothing converted."""
        names = [self.names[at] or str(at + 1) for at in columns]
        if self.is_typed:
            return pd.DataFrame(self.frame.iloc[:, columns]).set_axis(names, axis=1)
        cells = pa.table([self.cells[at] for at in columns], names)
        return pd.DataFrame(cells.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False))

    def with_row_names(self) -> "Sheet":
        """The same, with a frame's row names as its first column, as a text file has them."""
        if self.row_names is None:
            return self
        frame = pd.concat([pd.Series(self.row_names), self.frame.reset_index(drop=True)], axis=1)
        name = "" if self.frame.index.name is None else tidy(self.frame.index.name)
        return replace(self, names=[name, *self.names], frame=frame, row_names=None)


def as_typed(cell: Any) -> str:
    """A cell as text. Spreadsheets keep 7 as 7.0, as pandas does where a value is missing."""
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 1e16:
        return str(int(cell))
    # Fixed-width exports pad with NUL, at which pandas stops comparing texts.
    return "" if cell is None else str(cell).strip().rstrip("\0")


def is_unnamed(sheet: Sheet, at: int) -> bool:
    return _NO_NAME.fullmatch(sheet.names[at]) is not None


def is_padding(sheet: Sheet, at: int) -> bool:
    """Whether this is an empty column that a spreadsheet or a final delimiter left behind."""
    is_edge = not sheet.is_typed and not sheet.has_header and at in (0, len(sheet.names) - 1)
    return (is_edge or is_unnamed(sheet, at)) and bool(sheet.series(at).isna().all())


def is_empty(sheet: Sheet, at: int) -> bool:
    if sheet.cell(at, 0).lower() not in MISSING:
        return False
    numbers, text_rows = sheet.numbers(at)
    return not len(text_rows) and bool(np.isnan(numbers).all())


def is_text(sheet: Sheet, at: int) -> bool:
    """Whether a column has words and no numbers."""
    # One cell rules out nearly every column of a wide table. With two points, it may be a date.
    if looks_numeric(first := sheet.cell(at, 0)) and first.count(".") < 2:
        return False
    column = sheet.column(at)
    distinct = pd.Series(column.unique()) if sheet.is_typed else pa.chunked_array([column.unique()])
    numbers, text_rows = parse_numbers(distinct, sheet.notation.decimal)
    return len(text_rows) > 0 and bool(np.isnan(numbers).all())


def is_declared_categorical(sheet: Sheet, at: int) -> bool:
    if sheet.is_typed:
        return isinstance(sheet.column(at).dtype, pd.CategoricalDtype)
    return sheet.declared.get(sheet.names[at]) == "categories"


def reads_as_measurements(cells: pd.Series) -> bool:
    """As 5 cm does. In "1 Yes" and "2 No" each number has a word of its own, so is a code."""
    if not mostly(_MEASUREMENT, cells):
        return False
    distinct = set(map(str, asked := cells.dropna().iloc[:_CELLS_ASKED]))
    words = {re.sub(r"[\W\d]", "", text) for text in distinct} - {""}
    return not 1 < len(words) == len(distinct) <= len(asked) / 2


def names_categories(sheet: Sheet, at: int) -> bool:
    """Whether, for all its numbers, most of a column's values are names, or bands such as 20-40.

    Measurements have a few words among many numbers, or one unit beside each.
    """
    if len(sheet.names) > _WIDEST_WITH_NAMES:
        return False
    numbers, text_rows = sheet.numbers(at)
    if 3 * len(text_rows) <= np.sum(~np.isnan(numbers)) or why_not_categories(sheet, at):
        return False
    texts = {str(cell).strip() for cell in sheet.series(at).iloc[text_rows]}
    n_distinct = len(texts) + pd.Series(numbers).nunique()
    names = [re.sub(r"[\W\d]", "", text).casefold() for text in texts if _NAME.search(text)]
    bands = list(filter(None, map(_BAND.fullmatch, texts)))
    are_bands = n_distinct <= _FEW_CATEGORIES and any(band["between"] for band in bands)
    count = len(names) * (len(set(names)) > 2) + len(bands) * are_bands
    return bool(2 * count > n_distinct)


def why_not_categories(sheet: Sheet, at: int) -> str | None:
    """What a column of text is, if its values say nothing about which rows are alike."""
    cells = sheet.series(at).dropna().astype(str)
    n_distinct = cells.nunique()
    if n_distinct == 1:
        return "holds one text throughout"
    if n_distinct > max(_FEW_CATEGORIES, len(cells) / 2) or n_distinct == sheet.n_rows >= _FEW_ROWS:
        return "holds text that differs in most rows"
    return None


def mostly(pattern: re.Pattern[str], cells: pd.Series) -> bool:
    asked = Counter(cells.dropna().iloc[:_CELLS_ASKED].tolist())
    return (
        2 * sum(n for cell, n in asked.items() if pattern.fullmatch(str(cell)[:99])) > asked.total()
    )


def has_text(sheet: Sheet, at: int) -> bool:
    return len(sheet.numbers(at)[1]) > 0
