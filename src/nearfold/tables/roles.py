"""Which columns of a sheet are annotations, which name the rows, and which are features."""

from dataclasses import dataclass, field, replace

from nearfold.errors import InputError
from nearfold.tables.chosen import choose_features
from nearfold.tables.names import feature_key, find_column, listing, no_such_column
from nearfold.tables.purpose import Purpose
from nearfold.tables.recognize import (
    could_be_ids,
    find_identifiers,
    has_text,
    is_called_id,
    is_categorical,
    is_padding,
    only_text_column,
    why_not_categories,
)
from nearfold.tables.sheet import Sheet
from nearfold.tables.table import Table


@dataclass
class Roles:
    """Columns by their positions."""

    features: list[int]
    # Annotations by name, and those among them that hold answers.
    aside: dict[str, int]
    answers: set[str]
    notes: list[str]
    id_at: int | None = None
    categorical: set[int] = field(default_factory=set)
    # A query's features that the reference lacks. Text in them does no harm.
    unused: set[int] = field(default_factory=set)

    def leave_out(self, sheet: Sheet, reasons: dict[int, str]) -> None:
        for at, reason in reasons.items():
            role = "gives the ids" if at == self.id_at else "is left out"
            self.notes.append(f"{sheet.source}: {sheet.called(at)} {reason}, so it {role}.")
            self.aside.setdefault(sheet.names[at] or str(at + 1), at)
        self.features = [at for at in self.features if at not in reasons]


def assign_roles(sheet: Sheet, purpose: Purpose) -> Roles:
    if sheet.n_rows == 0:
        raise InputError(f"{sheet.source} has no rows of data.")
    purpose, reference = purpose.among(sheet.names), purpose.reference
    if reference is not None and not sheet.has_header:
        roles = _by_position(sheet, purpose, reference)
    else:
        roles = _named(sheet, purpose)
        if reference is None:
            _by_content(sheet, roles, purpose)
        else:
            _by_name(sheet, roles, purpose, reference)
    if not roles.features:
        raise InputError(f"{sheet.source} has no features: its columns are {listing(sheet.names)}.")
    if unnamed := [at for at in roles.features if not sheet.names[at]]:
        raise InputError(
            f"{sheet.source}: {sheet.called(unnamed[0])} has no name. Name it, or remove it."
        )
    return roles


def _named(sheet: Sheet, purpose: Purpose) -> Roles:
    """The roles that the user gave. All other columns are features, so far."""
    found = {name: find_column(name, sheet.names, sheet.source) for name in purpose.columns}
    aside = {name: at for name, at in found.items() if at is not None}
    free = [at for at in range(len(sheet.names)) if at not in aside.values()]
    free = [at for at in free if not is_padding(sheet, at)]
    roles = Roles(free, aside, set(purpose.annotations), list(sheet.notes))
    roles.id_at = aside.get(purpose.options.id or "")
    is_sought = len(roles.answers) == 1 and not roles.answers & set(aside)
    if is_sought and not sheet.has_header and purpose.options.labels is None:
        (name,) = roles.answers
        if (at := only_text_column(sheet, free)) is not None:
            aside[name] = at
            free.remove(at)
            roles.notes.append(f"{sheet.source}: took {sheet.called(at)}, its text, as {name!r}.")
    return roles


def _set_ids_aside(sheet: Sheet, roles: Roles, sure: set[int]) -> None:
    """A column that is `sure` is a feature whatever it looks like."""
    identifiers = find_identifiers(sheet, roles.features, set(roles.features) - sure)
    if roles.id_at is None:
        # A DataFrame's index outranks a column that merely counts.
        named = [at for at in identifiers if sheet.index is None or is_called_id(sheet, at)]
        roles.id_at = next((at for at in named if sheet.series(at).is_unique), None)
    roles.leave_out(sheet, identifiers)


def _keep_chosen(sheet: Sheet, roles: Roles, purpose: Purpose, sure: set[int]) -> set[int]:
    """Set aside the ids, and what --features omits. Gives the columns that it names."""
    chosen, notes = choose_features(sheet.names, sheet.aliases, purpose, sheet.source)
    kept = set(chosen or ())
    _set_ids_aside(sheet, roles, sure | kept)
    roles.notes += notes
    if kept:
        roles.features = [at for at in roles.features if at in kept]
    return kept


def _by_content(sheet: Sheet, roles: Roles, purpose: Purpose) -> None:
    for name in purpose.options.categorical:
        if (at := find_column(name, sheet.names, sheet.source)) is None:
            raise no_such_column(name, sheet.names, sheet.source)
        roles.categorical.add(at)
    chosen = _keep_chosen(sheet, roles, purpose, roles.categorical)
    text = [
        at for at in roles.features if at not in roles.categorical and is_categorical(sheet, at)
    ]
    reasons = {at: why_not_categories(sheet, at) for at in text if at not in chosen}
    roles.leave_out(sheet, {at: reason for at, reason in reasons.items() if reason})
    if text := [at for at in text if not reasons.get(at)]:
        roles.categorical.update(text)
        roles.notes.append(
            f"{sheet.source}: read as categorical features, unless --ignore leaves them out: "
            f"{listing([sheet.names[at] for at in text], 8)}."
        )
    is_nameless = roles.id_at is None and sheet.index is None and not chosen
    if is_nameless and len(roles.features) > 1 and could_be_ids(sheet, roles.features[0]):
        roles.notes.append(
            f"{sheet.source}: {sheet.called(roles.features[0])} holds whole numbers that never "
            "repeat, and is used as a feature. If it names the rows, say so with --id."
        )


def _by_name(sheet: Sheet, roles: Roles, purpose: Purpose, reference: Table) -> None:
    """A query's column is what the reference's column of that name is."""
    keys = {at: feature_key(sheet.names[at]) for at in roles.features}
    sure = {at for at, key in keys.items() if key in purpose.wanted}
    if not sure and not purpose.options.transpose and _names_features(sheet, purpose):
        raise InputError(f"{sheet.source} has the reference's features in rows. Add --transpose.")
    _keep_chosen(sheet, roles, purpose, sure)
    if sure:
        remarks = [at for at in roles.features if at not in sure and has_text(sheet, at)]
        roles.leave_out(sheet, dict.fromkeys(remarks, "holds text and is not in the reference"))
    # With no name in common, it is the matching of features that can explain why.
    roles.unused = {at for at in roles.features if at not in sure and sheet.aliases is None}
    if names := reference.feature_names:
        categorical = {feature_key(names[at]) for at in reference.categories}
        roles.categorical = {at for at in sure if keys[at] in categorical}


def _names_features(sheet: Sheet, purpose: Purpose) -> bool:
    names = {feature_key(cell) for cell in sheet.series(0) if isinstance(cell, str)}
    return len(names & purpose.wanted) > 1


def _by_position(sheet: Sheet, purpose: Purpose, reference: Table) -> Roles:
    """With no header, a query has a label or ids only if it is wide enough for them."""
    readings = []
    for has_ids in (True, False):
        for annotations in (purpose.annotations, ()):
            roles = _named(sheet, replace(purpose, annotations=annotations))
            _keep_chosen(sheet, roles, purpose, set() if has_ids else set(roles.features))
            if len(roles.features) == reference.values.shape[1]:
                roles.categorical = {roles.features[at] for at in reference.categories}
                return roles
            readings.append(roles)
    readings[0].unused = set(readings[0].features)
    return readings[0]
