"""Which columns of a source are annotations, which name the rows, and which are features."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from nearfold.errors import InputError, argument
from nearfold.tables.files import read_text
from nearfold.tables.infer.sheet import (
    Sheet,
    could_be_ids,
    find_identifiers,
    has_text,
    is_called_id,
    is_categorical,
    is_padding,
    only_text_column,
    why_not_categories,
)
from nearfold.tables.names import (
    feature_key,
    feature_keys,
    find_column,
    fold,
    listing,
    no_such_column,
    split_lists,
)
from nearfold.tables.options import ReadOptions
from nearfold.tables.table import Table

_REMARKS = "holds text and is not in the reference"


@dataclass
class ExpectedColumns:
    """What is known of an input's columns before its rows are read."""

    options: ReadOptions
    # Columns of answers, which are not features. They may be absent.
    annotations: tuple[str, ...] = ()
    # For a query: the table whose features it should have.
    reference: Table | None = None
    # Whether there is a second input, for which transposing may be meant.
    is_paired: bool = False
    # What the first pass over the rows settled, which later passes keep to.
    schema: "Schema | None" = None

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that is named, and is not a feature."""
        return (*self.annotations, *self.options.columns)

    @cached_property
    def wanted(self) -> set[str]:
        """The keys of the reference's features, under all their names."""
        if self.reference is None:
            return set()
        names = (*(self.reference.feature_names or ()), *(self.reference.feature_aliases or ()))
        return set(feature_keys(names)) - {""}

    def beside(self, names: Sequence[str]) -> tuple[str, ...]:
        """The columns that must stand beside a matrix of pairs which has these `names`."""
        options = self.among(names).options
        return (*(self.annotations if options.labels is None else ()), *options.columns)

    def among(self, names: Sequence[str]) -> "ExpectedColumns":
        """The same, with each list such as "a,b" split unless it is one of `names`."""
        lists = self.options.ignore, self.options.categorical
        if not any("," in name for each in lists for name in each):
            return self
        ignore, categorical = (split_lists(each, names) for each in lists)
        return replace(self, options=replace(self.options, ignore=ignore, categorical=categorical))


@dataclass
class Schema:
    """The role of each column, by its position, in every chunk of a source."""

    features: list[int]
    # Annotations by name, and those among them that hold answers.
    aside: dict[str, int]
    answers: set[str]
    notes: list[str]
    id_at: int | None = None
    categorical: set[int] = field(default_factory=set)
    # A query's features that the reference lacks. Text in them does no harm.
    unused: set[int] = field(default_factory=set)
    decimal: str | None = "."

    def applied_to(self, sheet: Sheet) -> Sheet:
        return replace(sheet, notation=replace(sheet.notation, decimal=self.decimal))

    def leave_out(self, sheet: Sheet, reasons: dict[int, str]) -> None:
        for at, reason in reasons.items():
            role = "gives the ids" if at == self.id_at else "is left out"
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
    schema = _assign_roles(first, expected)
    schema.decimal = first.notation.decimal
    doubtful = schema.unused.intersection(schema.features)
    for sheet in later() if doubtful and doubtful != set(schema.features) else ():
        sheet = schema.applied_to(sheet)
        remarks = [at for at in schema.features if at in doubtful and has_text(sheet, at)]
        schema.leave_out(sheet, dict.fromkeys(remarks, _REMARKS))
    return schema


def _assign_roles(sheet: Sheet, expected: ExpectedColumns) -> Schema:
    if sheet.n_rows == 0:
        raise InputError(f"{sheet.source} has no rows of data.")
    expected, reference = expected.among(sheet.names), expected.reference
    if reference is not None and not sheet.has_header:
        schema = _by_position(sheet, expected, reference)
    else:
        schema = _named(sheet, expected)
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


def _named(sheet: Sheet, expected: ExpectedColumns) -> Schema:
    """The roles that the user gave. All other columns are features, so far."""
    found = {name: find_column(name, sheet.names, sheet.source) for name in expected.columns}
    aside = {name: at for name, at in found.items() if at is not None}
    taken = set(aside.values())
    free = [at for at in range(len(sheet.names)) if at not in taken and not is_padding(sheet, at)]
    schema = Schema(free, aside, set(expected.annotations), list(sheet.notes))
    schema.id_at = aside.get(expected.options.id or "")
    is_sought = len(schema.answers) == 1 and not schema.answers & set(aside)
    if is_sought and not sheet.has_header and expected.options.labels is None:
        (name,) = schema.answers
        if (at := only_text_column(sheet, free)) is not None:
            aside[name] = at
            free.remove(at)
            schema.notes.append(f"{sheet.source}: took {sheet.called(at)}, its text, as {name!r}.")
    return schema


