"""Columns of cells to numbers, in the spellings that spreadsheets write."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearfold.errors import InputError, argument
from nearfold.runtime import Array

# A Series, or a file's cells in a pyarrow ChunkedArray: text, or the numbers of a workbook.
Column: TypeAlias = Any
MISSING = (
    *("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?"),
    # A spreadsheet's errors.
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"),
    *("#nv", "#wert!", "#zahl!", "#bezug!", "#valeur!", "#¡div/0!", "#¡valor!", "#n/d"),
)
_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_SPACES = " \u00a0\u202f'’"
_SIGNS = "$€£¥%"
_LIKE_A_NUMBER = re.compile(
    rf"[+\-−]?[$€£¥]?[.,]?\d[\d.,{_SPACES}]*(e[+-]?\d+|[{_SIGNS}])?|[+-]?inf", re.IGNORECASE
)
# 1,234 is a little over one in some countries and over a thousand in others.
_EITHER_WAY = rf"^[\s{_SIGNS}+\-−]*[1-9]\d{{0,2}}[.,]\d{{3}}[{_SPACES}\s{_SIGNS}]*$"
_CELLS_ASKED = 200_000


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return _LIKE_A_NUMBER.fullmatch(cell.strip()) is not None


@dataclass(frozen=True)
class Notation:
    """How a source writes its numbers, and how it counts its rows."""

    # None where nothing in the source shows whether a comma marks decimals or thousands.
    decimal: str | None = "."
    # Each row's number as a spreadsheet shows it. None where rows simply count from 1.
    rows: Array | None = None
    # Whether the file has these rows as its columns.
    is_transposed: bool = False

    def place(self, source: str, row: int, name: str) -> str:
        """Where a cell is, for a message."""
        number = row + 1 if self.rows is None else self.rows[row]
        if self.is_transposed:
            return f"{source}, row {name!r}, column {number}"
        return f"{source}, row {number}, column {name!r}"

    def take(self, rows: Array) -> "Notation":
        return replace(self, rows=np.asarray(rows) + 1 if self.rows is None else self.rows[rows])


def joined(columns: Sequence[Column]) -> Column:
    """A file's columns end to end, uncopied, so that one call serves thousands of them."""
    kind = columns[0].type if columns else pa.string()
    return pa.chunked_array([part for column in columns for part in column.chunks], kind)


def decimal_mark(columns: Sequence[Column]) -> str | None:
    """The mark shown by most of the cells that can be read one way only, if there are any."""
    cells = joined(columns)
    counts = {}
    for mark, other in (".,", ",."):
        marked = cells.filter(pc.match_substring(cells, mark))[:_CELLS_ASKED]
        pattern = (
            rf"^[\s{_SIGNS}+\-−]*[\d{other}{_SPACES}]*[{mark}]\d+([eE][+-]?\d+)?"
            rf"[{_SPACES}\s{_SIGNS}]*$"
        )
        numbers = marked.filter(pc.match_substring_regex(marked, pattern))
        counts[mark] = len(
            numbers.filter(pc.invert(pc.match_substring_regex(numbers, _EITHER_WAY)))
        )
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def parse_numbers(column: Column, decimal: str | None) -> tuple[Array, Array]:
    """The column as float64, NaN where missing or not a number; and the rows of the latter."""
    no_rows = np.empty(0, dtype=np.intp)
    if isinstance(column, pd.Series):
        if column.dtype.kind in "biuf":
            return column.to_numpy(dtype=np.float64, na_value=np.nan), no_rows
        column = pa.chunked_array([column.astype("string").fillna("").tolist()], pa.string())
    elif column.type == pa.float64():
        return column.to_numpy(), no_rows
    # Most columns hold nothing but plain numbers, and need only the parser.
    with suppress(pa.ArrowInvalid):
        return _with_point(column, decimal).cast(pa.float64()).to_numpy(), no_rows

    column, sign = _without_sign(column)
    cells = _respell(column, decimal)
    is_number = pc.match_substring_regex(cells, _PLAIN)
    is_known = pc.or_(is_number, pc.is_in(cells, pa.array(MISSING)))
    numbers = pc.if_else(is_number, cells, "nan").cast(pa.float64())
    return numbers.to_numpy() / (100 if sign == "%" else 1), np.flatnonzero(~is_known.to_numpy())


def _without_sign(cells: Column) -> tuple[Column, str]:
    """The cells less the currency or percent sign that all their numbers have, and that sign."""
    for sign in _SIGNS:
        is_signed = pc.match_substring(cells, sign)
        if pc.any(is_signed).as_py():
            is_bare = pc.match_substring_regex(cells.filter(pc.invert(is_signed)), r"\d")
            if not pc.any(is_bare).as_py():
                pattern = rf"^(\s*[+\-−]?)[{sign}]|[{sign}]\s*$"
                return pc.replace_substring_regex(cells, pattern, r"\1", max_replacements=1), sign
    return cells, ""


def _respell(cells: Column, decimal: str | None) -> Column:
    """The cells in lower case, with a decimal point and no thousands separator."""
    cells = pc.replace_substring(pc.ascii_lower(pc.utf8_trim_whitespace(cells)), "−", "-")
    separator = "[" + _SPACES + {".": ",", ",": ".", None: ""}[decimal] + "]"
    grouped = rf"^[+-]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{decimal or '.'}]\d*)?$"
    is_grouped = pc.match_substring_regex(cells, grouped)
    if pc.any(is_grouped).as_py():
        cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, separator, ""), cells)
    for word, digit in (("true", "1"), ("false", "0")):
        cells = pc.if_else(pc.equal(cells, word), digit, cells)
    return _with_point(cells, decimal)


def _with_point(cells: Column, decimal: str | None) -> Column:
    if decimal != ",":
        return cells
    # Among decimal commas a point is something else, and must not pass for a decimal mark.
    return pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")


def require_numbers(
    column: Column, name: str, source: str, notation: Notation, remedy: str
) -> Array:
    """The column as float64, or an error that points at its first cell of text or infinity."""
    numbers, text_rows = parse_numbers(column, notation.decimal)
    if len(text_rows):
        row = int(text_rows[0])
        cell = str(column.iloc[row] if isinstance(column, pd.Series) else column[row])
        place = notation.place(source, row, name)
        if notation.decimal is None and re.match(_EITHER_WAY, cell):
            raise InputError(
                f"{place}: nothing shows whether the comma in {cell!r} marks decimals or "
                f"thousands. Give {argument('decimal', ',')} for the first or "
                f"{argument('decimal', '.')} for the second."
            )
        raise InputError(f"{place}: {cell[:60]!r} is not a number. {remedy}")
    if (is_infinite := np.isinf(numbers)).any():
        raise infinite_value(notation.place(source, int(is_infinite.argmax()), name))
    return numbers


def infinite_value(place: str) -> InputError:
    """The error for an infinity, which has no distance to anything."""
    return InputError(f"{place}: the value is infinite. Correct it, or leave it empty.")
