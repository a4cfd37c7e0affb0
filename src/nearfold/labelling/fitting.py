"""From a table with answers to a `LabelModel`: match, prepare, space, head, calibration."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nearfold.catalogue import Choices, Columns
from nearfold.errors import InputError, NearfoldWarning, argument
from nearfold.labelling.cell_model import CellModel
from nearfold.labelling.examples import Examples, in_canonical_order
from nearfold.labelling.heads import UNASSIGNED, ClassHead, Head, NumberHead
from nearfold.labelling.model import LabelModel, Provenance, limited_threads
from nearfold.labelling.selection import check_choices
from nearfold.labelling.table_model import TableModel
from nearfold.linalg import count_missing
from nearfold.prepare import Projection, Scale, check_discrete, contrast, start_projection
from nearfold.runtime import Array
from nearfold.tables import Table, fold, is_no_group, tidy

# What other programs, and people, write for a row that has no label.
_NO_LABEL = {UNASSIGNED, "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "unlabelled", "unlabeled"}
# With fewer classes than this, one row to a class is more likely a list of prototypes.
_MANY_CLASSES = 20


def check_columns(columns: Columns) -> str | None:
    """The column of answers, if one is named."""
    names = columns.label, columns.target, columns.group
    if columns.label is not None and columns.target is not None:
        raise InputError(
            f"Give either {argument('label')} for classes or {argument('target')} for numbers."
        )
    if not all(name is None or np.isscalar(name) for name in names):
        raise InputError(
            "label=, target= and group= take the name of a column. Put the values in the "
            "table, as in frame.assign(kind=y), and give that column's name."
        )
    column = columns.target if columns.label is None else columns.label
    if None not in (column, columns.group) and fold(columns.group) == fold(column):
        raise InputError(
            f"{argument('group', columns.group)} names the answers, so no fold would know those "
            "that it is asked for. Name the column of donors or batches."
        )
    return None if column is None else str(column)


def fit_model(
    table: Table, columns: Columns, given: Choices, chosen: Choices | None = None
) -> LabelModel:
    """All the work, calibration included. `chosen` has the choices, if they were made before."""
    check_choices(given, columns.label is not None)
    with limited_threads(given.n_jobs):
        examples, projection, provenance = read_examples(table, columns, (chosen or given).prepare)
        check_discrete(given.metric, examples.values, table.source)
        kind = CellModel if projection.preparation.is_expression else TableModel
        return kind.fit(examples, projection, provenance, given, chosen)


def read_examples(
    table: Table, columns: Columns, prepare: str
) -> tuple[Examples, Projection, Provenance]:
    """The rows that have an answer, matched and shuffled, and a projection that has yet to learn."""
    column = check_columns(columns)
    blanks = [] if columns.unlabelled is None else list(map(spelling, np.ravel(columns.unlabelled)))
    head, known = _read_head(table, column, columns.label is not None, blanks)
    n_left_out = len(table.ids) - len(known)
    table = table.take(known) if n_left_out else table
    group = _group_of(table, columns.group, head)
    groups = None if group is None else _group_codes(table, group)
    projection, match, scale = start_projection(table, prepare)
    examples, order = in_canonical_order(
        projection.gather(table, match, scale).values, head, groups
    )
    provenance = Provenance(
        table.ids[order],
        known[order],
        {name: points[order].astype(np.float32) for name, points in table.maps.items()},
        column,
        group,
        np.array(blanks, object) if blanks else None,
        n_left_out,
        0 if group else len(order) - len(np.unique(examples.units)),
        count_missing(table.values),
    )
    return examples, projection, _with_scale(provenance, scale, examples)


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
    if len(unlabelled):
        cells = table.column(column)
        cells = cells.where(class_codes(cells, unlabelled)[0] >= 0)
        table = replace(table, annotations=cells.to_frame(column))
    return table.numbers(column)


def spelling(label: object) -> str:
    """One spelling for the numbers 3 and 3.0 and the text "3": readers differ in their types."""
    is_whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return tidy(label).removesuffix(".0") if is_whole else tidy(label)


def _read_head(
    table: Table, column: str | None, has_classes: bool, blanks: Sequence[str]
) -> tuple[Head, Array]:
    """The answers, and which rows have one."""
    if column is None:
        return Head(np.zeros(len(table.ids), np.intp)), np.arange(len(table.ids))
    head: Head
    if has_classes:
        codes, classes = class_codes(table.column(column), blanks)
        known = np.flatnonzero(codes >= 0)
        head = ClassHead(codes[known], classes)
        for finding in _odd_classes(classes, len(known)):
            message = f"Column {column!r} of {table.source} {finding}"
            warnings.warn(message, NearfoldWarning, stacklevel=5)
    else:
        numbers = target_numbers(table, column, blanks)
        known = np.flatnonzero(~np.isnan(numbers))
        head = NumberHead(numbers[known])
    if len(known) == 0:
        raise InputError(
            f"Column {column!r} of {table.source} is empty. Name a column that holds the answers."
        )
    return head, known


def _with_scale(provenance: Provenance, scale: Scale | None, examples: Examples) -> Provenance:
    if scale is None:
        return provenance
    base = scale.log_base and float(scale.log_base)
    is_counts = not (examples.values.data < 0).any()
    flatness = contrast(examples.values) if is_counts else None
    return replace(provenance, scale=scale.words, log_base=base, contrast=flatness)


def _group_of(table: Table, given: object, head: Head) -> str | None:
    """An id that repeats, by default, unless holding one out would leave no class to find."""
    if given is not None or table.group is None:
        return None if given is None or is_no_group(given) else str(given)
    codes = class_codes(table.column(table.group))[0]
    classes = np.zeros_like(codes) if head.codes is None else head.codes
    is_shared = len(set(zip(classes, codes, strict=True))) > len(set(classes))
    return table.group if is_shared else None


def _group_codes(table: Table, column: str) -> Array:
    codes, names = class_codes(table.column(column))
    # Rows of unknown origin may all have the same one, so they stay together.
    codes[codes < 0] = len(names)
    if codes.max() == 0:
        raise InputError(
            f"Column {column!r} of {table.source} puts all {len(codes):,} rows in one group, which "
            f"leaves nothing to hold out. Drop {argument('group')}, or name a column with two "
            "groups or more."
        )
    return codes


def _odd_classes(classes: Array, n_rows: int) -> Iterator[str]:
    if len(classes) == 1:
        yield f"has one class, '{classes[0]}', so every row will get that label."
    elif len(classes) > max(_MANY_CLASSES, n_rows / 2):
        yield (
            f"has {len(classes):,} classes in {n_rows:,} rows. To predict measurements, give "
            f"{argument('target')} in place of {argument('label')}."
        )
    for name in map(str, classes):
        if fold(name) in _NO_LABEL:
            clash = ", which is also the label of novel rows" if name == UNASSIGNED else ""
            yield (
                f"has a class called {name!r}{clash}. If those rows have no label, leave them out "
                f"with {argument('unlabelled', name)}."
            )
