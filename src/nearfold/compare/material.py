"""The rows that methods are compared on: sampled, prepared, and dealt into folds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearfold.errors import InputError
from nearfold.methods import choose_landmarks
from nearfold.reference.answers import class_codes, read_examples
from nearfold.reference.examples import Examples, count_distinct, folds, in_canonical_order
from nearfold.reference.job import Job
from nearfold.reference.preparation import prepare_job
from nearfold.reference.request import Request
from nearfold.reference.settings import Settings
from nearfold.reference.summary import counted
from nearfold.runtime import Array
from nearfold.tables import Table

_FOLDS = 5
# The data's diagnostics are quick, and depend on the number of rows, so they get more of them.
_ROWS_DIAGNOSED = 20_000
_FEWEST_ROWS = 5


class Plan(NamedTuple):
    """What was asked of `nearfold compare`. `sample` is the most rows that a method is given."""

    label: str | None
    group: str | None
    unlabelled: tuple[str, ...]
    dims: int
    prepare: str
    sample: int


class Material(NamedTuple):
    """`job` is for the methods, and is part of `broad`, which is for the diagnostics.

    `rows` are the job's positions in the table. A split is the job's rows to fit and to hold out.
    """

    broad: Job
    job: Job
    rows: Array
    labels: Array | None
    splits: list[tuple[Array, Array]]
    summary: list[str]


def gather(table: Table, plan: Plan) -> Material:
    n_rows = len(table.ids)
    kept = choose_landmarks(n_rows, min(n_rows, max(plan.sample, _ROWS_DIAGNOSED)))
    if len(kept) < n_rows:
        table = replace(table.take(kept), source=f"a sample of {table.source}")
    request = Request("pca", None, "features", None, plan.prepare, Settings())
    broad, summary = prepare_job(table, request)
    chosen = choose_landmarks(len(kept), min(len(kept), plan.sample))
    if len(chosen) < n_rows:
        summary.append(
            f"Sample: the methods ran on {len(chosen):,} of the {n_rows:,} rows, spread evenly "
            "(see --sample)."
        )
    if (n_distinct := count_distinct(broad.values[chosen])) < _FEWEST_ROWS:
        raise InputError(
            f"{table.source} has {counted(n_distinct, 'distinct row')}, and comparing methods "
            f"needs {_FEWEST_ROWS} or more. Use nearfold embed."
        )
    if plan.label is None:
        return Material(broad, broad.take(chosen), kept[chosen], None, [], summary)

    codes, classes = class_codes(table.column(plan.label), plan.unlabelled)
    broad = broad._replace(classes=codes)
    job, n_known = broad.take(chosen), int(np.sum(codes[chosen] >= 0))
    if not 1 < job.n_classes < n_known:
        raise InputError(
            f"Column {plan.label!r} of {table.source} has "
            f"{counted(job.n_classes, 'class', 'classes')} in the "
            f"{counted(n_known, 'row')} compared. Name one with two classes or more, "
            "that rows share, or drop --label."
        )
    if n_unknown := len(chosen) - n_known:
        summary.append(f"Placed but not scored: {counted(n_unknown, 'row')} with no class.")
    examples, known = read_examples(table, plan.label, True, plan.group, plan.unlabelled)
    is_chosen = np.isin(known, chosen)
    examples = replace(examples, values=broad.values[known]).take(np.flatnonzero(is_chosen))
    splits = _splits(examples, np.searchsorted(chosen, known[is_chosen]))
    if not splits:
        raise InputError(f"The sample holds one group of {plan.group!r}. Use a larger --sample.")
    labels = np.array([*map(str, classes), ""], dtype=object)[codes[chosen]]
    return Material(broad, job, kept[chosen], labels, splits, summary)


def _splits(examples: Examples, positions: Array) -> list[tuple[Array, Array]]:
    """The folds of `examples`, which are at `positions` in the job."""
    examples = in_canonical_order(examples)
    positions = positions[examples.origins]
    return [(positions[train], positions[test]) for train, test in folds(examples, _FOLDS, seed=0)]
