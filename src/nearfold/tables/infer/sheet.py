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
from nearfold.tables.numbers import Column, Notation, looks_numeric, parse_numbers

_THING = "sample|patient|subject|participant|specimen|customer|user|record|case|item|cell|obs"
_ID_NAME = re.compile(rf"(?i:(.*[ _.-]|{_THING})?id|id[ _.][a-z]{{2}}.*)|.*[a-z](Id|ID)")
_THING_NAME = re.compile(rf"(?i:({_THING})[ _.]?(number|num|code|name|#)?|name|code)")
# What pandas, and R's readr, call a column that had no name.
_NO_NAME = re.compile(r"(Unnamed: \d+(\.\d+)?|\.\.\.\d+)?")
_NUMBER_NAME = re.compile(
    r"(?i:(.*[ _.])?(index|idx|no\.?|nr\.?)|row([ _.]?(num(ber)?|names?))?|#|编号|序号)"
)
_MEASUREMENT = re.compile(
    r"[$€£¥(<>~=+\-− ]*[\d.,]+(e[+-]?\d+)?(\s?[%$€£)-]|\s\D{1,4}|[cmk]?[mg])?"
)
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?|\d\d?:\d\d.*")
# Up to this many, even categories of one row each are taken for categories.
_FEW_CATEGORIES = 20
_CELLS_ASKED = 1000
# In fewer rows than these, a real feature could run 1, 2, 3 by chance: in order, or in any order.
_COUNTER_ROWS, _SHUFFLED_COUNTER_ROWS = 5, 20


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
        # Lists and records, as Parquet can hold, count as text.
        first = next((c for c in column if c is not None), None) if column.dtype == object else None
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
        same = [unicodedata.normalize("NFC", cell.strip()) for cell in distinct.to_pylist()]
        labels = np.array([cell.replace("\u00a0", " ") or None for cell in same], dtype=object)
        return pd.Series(labels[pc.index_in(cells, distinct).to_numpy()], dtype=object)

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
    return "" if cell is None else str(cell).strip()


def _is_unnamed(sheet: Sheet, at: int) -> bool:
    return _NO_NAME.fullmatch(sheet.names[at]) is not None


def is_called_id(sheet: Sheet, at: int) -> bool:
    """Names such as "index" or "no" may also be a feature's, so their cells must agree."""
    if _NUMBER_NAME.fullmatch(sheet.names[at]):
        cells = sheet.series(at)
        return bool(cells.is_unique) and all(str(cell).isdecimal() for cell in cells)
    if at == 0 and _THING_NAME.fullmatch(sheet.names[at]):
        cells = sheet.series(at)
        return bool(cells.is_unique) and not _mostly(_FRACTION, cells)
    return _ID_NAME.fullmatch(sheet.names[at]) is not None


def is_padding(sheet: Sheet, at: int) -> bool:
    """Whether this is an empty column that a spreadsheet or a final delimiter left behind."""
    is_edge = not sheet.is_typed and not sheet.has_header and at in (0, len(sheet.names) - 1)
    return (is_edge or _is_unnamed(sheet, at)) and bool(sheet.series(at).isna().all())


def is_text(sheet: Sheet, at: int) -> bool:
    """Whether a column has words and no numbers."""
    # One cell rules out nearly every column of a wide table.
    if looks_numeric(sheet.cell(at, 0)):
        return False
    column = sheet.column(at)
    distinct = pd.Series(column.unique()) if sheet.is_typed else pa.chunked_array([column.unique()])
    numbers, text_rows = parse_numbers(distinct, sheet.notation.decimal)
    return len(text_rows) > 0 and bool(np.isnan(numbers).all())


def is_categorical(sheet: Sheet, at: int) -> bool:
    """Whether a column is declared so, or has words alone. One number makes the words strays."""
    if sheet.is_typed and isinstance(sheet.column(at).dtype, pd.CategoricalDtype):
        return True
    return is_text(sheet, at) and not _mostly(_MEASUREMENT, sheet.series(at))


def why_not_categories(sheet: Sheet, at: int) -> str | None:
    """What a column of text is, if its values say nothing about which rows are alike."""
    column = sheet.series(at)
    cells = column.dropna().astype(str)
    if column.dtype.kind in "mM" or _mostly(_DATE, cells):
        return "holds dates or times"
    n_distinct = cells.nunique()
    if n_distinct == 1:
        return "holds one text throughout"
    if (
        n_distinct > max(_FEW_CATEGORIES, len(cells) / 2)
        or n_distinct == sheet.n_rows >= _COUNTER_ROWS
    ):
        return "holds text that differs in most rows"
    return None


