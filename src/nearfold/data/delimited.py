"""CSV, TSV and other delimited text, to columns of cells."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nearfold.data.layout import Layout, find_layout
from nearfold.data.names import fold
from nearfold.data.numbers import Column, Notation, decimal_mark, joined
from nearfold.data.sheet import Sheet, numbered
from nearfold.errors import InputError
from nearfold.runtime.arrays import Array

_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}
# Small blocks stay in the cache, but the parser pays for each column of each block.
_BLOCK_BYTES_PER_COLUMN, _BLOCK_BYTES_RANGE = 2**13, (2**20, 2**27)


def read_delimited(path: Path, source: str, expected: Collection[str], encoding: str) -> Sheet:
    """The table in a text file. `expected` names columns that it may have."""
    text = read_text(path, source, encoding)
    layout = find_layout(text, expected)
    if layout is None:
        raise InputError(f"{source} holds no table.")
    body = _body(text, layout)
    del text
    columns, rows = _split(body, layout, source)
    names = layout.names or numbered(layout.width)

    decimal: str | None = "."
    if b'"' in body if layout.delimiter == "," else b"," in body:
        # Labels and ids such as 1.10 are asked last, since they need not be numbers at all.
        asked = set(map(fold, expected))
        others = [
            cells for name, cells in zip(names, columns, strict=True) if fold(name) not in asked
        ]
        decimal = decimal_mark(others) or decimal_mark(columns)
        # Semicolons are what a spreadsheet separates cells with when commas mark its decimals.
        if decimal is None and layout.delimiter == ";" and re.search(rb"\d,\d{3}", body):
            decimal = ","

    notes = []
    if layout.titles:
        notes.append(f"{source}: skipped the text above the table.")
    if layout.names is None:
        notes.append(f"{source} has no header: its first row is read as data.")
    has_header = layout.names is not None
    return Sheet(source, names, columns, has_header, None, Notation(decimal, rows), tuple(notes))


def read_text(path: Path, source: str, encoding: str) -> str:
    content = path.read_bytes()
    try:
        content = _DECOMPRESS.get(path.suffix.lower(), bytes)(content)
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{source} is damaged, or is not a {path.suffix} file: {error}") from None
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown. Try utf-16, cp1252 or gbk.") from None
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(
            f"{source} is not {encoding} text. Name its encoding with --encoding "
            "(such as utf-16, cp1252 or gbk), or save it as CSV in UTF-8."
        )
    return text.removeprefix("\ufeff")


def _body(text: str, layout: Layout) -> bytes:
    """The rows of data, without the padding that the parser would take for cells."""
    body = text[layout.offset :].encode()
    if layout.delimiter == " ":
        body = b"\n".join(line.strip() for line in body.splitlines())
        body = re.sub(rb'("[^"]*")| +', lambda m: m[1] or b" ", body) if b"  " in body else body
    elif (padded_quote := f'{layout.delimiter} "'.encode()) in body:
        # The first alternative steps over quoted cells, whose content must stay as it is.
        pattern = b"(" + re.escape(padded_quote[:1]) + rb') +(?=")|("[^"]*")'
        body = re.sub(pattern, rb"\1\2", body)
    # A blank row at the end, which only a quote left open can swallow.
    return body + b"\n\n"


def _split(body: bytes, layout: Layout, source: str) -> tuple[list[Column], Array]:
    """The cells of the rows that are not blank, by column, and each such row's number."""
    blank, ragged = [], []

    def on_other_width(row: Any) -> str:
        if row.text.strip(layout.delimiter + ' \t"\x1a'):
            ragged.append(row)
            return "error"
        blank.append(row.number)
        return "skip"

    keys = numbered(layout.width)
    block_size = int(np.clip(layout.width * _BLOCK_BYTES_PER_COLUMN, *_BLOCK_BYTES_RANGE))
    try:
        cells = csv.read_csv(
            pa.BufferReader(body),
            csv.ReadOptions(column_names=keys, use_threads=False, block_size=block_size),
            csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(
                f"{source} cannot be read. Is a double quote left open? ({error})"
            ) from None
        row = ragged[0]
        raise InputError(
            f"{source}, row {layout.rows_above + row.number}: the table has {layout.width} "
            f"columns, but {row.text[:60]!r} has {row.actual_columns}. Correct or "
            f"remove the row; a cell with {layout.delimiter!r} in it needs double quotes."
        ) from None

    rows = np.delete(np.arange(len(cells) + len(blank)), np.array(blank, dtype=int) - 1)
    rows += layout.rows_above + 1
    is_filled = _filled_rows(cells)
    if is_filled[-1]:
        raise InputError(f"{source}, row {rows[-1]}: a double quote opens and is never closed.")
    n_filled = int(is_filled.sum())
    cells = cells[:n_filled] if is_filled[:n_filled].all() else cells.filter(is_filled)
    return cells.columns, rows[is_filled]


def _filled_rows(cells: Any) -> Array:
    """Which rows have something in them. The first column settles that for most."""
    is_filled = _is_filled(cells.column(0))
    doubtful = cells.filter(~is_filled)
    if len(doubtful):
        by_column = _is_filled(joined(doubtful.columns)).reshape(-1, len(doubtful))
        is_filled[~is_filled] = by_column.any(axis=0)
    return is_filled


def _is_filled(cells: Column) -> Array:
    return np.asarray(pc.binary_length(pc.utf8_trim_whitespace(cells))) > 0
