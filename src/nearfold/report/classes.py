"""Lines about levels of classes, and about how a query's own labels compare with the answers."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearfold.errors import argument
from nearfold.labelling import (
    ByName,
    ByTable,
    ClassAgreement,
    ClassHead,
    Labelled,
    LabelModel,
    LevelHead,
)
from nearfold.tables import listing

_LABELS_SHOWN, _CLASSES_SHOWN, _LEAST_SHOWN = 12, 4, 0.05
_RECALLS_LISTED, _POOR_RECALL = 12, 0.5


def describe_levels(model: LabelModel) -> Iterator[str]:
    if isinstance(head := model.head, LevelHead):
        sizes = zip(head.levels, head.nodes.max(axis=1) + 1, strict=True)
        yield f"Classes at each level: {', '.join(f'{n:,} in {level!r}' for level, n in sizes)}."


def describe_level_errors(model: LabelModel) -> Iterator[str]:
    if isinstance(head := model.head, LevelHead) and (held_out := model.held_out):
        errors = zip(
            head.levels, head.errors_by_level(held_out.decided, held_out.rows), strict=True
        )
        listed = ", ".join(f"{error:.1%} in {level!r}" for level, error in errors)
        yield f"Cross-validated error at each level: {listed}."


def describe_depths(labelled: Labelled) -> Iterator[str]:
    head, counts = labelled.whole.head, labelled.tally.labels
    if isinstance(head, LevelHead) and counts is not None and counts.depths is not None:
        n_unsure, *sure = counts.depths
        listed = ", ".join(
            f"{n:,} at {level!r}" for level, n in zip(head.levels, sure, strict=True)
        )
        yield f"Rows by the finest level that is sure: {listed}, and {n_unsure:,} at none."


class Measured(NamedTuple):
    """How the best labels compare with the query's own, in the finest column that it has."""

    column: str
    n_rows: int
    n_same: int
    is_by_name: bool
    # The rows of each class that the reference lacks, and how many of them all are novel.
    lacking: Counter[str]
    n_noticed: int


def measured_on_query(labelled: Labelled) -> Measured | None:
    found, model = labelled.tally.agreement, labelled.whole
    if not isinstance(found, ClassAgreement) or not isinstance(model.head, ClassHead):
        return None
    for column, by_name, by_table in list(found.findings(model.head, model.answer_columns))[::-1]:
        if by_name:
            _, n_rows, n_same, lacking, n_noticed = by_name
            return Measured(column, n_rows, n_same, True, lacking, n_noticed)
        if by_table:
            n_same = max(by_table.n_by_label, by_table.n_by_class)
            return Measured(column, by_table.n_rows, n_same, False, Counter(), 0)
    return None


def describe_class_agreement(labelled: Labelled) -> Iterator[str]:
    found, model, source = labelled.tally.agreement, labelled.whole, labelled.query.source
    if not isinstance(found, ClassAgreement) or not isinstance(model.head, ClassHead):
        return
    findings = list(found.findings(model.head, model.answer_columns))
    for column, by_name, by_table in findings:
        subject = f"Agreement with {column!r} in {source}"
        if by_name:
            where = source if len(findings) == 1 else f"{column!r} of {source}"
            yield from _by_name(by_name, column, subject, where)
        if by_table:
            yield _consistency(by_table, subject)
            # The finest column's table says all that the others would.
            if column == [each[0] for each in findings if each[2]][-1]:
                yield from _table(by_table)


def _by_name(found: ByName, column: str, subject: str, where: str) -> Iterator[str]:
    if found.n_known:
        level = "" if found.level == column else f", whose names are those of {found.level!r}"
        yield (
            f"{subject}{level}: {found.n_same / found.n_known:.1%} ({found.n_same:,} best labels "
            f"of {found.n_known:,}, where the reference has the class)."
        )
    if found.lacking:
        yield (
            f"Classes in {where} that the reference lacks: {listing(list(found.lacking), 6)}; "
            f"{found.n_noticed:,} of their {found.lacking.total():,} rows are novel."
        )


def _consistency(found: ByTable, subject: str) -> str:
    count = max(found.n_by_label, found.n_by_class)
    how = (
        f"each of its labels stands for the class in {found.level!r} that most of its rows got"
        if count == found.n_by_label
        else f"each class in {found.level!r} stands for the label that most of its rows have"
    )
    return (
        f"{subject}, through a table as the names differ: {count / found.n_rows:.1%} ({count:,} "
        f"of {found.n_rows:,} rows that are not novel, if {how})."
    )


def _table(found: ByTable) -> Iterator[str]:
    rows = sorted(found.rows.items(), key=lambda row: (-row[1].total(), row[0]))
    for label, counts in rows[:_LABELS_SHOWN]:
        ranked = sorted(counts.items(), key=lambda cell: (-cell[1], str(cell[0])))
        shown = (
            f"{count / counts.total():.0%} {'novel' if name is None else repr(name)}"
            for at, (name, count) in enumerate(ranked[:_CLASSES_SHOWN])
            if not at or count >= _LEAST_SHOWN * counts.total()
        )
        yield f"  {label!r} ({counts.total():,}): {', '.join(shown)}."
    if rest := rows[_LABELS_SHOWN:]:
        yield f"  Smaller labels, not shown: {len(rest):,}."


def describe_recalls(model: LabelModel) -> Iterator[str]:
    """The worst first, since an error rate hides a rare class that is never found."""
    head, held_out = model.head, model.held_out
    assert isinstance(head, ClassHead)
    assert held_out is not None
    truth = head.answers[held_out.rows]
    codes, sizes = np.unique(truth, return_counts=True)
    recalls = np.bincount(truth, held_out.decided == truth)[codes] / sizes
    order = np.argsort(recalls, kind="stable")
    words = [
        f"{str(head.classes[codes[at]])!r} {recalls[at]:.1%}" for at in order[:_RECALLS_LISTED]
    ]
    rest = f", and {len(order) - len(words):,} more" * (len(order) > len(words))
    yield f"Recall of each class, worst first: {', '.join(words)}{rest}."
    if (
        recalls.min() < _POOR_RECALL
        and 4 * sizes[order[0]] < sizes.max()
        and not model.chosen.balance
    ):
        yield f"To find more of a rare class, use {argument('balance', True)}."
