"""Dates as days since 1970, and durations and times of day as days, however they are stored."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from nearfold.runtime import Array
from nearfold.tables.numbers import MISSING

DATES, DURATIONS = "dates", "durations"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?:\s?([ap])\.?m\.?)?"
_UNIT = r"(?:d|days?|h|hrs?|hours?|min|mins|minutes?|sec|secs|seconds?)"
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])\s?(\d\d?)\2\s?(\d{4}|\d\d)(?:,?[ T](.*))?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年]\s?(\d\d?)[-/.月]\s?(\d\d?)日?(?:[ T](.*))?")
_SHAPES = {
    DATES: re.compile(
        rf"{_YEAR_FIRST.pattern}|\d\d?[-/.]\s?\d\d?[-/.]\s?(\d{{4}}|\d\d)(,?[ T].*)?"
        r"|(19|20)\d\d-(0[1-9]|1[0-2])"
        rf"|([a-z]{{3,9}},? )?(\d\d?[a-z.]{{0,2}}[-/ ]?{_MONTH},?[-/ ]?(\d\d){{1,2}}"
        rf"|{_MONTH}[- ](\d\d?[a-z]{{0,2}},?[- ])?\d{{4}})(,? .*)?",
        re.IGNORECASE,
    ),
    DURATIONS: re.compile(
        rf"-?{_CLOCK}|-?\d+(\.\d+)? ?{_UNIT}(,? \+?[\d:.]+| ?\d+ ?({_UNIT}|m|s))*"
        r"|-?P(?=\d+D.|T)(\d+D)?T(\d+H)?(\d+M)?([\d.]+S)?",
        re.IGNORECASE,
    ),
}
_CELLS_ASKED, _LONGEST = 200, 60
_MICROSECONDS_IN_DAY = 86_400_000_000


def kind_of_times(cells: pd.Series) -> str | None:
    """Whether most of a column's cells are `DATES` or `DURATIONS`."""
    if cells.dtype.kind in "mM":
        return DATES if cells.dtype.kind == "M" else DURATIONS
    texts = [text for text in _distinct(cells)[1][:_CELLS_ASKED] if text]
    for kind, shape in _SHAPES.items():
        alike = [text for text in texts if len(text) < _LONGEST and shape.fullmatch(text)]
        if 2 * len(alike) > len(texts) and any(
            2 * np.isfinite(_days(alike, kind, order)).sum() > len(texts) for order in (True, False)
        ):
            return kind
    return None


def day_orders(cells: pd.Series) -> tuple[set[bool], str | None]:
    """Whether the day comes first, by each cell that shows it; and a cell that does not show it."""
    shown, doubtful = set(), None
    for text in () if cells.dtype.kind in "mM" else _distinct(cells)[1]:
        if found := _YEAR_LAST.fullmatch(text):
            first, second = int(found[1]), int(found[3])
            if max(first, second) > 12:
                shown.add(first > 12)
            elif found[2] == "." and len(found[4]) == 4:
                # No country writes the month first with points.
                shown.add(True)
            elif first != second:
                doubtful = doubtful or text
    return shown, doubtful


def parse_times(cells: pd.Series, kind: str, is_day_first: bool) -> tuple[Array, Array]:
    """The column in days, NaN where missing or something else; and the rows of the latter."""
    if cells.dtype.kind == ("M" if kind == DATES else "m"):
        return _in_days(cells, kind), np.empty(0, np.intp)
    rows, texts = _distinct(cells)
    days = np.append(_days(texts, kind, is_day_first), np.nan)
    is_stray = np.isnan(days) & np.array([*map(bool, texts), False])
    return days[rows], np.flatnonzero(is_stray[rows])


def _distinct(cells: pd.Series) -> tuple[Array, list[str]]:
    """Each row's place among the texts, of which "" is a missing one."""
    rows, distinct = pd.factorize(cells)
    texts = (" ".join(str(cell).split()) for cell in distinct)
    return rows, ["" if text.lower() in MISSING else text for text in texts]


def _days(texts: list[str], kind: str, is_day_first: bool) -> Array:
    # Left to itself, pandas would make a date of "May" and a duration of "5".
    texts = [
        text if len(text) < _LONGEST and _SHAPES[kind].fullmatch(text) else "" for text in texts
    ]
    with warnings.catch_warnings(action="ignore"):
        if kind == DURATIONS:
            return _in_days(pd.to_timedelta(list(map(_as_duration, texts)), errors="coerce"), kind)
        dates = np.array([_as_iso(text, is_day_first) for text in texts], object)
        days = _in_days(pd.to_datetime(dates, "coerce", utc=True, format="ISO8601"), kind)
        # The slow parser is for names of months and zones, and AM and PM.
        slow = [at for at in np.flatnonzero(np.isnan(days)) if re.search("[A-SU-Ya-z]", dates[at])]
        days[slow] = _in_days(pd.to_datetime(dates[slow], "coerce", utc=True, format="mixed"), kind)
    return days


def _as_iso(text: str, is_day_first: bool) -> str:
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day, clock = found.groups()
    elif found := _YEAR_LAST.fullmatch(text):
        month, _, day, year, clock = found.groups()
        month, day = (day, month) if is_day_first else (month, day)
        year = year if len(year) == 4 else ("20" if year < "69" else "19") + year
    else:
        return text
    return f"{year}-{month:0>2}-{day:0>2} {clock or ''}".strip()


def _as_duration(text: str) -> str:
    if not (found := re.fullmatch(f"(-?){_CLOCK}", text.lower())):
        return text.upper() if text.lstrip("-")[:1] in "pP" else text.lower()
    sign, hours, minutes, seconds, half = found.groups()
    hours = int(hours) % 12 + 12 * (half == "p") if half else hours
    return f"{sign}{hours}:{minutes}:{(seconds or '00').replace(',', '.')}"


def _in_days(times: Any, kind: str) -> Array:
    """By way of whole microseconds, so that every source gives the very same number."""
    if kind == DATES:
        stamps = pd.DatetimeIndex(pd.to_datetime(times, utc=True)).tz_localize(None).to_numpy()
    else:
        stamps = pd.TimedeltaIndex(times).to_numpy()
    ticks = stamps.astype(f"{stamps.dtype.kind}8[us]").astype(np.int64)
    return np.where(np.isnat(stamps), np.nan, ticks / _MICROSECONDS_IN_DAY)
