"""A text file to a square matrix with names, whichever part of it was written down."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearfold.errors import InputError
from nearfold.runtime import Array, require_memory
from nearfold.tables.margins import (
    DASHES,
    disagreement,
    find_header,
    has_row_names,
    names_come_last,
    pair_names,
    remarks_come_last,
)
from nearfold.tables.names import find_column, fold, no_such_column
from nearfold.tables.numbers import Notation, looks_numeric, parse_numbers, require_numbers
from nearfold.tables.purpose import Purpose
from nearfold.tables.ragged import Row, find_decimal, split_rows
from nearfold.tables.tabulate import TOTALS
from nearfold.tables.text import open_text

_ROWS_ASKED = 200


class Square(NamedTuple):
    """`values` are NaN where nothing was written. `names` is None if the file has none."""

    values: Array
    names: list[str] | None
    annotations: pd.DataFrame
    notes: list[str]


def read_square(path: Path, purpose: Purpose) -> Square:
    with open_text(path, purpose.options) as text:
        source = text.source
        rows, delimiter = split_rows(text.rest(), source)
    if len(rows) < 2:
        raise InputError(f"{source} holds no matrix: it needs two rows or more.")
    at = find_header(rows)
    header = None if at is None else rows[at].texts()
    start = _first_row(rows) if at is None else at + 1
    notes = text.notes + [f"{source}: skipped the text above the matrix."] * (
        start > (at is not None)
    )
    rows = rows[start:]
    if not rows:
        raise InputError(f"{source} has no rows of data.")

    options = purpose.among(header or []).options
    columns = options.columns if options.labels else (*purpose.annotations, *options.columns)
    aside, rows, header = _set_aside(rows, header, columns, source)
    while header and remarks_come_last(rows, header):
        notes.append(f"{source}: column {header[-1]!r} holds text, so it is left out.")
        rows, header = [row.without(len(header) - 1) for row in rows], header[:-1]
    down, rows, header = _take_names(rows, header, aside.get(options.id or ""))
    if down is not None and "" in down:
        raise InputError(
            f"{source}, row {rows[down.index('')].number} has no name. Name it, or remove it."
        )

    decimal = options.decimal or find_decimal([row.cells for row in rows[:_ROWS_ASKED]], delimiter)
    lines = [_numbers(row, header, source, decimal) for row in rows]
    names, row_at, column_at = _places(lines, down, header, source)
    size = 1 + max(row_at.max(), column_at.max())
    require_memory(32 * size**2, f"The matrix in {source}", "Embed the features instead.")
    values = np.full((size, size), np.nan)
    is_flush = _is_upper_flush_left(lines)
    for row, line, at in zip(rows, lines, row_at, strict=True):
        if len(line) > len(column_at):
            raise InputError(
                f"{source}, row {row.number}: {len(line):,} values, and the matrix has "
                f"{len(column_at):,} columns. Correct the row or, for a table of features, drop "
                "--distances or --similarities."
            )
        first = len(column_at) - len(line) if is_flush else 0
        values[at, column_at[first : first + len(line)]] = line
    # Only a triangle with no diagonal may have a name on one side alone.
    if min(len(row_at), len(column_at)) < size and (
        not np.isnan(values.diagonal()).all() or (names and fold(names[-1]).rstrip(":") in TOTALS)
    ):
        raise (
            disagreement(down or [], header or [], source)
            if down
            else _not_square(len(rows), size, source)
        )
    kept = pd.DataFrame(aside, index=row_at, dtype=object).reindex(range(size))
    return Square(values, names, kept, notes)


def _set_aside(
    rows: list[Row], header: list[str] | None, names: Sequence[str], source: str
) -> tuple[dict[str, list[str | None]], list[Row], list[str] | None]:
    """The named columns, and the rows and header without them."""
    aside = {}
    for name in dict.fromkeys(names):
        at = find_column(name, header or [], source)
        if header is None or at is None:
            raise no_such_column(name, header or [], source)
        aside[name] = [row.cell(at) or None for row in rows]
        rows, header = [row.without(at) for row in rows], header[:at] + header[at + 1 :]
    return aside, rows, header


def _take_names(
    rows: list[Row], header: list[str] | None, ids: list[str | None] | None
) -> tuple[list[str] | None, list[Row], list[str] | None]:
    """The names of the rows, their values, and the names of the columns."""
    if ids is not None:
        return [name or "" for name in ids], rows, header
    if header and names_come_last(rows, header):
        at = max(map(len, rows)) - 1
        return [row.cell(at) for row in rows], [row.without(at) for row in rows], header[:at]
    names = None
    if has_row_names(rows, header):
        names, rows = [row.cell(0) for row in rows], [row.without(0) for row in rows]
    has_corner = header and (not header[0] or (names and _has_corner(header, names, rows)))
    return names, rows, header[1:] if header and has_corner else header


def _first_row(rows: list[Row]) -> int:
    """With no header: past any titles, and the count of rows that PHYLIP puts first."""
    start = int(rows[0].texts() == [str(len(rows) - 1)] and not looks_numeric(rows[1].cell(0)))
    first = next(
        (at for at in range(start, len(rows)) if any(map(looks_numeric, rows[at].texts()))), start
    )
    # A name alone is the first row of a lower triangle, if that has no diagonal.
    is_lower = len(rows[first]) == 2 and len(rows[-1]) == len(rows) - first + 1
    has_diagonal = len({row.cell(len(row) - 1) for row in rows[first:]}) == 1
    return first - (first > start and is_lower and not has_diagonal and len(rows[first - 1]) == 1)


def _has_corner(header: list[str], down: list[str], rows: list[Row]) -> bool:
    """Whether the header's first cell stands over the row names. R leaves that cell out."""
    if len(header) != len(down):
        return len(header) > len(down)
    return max(map(len, rows)) < len(header) and header[0] != down[0] and header[0] not in down


