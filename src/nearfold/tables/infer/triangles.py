"""Rows of cells to a square matrix with names, whichever part of it was written down."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nearfold.errors import InputError
from nearfold.runtime import Array, require_memory
from nearfold.tables.infer.expected import ExpectedColumns
from nearfold.tables.infer.layout import is_word
from nearfold.tables.infer.square import (
    Square,
    advice_for_features,
    disagreement,
    matrix_column,
    not_square,
    pair_names,
)
from nearfold.tables.infer.tabulate import TOTALS
from nearfold.tables.names import find_column, fold, no_such_column
from nearfold.tables.numbers import (
    Column,
    Notation,
    decimal_mark,
    joined,
    looks_numeric,
    parse_numbers,
)

# What printed tables put in a cell that has no value.
DASHES = ("-", "--", "–", "—", ".", "*", "x", "X")
_MOST_TITLES = 30
_ROWS_ASKED = 200


@dataclass(frozen=True)
class Row:
    """`number` is as a spreadsheet shows it. `cells` end with the last that is not empty."""

    number: int
    cells: Column

    def __len__(self) -> int:
        return len(self.cells)

    def cell(self, at: int) -> str:
        return str(self.cells[at]) if at < len(self) else ""

    def texts(self) -> list[str]:
        return list(self.cells.to_pylist())

    def without(self, at: int) -> "Row":
        return Row(self.number, joined([self.cells[:at], self.cells[at + 1 :]]))


def square_of_rows(
    grid: Iterable[list[str]], source: str, delimiter: str, expected: ExpectedColumns
) -> Square:
    rows = []
    for number, cells in enumerate(grid, start=1):
        while cells and cells[-1] in ("", "\x1a"):
            cells.pop()
        if cells:
            rows.append(Row(number, pa.chunked_array([cells], pa.string())))
    # An empty first column is a margin, unless it is that of an upper triangle with no names.
    while not any(row.cell(0) for row in rows) and any(
        is_word(row.cell(at)) for row in rows for at in (1, 2)
    ):
        rows = [row.without(0) for row in rows]
    if len(rows) < 2:
        raise InputError(f"{source} holds no matrix: it needs two rows or more.")
    at = find_header(rows)
    header = None if at is None else rows[at].texts()
    start = _first_row(rows) if at is None else at + 1
    notes = [f"{source}: skipped the text above the matrix."] * (start > (at is not None))
    rows = rows[start:]
    if not rows:
        raise InputError(f"{source} has no rows of data.")

    options = expected.options
    aside, rows, header = _set_aside(rows, header, expected.beside(header or []), source)
    while header and remarks_come_last(rows, header):
        notes.append(f"{source}: column {header[-1]!r} holds text, so it is left out.")
        rows, header = [row.without(len(header) - 1) for row in rows], header[:-1]
    down, rows, header = _take_names(rows, header, aside.get(options.id or ""))
    if down is not None and "" in down:
        raise InputError(
            f"{source}, row {rows[down.index('')].number} has no name. Name it, or remove it."
        )

    decimal = options.decimal or decimal_mark([row.cells for row in rows[:_ROWS_ASKED]])
    decimal = decimal or ("," if delimiter == ";" else None)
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
                f"{len(column_at):,} columns. Correct the row. {advice_for_features()}"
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
            else not_square(len(rows), size, source)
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
        matrix_column(cells[at : at + 1], name, source, Notation(decimal, np.array([row.number])))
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
        raise not_square(count, size, source)
    is_lower = len(lines[0]) < len(lines[-1]) and np.isfinite(lines[-1][0])
    return names, np.arange(count) + (count < size and is_lower), np.arange(size)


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


def find_header(rows: list[Row]) -> int | None:
    """The position of the row of column names."""
    top = [row.texts() for row in rows[:_MOST_TITLES]]
    firsts = [fold(row.cell(0)) for row in rows]
    width = max(len(row) for row in rows[len(rows) // 2 :])
    for at, cells in enumerate(top):
        below = set(firsts[at + 1 :]) - {""}
        repeated = [cell for cell in cells if fold(cell) in below]
        is_shared = len(repeated) >= max(2, len(below) / 2)
        if is_shared and (any(map(_is_name, repeated)) or _numbers_are_names(rows[at:])):
            return at
    words = [sum(map(_is_name, cells[1:])) for cells in top]
    if 2 * max(words) >= max(2, width - 1):
        return max(range(len(top)), key=lambda at: (words[at], at))
    # Numbers over a full square, as pandas writes without its index.
    is_extra = len(rows) == width + 1 and all(len(row) == width for row in rows)
    return 0 if is_extra else None


def has_row_names(rows: list[Row], header: list[str] | None) -> bool:
    firsts = [row.cell(0) for row in rows]
    if 2 * sum(map(_is_name, firsts)) > len(rows):
        return True
    if header is None:
        return all(firsts) and all(len(row) == len(rows) + 1 for row in rows)
    names = set(map(fold, header)) - {""}
    is_shared = 2 * len(names.intersection(map(fold, firsts))) > len(rows)
    return all(firsts) and (is_shared or not header[0] or max(map(len, rows)) > len(rows))


def names_come_last(rows: list[Row], header: list[str] | None) -> bool:
    names, last = set(map(fold, header or ())), max(map(len, rows)) - 1
    cells = [row.cell(last) for row in rows]
    return last > 0 and all(_is_name(cell) and fold(cell) in names for cell in cells)


def remarks_come_last(rows: list[Row], header: list[str]) -> bool:
    """Whether the last column is words, under a heading that is no row's name."""
    last = len(header) - 1
    cells = [cell for row in rows if (cell := row.cell(last))]
    is_other = fold(header[last]) not in {fold(row.cell(0)) for row in rows}
    is_words = bool(cells) and all(map(_is_name, cells)) and max(map(len, rows)) == len(header)
    return last > 1 and is_other and is_words and not names_come_last(rows, header)


def _is_name(cell: str) -> bool:
    return is_word(cell) and cell not in DASHES


def _numbers_are_names(rows: list[Row]) -> bool:
    """With no names at all, the first row repeats the first column too: by symmetry."""
    first, *body = rows
    corner, *names = first.texts()
    if looks_numeric(corner):
        return corner == body[0].cell(0) and len(first) == len(body)
    if len(set(names)) < len(names):
        return False
    diagonal = [row.cell(at) for at, row in enumerate(rows)]
    is_bare = not any(map(looks_numeric, diagonal)) and len(body[0]) == len(first)
    return _is_name(corner) or not is_bare or names == sorted(names, key=lambda n: (len(n), n))
