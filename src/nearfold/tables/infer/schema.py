"""Which columns of a source are annotations, which name the rows, and which are features."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pandas as pd

from nearfold.errors import InputError, argument
from nearfold.tables.infer.expected import ExpectedColumns, choose_features
from nearfold.tables.infer.identifiers import (
    find_groups,
    find_identifiers,
    holds_names,
    is_called_id,
    judge_numbering,
)
from nearfold.tables.infer.sheet import (
    Sheet,
    has_text,
    is_declared_categorical,
    is_empty,
    is_padding,
    is_text,
    is_unnamed,
    names_categories,
    reads_as_measurements,
    why_not_categories,
)
from nearfold.tables.names import (
    counter_summaries,
    feature_key,
    feature_keys,
    find_column,
    listing,
    no_such_column,
    numbered,
)
from nearfold.tables.table import Table
from nearfold.tables.times import DATES, day_orders, kind_of_times

_REMARKS = "holds text and is not in the reference"


@dataclass
class Schema:
    """The role of each column, by its position, in every chunk of a source."""

    features: list[int]
    # Annotations by name, and those among them that hold answers.
    aside: dict[str, int]
    answers: set[str]
    notes: list[str]
    repeating: set[int]
    id_at: int | None = None
    categorical: set[int] = field(default_factory=set)
    # A query's features that the reference lacks. Text in them does no harm.
    unused: set[int] = field(default_factory=set)
    decimal: str | None = "."
    # The features that hold dates or durations, and the dates that have the day before the month.
    times: dict[int, str] = field(default_factory=dict)
    day_first: set[int] = field(default_factory=set)
    group_at: int | None = None
    # The columns that `features` omits, and whether the ids are among them.
    omitted: list[int] = field(default_factory=list)
    hides_ids: bool = False

    def applied_to(self, sheet: Sheet) -> Sheet:
        return replace(sheet, notation=replace(sheet.notation, decimal=self.decimal))

    def leave_out(self, sheet: Sheet, reasons: dict[int, str]) -> None:
        for at, reason in reasons.items():
            role = "gives the ids" if at == self.id_at else "is left out"
            if at == self.group_at:
                role = f"is no feature, and is the group unless {argument('group')} says otherwise"
            self.notes.append(f"{sheet.source}: {sheet.called(at)} {reason}, so it {role}.")
            self.aside.setdefault(sheet.names[at] or str(at + 1), at)
        self.features = [at for at in self.features if at not in reasons]


def infer_schema(
    first: Sheet, later: Callable[[], Iterable[Sheet]], expected: ExpectedColumns
) -> Schema:
    """The first chunk decides, except for what only `later` chunks can show."""
    for sheet in () if first.is_mark_shown else later():
        first = replace(first, notation=replace(first.notation, decimal=sheet.notation.decimal))
        if sheet.is_mark_shown:
            break
    repeating: set[int] = set()
    schema = _assign_roles(first, expected, repeating)
    while schema.id_at is not None and not first.is_last and expected.options.id is None:
        if not _repeats(chain([first], later()), schema.id_at):
            break
        repeating.add(schema.id_at)
        schema = _assign_roles(first, expected, repeating)
    schema.decimal = first.notation.decimal
    doubtful = schema.unused.intersection(schema.features)
    for sheet in later() if doubtful and doubtful != set(schema.features) else ():
        sheet = schema.applied_to(sheet)
        remarks = [at for at in schema.features if at in doubtful and has_text(sheet, at)]
        schema.leave_out(sheet, dict.fromkeys(remarks, _REMARKS))
    dates = (at for at, kind in schema.times.items() if kind == DATES)
    schema.day_first = {at for at in dates if _is_day_first(first, later, at)}
    return schema


def _repeats(sheets: Iterable[Sheet], at: int) -> bool:
    keys = [
        pd.util.hash_array(sheet.series(at).to_numpy(object), categorize=False) for sheet in sheets
    ]
    return not pd.Index(np.concatenate(keys)).is_unique


def _is_day_first(first: Sheet, later: Callable[[], Iterable[Sheet]], at: int) -> bool:
    """A cell that contradicts the answer is no date, and is refused as such when it is read."""
    if first.is_typed and first.column(at).dtype.kind == "M":
        return False
    shown, doubtful = day_orders(first.series(at))
    for sheet in () if shown else later():
        shown, cell = day_orders(sheet.series(at))
        doubtful = doubtful or cell
        if shown:
            break
    if doubtful and not shown:
        raise InputError(
            f"{first.source}: nothing in {first.called(at)} shows whether {doubtful!r} has the day "
            "or the month first. Write the dates with the year first, as in 2024-01-31, or pass "
            f"{argument('ignore', first.names[at])}."
        )
    return True in shown


def _assign_roles(sheet: Sheet, expected: ExpectedColumns, repeating: set[int]) -> Schema:
    """The `repeating` columns cannot be the ids, although this chunk may not show it."""
    if sheet.n_rows == 0:
        raise InputError(f"{sheet.source} has no rows of data.")
    expected, reference = expected.among(sheet.names), expected.reference
    if reference is not None and not sheet.has_header:
        schema = _by_position(sheet, expected, reference, repeating)
    else:
        schema = _named(sheet, expected, repeating)
        if reference is None:
            _by_content(sheet, schema, expected)
        else:
            _by_name(sheet, schema, expected, reference)
    if not schema.features:
        raise InputError(f"{sheet.source} has no features: its columns are {listing(sheet.names)}.")
    if unnamed := [at for at in schema.features if not sheet.names[at]]:
        raise InputError(
            f"{sheet.source}: {sheet.called(unnamed[0])} has no name. Name it, or remove it."
        )
    return schema


def _named(sheet: Sheet, expected: ExpectedColumns, repeating: set[int]) -> Schema:
    """The roles that the user gave. All other columns are features, so far."""
    found = {name: find_column(name, sheet.names, sheet.source) for name in expected.columns}
    aside = {name: at for name, at in found.items() if at is not None}
    taken = set(aside.values())
    free = [at for at in range(len(sheet.names)) if at not in taken and not is_padding(sheet, at)]
    schema = Schema(free, aside, set(expected.annotations), list(sheet.notes), repeating)
    schema.id_at = aside.get(expected.options.id or "")
    is_sought = len(schema.answers) == 1 and not schema.answers & set(aside)
    if is_sought and not sheet.has_header and expected.options.labels is None:
        (name,) = schema.answers
        if (at := _only_text_column(sheet, free)) is not None:
            aside[name] = at
            free.remove(at)
            schema.notes.append(f"{sheet.source}: took {sheet.called(at)}, its text, as {name!r}.")
    return schema


def _only_text_column(sheet: Sheet, free: list[int]) -> int | None:
    """The one column that could hold labels, where no header says which does."""
    text = [at for at in free if is_text(sheet, at) and not kind_of_times(sheet.series(at))]
    if text and text[0] == free[0] and holds_names(sheet, text[0]):
        del text[0]
    return text[0] if len(text) == 1 else None


def _keep_chosen(
    sheet: Sheet, schema: Schema, expected: ExpectedColumns, sure: set[int]
) -> set[int]:
    """Set aside the ids, and what `features` omits. Gives the columns that it names.

    A column that is `sure` is no id, whatever it looks like.
    """
    chosen, notes = choose_features(sheet.names, sheet.aliases, expected, sheet.source)
    kept, options = set(chosen or ()), expected.options
    schema.notes += notes
    reasons = find_identifiers(sheet, schema.features, set(schema.features) - sure - kept)
    if expected.reference is None:
        group_at, categories = find_groups(sheet, list(reasons))
        reasons = {at: reason for at, reason in reasons.items() if at not in categories}
        schema.categorical.update(categories)
        if group_at is not None and not options.has_group:
            schema.group_at = group_at
            reasons[group_at] += " and repeats"
    if schema.id_at is None:
        # A DataFrame's index outranks a column that merely counts.
        named = [at for at in reasons if sheet.row_names is None or is_called_id(sheet, at)]
        # A query may have one row for each of the reference's groups.
        groups = (schema.aside[name] for name in options.kept if name in schema.aside)
        named += [at for at in groups if is_called_id(sheet, at)]
        unique = (at for at in named if at not in schema.repeating and sheet.series(at).is_unique)
        schema.id_at = at = next(unique, None)
        # Such a column can still join a file of labels. Bare row names were never on offer.
        if kept and at is not None and not is_unnamed(sheet, at):
            schema.hides_ids = True
            schema.notes.append(
                f"{sheet.source}: {argument('features')} leaves out the column that could name the "
                f"rows, so they are numbered. To use it, name it in {argument('id')}."
            )
    if kept:
        roles = (schema.group_at, None if schema.hides_ids else schema.id_at)
        schema.leave_out(sheet, {at: reason for at, reason in reasons.items() if at in roles})
        schema.omitted = [at for at in schema.features if at not in kept]
        schema.features = [at for at in schema.features if at in kept]
    else:
        summaries = set(counter_summaries(tuple(sheet.names))).intersection(schema.features) - sure
        schema.leave_out(
            sheet, reasons | dict.fromkeys(sorted(summaries), "sums up unassigned reads")
        )
    return kept


def _by_content(sheet: Sheet, schema: Schema, expected: ExpectedColumns) -> None:
    given = set()
    for name in expected.options.categorical:
        if (at := find_column(name, sheet.names, sheet.source)) is None:
            raise no_such_column(name, sheet.names, sheet.source)
        given.add(at)
    chosen = _keep_chosen(sheet, schema, expected, given)
    schema.categorical |= given
    reasons = {}
    for at in schema.features:
        reason = None
        if sheet.has_header and not sheet.notation.is_transposed and is_empty(sheet, at):
            reason = "is empty"
        elif at in schema.categorical:
            continue
        elif sheet.declared.get(sheet.names[at]) == "no feature":
            reason = "is no feature by its header"
        elif is_declared_categorical(sheet, at):
            schema.categorical.add(at)
            reason = why_not_categories(sheet, at)
        elif is_text(sheet, at) or names_categories(sheet, at):
            if kind := kind_of_times(cells := sheet.series(at)):
                schema.times[at] = kind
                reason = "holds one time throughout" if cells.nunique() == 1 < len(cells) else None
            elif not reads_as_measurements(cells) or names_categories(sheet, at):
                schema.categorical.add(at)
                reason = why_not_categories(sheet, at)
        if reason and at not in chosen:
            reasons[at] = reason
    schema.leave_out(sheet, reasons)
    schema.times = {at: kind for at, kind in schema.times.items() if at not in reasons}
    for how, found in ("categorical features", schema.categorical - given), ("days", schema.times):
        if names := [sheet.names[at] for at in schema.features if at in found]:
            schema.notes.append(
                f"{sheet.source}: read as {how}, unless {argument('ignore')} leaves them out: "
                f"{listing(names, 8)}."
            )
    if not chosen:
        plain = [at for at in schema.features if at not in given]
        has_ids = schema.id_at is not None or sheet.row_names is not None
        schema.notes += judge_numbering(sheet, plain, has_ids)


def _by_name(sheet: Sheet, schema: Schema, expected: ExpectedColumns, reference: Table) -> None:
    """A query's column is what the reference's column of that name is."""
    keys, wanted = feature_keys(tuple(sheet.names)), expected.wanted
    sure = {at for at in schema.features if keys[at] in wanted}
    if not sure and not expected.options.transpose and _names_features(sheet, expected):
        remedy = f"Add {argument('transpose', True)}."
        raise InputError(f"{sheet.source} has the reference's features in rows. {remedy}")
    _keep_chosen(sheet, schema, expected, sure)
    if sure:
        remarks = [at for at in schema.features if at not in sure and has_text(sheet, at)]
        schema.leave_out(sheet, dict.fromkeys(remarks, _REMARKS))
    # With no name in common, it is the matching of features that can explain why.
    schema.unused = {at for at in schema.features if at not in sure and sheet.aliases is None}
    if names := reference.feature_names:
        theirs = feature_keys(tuple(names))
        categorical = {theirs[at] for at in reference.categories}
        schema.categorical = {at for at in sure if keys[at] in categorical}
        times = {feature_key(name): kind for name, kind in reference.times.items()}
        schema.times = {at: times[keys[at]] for at in schema.features if keys[at] in times}
    elif len(schema.features) == reference.values.shape[1]:
        _take_kinds(schema, reference)


def _take_kinds(schema: Schema, reference: Table) -> None:
    """For features that go by position."""
    names = reference.feature_names or numbered(len(schema.features))
    pairs = zip(schema.features, names, strict=True)
    schema.times = {at: reference.times[name] for at, name in pairs if name in reference.times}
    schema.categorical = {schema.features[at] for at in reference.categories}
    schema.unused = set()


def _names_features(sheet: Sheet, expected: ExpectedColumns) -> bool:
    names = {
        feature_key(cell) for cell in sheet.with_row_names().series(0) if isinstance(cell, str)
    }
    return len(names & expected.wanted) > 1


def _by_position(
    sheet: Sheet, expected: ExpectedColumns, reference: Table, repeating: set[int]
) -> Schema:
    """With no header, a query has a label or ids only if it is wide enough for them."""
    readings = []
    for has_ids in (True, False):
        for annotations in (expected.annotations, ()):
            schema = _named(sheet, replace(expected, annotations=annotations), repeating)
            _keep_chosen(sheet, schema, expected, set() if has_ids else set(schema.features))
            if len(schema.features) == reference.values.shape[1]:
                _take_kinds(schema, reference)
                return schema
            readings.append(schema)
    readings[0].unused = set(readings[0].features)
    return readings[0]
