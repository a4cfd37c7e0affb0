"""A workbook's sheet, to columns of numbers and of text."""

import re
from collections.abc import Collection, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import numpy as np
import pyarrow as pa

from nearfold.errors import InputError, argument
from nearfold.runtime import require_memory
from nearfold.tables.files import reading_as
from nearfold.tables.infer import SAMPLE_ROWS, Sheet, as_typed, layout_of_grid
from nearfold.tables.names import find_column, fold, listing, split_lists
from nearfold.tables.numbers import Column, Notation, decimal_mark, looks_numeric
from nearfold.tables.options import ReadOptions
from nearfold.tables.sizes import check_unpacked

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_KIND = "an Excel workbook"
# What a byte of a workbook, or of a sheet's XML, grows to as the library's cells and Python's.
_PER_BYTE, _PER_UNPACKED_BYTE = 20, 3
# A formula's cell, its attributes, and its saved result.
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>/]*)><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')


def excel_sheet(
    path: Path, named: Collection[str], features: Set[str], options: ReadOptions
) -> Sheet:
    """It may have the columns that are `named`, and `features` holds the keys of others."""
    rows, notes = excel_rows(path, options)
    layout = layout_of_grid(
        (list(map(as_typed, row)) for row in rows), named, features, options.is_headless
    )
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


def excel_rows(path: Path, options: ReadOptions) -> tuple[list[list[object]], list[str]]:
    """The sheet of that name or number, or else the first with a table; and a note of which."""
    with reading_as(_KIND, path), path.open("rb") as file:
        require_memory(_bytes_to_read(path), str(path), "Save it as CSV or Parquet.")
        book = _open(file)
        names, notes = book.sheet_names, []
        if (name := options.sheet) is None:
            at, rows = _first_table(book)
            if len(names) > 1:
                choice = f"{argument('sheet')} chooses among {listing(names)}"
                notes.append(f"{path}: read the sheet {names[at]!r}. {choice}.")
        elif (found := _find(name, names, path)) is None:
            raise InputError(f"{path} has no sheet {name!r}. Its sheets are {listing(names)}.")
        else:
            at, rows = found, _rows(book, found)
        if path.suffix.lower() in (".xlsx", ".xlsm") and is_zipfile(path):
            _refuse_uncalculated(path, at, book.get_sheet_by_index, rows, options)
    return rows, notes


def _refuse_uncalculated(
    path: Path, at: int, sheet_at: Any, rows: list[list[object]], options: ReadOptions
) -> None:
    """openpyxl saves no result of a formula. XlsxWriter saves 0, and asks for a recalculation."""
    with ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        book = archive.read("xl/workbook.xml")
        link = ElementTree.fromstring(book).findall(".//{*}sheet")[at].attrib
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        key = next(value for name, value in link.items() if name.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == key)
        cells = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    formulas = _FORMULA.findall(cells) if b"<f" in cells else []
    are_zeros = b'fullCalcOnLoad="1"' in book and all(each[3] in (b"", b"0") for each in formulas)
    lacking = [each for each in formulas if are_zeros or not (each[3] or b't="str"' in each[2])]
    if not lacking:
        return
    # The header's cells, by their columns' numbers from 1.
    ignored, first = (
        set(map(fold, split_lists(options.ignore, ()))),
        (sheet_at(at).start or (0, 0))[1],
    )
    spared = {
        first + n + 1
        for row in rows[:SAMPLE_ROWS]
        for n, cell in enumerate(row)
        if fold(cell) in ignored
    }
    for letters, row, *_ in lacking:
        if sum((letter - 64) * 26**n for n, letter in enumerate(letters[::-1])) not in spared:
            raise InputError(
                f"{path}, cell {(letters + row).decode()}: its formula was never calculated, so it "
                "has no value. Open the workbook in a spreadsheet program and save it, or name "
                f"the column in {argument('ignore')}."
            )


def has_sheet(path: Path, name: str) -> bool:
    with reading_as(_KIND, path), path.open("rb") as file:
        return _find(name, _open(file).sheet_names, path) is not None


def _bytes_to_read(path: Path) -> int:
    """The library aborts the process if it runs out, and repetitive sheets pack very small."""
    if not is_zipfile(path):
        return _PER_BYTE * path.stat().st_size
    with ZipFile(path) as archive:
        largest = max((part.file_size for part in archive.filelist), default=0)
    check_unpacked(largest, path.stat().st_size, str(path))
    return _PER_UNPACKED_BYTE * largest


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
    rows: list[list[object]] = sheet.to_python()
    if not rows:
        return []
    top, left = sheet.start
    for (first, start), (last, end) in sheet.merged_cell_ranges or ():
        if 0 <= first - top < len(rows) and 0 <= start - left < len(rows[0]):
            value, span = rows[first - top][start - left], slice(start - left, end - left + 1)
            # Spread sideways, a title or the name of a group of columns would pass for the header.
            if not any(isinstance(cell, int | float) for cell in rows[first - top]):
                span = slice(span.start, span.start + 1)
            for row in rows[first - top : last - top + 1]:
                row[span] = [value] * len(row[span])
    return [[] for _ in range(top)] + rows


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