def could_be_ids(sheet: Sheet, at: int) -> bool:
    """Whether a column holds whole numbers that never repeat."""
    numbers, _ = sheet.numbers(at)
    is_long = len(numbers) >= _COUNTER_ROWS and bool(np.isfinite(numbers).all())
    return is_long and not (numbers % 1).any() and len(pd.unique(numbers)) == len(numbers)


def _mostly(pattern: re.Pattern[str], cells: pd.Series) -> bool:
    asked = Counter(cells.dropna().iloc[:_CELLS_ASKED].tolist())
    return 2 * sum(n for cell, n in asked.items() if pattern.fullmatch(str(cell))) > asked.total()


def has_text(sheet: Sheet, at: int) -> bool:
    return len(sheet.numbers(at)[1]) > 0


def only_text_column(sheet: Sheet, free: list[int]) -> int | None:
    """The one column that could hold labels, where no header says which does."""
    text = [at for at in free if is_text(sheet, at)]
    if text and text[0] == free[0] and _holds_names(sheet, text[0]):
        del text[0]
    return text[0] if len(text) == 1 else None


def find_identifiers(sheet: Sheet, free: list[int], doubtful: set[int]) -> dict[int, str]:
    """The doubtful columns that identify rows, each with the reason, the best ids first."""
    if not doubtful:
        return {}
    reasons = {at: "is named as an id" for at in free if is_called_id(sheet, at)}
    rest = [at for at in free if at not in reasons]
    unnamed = []
    while rest and _is_unnamed(sheet, rest[0]):
        unnamed.append(rest.pop(0))
    if len(rest) > 1 and (_holds_names(sheet, rest[0]) or _holds_codes(sheet, rest[0])):
        reasons[rest.pop(0)] = "names each row"
    reasons |= dict.fromkeys(unnamed, "has no name")
    # A frame has its index for counting, so its columns of numbers are taken at their word.
    asked = [] if sheet.is_typed else rest
    counters = [at for at in asked if _counts_rows(sheet, at, is_first=at == rest[0])]
    if len(counters) < len(rest):
        reasons |= dict.fromkeys(counters, "counts the rows")
    if sheet.n_rows >= _COUNTER_ROWS and len(rest) > 1:
        # Elsewhere than first, a name is told from a remark by having no spaces.
        words = [at for at in rest if at in doubtful and " " not in sheet.cell(at, 0)]
        named = [at for at in words if _holds_names(sheet, at)]
        reasons |= dict.fromkeys(named, "names each row")
    return {at: reason for at, reason in reasons.items() if at in doubtful}


def _holds_names(sheet: Sheet, at: int) -> bool:
    """Whether each row has text of its own, other than a measurement such as 5 cm or 12%."""
    if not is_text(sheet, at):
        return False
    cells = sheet.series(at)
    return bool(cells.is_unique) and not _mostly(_MEASUREMENT, cells)


def _holds_codes(sheet: Sheet, at: int) -> bool:
    """Whether each row has digits of its own, padded with zeros as no measurement is."""
    if not sheet.cell(at, 0).isdecimal():
        return False
    cells = sheet.series(at)
    asked = [str(cell) for cell in cells[:_CELLS_ASKED]]
    is_padded = any(re.match(r"0\d", cell) for cell in asked)
    return is_padded and all(map(str.isdecimal, asked)) and bool(cells.is_unique)


def _counts_rows(sheet: Sheet, at: int, *, is_first: bool) -> bool:
    """Whether a column runs up by one from 0 or 1 or, if it comes first, from anywhere."""
    if (n_rows := sheet.n_rows) < _COUNTER_ROWS:
        return False
    last = sheet.cell(at, -1).removesuffix(".0").lstrip("0")
    if not is_first and last not in (str(n_rows - 1), str(n_rows)):
        return False
    numbers, _ = sheet.numbers(at)
    if is_first and n_rows >= _SHUFFLED_COUNTER_ROWS:
        numbers = np.sort(numbers)
    return bool(
        np.isfinite(numbers).all() and numbers[0] % 1 == 0 and (np.diff(numbers) == 1).all()
    )
