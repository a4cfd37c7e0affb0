"""CSV, TSV and other delimited text, to columns of cells."""

import re
import warnings
from collections.abc import Collection, Iterator, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nearfold.errors import InputError, NearfoldWarning, argument
from nearfold.runtime import Array, require_memory
from nearfold.tables.files import Text, open_text
from nearfold.tables.infer import SAMPLE_ROWS, Layout, Sheet, layout_of_text
from nearfold.tables.names import fold, numbered
from nearfold.tables.numbers import Column, Notation, decimal_mark, joined
from nearfold.tables.options import ReadOptions
from nearfold.tables.sizes import MOST_COLUMNS, TOO_LARGE, check_width, rows_in_chunk

# Small blocks stay in the cache, but the parser pays for each column of each block.
_BLOCK_BYTES_PER_COLUMN, _BLOCK_BYTES_RANGE = 2**13, (2**20, 2**24)
_ROWS_ASKED = 200
# GEO puts its table between these lines, below any number of others that start with "!".
_GEO_ABOVE = re.compile(
    r'"?[!^](series|dataset|database|sample)\b|"?!(series|sample)_', re.IGNORECASE
)
_GEO_MARK = re.compile(r'^"?!\w+_table_(?:begin|end)\b.*\n?', re.MULTILINE)


def text_sheets(
    path: Path, named: Collection[str], features: Set[str], options: ReadOptions, is_whole: bool
) -> Iterator[Sheet]:
    """The table in a file, as one chunk of rows or several.

    It may have the columns that are `named`, and `features` holds the keys of others.
    """
    with open_text(path, options) as text:
        held: list[Sheet] = []
        n_cells = 0
        for sheet in _blocks(text, named, features, options):
            if not is_whole and n_cells >= len(sheet.names) * rows_in_chunk(len(sheet.names)):
                n_cells = 0
                yield replace(_drain(held), is_last=False)
            if not held and is_whole and path.suffix.lower() in (".csv", ".tsv", ".txt"):
                _require_room(sheet, path.stat().st_size)
            held.append(sheet)
            n_cells += sheet.n_rows * len(sheet.names)
            require_memory(8 * n_cells, text.source, TOO_LARGE)
    if not held:
        raise InputError(f"{text.source} has no rows of data.")
    yield _drain(held)


def _require_room(first: Sheet, n_bytes: int) -> None:
    """Judge from its first rows whether a file's cells will fit, as text and then as numbers."""
    n_cells = first.n_rows * len(first.names)
    # Each cell is held with four bytes of position, and was written with one of delimiter.
    length = max(0.0, sum(column.nbytes for column in first.cells) / n_cells - 4)
    require_memory(n_bytes / (length + 1) * (length + 12), first.source, TOO_LARGE)


def _drain(held: list[Sheet]) -> Sheet:
    """Empty the list into one sheet. The last knows most about the decimal mark."""
    rows = np.concatenate([np.asarray(sheet.notation.rows) for sheet in held])
    cells = [joined(parts) for parts in zip(*(sheet.cells for sheet in held), strict=True)]
    notation = replace(held[-1].notation, rows=rows)
    whole = replace(held[-1], cells=cells, notation=notation, start=held[0].start)
    held.clear()
    return whole


def _blocks(
    text: Text, named: Collection[str], features: Set[str], options: ReadOptions
) -> Iterator[Sheet]:
    # The decimal mark, once it is known.
    shown = options.decimal
    source, (block, n_skipped) = text.source, _first_block(text)
    layout = layout_of_text(block, named, features, options.is_headless)
    if layout is None:
        raise InputError(f"{source} holds no table.")
    check_width(layout.width, source)
    sheet, is_doubtful = layout.sheet(source), False
    # Labels and ids such as 1.10 are asked last, since they need not be numbers at all.
    asked = set(map(fold, named))
    others = [at for at, name in enumerate(sheet.names) if fold(name) not in asked]
    size = int(np.clip(layout.width * _BLOCK_BYTES_PER_COLUMN, *_BLOCK_BYTES_RANGE))

    block, rows_above = block[layout.offset :], n_skipped + layout.rows_above
    decimal: str | None = shown or "."
    while block:
        body = _body(block, layout)
        columns, rows, n_lines = _split(body, layout, source, rows_above)
        if shown is None and (b'"' in body if layout.delimiter == "," else b"," in body):
            decimal = shown = decimal_mark([columns[at] for at in others]) or decimal_mark(columns)
            # Semicolons are what a spreadsheet separates cells with when commas mark its decimals.
            if shown is None and layout.delimiter == ";" and re.search(rb"\d,\d{3}", body):
                decimal = shown = ","
        elif shown is None and b"." in body:
            shown = decimal_mark([columns[at][:_ROWS_ASKED] for at in others])
            decimal = shown or decimal
            is_doubtful |= layout.delimiter == ";" and bool(re.search(rb"\d\.\d{3}\b", body))
        if len(rows):
            notation = Notation(decimal, rows)
            yield replace(sheet, cells=columns, notation=notation, is_mark_shown=shown is not None)
            sheet = replace(sheet, start=sheet.start + len(rows))
        block, rows_above = text.block(size), rows_above + n_lines
        block = _GEO_MARK.sub("", block) if n_skipped else block
    if is_doubtful and shown is None:
        warnings.warn(
            f"{source}: nothing shows whether points mark decimals or thousands, so they were "
            f"taken for decimals. For thousands, give {argument('decimal', ',')}",
            NearfoldWarning,
            stacklevel=2,
        )


