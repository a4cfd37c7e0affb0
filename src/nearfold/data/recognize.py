"""What a column is, judged from its name and its cells: an id, a counter, text or padding."""

import re

import numpy as np
import pandas as pd

from nearfold.data.numbers import parse_numbers
from nearfold.data.sheet import Sheet

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z](Id|ID)")
_NO_NAME = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
_MEASUREMENT = re.compile(r"[$€£¥(+-]*[\d.,]+([%$€)]|\s\D{1,4})?")
# In fewer rows than these, a real feature could run 1, 2, 3 by chance: in order, or in any order.
_COUNTER_ROWS, _SHUFFLED_COUNTER_ROWS = 5, 20


def _is_unnamed(sheet: Sheet, at: int) -> bool:
    return _NO_NAME.fullmatch(sheet.names[at]) is not None


def is_called_id(sheet: Sheet, at: int) -> bool:
    return _ID_NAME.fullmatch(sheet.names[at]) is not None


def is_padding(sheet: Sheet, at: int) -> bool:
    """Whether this is an empty column that a spreadsheet or a final delimiter left behind."""
    is_last = (
        not sheet.has_header and at == len(sheet.names) - 1 and sheet.notation.rows is not None
    )
    return (is_last or _is_unnamed(sheet, at)) and bool(sheet.series(at).isna().all())


def is_text(sheet: Sheet, at: int) -> bool:
    """Whether a column has words and no numbers."""
    numbers, text_rows = parse_numbers(sheet.columns[at], sheet.notation.decimal)
    return len(text_rows) > 0 and bool(np.isnan(numbers).all())


def has_text(sheet: Sheet, at: int) -> bool:
    return len(parse_numbers(sheet.columns[at], sheet.notation.decimal)[1]) > 0


def only_text_column(sheet: Sheet, free: list[int]) -> int | None:
    """The one column that could hold labels, where no header says which does."""
    text = [at for at in free if is_text(sheet, at)]
    if text and text[0] == free[0] and _holds_names(sheet, text[0]):
        del text[0]
    return text[0] if len(text) == 1 else None


def find_identifiers(sheet: Sheet, free: list[int], doubtful: set[int]) -> dict[int, str]:
    """The doubtful columns that identify rows, each with the reason, the best ids first."""
    reasons = {at: "is named as an id" for at in free if is_called_id(sheet, at)}
    rest = [at for at in free if at not in reasons]
    unnamed = []
    while rest and _is_unnamed(sheet, rest[0]):
        unnamed.append(rest.pop(0))
    if len(rest) > 1 and _holds_names(sheet, rest[0]):
        reasons[rest.pop(0)] = "names each row"
    reasons |= dict.fromkeys(unnamed, "has no name")
    counters = [at for at in rest if _counts_rows(sheet, at, is_first=at == rest[0])]
    if len(counters) < len(rest):
        reasons |= dict.fromkeys(counters, "counts the rows")
    return {at: reason for at, reason in reasons.items() if at in doubtful}


def _holds_names(sheet: Sheet, at: int) -> bool:
    """Whether each row has text of its own, other than a measurement such as 5 cm or 12%."""
    if not is_text(sheet, at):
        return False
    cells = sheet.series(at)
    return bool(cells.is_unique) and not all(_MEASUREMENT.fullmatch(str(cell)) for cell in cells)


def _counts_rows(sheet: Sheet, at: int, *, is_first: bool) -> bool:
    """Whether a column runs up by one from 0 or 1 or, if it comes first, from anywhere."""
    column = sheet.columns[at]
    n_rows = len(column)
    if n_rows < _COUNTER_ROWS:
        return False
    if not is_first:
        # One cell rules out nearly every column of a wide table.
        last = column.array[-1] if isinstance(column, pd.Series) else column[-1]
        if str(last).strip().removesuffix(".0").lstrip("0") not in (str(n_rows - 1), str(n_rows)):
            return False
    numbers, _ = parse_numbers(column, sheet.notation.decimal)
    if is_first and n_rows >= _SHUFFLED_COUNTER_ROWS:
        numbers = np.sort(numbers)
    return bool(
        np.isfinite(numbers).all() and numbers[0] % 1 == 0 and (np.diff(numbers) == 1).all()
    )
