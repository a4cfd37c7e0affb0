"""Several references made into one table, under the first one's names, and fitted as one."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd

from nearfold.catalogue import Choices, Columns
from nearfold.errors import InputError, NearfoldWarning, argument
from nearfold.labelling.answers import blanks_of, class_codes, read_head, target_numbers
from nearfold.labelling.fitting import check_columns, fit_model
from nearfold.labelling.merger import Merger
from nearfold.labelling.model import LabelModel, limited_threads
from nearfold.labelling.renaming import one_naming
from nearfold.prepare import fingerprints, on_shared_features
from nearfold.runtime import Array
from nearfold.tables import NamePairs, Table, concatenate, find_column, fold, is_no_group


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
    is_grouped = not is_no_group(columns.group)
    group, groups = _groups(tables, columns.answers, columns.group if is_grouped else None)
    tables = [replace(table, source=name) for table, name in zip(tables, sources, strict=True)]
    parts, matches, scales = on_shared_features(tables, given.prepare)
    choices = replace(given, prepare="expression") if scales else given

    annotations: dict[str, pd.Series] = {}
    classes, n_dealt = None, 0
    if columns.label is not None:
        with limited_threads(given.n_jobs):
            annotations, classes = one_naming(parts, columns, choices.prepare, class_map)
    elif column is not None:
        numbers = [target_numbers(table, column, blanks_of(columns)) for table in tables]
        annotations[column] = pd.Series(np.concatenate(numbers))
    whole = concatenate(parts)
    if classes is not None and is_grouped:
        codes = class_codes(annotations[str(column)], blanks_of(columns))[0]
        is_alone = _is_in_one_group(codes, groups)
        # Held out with its group, such a class would never be tested. Copies stay together.
        keys = (
            fingerprints(whole.values[np.flatnonzero(is_alone)]) if is_alone.any() else groups[:0]
        )
        groups[is_alone] = np.unique(keys, return_inverse=True)[1] % (groups.max() + 1)
        n_dealt = int(is_alone.sum())
    frame = pd.DataFrame(annotations | {group: groups})
    whole = replace(whole, source=" + ".join(sources), ids=_ids(parts), annotations=frame)
    model = fit_model(whole, replace(columns, group=group) if is_grouped else columns, choices)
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


def _sources(tables: Sequence[Table]) -> list[str]:
    names = [PurePath(table.source).name or table.source for table in tables]
    return [f"{x} ({at})" if names.count(x) > 1 else x for at, x in enumerate(names, 1)]


def _ids(parts: list[Table]) -> Array:
    ids = np.concatenate([part.ids.astype(object) for part in parts])
    if len(set(ids)) == sum(len(set(part.ids)) for part in parts):
        return ids
    return np.array([f"{part.source}:{name}" for part in parts for name in part.ids], object)


def _groups(
    tables: Sequence[Table], answers: Sequence[str], group: str | None
) -> tuple[str, Array]:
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
    while name in map(fold, (*answers, *(tables[0].feature_names or ()))):
        name += "_"
    codes = np.unique(np.concatenate(keys), return_inverse=True)[1]
    return name if group is None else str(group), codes


def _is_in_one_group(classes: Array, groups: Array) -> Array:
    spans = np.bincount(np.unique([classes + 1, groups], axis=1)[0])
    return np.asarray((spans[classes + 1] == 1) & (classes >= 0))
