"""A matrix of distances or similarities, checked and made whole."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearfold.errors import InputError, argument
from nearfold.runtime import Array, require_memory
from nearfold.tables.files import read_text
from nearfold.tables.infer import (
    ExpectedColumns,
    Square,
    as_typed,
    find_delimiter,
    split_lines,
    square_of_frame,
    square_of_rows,
)
from nearfold.tables.read.excel import EXCEL_SUFFIXES, excel_rows
from nearfold.tables.read.frames import is_frame, load_npy, table_of_matrix
from nearfold.tables.read.partitions import parquet_files
from nearfold.tables.read.sheets import join_labels, read_labels, read_sheets
from nearfold.tables.table import Table

# Differences below this share of the largest value come from rounding in single precision.
_ROUNDING = 1e-6


def read_pairs(given: object, source: str, holds: str, expected: ExpectedColumns) -> Table:
    """A symmetric table with its diagonal, and NaN for each pair that has no value."""
    index, suffix = None, given.suffix.lower() if isinstance(given, Path) else None
    if is_frame(given) or (isinstance(given, Path) and parquet_files(given)):
        (sheet,) = read_sheets(given, source, expected, True)
        square, index = square_of_frame(sheet, expected), sheet.index
    elif not isinstance(given, Path):
        square = _square_of_array(given, source)
    elif suffix == ".npy":
        square = _square_of_array(load_npy(given), source)
    else:
        square = _square_of_file(given, source, expected)
    values, names, kept, notes = square
    ids = np.arange(1, len(values) + 1) if names is None else np.array(names, dtype=object)
    if names is None:
        notes.append(f"{source} has no names, so its rows are numbered from 1.")
    notes += _blank_padding(values, source)
    slack = _ROUNDING * np.nanmax(np.abs(values), initial=0)
    if pair := first_pair(np.abs(values - values.T) > slack):
        raise InputError(
            f"{source} is not symmetric: {name_pair(ids, pair)} has {values[pair]:.10g} one way "
            f"and {values.T[pair]:.10g} the other. Correct them, average the matrix with its "
            "transpose, or keep one triangle."
        )
    values = np.fmax(values, values.T)
    if (n_known := (~np.isnan(values)).sum(axis=1) - ~np.isnan(values.diagonal())).min() == 0:
        raise InputError(
            f"{source} has no value between '{ids[n_known.argmin()]}' and any other. Fill in its "
            "row, or remove its row and column."
        )
    if holds == "distances":
        _check_distances(values, ids, source, slack)
        np.fill_diagonal(np.maximum(values, 0, out=values), 0)
    else:
        notes += _complete_similarities(values, source)
    feature_names = None if names is None else tuple(names)
    table = Table(source, values, feature_names, ids, kept, notes=tuple(notes), index=index)
    labels = read_labels(expected)
    return table if labels is None else join_labels(table, labels, expected)


def _square_of_file(path: Path, source: str, expected: ExpectedColumns) -> Square:
    if path.suffix.lower() in EXCEL_SUFFIXES:
        rows, notes = excel_rows(path, expected.options)
        square = square_of_rows((list(map(as_typed, row)) for row in rows), source, "", expected)
        return square._replace(notes=notes + square.notes)
    text = read_text(path, expected.options)
    delimiter = find_delimiter(text, is_ragged=True)
    grid = (cells for cells, _ in split_lines(text, delimiter))
    try:
        return square_of_rows(grid, source, delimiter, expected)
    except csv.Error as error:
        raise InputError(f"{source} cannot be read. Is a quote left open? ({error})") from None


def _square_of_array(given: Any, source: str) -> Square:
    """A square or, as SciPy's `pdist` gives them, the pairs above its diagonal in one row."""
    if sparse.issparse(given):
        raise InputError(f"{source} is sparse. Give a dense matrix, with NaN for missing pairs.")
    is_row = getattr(given, "ndim", None) == 1
    array = table_of_matrix(np.asarray(given)[None] if is_row else given, source).values
    array = array[0] if is_row else array
    size = round((1 + (1 + 8 * array.size) ** 0.5) / 2) if is_row else len(array)
    require_memory(32 * size**2, f"The matrix in {source}", "Embed the features instead.")
    if array.shape == (size * (size - 1) // 2,):
        pairs, array = array, np.full((size, size), np.nan)
        array[~np.tri(size, dtype=bool)] = pairs
    if array.shape != (size, size) or size < 2:
        raise InputError(f"{source} has shape {array.shape}, so it is not a matrix of pairs.")
    return Square(array.astype(np.float64), None, pd.DataFrame(index=range(size)), [])


def distances_of_similarities(table: Table) -> Array:
    """The distances between points whose inner products are these similarities."""
    own = table.values.diagonal()
    squares = own[:, None] + own - 2 * table.values
    if pair := first_pair(squares < -4 * _ROUNDING * np.abs(own).max()):
        raise InputError(
            f"{table.source}: {name_pair(table.ids, pair)} has similarity {table.values[pair]:g}, "
            "more than its members have with themselves. Correct the diagonal, or leave it empty."
        )
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def first_pair(is_odd: Array) -> tuple[int, int] | None:
    return divmod(int(is_odd.argmax()), len(is_odd)) if is_odd.any() else None


def name_pair(ids: Array, pair: tuple[int, int]) -> str:
    return f"the pair '{ids[pair[0]]}' and '{ids[pair[1]]}'"


def _blank_padding(values: Array, source: str) -> list[str]:
    """A triangle is often saved as a square, with zeros in the other half."""
    below = np.tri(len(values), k=-1, dtype=bool)
    for half, other, side in ((below, below.T, "below"), (below.T, below, "above")):
        if not values[half].any() and np.nan_to_num(values[other]).any():
            values[half] = np.nan
            return [f"{source}: took the zeros {side} the diagonal for blanks."]
    return []


def _check_distances(values: Array, ids: Array, source: str, slack: float) -> None:
    if (is_apart := np.abs(values.diagonal()) > slack).any():
        at = is_apart.argmax()
        raise InputError(
            f"{source} puts '{ids[at]}' at distance {values[at, at]:g} from itself, not 0. "
            "Correct the diagonal or, if larger values mean more alike, use "
            f"{argument('similarities', True)}."
        )
    if pair := first_pair(values < -slack):
        raise InputError(
            f"{source}: {name_pair(ids, pair)} has the negative distance {values[pair]:g}. Correct "
            f"it, leave it empty if it is missing, or use {argument('similarities', True)}."
        )


def _complete_similarities(values: Array, source: str) -> list[str]:
    own, largest = values.diagonal(), float(np.nanmax(values))
    if not own.any() and largest > 0:
        raise InputError(
            f"{source} has zeros on its diagonal, as distances do. Use "
            f"{argument('distances', True)} or, for similarities, leave the diagonal empty."
        )
    blank = np.flatnonzero(np.isnan(own))
    values[blank, blank] = stand_in = max(largest, 1.0)
    return [f"{source}: took {stand_in:g} where its diagonal is empty."] * (len(blank) > 0)
