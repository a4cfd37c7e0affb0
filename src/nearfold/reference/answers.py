"""The reference's answers, read from a column."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nearfold.errors import InputError, NearfoldWarning
from nearfold.reference.examples import Examples
from nearfold.runtime import Array
from nearfold.tables import Table, fold, tidy

UNASSIGNED = "unassigned"
# What other programs, and people, write for a row that has no label.
_NO_LABEL = {UNASSIGNED, "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "unlabelled", "unlabeled"}
# With fewer classes than this, one row to a class is more likely a list of prototypes.
_MANY_CLASSES = 20


def read_examples(
    table: Table, column: str, has_classes: bool, group: str | None, unlabelled: Sequence[str] = ()
) -> tuple[Examples, Array]:
    """The rows that have an answer in `column`, and where they are in `table`."""
    classes = None
    if has_classes:
        answers, classes = class_codes(table.column(column), unlabelled)
        known = np.flatnonzero(answers >= 0)
        answers = answers[known]
    else:
        numbers = target_numbers(table, column, unlabelled)
        known = np.flatnonzero(~np.isnan(numbers))
        answers = numbers[known]
    if len(known) == 0:
        raise InputError(
            f"Column {column!r} of {table.source} is empty. Name a column that holds the answers."
        )
    if classes is not None:
        for finding in _odd_classes(classes, len(known)):
            message = f"Column {column!r} of {table.source} {finding}"
            warnings.warn(message, NearfoldWarning, stacklevel=4)
    groups = None if group is None else _group_codes(table, group, known)
    values = table.values if len(known) == len(table.ids) else table.values[known]
    return Examples(values, answers, classes, groups), known


def class_codes(labels: pd.Series, unlabelled: Sequence[str] = ()) -> tuple[Array, Array]:
    """Each row's position among the classes, or -1 if it has no label; and the classes."""
    codes, names = pd.factorize(labels)
    blanks = {"", *map(tidy, unlabelled)}
    is_class = np.array([spelling(name) not in blanks for name in names], dtype=bool)
    # The last place serves the missing labels, whose code is -1.
    places = np.append(np.where(is_class, np.cumsum(is_class) - 1, -1), -1)
    return places[codes], np.asarray(names[is_class])


def target_numbers(table: Table, column: str, unlabelled: Sequence[str]) -> Array:
    """The column as numbers, with NaN for the rows that have none."""
    if unlabelled:
        cells = table.column(column)
        cells = cells.where(class_codes(cells, unlabelled)[0] >= 0)
        table = replace(table, annotations=cells.to_frame(column))
    return table.numbers(column)


def spelling(label: object) -> str:
    """One spelling for the numbers 3 and 3.0 and the text "3": readers differ in their types."""
    is_whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return tidy(label).removesuffix(".0") if is_whole else tidy(label)


def _group_codes(table: Table, column: str, rows: Array) -> Array:
    codes, names = class_codes(table.column(column).iloc[rows])
    # Rows of unknown origin may all have the same one, so they stay together.
    codes[codes < 0] = len(names)
    if codes.max() == 0:
        raise InputError(
            f"Column {column!r} of {table.source} puts all {len(rows):,} rows in one group, which "
            "leaves nothing to hold out. Drop --group, or name a column with two groups or more."
        )
    return codes


def _odd_classes(classes: Array, n_rows: int) -> Iterator[str]:
    if len(classes) == 1:
        yield f"has one class, '{classes[0]}', so every row will get that label."
    elif len(classes) > max(_MANY_CLASSES, n_rows / 2):
        yield (
            f"has {len(classes):,} classes in {n_rows:,} rows. "
            "To predict measurements, give `nearfold label` --target in place of --label."
        )
    for name in map(str, classes):
        if fold(name) in _NO_LABEL:
            clash = ", which is also the label of novel rows" if name == UNASSIGNED else ""
            yield (
                f"has a class called {name!r}{clash}. If those rows have no label, leave them out "
                f"with --unlabelled {name!r}."
            )