def _set_ids_aside(sheet: Sheet, schema: Schema, sure: set[int]) -> None:
    """A column that is `sure` is a feature whatever it looks like."""
    identifiers = find_identifiers(sheet, schema.features, set(schema.features) - sure)
    if schema.id_at is None:
        # A DataFrame's index outranks a column that merely counts.
        named = [at for at in identifiers if sheet.row_names is None or is_called_id(sheet, at)]
        schema.id_at = next((at for at in named if sheet.series(at).is_unique), None)
    schema.leave_out(sheet, identifiers)


def _keep_chosen(
    sheet: Sheet, schema: Schema, expected: ExpectedColumns, sure: set[int]
) -> set[int]:
    """Set aside the ids, and what `features` omits. Gives the columns that it names."""
    chosen, notes = choose_features(sheet.names, sheet.aliases, expected, sheet.source)
    kept = set(chosen or ())
    _set_ids_aside(sheet, schema, sure | kept)
    schema.notes += notes
    if kept:
        schema.features = [at for at in schema.features if at in kept]
    return kept


def _by_content(sheet: Sheet, schema: Schema, expected: ExpectedColumns) -> None:
    for name in expected.options.categorical:
        if (at := find_column(name, sheet.names, sheet.source)) is None:
            raise no_such_column(name, sheet.names, sheet.source)
        schema.categorical.add(at)
    chosen = _keep_chosen(sheet, schema, expected, schema.categorical)
    text = [
        at for at in schema.features if at not in schema.categorical and is_categorical(sheet, at)
    ]
    reasons = {at: why_not_categories(sheet, at) for at in text if at not in chosen}
    schema.leave_out(sheet, {at: reason for at, reason in reasons.items() if reason})
    if text := [at for at in text if not reasons.get(at)]:
        schema.categorical.update(text)
        schema.notes.append(
            f"{sheet.source}: read as categorical features, unless {argument('ignore')} leaves "
            f"them out: {listing([sheet.names[at] for at in text], 8)}."
        )
    is_nameless = schema.id_at is None and sheet.row_names is None and not chosen
    if is_nameless and len(schema.features) > 1 and could_be_ids(sheet, schema.features[0]):
        schema.notes.append(
            f"{sheet.source}: {sheet.called(schema.features[0])} holds whole numbers that never "
            f"repeat, and is used as a feature. If it names the rows, say so with {argument('id')}."
        )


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
    elif len(schema.features) == reference.values.shape[1]:
        schema.categorical = {schema.features[at] for at in reference.categories}
        schema.unused = set()


def _names_features(sheet: Sheet, expected: ExpectedColumns) -> bool:
    names = {
        feature_key(cell) for cell in sheet.with_row_names().series(0) if isinstance(cell, str)
    }
    return len(names & expected.wanted) > 1


def _by_position(sheet: Sheet, expected: ExpectedColumns, reference: Table) -> Schema:
    """With no header, a query has a label or ids only if it is wide enough for them."""
    readings = []
    for has_ids in (True, False):
        for annotations in (expected.annotations, ()):
            schema = _named(sheet, replace(expected, annotations=annotations))
            _keep_chosen(sheet, schema, expected, set() if has_ids else set(schema.features))
            if len(schema.features) == reference.values.shape[1]:
                schema.categorical = {schema.features[at] for at in reference.categories}
                return schema
            readings.append(schema)
    readings[0].unused = set(readings[0].features)
    return readings[0]


def choose_features(
    names: Sequence[str], aliases: Sequence[str] | None, expected: ExpectedColumns, source: str
) -> tuple[list[int] | None, list[str]]:
    """Their positions, or None for all; and notes. A query need not have them."""
    options = expected.options
    if not options.features:
        return None, []
    places = defaultdict(list)
    for at, name in (*enumerate(names), *enumerate(aliases or ())):
        places[fold(name)].append(at)
    files = [text for text in options.features if fold(text) not in places and os.path.isfile(text)]  # noqa: PTH113
    typed = split_lists([text for text in options.features if text not in files], names)
    lines = [line for file in files for line in read_text(Path(file), options).splitlines()]
    listed = [name for line in lines if (name := line.strip().strip('"'))]
    chosen = sorted({at for name in (*typed, *listed) for at in places.get(fold(name), ())})
    if expected.reference is not None:
        return chosen or None, []
    for name in typed:
        if fold(name) not in places:
            raise no_such_column(name, names, source)
    if not chosen:
        lack = f"{source} has none of the features in {argument('features')}"
        raise InputError(f"{lack}: {listing(listed, 6)}.")
    absent = [name for name in listed if fold(name) not in places]
    note = f"{source} lacks {len(absent):,} of the features listed: {listing(absent, 6)}."
    return chosen, [note] * bool(absent)
