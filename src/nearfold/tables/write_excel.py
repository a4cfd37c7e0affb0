"""Results to an Excel workbook, in which text stays text."""

import math
import shutil
from collections.abc import Iterable
from io import BytesIO
from numbers import Real
from tempfile import TemporaryDirectory
from typing import IO, Any

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from nearfold.errors import InputError

_COLUMNS, _CHARACTERS, _EXACT_INTEGERS = 2**14, 2**15 - 1, 10**15


def write_excel(frames: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    # The library leaves its archive open if a write fails, so that is made in memory: it is
    # compressed, and a sheet's length is limited.
    packed = BytesIO()
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = Workbook(packed, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet = book.add_worksheet("nearfold")
        sheet.freeze_panes(1, 0)
        try:
            _fill(sheet, frames)
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.row_data_fh.close()
    packed.seek(0)
    shutil.copyfileobj(packed, file)


def _fill(sheet: Any, frames: Iterable[pd.DataFrame]) -> None:
    n_rows = 0
    for frame in frames:
        if frame.shape[1] > _COLUMNS:
            raise InputError(f"An Excel sheet holds {_COLUMNS:,} columns. Write .csv or .parquet.")
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        for cells in rows if n_rows else [list(map(str, frame.columns)), *rows]:
            for column, cell in enumerate(cells):
                if cell is not None:
                    _write_cell(sheet, n_rows, column, cell)
            n_rows += 1


def _write_cell(sheet: Any, row: int, column: int, cell: object) -> None:
    """By type, since the library's own choice would make a formula of "=A1"."""
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, Real) and _is_exact(cell):
        sheet.write_number(row, column, cell)
    elif len(text := str(cell)) > _CHARACTERS:
        raise InputError(f"An Excel cell holds {_CHARACTERS:,} characters. Write .csv or .parquet.")
    elif text.startswith("<r>") and text.endswith("</r>"):
        # The library would take this for markup of its own.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)


def _is_exact(number: Any) -> bool:
    return bool(abs(number) < (_EXACT_INTEGERS if isinstance(number, int) else math.inf))