def _first_block(text: Text) -> tuple[str, int]:
    """Enough rows to show the layout, and how many lines of GEO's were above them."""
    block, n_skipped = text.block(_BLOCK_BYTES_RANGE[0], SAMPLE_ROWS), 0
    if _GEO_ABOVE.match(block):
        while not (mark := _GEO_MARK.search(block)) and (more := text.block(2**20)):
            n_skipped, block = n_skipped + block.count("\n"), more
        if mark is None:
            raise InputError(f"{text.source} is from GEO, and has no line that begins a table.")
        n_skipped += block.count("\n", 0, mark.end())
        block = _GEO_MARK.sub("", block[mark.end() :] + text.block(0, SAMPLE_ROWS))
    # Splitting such lines to find their layout would take long, only to refuse them.
    if (
        len(block) > 2 * MOST_COLUMNS
        and len(line := max(block.splitlines(), key=len)) > MOST_COLUMNS
    ):
        bare = re.sub(r'"[^"]*"', "", line)
        check_width(1 + max(map(bare.count, "\t;|,")), text.source)
    return block, n_skipped


def _body(text: str, layout: Layout) -> bytes:
    """The rows of data, without the padding that the parser would take for cells."""
    body = text.encode()
    if layout.delimiter == " ":
        body = b"\n".join(line.strip() for line in body.splitlines())
        body = re.sub(rb'("[^"]*")| +', lambda m: m[1] or b" ", body) if b"  " in body else body
    elif b'"' in body and (padded_quote := f'{layout.delimiter} "'.encode()) in body:
        # The first alternative steps over quoted cells, whose content must stay as it is.
        pattern = b"(" + re.escape(padded_quote[:1]) + rb') +(?=")|("[^"]*")'
        body = re.sub(pattern, rb"\1\2", body)
    # A blank row at the end, which only a quote left open can swallow.
    is_ended = layout.delimiter != " " and body.endswith(b"\n")
    return body + (b"\n" if is_ended else b"\n\n")


def _split(
    body: bytes, layout: Layout, source: str, rows_above: int
) -> tuple[list[Column], Array, int]:
    """The cells of the rows that are not blank, by column; their numbers; how many rows in all."""
    blank, ragged = [], []

    def on_other_width(row: Any) -> str:
        if row.text.strip(layout.delimiter + ' \t"\x1a') and not row.text.startswith("# "):
            ragged.append(row)
            return "error"
        blank.append(row.number)
        return "skip"

    keys = numbered(layout.width)
    try:
        cells = csv.read_csv(
            pa.BufferReader(body),
            csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(body) + 1),
            csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        )
    except MemoryError:
        raise MemoryError(f"{source} does not fit in the free memory. {TOO_LARGE}") from None
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(
                f"{source} cannot be read. Is a double quote left open? ({error})"
            ) from None
        row = ragged[0]
        raise InputError(
            f"{source}, row {rows_above + row.number}: the table has {layout.width} "
            f"columns, but {row.text[:60]!r} has {row.actual_columns}. Correct or "
            f"remove the row; a cell with {layout.delimiter!r} in it needs double quotes."
        ) from None

    n_lines = len(cells) + len(blank)
    rows = np.delete(np.arange(n_lines), np.array(blank, dtype=int) - 1)
    rows += rows_above + 1
    is_filled = _filled_rows(cells)
    if is_filled[-1]:
        raise InputError(
            f"{source}, row {rows[-1]}: a double quote opens, and is not closed within the 1,000 "
            "lines that a cell may have."
        )
    n_filled = int(is_filled.sum())
    cells = cells[:n_filled] if is_filled[:n_filled].all() else cells.filter(is_filled)
    return cells.columns, rows[is_filled], n_lines - 1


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
