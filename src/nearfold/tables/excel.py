"""A workbook's sheet as tab-separated text, so that the rules for text tables hold for it too."""

import csv
from io import StringIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

from nearfold.errors import InputError
from nearfold.runtime import require_memory
from nearfold.tables.damage import reading_as
from nearfold.tables.names import find_column, listing
from nearfold.tables.numbers import looks_numeric

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_KIND = "an Excel workbook"
# What a byte of a workbook, or of a sheet's XML, grows to as the library's cells and Python's.
_PER_BYTE, _PER_UNPACKED_BYTE = 20, 3


def sheet_as_text(path: Path, name: str | None) -> tuple[str, list[str]]:
    """The sheet of that name or number, or else the first with a table; and a note of which."""
    with reading_as(_KIND, path), path.open("rb") as file:
        require_memory(_bytes_to_read(path), str(path), "Save it as CSV or Parquet.")
        book = _open(file)
        names, notes = book.sheet_names, []
        if name is None:
            at, rows = _first_table(book)
            if len(names) > 1:
                notes.append(
                    f"{path}: read the sheet {names[at]!r}. --sheet chooses among {listing(names)}."
                )
        elif (found := _find(name, names, path)) is None:
            raise InputError(f"{path} has no sheet {name!r}. Its sheets are {listing(names)}.")
        else:
            rows = _rows(book, found)
    text = StringIO()
    csv.writer(text, delimiter="\t").writerows(map(_as_typed, row) for row in rows)
    return text.getvalue(), notes


def has_sheet(path: Path, name: str) -> bool:
    with reading_as(_KIND, path), path.open("rb") as file:
        return _find(name, _open(file).sheet_names, path) is not None


def _bytes_to_read(path: Path) -> int:
    """The library aborts the process if it runs out, and repetitive sheets pack very small."""
    if not is_zipfile(path):
        return _PER_BYTE * path.stat().st_size
    with ZipFile(path) as archive:
        return _PER_UNPACKED_BYTE * max((part.file_size for part in archive.filelist), default=0)


def _open(file: Any) -> Any:
    from python_calamine import CalamineWorkbook

    return CalamineWorkbook.from_filelike(file)


def _find(name: str, names: list[str], path: Path) -> int | None:
    at = find_column(name, names, str(path))
    if at is None and name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    return at


def _rows(book: Any, at: int) -> list[list[object]]:
    """With the empty rows above the table, so that messages count as the spreadsheet does."""
    sheet = book.get_sheet_by_index(at)
    rows = sheet.to_python()
    return [[]] * sheet.start[0] + rows if rows else []


def _first_table(book: Any) -> tuple[int, list[list[object]]]:
    """Passes over hidden sheets and covers, if another sheet has rows of numbers."""
    from python_calamine import SheetVisibleEnum

    fullest: tuple[int, list[list[object]]] = (0, [])
    for at, about in enumerate(book.sheets_metadata):
        if about.visible == SheetVisibleEnum.Visible:
            rows = _rows(book, at)
            if sum(any(looks_numeric(str(cell)) for cell in row) for row in rows[-20:]) > 2:
                return at, rows
            fullest = max(fullest, (at, rows), key=lambda sheet: len(sheet[1]))
    return fullest


def _as_typed(cell: object) -> object:
    """A spreadsheet keeps 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16 else cell
