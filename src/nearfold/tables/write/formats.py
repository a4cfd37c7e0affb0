"""The one writer: a result goes to its file as it is made, in the format of the extension."""

import gzip
import math
import shutil
import sys
from collections.abc import Iterable, Iterator
from io import BytesIO
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearfold.errors import InputError
from nearfold.tables.sizes import rows_in_chunk
from nearfold.tables.table import Table
from nearfold.tables.write.destination import check_destination, replacing
from nearfold.tables.write.h5ad import write_h5ad

_PLAIN_FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
# Below the header.
_EXCEL_ROWS = 2**20 - 1
_COLUMNS, _CHARACTERS, _EXACT_INTEGERS = 2**14, 2**15 - 1, 10**15


def check_output(path: Path | None, inputs: Iterable[Path], *, of_rows: bool = True) -> None:
    """Refuse a bad output before the long work. Only a result `of_rows` can join an .h5ad."""
    if path is not None and str(path) != "-":
        check_destination(path, inputs, (*_PLAIN_FORMATS, ".h5ad") if of_rows else _PLAIN_FORMATS)


def check_length(path: Path | None, n_rows: int) -> None:
    """Refuse a result that its format cannot hold, as soon as its length is known."""
    if path is not None and path.suffix.lower() == ".xlsx" and n_rows > _EXCEL_ROWS:
        raise InputError(
            f"An Excel sheet holds {_EXCEL_ROWS:,} rows, and {path} would have more. "
            "Write .csv or .parquet."
        )


def write_table(
    result: pd.DataFrame | Iterable[pd.DataFrame],
    path: Path | None,
    query: Table | Iterable[Table] | None = None,
) -> None:
    """Write a frame, or frames in turn, in the format of the extension. No path means CSV to
    standard output. An .h5ad is a copy of `query`, which has the result's rows.
    """
    frames = _counted([result] if isinstance(result, pd.DataFrame) else result, path)
    if path is None or str(path) == "-":
        _write_text(frames, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    name = path.name.lower()
    delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    if name.endswith(".h5ad"):
        assert query is not None
        write_h5ad(frames, path, [query] if isinstance(query, Table) else query)
        return
    with replacing(path) as file:
        if name.endswith(".xlsx"):
            _write_excel(frames, file)
        elif name.endswith(".parquet"):
            _write_parquet(frames, file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
                _write_text(frames, packed, delimiter)
        else:
            _write_text(frames, file, delimiter)


def _counted(frames: Iterable[pd.DataFrame], path: Path | None) -> Iterator[pd.DataFrame]:
    n_rows = 0
    for frame in frames:
        n_rows += len(frame)
        check_length(path, n_rows)
        yield frame


def _write_text(frames: Iterable[pd.DataFrame], file: IO[bytes] | gzip.GzipFile, sep: str) -> None:
    """Arrow's own writer would quote every text, and pandas's is several times slower."""
    for at, frame in enumerate(frames):
        if at == 0:
            names = _quoted(pa.array(list(map(str, frame.columns)), pa.string()), sep)
            file.write(f"{sep.join(names.to_pylist())}\n".encode())
        step = rows_in_chunk(frame.shape[1])
        for start in range(0, len(frame) if frame.shape[1] else 0, step):
            columns = [
                _as_text(cells, sep) for _, cells in frame.iloc[start : start + step].items()
            ]
            # A lone empty cell would be a blank line.
            blank = '""' if len(columns) == 1 else ""
            rows = pc.binary_join_element_wise(
                *columns, sep, null_handling="replace", null_replacement=blank
            )
            lines = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")
            file.write(lines[0].as_buffer())
            file.write(b"\n")


def _as_text(cells: pd.Series, sep: str) -> pa.Array:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = cells.cat.codes.to_numpy()
        return _as_text(pd.Series(cells.cat.categories), sep).take(pa.array(codes, mask=codes < 0))
    if (
        cells.dtype.kind in "iuf"
        and isinstance(cells.dtype, np.dtype)
        and cells.dtype != np.float16
    ):
        numbers = cells.to_numpy()
        text = pa.array(numbers, from_pandas=True).cast(pa.string())
        if cells.dtype.kind == "f" and (numbers == np.floor(numbers)).any():
            # With its point, a whole number is read back as a float.
            is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
            text = pc.if_else(is_whole, pc.binary_join_element_wise(text, ".0", ""), text)
        return text
    if pd.api.types.infer_dtype(cells) != "string":
        cells = cells.astype(str).where(cells.notna())
    return _quoted(pa.array(cells.to_numpy(object), pa.string(), from_pandas=True), sep)


def _quoted(text: pa.Array, sep: str) -> pa.Array:
    is_special = pc.match_substring_regex(text, f'["\\r\\n{sep}]')
    if not pc.any(is_special).as_py():
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(is_special, quoted, text)


def _write_parquet(frames: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    from pyarrow import parquet

    def arrow(frame: pd.DataFrame) -> pa.Table:
        # A column of objects may be all empty in one frame, or mix numbers with "unassigned".
        text = [name for name, cells in frame.items() if cells.dtype.kind == "O"]
        frame = frame.astype(dict.fromkeys(text, "string"))
        return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()

    first = arrow(next(frames))
    with parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(arrow(frame).cast(first.schema))


def _write_excel(frames: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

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
