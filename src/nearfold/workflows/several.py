"""Telling several references from one, and fitting them with the maps that the user gave."""

import os
from dataclasses import replace
from itertools import islice
from typing import Any

from nearfold.catalogue import Choices, Columns
from nearfold.errors import InputError, argument
from nearfold.labelling import (
    LabelModel,
    Sample,
    fit_sample,
    fit_several,
    sample_reference,
    with_origins,
)
from nearfold.tables import ReadOptions, RowSource, Table, read_name_pairs
from nearfold.workflows.inputs import without_guessed_ids


def named_references(data: Any) -> dict[str, Any]:
    """By what to call each if it is no file. A list of dicts, or of rows, is one table."""
    if isinstance(data, dict) and any(map(_is_table, islice(data.values(), 100))):
        return {str(name): each for name, each in data.items()}
    is_list = isinstance(data, list | tuple)
    if not is_list or not any(_is_table(x) or isinstance(x, str | os.PathLike) for x in data[:100]):
        return {"the reference": data}
    if len(data) == 1:
        return {"the reference": data[0]}
    return {f"reference {at}": each for at, each in enumerate(data, 1)}


def fit_references(
    sources: list[RowSource], columns: Columns, given: Choices, options: ReadOptions, class_map: Any
) -> tuple[LabelModel, list[Sample]]:
    maps = {"class_map": class_map, "gene_map": options.gene_map}
    for name in (name for name in maps if maps[name] is not None and len(sources) == 1):
        remedy = "Give it with the query." if name == "gene_map" else "Drop it."
        raise InputError(f"In a fit, {argument(name)} is for several references. {remedy}")
    classes, genes = (
        None if source is None else read_name_pairs(source, name, options)
        for name, source in maps.items()
    )
    samples = [sample_reference(source, columns, given) for source in sources]
    samples = [x._replace(table=without_guessed_ids(x.table, options.id)) for x in samples]
    if len(sources) == 1:
        return fit_sample(sources[0], samples[0], columns, given), samples
    tables = [samples[0].table, *(replace(each.table, gene_map=genes) for each in samples[1:])]
    return with_origins(fit_several(tables, columns, given, classes), samples), samples


def _is_table(part: object) -> bool:
    return hasattr(part, "obs") or hasattr(part, "columns") or isinstance(part, Table | RowSource)
