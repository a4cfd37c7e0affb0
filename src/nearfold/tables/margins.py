"""Where the names are around a matrix of pairs, and whether those of rows and columns agree."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from nearfold.errors import InputError
from nearfold.runtime import Array
from nearfold.tables.layout import is_word
from nearfold.tables.names import feature_key, fold, listing, tidy
from nearfold.tables.numbers import looks_numeric
from nearfold.tables.ragged import Row

# What printed tables put in a cell that has no value.
DASHES = ("-", "--", "–", "—", ".", "*", "x", "X")
_MOST_TITLES = 30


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


def pair_names(rows: list[str], columns: list[str], source: str) -> tuple[list[str], Array, Array]:
    """Every name once, with the position among them of each row and of each column."""
    keys: tuple[Callable[[str], str], ...] = (tidy, as_r_writes, feature_key)
    for key in keys:
        down, across = list(map(key, rows)), list(map(key, columns))
        if down == across:
            return rows, np.arange(len(rows)), np.arange(len(rows))
        if sorted(down) == sorted(across) and len(set(down)) == len(down):
            place = {name: at for at, name in enumerate(down)}
            return rows, np.arange(len(rows)), np.array([place[name] for name in across])
        # A triangle with no diagonal needs no first row and no last column, or the reverse.
        if _follows(across, down):
            return (
                [columns[0], *rows, *columns[1 + len(rows) :]],
                1 + np.arange(len(rows)),
                np.arange(len(columns)),
            )
        if _follows(down, across):
            names = [*rows, *columns[len(rows) - 1 :]]
            return names, np.arange(len(rows)), 1 + np.arange(len(columns))
        if down == across[:-1] or across == down[:-1]:
            names = [*rows, *columns[len(rows) :]]
            return names, np.arange(len(rows)), np.arange(len(columns))
    raise disagreement(rows, columns, source)


def _follows(first: list[str], second: list[str]) -> bool:
    """Whether `second` is `first` less its first name, and perhaps with one more at its end."""
    return len(first) > 1 and first[1:] in (second, second[:-1])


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


def as_r_writes(name: str) -> str:
    """R turns a column's "Hook of Holland" into "Hook.of.Holland", and "434" into "X434"."""
    return re.sub(r"^x(?=\d)", "", re.sub(r"[\W_]", ".", fold(name)))


def disagreement(rows: Sequence[str], columns: Sequence[str], source: str) -> InputError:
    findings = []
    for names, others, side in ((rows, columns, "a row"), (columns, rows, "a column")):
        known = set(map(as_r_writes, others))
        if alone := [name for name in names if as_r_writes(name) not in known]:
            findings.append(f" Only {side}: {listing(alone, 4)}.")
    return InputError(
        f"{source} has {len(rows):,} rows and {len(columns):,} columns whose names do not agree."
        f"{''.join(findings) or ' A name is repeated.'} A matrix of pairs needs the same names "
        "on both sides. For a table of features, drop --distances or --similarities."
    )
