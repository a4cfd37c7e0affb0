"""Several references made into one table, under the first one's names, and fitted as one."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from nearfold.catalogue import Choices, Columns, Trust
from nearfold.errors import InputError, NearfoldWarning, argument
from nearfold.labelling.answers import blanks_of, class_codes, read_head, spelling, target_numbers
from nearfold.labelling.correspondence import Naming, class_key, correspond, namesakes_of
from nearfold.labelling.fitting import check_columns, fit_model
from nearfold.labelling.heads import Answers, ClassHead
from nearfold.labelling.merger import ClassTable, Merger
from nearfold.labelling.model import LabelModel, limited_threads
from nearfold.labelling.query import Extras, Query
from nearfold.prepare import at_levels_of, fingerprints, on_shared_features
from nearfold.runtime import Array
from nearfold.tables import NamePairs, Table, concatenate, find_column, fold, listing


def fit_several(
    tables: Sequence[Table], columns: Columns, given: Choices, class_map: NamePairs | None
) -> LabelModel:
    """Each reference is a group. A later one may carry a gene map."""
    column, sources = check_columns(columns), _sources(tables)
    if class_map is not None and columns.label is None:
        raise InputError(f"{argument('class_map')} goes with {argument('label')}. Drop it.")
    with warnings.catch_warnings(action="ignore", category=NearfoldWarning):
        for table in tables:
            read_head(table, column, columns)
    group, groups = _groups(tables, column, columns.group)
    tables = [replace(table, source=name) for table, name in zip(tables, sources, strict=True)]
    parts, matches, scales = on_shared_features(tables, given.prepare)
    choices = replace(given, prepare="expression") if scales else given

    annotations, classes, n_dealt = {}, None, 0
    if columns.label is not None:
        with limited_threads(given.n_jobs):
            answers, classes = _one_naming(parts, columns, choices.prepare, class_map)
        annotations[str(column)] = answers
    elif column is not None:
        numbers = [target_numbers(table, column, blanks_of(columns)) for table in tables]
        annotations[column] = pd.Series(np.concatenate(numbers))
    whole = concatenate(parts)
    if classes is not None:
        is_alone = _is_in_one_group(class_codes(answers, blanks_of(columns))[0], groups)
        # Held out with its group, such a class would never be tested. Copies stay together.
        keys = (
            fingerprints(whole.values[np.flatnonzero(is_alone)]) if is_alone.any() else groups[:0]
        )
        groups[is_alone] = np.unique(keys, return_inverse=True)[1] % (groups.max() + 1)
        n_dealt = int(is_alone.sum())
    frame = pd.DataFrame(annotations | {group: groups})
    whole = replace(whole, source=" + ".join(sources), ids=_ids(parts), annotations=frame)
    model = fit_model(whole, replace(columns, group=group), choices)
    merger = Merger(
        np.array(sources, object),
        np.array([len(table.ids) for table in tables]),
        np.array([table.values.shape[1] for table in tables]),
        np.array([len(match.orthologs or ()) for match in matches]),
        np.array([scale.words for scale in scales], object) if scales else None,
        classes,
        n_dealt,
    )
    return replace(model, given=given, provenance=replace(model.provenance, merger=merger))


def _one_naming(
    parts: list[Table], columns: Columns, prepare: str, class_map: NamePairs | None
) -> tuple[pd.Series, ClassTable]:
    """Every row's label. Each part meets all before it, and its cells take on their levels."""
    cells = [part.column(str(columns.label)) for part in parts]
    (codes, first), *laters = (class_codes(each, blanks_of(columns)) for each in cells)
    known, lines = first.tolist(), list[tuple[Any, ...]]()
    wanted = _wanted(class_map, [name for _, names in laters for name in names], known)
    for at, (own, names) in enumerate(laters, 1):
        before, later, order = concatenate(parts[:at]), parts[at], range(len(names))
        forth, back = _asked(before, codes, later, prepare), _asked(later, own, before, prepare)
        found = correspond(
            Naming.of(own, forth, (len(names), len(known))),
            Naming.of(codes, back, (len(known), len(names))),
            namesakes_of(names, known),
        )
        uses, renamed = Counter(tuple(each) for each in found), np.full(len(own), -1)
        for code in sorted(order, key=lambda code: spelling(names[code])):
            name, targets, rows = names[code], found[code], np.flatnonzero(own == code)
            relation = "finer" if uses[tuple(targets)] > 1 else "same"
            relation = {0: "new", 1: relation}.get(len(targets), "coarser")
            if given := wanted.get(class_key(name)):
                relation, targets = "given", _places(name, given, known, forth, class_map)
            elif not targets:
                is_taken = namesakes_of([name], known)[0] >= 0
                known.append(f"{name} ({later.source})" if is_taken else name)
                targets = [len(known) - 1]
            renamed[rows] = _likeliest(forth, rows, targets)
            sizes = ((known[each], np.sum(renamed[rows] == each)) for each in targets)
            lines += [(later.source, name, label, relation, size) for label, size in sizes]
        if prepare == "expression":
            values = at_levels_of(before.values, codes, later.values, renamed)
            parts[at] = replace(later, values=values)
        codes = np.concatenate([codes, renamed])
    # A row with no class keeps what was written, for the summary.
    labels = np.concatenate([each.to_numpy(object) for each in cells])
    labels[codes >= 0] = np.fromiter(known, object)[codes[codes >= 0]]
    *words, counts = zip(*lines, strict=True)
    table = ClassTable(*(np.fromiter(each, object) for each in words), np.array(counts))  # type: ignore[call-arg]
    return pd.Series(labels).infer_objects(), table