def _numbers(row: Row, header: list[str] | None, source: str, decimal: str | None) -> Array:
    cells = pc.if_else(pc.is_in(row.cells, pa.array(("", *DASHES))), "nan", row.cells)
    numbers, text = parse_numbers(cells, decimal)
    if len(faults := np.union1d(text, np.flatnonzero(np.isinf(numbers)))):
        at = int(faults[0])
        name = header[at] if header and at < len(header) else str(at + 1)
        remedy = (
            f"Correct the cell or, if the column is not part of the matrix, pass --ignore {name!r}."
        )
        require_numbers(
            cells[at : at + 1], name, source, Notation(decimal, np.array([row.number])), remedy
        )
    # Setting a last column aside may have left empty cells at the end.
    return numbers[: len(np.trim_zeros(np.asarray(pc.binary_length(row.cells)), "b"))]


def _places(
    lines: list[Array], down: list[str] | None, across: list[str] | None, source: str
) -> tuple[list[str] | None, Array, Array]:
    """The names, and the place in the square of each row and each column."""
    if down and across:
        return pair_names(down, across, source)
    names, count = across or down, len(lines)
    size = len(names) if names else count + _lacks_diagonal(lines)
    if count not in (size, size - 1):
        raise _not_square(count, size, source)
    is_lower = len(lines[0]) < len(lines[-1]) and np.isfinite(lines[-1][0])
    return names, np.arange(count) + (count < size and is_lower), np.arange(size)


def _not_square(n_rows: int, n_columns: int, source: str) -> InputError:
    return InputError(
        f"{source} has {n_rows:,} rows and {n_columns:,} columns, so it is not a matrix of pairs. "
        "For a table of features, drop --distances or --similarities."
    )


def _lacks_diagonal(lines: list[Array]) -> bool:
    """Whether a triangle with no names stops short of its diagonal, which is then one value."""
    filled = [line[~np.isnan(line)] for line in lines]
    lengths, rising = [len(line) for line in filled], list(range(1, len(lines) + 1))
    if lengths not in (rising, rising[::-1]):
        return False
    return len({line[-1 if lengths == rising else 0] for line in filled}) > 1


def _is_upper_flush_left(lines: list[Array]) -> bool:
    """Whether each row is one shorter than the last, as when no blanks pad an upper triangle."""
    return len(lines) > 1 and bool((np.diff([len(line) for line in lines]) == -1).all())
