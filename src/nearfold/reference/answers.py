"""The reference's answers: read from a column, and given back as a table."""

import warnings

import numpy as np
import pandas as pd

from nearfold.data.table import Table
from nearfold.errors import InputError, NearfoldWarning
from nearfold.reference.examples import Examples
from nearfold.reference.model import Model
from nearfold.runtime.arrays import Array, Matrix

# With fewer classes than this, one row to a class is more likely a list of prototypes.
_MANY_CLASSES = 20


def read_examples(
    table: Table, column: str, has_classes: bool, group: str | None
) -> tuple[Examples, Array]:
    """A copy of the rows that have an answer in `column`, and where they are in `table`."""
    classes = None
    if has_classes:
        answers, classes = class_codes(table.column(column))
        known = np.flatnonzero(answers >= 0)
        answers = answers[known]
    else:
        numbers = table.numbers(column)
        known = np.flatnonzero(~np.isnan(numbers))
        answers = numbers[known]
    if len(known) == 0:
        raise InputError(
            f"Column {column!r} of {table.source} is empty. Name a column that holds the answers."
        )
    if classes is not None:
        _warn_of_odd_classes(classes, len(known), f"Column {column!r} of {table.source}")
    groups = None if group is None else _group_codes(table, group, known)
    return Examples(table.values[known], answers, classes, groups), known


def class_codes(labels: pd.Series) -> tuple[Array, Array]:
    """Each row's position among the classes, or -1 if its label is blank; and the classes."""
    is_blank = labels.astype(str).str.strip().eq("").to_numpy(dtype=bool, na_value=False)
    codes = np.full(len(labels), -1)
    codes[~is_blank], classes = pd.factorize(labels.iloc[np.flatnonzero(~is_blank)])
    return codes, np.asarray(classes)


def result_table(ids: Array, values: Matrix, model: Model) -> pd.DataFrame:
    """The model's answer for each of the query's rows."""
    votes, classes = model.vote(values), model.classes
    if classes is None:
        return pd.DataFrame({"id": ids, "prediction": votes[:, 0]})
    rows, best = np.arange(len(votes)), votes.argmax(axis=1)
    return pd.DataFrame(
        {
            "id": ids,
            "label": classes[best],
            "best_label": classes[best],
            "confidence": np.minimum(votes[rows, best], 1.0),
            "runner_up": classes[model.runners_up(values, votes)] if len(classes) > 1 else None,
        }
    )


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


def _warn_of_odd_classes(classes: Array, n_rows: int, subject: str) -> None:
    if len(classes) == 1:
        message = f"{subject} has one class, '{classes[0]}', so every row will get that label."
    elif len(classes) > max(_MANY_CLASSES, n_rows / 2):
        message = (
            f"{subject} has {len(classes):,} classes in {n_rows:,} rows. "
            "If it holds measurements, use --target in place of --label."
        )
    else:
        return
    warnings.warn(message, NearfoldWarning, stacklevel=4)
