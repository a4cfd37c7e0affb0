"""What a column is, judged from its name and its cells: an id, a counter, categories or padding."""

import re

import numpy as np
import pandas as pd

from nearfold.tables.numbers import looks_numeric, parse_numbers
from nearfold.tables.sheet import Sheet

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
    is_file = not isinstance(sheet.columns[at], pd.Series)
    is_edge = is_file and not sheet.has_header and at in (0, len(sheet.names) - 1)
    return (is_edge or _is_unnamed(sheet, at)) and bool(sheet.series(at).isna().all())


def is_text(sheet: Sheet, at: int) -> bool:
    """Whether a column has words and no numbers."""
    # One cell rules out nearly every column of a wide table.
    if looks_numeric(sheet.cell(at, 0)):
        return False
    numbers, text_rows = parse_numbers(sheet.columns[at], sheet.notation.decimal)
    return len(text_rows) > 0 and bool(np.isnan(numbers).all())


def is_categorical(sheet: Sheet, at: int) -> bool:
    """Whether a column is declared so, or has words alone. One number makes the words strays."""
    if isinstance(getattr(sheet.columns[at], "dtype", None), pd.CategoricalDtype):
        return True
    return is_text(sheet, at) and not _mostly(_MEASUREMENT, sheet.series(at))


def why_not_categories(sheet: Sheet, at: int) -> str | None:
    """What a column of text is, if its values say nothing about which rows are alike."""
    cells = sheet.series(at).dropna().astype(str)
    if sheet.series(at).dtype.kind in "mM" or _mostly(_DATE, cells):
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
    numbers, _ = parse_numbers(sheet.columns[at], sheet.notation.decimal)
    is_long = len(numbers) >= _COUNTER_ROWS and bool(np.isfinite(numbers).all())
    return is_long and not (numbers % 1).any() and len(pd.unique(numbers)) == len(numbers)


def _mostly(pattern: re.Pattern[str], cells: pd.Series) -> bool:
    asked = cells.dropna()[:_CELLS_ASKED]
    return 2 * sum(bool(pattern.fullmatch(str(cell))) for cell in asked) > len(asked)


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
    if len(rest) > 1 and (_holds_names(sheet, rest[0]) or _holds_codes(sheet, rest[0])):
        reasons[rest.pop(0)] = "names each row"
    reasons |= dict.fromkeys(unnamed, "has no name")
    counters = [at for at in rest if _counts_rows(sheet, at, is_first=at == rest[0])]
    if len(counters) < len(rest):
        reasons |= dict.fromkeys(counters, "counts the rows")
    if sheet.n_rows >= _COUNTER_ROWS and len(rest) > 1:
        # Elsewhere than first, a name is told from a remark by having no spaces.
        named = [at for at in rest if " " not in sheet.cell(at, 0) and _holds_names(sheet, at)]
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
    column = sheet.columns[at]
    n_rows = len(column)
    if n_rows < _COUNTER_ROWS:
        return False
    last = sheet.cell(at, -1).removesuffix(".0").lstrip("0")
    if not is_first and last not in (str(n_rows - 1), str(n_rows)):
        return False
    numbers, _ = parse_numbers(column, sheet.notation.decimal)
    if is_first and n_rows >= _SHUFFLED_COUNTER_ROWS:
        numbers = np.sort(numbers)
    return bool(
        np.isfinite(numbers).all() and numbers[0] % 1 == 0 and (np.diff(numbers) == 1).all()
    )
