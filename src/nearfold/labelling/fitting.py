"""From a table with answers to a `LabelModel`: match, prepare, space, head, calibration."""

from dataclasses import replace

import numpy as np

from nearfold.catalogue import Choices, Columns
from nearfold.errors import InputError, argument
from nearfold.labelling.answers import blanks_of, class_codes, read_head, spellings_in
from nearfold.labelling.cells.branched import MOST_UNBRANCHED, BranchedModel
from nearfold.labelling.cells.model import CellModel
from nearfold.labelling.examples import Examples, in_canonical_order
from nearfold.labelling.model import LabelModel, Provenance, limited_threads
from nearfold.labelling.selection import check_choices, check_sizes, fixed_choices
from nearfold.labelling.table_model import TableModel
from nearfold.labelling.tree import read_tree
from nearfold.linalg import count_missing
from nearfold.prepare import Projection, Scale, check_discrete, contrast, start_projection
from nearfold.runtime import Array
from nearfold.tables import Table, fold, is_no_group


def check_columns(columns: Columns) -> str | None:
    """The column of answers, if one is named. Of levels, it is the finest."""
    names = *columns.labels, columns.target, columns.group
    if columns.label is not None and columns.target is not None:
        raise InputError(
            f"Give either {argument('label')} for classes or {argument('target')} for numbers."
        )
    if not all(name is None or np.isscalar(name) for name in names):
        raise InputError(
            "label=, target= and group= take the name of a column. Put the values in the "
            "table, as in frame.assign(kind=y), and give that column's name."
        )
    answers = list(map(fold, columns.answers))
    if len(set(answers)) < len(answers) or columns.label == ():
        raise InputError(
            f"{argument('label')} takes the name of a column, or those of several from coarse to "
            "fine, each once."
        )
    if columns.group is not None and fold(columns.group) in answers:
        raise InputError(
            f"{argument('group', columns.group)} names the answers, so no fold would know those "
            "that it is asked for. Name the column of donors or batches."
        )
    return columns.answers[-1] if answers else None


def fit_model(
    table: Table, columns: Columns, given: Choices, chosen: Choices | None = None
) -> LabelModel:
    """All the work, calibration included. `chosen` has the choices, if they were made before."""
    check_choices(given, columns.label is not None)
    with limited_threads(given.n_jobs):
        examples, projection, provenance = read_examples(table, columns, (chosen or given).prepare)
        check_discrete(given.metric, examples.values, table.source)
        if not projection.preparation.is_expression:
            return TableModel.fit(examples, projection, provenance, given, chosen)
        check_sizes(given, examples.rows, projection.features.source)
        chosen = chosen or fixed_choices(examples, given)
        is_branched = chosen.space == "ridge" and examples.rows.n_classes > MOST_UNBRANCHED
        kind = BranchedModel if is_branched else CellModel
        return kind.fit(examples, projection, provenance, given, chosen)


def read_examples(
    table: Table, columns: Columns, prepare: str
) -> tuple[Examples, Projection, Provenance]:
    """The rows that have an answer, matched and shuffled, and a projection yet to be fitted."""
    column = check_columns(columns)
    head, known = read_head(table, column, columns)
    if len(columns.labels) > 1:
        head, known = read_tree(table, columns.answers, blanks_of(columns))
    blanks, left_out = blanks_of(columns), np.delete(np.arange(len(table.ids)), known)
    met = spellings_in(table.column(column).iloc[left_out]) if column else []
    table = table.take(known) if len(left_out) else table
    group = _group_of(table, columns.group, head.codes)
    groups = None if group is None else _group_codes(table, group)
    projection, match, scale = start_projection(table, prepare)
    examples, order = in_canonical_order(
        lambda rows: projection.gather(table, match, scale, rows).values,
        head,
        groups,
        scale is not None,
    )
    provenance = Provenance(
        table.ids[order],
        known[order],
        {name: points[order].astype(np.float32) for name, points in table.maps.items()},
        column,
        group,
        np.array(blanks, object) if blanks else None,
        len(left_out),
        0 if group else len(order) - len(np.unique(examples.units)),
        count_missing(table.values),
        left_out_as=np.array(met, object) if met else None,
    )
    return examples, projection, _with_scale(provenance, scale, examples)


def _with_scale(provenance: Provenance, scale: Scale | None, examples: Examples) -> Provenance:
    if scale is None:
        return provenance
    base = scale.log_base and float(scale.log_base)
    is_counts = not (examples.values.data < 0).any()
    flatness = contrast(examples.values) if is_counts else None
    return replace(provenance, scale=scale.words, log_base=base, contrast=flatness)


def _group_of(table: Table, given: object, classes: Array | None) -> str | None:
    """An id that repeats, by default, unless holding one out would leave no class to find."""
    if given is not None or table.group is None:
        return None if given is None or is_no_group(given) else str(given)
    codes = class_codes(table.column(table.group))[0]
    classes = np.zeros_like(codes) if classes is None else classes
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
