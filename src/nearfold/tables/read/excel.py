"""A workbook's sheet, to columns of numbers and of text."""

from collections.abc import Collection, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pyarrow as pa

from nearfold.errors import InputError, argument
from nearfold.runtime import require_memory
from nearfold.tables.files import reading_as
from nearfold.tables.infer import Sheet, as_typed, layout_of_grid
from nearfold.tables.names import find_column, listing
from nearfold.tables.numbers import Column, Notation, decimal_mark, looks_numeric
from nearfold.tables.options import ReadOptions

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_KIND = "an Excel workbook"
# What a byte of a workbook, or of a sheet's XML, grows to as the library's cells and Python's.
_PER_BYTE, _PER_UNPACKED_BYTE = 20, 3


def excel_sheet(
    path: Path, named: Collection[str], features: Set[str], options: ReadOptions
) -> Sheet:
    """It may have the columns that are `named`, and `features` holds the keys of others."""
    rows, notes = excel_rows(path, options.sheet)
    layout = layout_of_grid((list(map(as_typed, row)) for row in rows), named, features)
    if layout is None:
        raise InputError(f"{path} holds no table.")
    below = range(layout.rows_above, len(rows))
    filled = [at for at in below if any(map(as_typed, rows[at]))]
    if not filled:
        raise InputError(f"{path} has no rows of data.")
    columns = list(zip(*(rows[at] for at in filled), strict=True))
    # Only numbers that were stored as text have a decimal mark.
    texts = [[cell for cell in cells if isinstance(cell, str)] for cells in columns]
    decimal = options.decimal or decimal_mark([pa.chunked_array(texts, pa.string())])
    cells = [_column(cells, decimal) for cells in columns]
    notation = Notation(decimal, np.array(filled) + 1)
    return replace(layout.sheet(str(path), notes), cells=cells, notation=notation)


def _column(cells: Sequence[object], decimal: str | None) -> Column:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        numbers = [None if cell == "" else cell for cell in cells]
        return pa.chunked_array([numbers], pa.float64())
    mark = decimal or "."
    texts = [as_typed(c).replace(".", mark) if type(c) is float else as_typed(c) for c in cells]
    return pa.chunked_array([texts], pa.string())


def excel_rows(path: Path, name: str | None) -> tuple[list[list[object]], list[str]]:
    """The sheet of that name or number, or else the first with a table; and a note of which."""
    with reading_as(_KIND, path), path.open("rb") as file:
        require_memory(_bytes_to_read(path), str(path), "Save it as CSV or Parquet.")
        book = _open(file)
        names, notes = book.sheet_names, []
        if name is None:
            at, rows = _first_table(book)
            if len(names) > 1:
                choice = f"{argument('sheet')} chooses among {listing(names)}"
                notes.append(f"{path}: read the sheet {names[at]!r}. {choice}.")
        elif (found := _find(name, names, path)) is None:
            raise InputError(f"{path} has no sheet {name!r}. Its sheets are {listing(names)}.")
        else:
            rows = _rows(book, found)
    return rows, notes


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
