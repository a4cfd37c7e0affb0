"""The evidence that a column names rows, or groups of rows, and measures nothing."""

import re

import numpy as np
import pandas as pd

from nearfold.errors import InputError, argument
from nearfold.tables.infer.sheet import Sheet, is_text, is_unnamed, mostly, reads_as_measurements
from nearfold.tables.names import fold
from nearfold.tables.times import kind_of_times

_SUBJECT = "patient|subject|participant|donor|person|individual|animal|mouse|customer|user|sample"
_THING = rf"{_SUBJECT}|specimen|record|case|item|cell|obs"
_ID_NAME = re.compile(rf"(?i:(.*[ _.-]|{_THING})?id|id[ _.][a-z]{{2}}.*)|.*[a-z](Id|ID)")
_THING_NAME = re.compile(rf"(?i:({_THING})[ _.]?(number|num|code|name|#)?|name|code)")
_NUMBER_NAME = re.compile(
    r"(?i:(.*[ _.])?(index|idx|no\.?|nr\.?)|row([ _.]?(num(ber)?|names?))?|#|\W?(编号|序号))"
)
# These could be a feature's names too, so they count only over a column that counts the rows.
_COUNTER_NAME = re.compile(
    r"X|V1|(?i:[ni]|n[°º]|№|s\.?[ /]?no?|key|line|entry|serial.*|seq(uence)?|observation|run|"
    rf".*n[uú]m(ber|mer|[eé]ro)?|{_THING}|번호|番号|номер)"
)
_MEASURE_NAME = re.compile(
    r"(?i:(.*[ _.])?(dos(e|age)|conc(entration)?|level|grade|stage|age|year|month|week|day|hour|"
    r"minute|second|time|period|step|cycle|epoch|depth|size|length|height|weight|temp(erature)?|"
    r"distance|speed|count|score|rank|[txyz]\d*)s?([ _.(].*)?)"
)
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
_CELLS_ASKED = 1000
# In fewer rows than these, a real feature could run 1, 2, 3 by chance: if it is called like a
# counter, and whatever it is called.
_COUNTER_ROWS, _SURE_COUNTER_ROWS = 5, 20
# A query meets the same few stores or sites again, where its patients are new.
_FEWEST_GROUPS = 10


def is_called_id(sheet: Sheet, at: int) -> bool:
    """Names such as "index", "no" or "ID" may also be a feature's, so their cells must agree."""
    if _NUMBER_NAME.fullmatch(sheet.names[at]):
        cells = sheet.series(at)
        return bool(cells.is_unique) and all(str(cell).isdecimal() for cell in cells)
    if at == 0 and _THING_NAME.fullmatch(sheet.names[at]):
        cells = sheet.series(at)
        return bool(cells.is_unique) and not mostly(_FRACTION, cells)
    return _ID_NAME.fullmatch(sheet.names[at]) is not None and not _is_measured(sheet, at)


def _is_measured(sheet: Sheet, at: int) -> bool:
    """An ID with fractions, or beside an OD, is an inner diameter or the like."""
    numbers, text_rows = sheet.numbers(at)
    if len(text_rows) or any(
        re.match(r"0\d", str(cell)) for cell in sheet.series(at)[:_CELLS_ASKED]
    ):
        return False
    has_fractions = bool((numbers[np.isfinite(numbers)] % 1).any())
    is_of_thing = re.search(_THING, fold(sheet.names[at])) is not None
    return (has_fractions and not is_of_thing) or _has_outer_diameter(sheet, at)


def _has_outer_diameter(sheet: Sheet, at: int) -> bool:
    return fold(sheet.names[at]).replace("id", "od") in map(fold, sheet.names)


def find_identifiers(sheet: Sheet, free: list[int], doubtful: set[int]) -> dict[int, str]:
    """The doubtful columns that identify rows, each with the reason, the best ids first."""
    if not doubtful:
        return {}
    reasons = {at: "is named as an id" for at in free if at in doubtful and is_called_id(sheet, at)}
    rest = [at for at in free if at not in reasons]
    unnamed = []
    while rest and is_unnamed(sheet, rest[0]):
        unnamed.append(rest.pop(0))
    if len(rest) > 1 and (holds_names(sheet, rest[0]) or _holds_codes(sheet, rest[0])):
        reasons[rest.pop(0)] = "names each row"
    reasons |= dict.fromkeys(unnamed, "has no name")
    asked = [at for at in rest if not sheet.has_header or _COUNTER_NAME.fullmatch(sheet.names[at])]
    if len(counters := _counters(sheet, asked, rest[:1])) < len(rest):
        reasons |= dict.fromkeys(counters, "counts the rows")
    if sheet.n_rows >= _COUNTER_ROWS and len(rest) > 1:
        # Elsewhere than first, a name is told from a remark by having no spaces.
        words = [at for at in rest if at in doubtful and " " not in sheet.cell(at, 0)]
        reasons |= {at: "names each row" for at in words if holds_names(sheet, at)}
    return {at: reason for at, reason in reasons.items() if at in doubtful}