def _asked(teacher: Table, codes: Array, pupil: Table, prepare: str) -> Answers:
    """What `teacher`, whose classes are `codes`, calls each row of `pupil`."""
    teacher = replace(teacher, annotations=pd.DataFrame({"class": codes}))
    with warnings.catch_warnings(action="ignore", category=NearfoldWarning):
        model = fit_model(teacher, Columns(label="class", unlabelled=-1), Choices(prepare=prepare))
    query = Query.of(model, pupil, [pupil], Trust(), Extras())
    answers = query.model.answer(query.gather(pupil).values, Trust(), with_probabilities=True)
    assert isinstance(model.head, ClassHead)
    assert answers.probabilities is not None
    chances = np.zeros((len(pupil.ids), codes.max() + 1), np.float32)
    chances[:, model.head.classes] = answers.probabilities
    return answers._replace(best=model.head.classes[answers.best], probabilities=chances)


def _likeliest(answers: Answers, rows: Array, classes: list[int]) -> Array | int:
    if len(classes) == 1 or answers.probabilities is None:
        return classes[0]
    return np.asarray(np.take(classes, answers.probabilities[rows][:, classes].argmax(axis=1)))


def _wanted(
    class_map: NamePairs | None, later: list[Any], first: list[Any]
) -> dict[str, list[str]]:
    """By a later class's key, the names that the user has for it."""
    wanted, keys = defaultdict(list), set(map(class_key, later))
    for at, (name, label) in enumerate(class_map.pairs if class_map else ()):
        assert class_map is not None
        may_be_header = class_map.is_file and at == 0 and len(class_map.pairs) > 1
        if class_key(name) in keys:
            wanted[class_key(name)].append(label)
        elif not may_be_header or namesakes_of([label], first)[0] >= 0:
            names = listing(sorted(set(map(spelling, later))))
            raise InputError(
                f"{class_map.source} renames {name!r}, which is no class of a later reference. "
                f"Its first column takes {names}, and its second the names to use."
            )
    return wanted


def _places(
    name: Any, labels: list[str], known: list[Any], forth: Answers, class_map: NamePairs | None
) -> list[int]:
    """Where `labels` are in `known`, which gains the one that is new."""
    places = sorted(set(namesakes_of(labels, known)))
    assert class_map is not None
    assert forth.probabilities is not None
    if len(labels) > 1 and not 0 <= places[0] <= places[-1] < forth.probabilities.shape[1]:
        raise InputError(
            f"{class_map.source} divides {spelling(name)!r} among {listing(labels)}, which only "
            "classes of an earlier reference can do. Name only those, or keep one line for it."
        )
    if places[0] < 0:
        known.append(name if labels[0] == spelling(name) else labels[0])
        return [len(known) - 1]
    return places


def _sources(tables: Sequence[Table]) -> list[str]:
    names = [PurePath(table.source).name or table.source for table in tables]
    return [f"{x} ({at})" if names.count(x) > 1 else x for at, x in enumerate(names, 1)]


def _ids(parts: list[Table]) -> Array:
    ids = np.concatenate([part.ids.astype(object) for part in parts])
    if len(set(ids)) == sum(len(set(part.ids)) for part in parts):
        return ids
    return np.array([f"{part.source}:{name}" for part in parts for name in part.ids], object)


def _groups(tables: Sequence[Table], column: str | None, group: str | None) -> tuple[str, Array]:
    """A name for the column of groups, and its codes. A reference that lacks `group` is one."""
    name, keys, has_group = "reference", [], False
    for at, table in enumerate(tables):
        codes, names = np.zeros(len(table.ids), np.intp), list(map(str, table.annotations))
        if group is not None and find_column(str(group), names, table.source) is not None:
            codes, has_group = class_codes(table.column(group))[0], True
        keys.append(codes * len(tables) + at)
    if group is not None and not has_group:
        tables[0].column(group)
    # A query's column of this name is not read as a feature.
    while name in map(fold, (column, *(tables[0].feature_names or ()))):
        name += "_"
    codes = np.unique(np.concatenate(keys), return_inverse=True)[1]
    return name if group is None else str(group), codes


def _is_in_one_group(classes: Array, groups: Array) -> Array:
    spans = np.bincount(np.unique([classes + 1, groups], axis=1)[0])
    return np.asarray((spans[classes + 1] == 1) & (classes >= 0))
