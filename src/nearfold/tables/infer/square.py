"""A square matrix whose rows and columns have the same names, in whatever order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearfold.errors import InputError, argument
from nearfold.runtime import Array, require_memory
from nearfold.tables.infer.expected import ExpectedColumns
from nearfold.tables.infer.sheet import Sheet, as_typed, is_text
from nearfold.tables.names import (
    as_r_writes,
    feature_key,
    find_column,
    listing,
    no_such_column,
    tidy,
)
from nearfold.tables.numbers import Column, Notation, require_numbers


class Square(NamedTuple):
    """`values` are NaN where nothing was written. `names` is None if the file has none."""

    values: Array
    names: list[str] | None
    annotations: pd.DataFrame
    notes: list[str]


def not_square(n_rows: int, n_columns: int, source: str) -> InputError:
    return InputError(
        f"{source} has {n_rows:,} rows and {n_columns:,} columns, so it is not a matrix of pairs. "
        f"{advice_for_features()}"
    )


def square_of_frame(sheet: Sheet, expected: ExpectedColumns) -> Square:
    """The index names the rows or, failing that, a first column of text does."""
    source, aside = sheet.source, {}
    for name in expected.beside(sheet.names):
        if (at := find_column(name, sheet.names, source)) is None:
            raise no_such_column(name, sheet.names, source)
        aside[name] = at
    used = [at for at in range(len(sheet.names)) if at not in aside.values()]
    down = None if sheet.row_names is None else list(map(as_typed, sheet.row_names))
    if expected.options.id in aside:
        down = sheet.text(aside[expected.options.id]).to_pylist()
    elif down is None and used and is_text(sheet, used[0]):
        down = sheet.text(used.pop(0)).to_pylist()
    notes = []
    while len(used) > sheet.n_rows and is_text(sheet, used[-1]):
        notes.append(f"{source}: {sheet.called(used.pop())} holds text, so it is left out.")
    across = [sheet.names[at] for at in used] if sheet.has_header else None
    if len(used) != sheet.n_rows or len(used) < 2:
        raise not_square(sheet.n_rows, len(used), source)
    names, column_at = down or across, np.arange(len(used))
    if down and across:
        names, _, column_at = pair_names(down, across, source)
        if len(names) != len(used):
            raise disagreement(down, across, source)
    require_memory(32 * len(used) ** 2, f"The matrix in {source}", "Embed the features instead.")
    values = np.empty((len(used), len(used)))
    for place, at in zip(column_at, used, strict=True):
        values[:, place] = matrix_column(sheet.column(at), sheet.names[at], source, sheet.notation)
    kept = {name: sheet.series(at) for name, at in aside.items()}
    return Square(values, names, pd.DataFrame(kept, index=range(len(used))), notes)


def matrix_column(cells: Column, name: str, source: str, notation: Notation) -> Array:
    ignore = argument("ignore", name)
    remedy = f"Correct the cell or, if the column is not part of the matrix, pass {ignore}."
    return require_numbers(cells, name, source, notation, remedy)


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


def disagreement(rows: Sequence[str], columns: Sequence[str], source: str) -> InputError:
    findings = []
    for names, others, side in ((rows, columns, "a row"), (columns, rows, "a column")):
        known = set(map(as_r_writes, others))
        if alone := [name for name in names if as_r_writes(name) not in known]:
            findings.append(f" Only {side}: {listing(alone, 4)}.")
    return InputError(
        f"{source} has {len(rows):,} rows and {len(columns):,} columns whose names do not agree."
        f"{''.join(findings) or ' A name is repeated.'} A matrix of pairs needs the same names "
        f"on both sides. {advice_for_features()}"
    )


def advice_for_features() -> str:
    flags = argument("distances", True), argument("similarities", True)
    return f"For a table of features, drop {' or '.join(flags)}."