def find_groups(sheet: Sheet, identifiers: list[int]) -> tuple[int | None, list[int]]:
    """Among ids that repeat: the one whose rows belong together, and those that are categories."""
    groups, categories = [], []
    for at in identifiers:
        name = sheet.names[at]
        if _ID_NAME.fullmatch(name):
            cells = sheet.series(at).dropna()
            is_subject = re.search(_SUBJECT, fold(name)) is not None
            if 1 < (n_values := cells.nunique()) < len(cells):
                if is_subject or n_values >= _FEWEST_GROUPS:
                    groups.append((not is_subject, n_values, name, at))
                elif 2 * n_values <= len(cells):
                    categories.append(at)
    return min(groups)[-1] if groups else None, categories


def judge_numbering(sheet: Sheet, features: list[int], has_ids: bool) -> list[str]:
    """Stop at a feature that may only number the rows, or give a note if that is unlikely.

    As a feature, it would give away the classes of a sorted table.
    """
    if len(features) < 2:
        return []
    asked = [at for at in features if not _MEASURE_NAME.fullmatch(sheet.names[at])]
    counters = _counters(sheet, asked, features[:1]) if sheet.n_rows >= _SURE_COUNTER_ROWS else []
    doubts = dict.fromkeys(counters, "runs up by one")
    for at in features if sheet.n_rows >= _COUNTER_ROWS else ():
        is_called = _ID_NAME.fullmatch(sheet.names[at]) and not _has_outer_diameter(sheet, at)
        if is_called and sheet.series(at).is_unique:
            doubts[at] = "holds fractions that never repeat"
    for at, doubt in doubts.items():
        raise InputError(
            f"{sheet.source}: {sheet.called(at)} {doubt}, so it may name the rows or measure "
            f"something. Pass {argument('id', sheet.names[at])} for the first or, for the second, "
            f"list it with the other features in {argument('features')}."
        )
    numbers, _ = sheet.numbers(features[0])
    is_whole = (
        len(numbers) >= _COUNTER_ROWS and np.isfinite(numbers).all() and not (numbers % 1).any()
    )
    if has_ids or not is_whole or len(pd.unique(numbers)) < len(numbers):
        return []
    return [
        f"{sheet.source}: {sheet.called(features[0])} holds whole numbers that never repeat, and "
        f"is used as a feature. If it names the rows, say so with {argument('id')}."
    ]


def holds_names(sheet: Sheet, at: int) -> bool:
    """Whether each row has text of its own, other than a measurement, a time or an address."""
    if not is_text(sheet, at):
        return False
    cells = sheet.series(at)
    is_other = "@" in sheet.cell(at, 0) or reads_as_measurements(cells)
    return bool(cells.is_unique) and not is_other and kind_of_times(cells) is None


def _holds_codes(sheet: Sheet, at: int) -> bool:
    """Whether each row has digits of its own, padded with zeros as no measurement is."""
    if not sheet.cell(at, 0).isdecimal():
        return False
    cells = sheet.series(at)
    asked = [str(cell) for cell in cells[:_CELLS_ASKED]]
    is_padded = any(re.match(r"0\d", cell) for cell in asked)
    return is_padded and all(map(str.isdecimal, asked)) and bool(cells.is_unique)


def _counters(sheet: Sheet, asked: list[int], first: list[int]) -> list[int]:
    """A frame has its index for counting, so its columns of numbers are taken at their word."""
    if sheet.is_typed or sheet.n_rows < _COUNTER_ROWS:
        return []
    return [at for at in asked if _counts_rows(sheet, at, is_first=at in first)]


def _counts_rows(sheet: Sheet, at: int, *, is_first: bool) -> bool:
    """Whether a column runs up by one from 0 or 1 or, if it comes first, from anywhere."""
    n_rows, last = sheet.n_rows, sheet.cell(at, -1).removesuffix(".0").lstrip("0")
    if not is_first and last not in (str(n_rows - 1), str(n_rows)):
        return False
    numbers, _ = sheet.numbers(at)
    if is_first and n_rows >= _SURE_COUNTER_ROWS:
        numbers = np.sort(numbers)
    return bool(
        np.isfinite(numbers).all() and numbers[0] % 1 == 0 and (np.diff(numbers) == 1).all()
    )
