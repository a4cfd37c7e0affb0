"""A text file's rows of cells, where rows may differ in length, as those of a triangle do."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa

from nearfold.errors import InputError
from nearfold.tables.layout import DELIMITERS, LINE, is_word
from nearfold.tables.numbers import Column, decimal_mark, looks_numeric

_SAMPLE_ROWS, _SAMPLE_CELLS = 40, 200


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
        return replace(
            self,
            cells=pa.chunked_array(
                self.cells[:at].chunks + self.cells[at + 1 :].chunks, pa.string()
            ),
        )


def split_rows(text: str, source: str) -> tuple[list[Row], str]:
    """The rows that are not blank, and their delimiter."""
    counts = {delimiter: _count_numbers(text, delimiter) for delimiter in DELIMITERS}
    # A later delimiter may split off more numbers by chance, but not many times more.
    delimiter = next(mark for mark, count in counts.items() if 2 * count >= max(counts.values()))
    try:
        rows = [
            Row(at, pa.chunked_array([cells], pa.string())) for at, cells in _split(text, delimiter)
        ]
    except csv.Error as error:
        raise InputError(
            f"{source} cannot be read. Is a double quote left open? ({error})"
        ) from None
    # An empty first column is a margin, unless it is that of an upper triangle with no names.
    while rows and not any(row.cell(0) for row in rows):
        if not any(is_word(row.cell(at)) for row in rows for at in (1, 2)):
            break
        rows = [row.without(0) for row in rows]
    return rows, delimiter


def find_decimal(columns: list[Column], delimiter: str) -> str | None:
    """The decimal mark, by the rules for tables."""
    return decimal_mark(columns) or ("," if delimiter == ";" else None)


def _split(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = (line[0].strip() if delimiter == " " else line[0] for line in LINE.finditer(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for number, padded in enumerate(reader, start=1):
        cells = list(map(str.strip, padded))
        while cells and cells[-1] in ("", "\x1a"):
            cells.pop()
        if cells:
            yield number, cells


def _count_numbers(text: str, delimiter: str) -> int:
    try:
        rows = [cells for _, cells in islice(_split(text, delimiter), _SAMPLE_ROWS)]
    except csv.Error:
        return 0
    return sum(looks_numeric(cell) for cells in rows for cell in cells[1:_SAMPLE_CELLS])
