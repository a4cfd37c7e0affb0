"""A column of answers, read as classes or as numbers. Some of its rows have none."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nearfold.catalogue import Columns
from nearfold.errors import InputError, NearfoldWarning, argument
from nearfold.labelling.heads import UNASSIGNED, ClassHead, Head, NumberHead
from nearfold.runtime import Array
from nearfold.tables import Table, fold, listing, tidy

# What programs, and people, write for no answer. Case counts: "Na" is sodium, and "null" an allele.
# "None" is as often a class.
UNLABELLED = (
    *("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "?"),
    *(
        spell(word)
        for word in ("unknown", UNASSIGNED, "unlabelled", "unlabeled")
        for spell in (str.lower, str.title, str.upper)
    ),
)
# Each row that is asked about takes several numbers for each class.
MOST_CLASSES = 20_000
# With fewer classes than this, one row to a class is more likely a list of prototypes.
_MANY_CLASSES = 20


def blanks_of(columns: Columns) -> list[str]:
    """The answers that mean "not known". A list that is given replaces the usual one."""
    if columns.unlabelled is None:
        return list(UNLABELLED)
    given = columns.unlabelled
    spellings = map(spelling, given if pd.api.types.is_list_like(given) else [given])
    return sorted(set(spellings) - {""})


def read_head(table: Table, column: str | None, columns: Columns) -> tuple[Head, Array]:
    """The answers, and which rows have one."""
    if column is None:
        return Head(np.zeros(len(table.ids), np.intp)), np.arange(len(table.ids))
    head: Head
    subject, cells = f"Column {column!r} of {table.source}", table.column(column)
    if columns.label is None:
        numbers = target_numbers(table, column, blanks_of(columns))
        known = np.flatnonzero(~np.isnan(numbers))
        head = NumberHead(numbers[known])
    else:
        if (count := cells.nunique()) > MOST_CLASSES:
            raise too_many_classes(column, table.source, f"{count:,}")
        codes, classes = class_codes(cells, blanks_of(columns))
        known = np.flatnonzero(codes >= 0)
        head = ClassHead(codes[known], classes)
        for finding in _odd_classes(classes, len(known), columns.unlabelled is None):
            warnings.warn(f"{subject} {finding}", NearfoldWarning, stacklevel=5)
    if len(known) == 0:
        if written := spellings_in(cells):
            raise InputError(
                f"{subject} holds only {listing(written)}, which stands for no answer. Name a "
                f"column that holds the answers, or pass {argument('unlabelled', '')}."
            )
        raise InputError(f"{subject} is empty. Name a column that holds the answers.")
    return head, known


def too_many_classes(column: str, source: str, count: str) -> InputError:
    return InputError(
        f"Column {column!r} of {source} has {count} classes, and the limit is {MOST_CLASSES:,}. "
        f"{_or_numbers()} To find each row's nearest, use `Reference.neighbors`."
    )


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
    cells = table.column(column)
    # Spelling out a column of numbers is slow, and none of them is a word.
    if cells.dtype.kind not in "biuf" or not set(unlabelled) <= set(UNLABELLED):
        cells = cells.where(class_codes(cells, unlabelled)[0] >= 0)
        table = replace(table, annotations=cells.to_frame(column))
    return table.numbers(column)


def spelling(label: object) -> str:
    """One spelling for the numbers 3 and 3.0 and the text "3": readers differ in their types."""
    is_whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return tidy(label).removesuffix(".0") if is_whole else tidy(label)


def spellings_in(cells: pd.Series) -> list[str]:
    """What is written in these cells, each once."""
    return sorted(set(map(spelling, class_codes(cells)[1])))


def _or_numbers() -> str:
    return f"To predict measurements, give {argument('target')} in place of {argument('label')}."


def _odd_classes(classes: Array, n_rows: int, is_usual_list: bool) -> Iterator[str]:
    if len(classes) == 1:
        yield f"has one class, '{classes[0]}', so every row will get that label."
    elif len(classes) > max(_MANY_CLASSES, n_rows / 2):
        yield f"has {len(classes):,} classes in {n_rows:,} rows. {_or_numbers()}"
    # Whoever gave a list of their own has thought about it.
    doubtful = set(map(fold, UNLABELLED)) if is_usual_list else set()
    for name in map(str, classes):
        if name == UNASSIGNED or fold(name) in doubtful:
            clash = ", which is also the label of novel rows" if name == UNASSIGNED else ""
            yield (
                f"has a class called {name!r}{clash}. If those rows have no label, leave them out "
                f"with {argument('unlabelled', name)}."
            )
