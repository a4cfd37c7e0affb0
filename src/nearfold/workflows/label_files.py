"""Labelling from files to files, with the query streamed."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from nearfold import figures
from nearfold.catalogue import Choices, Columns, Merging, Reading, Trust, given_in
from nearfold.errors import InputError, argument
from nearfold.labelling import ClassHead, Extras, NumberHead, check_choices, check_columns
from nearfold.models import check_model_path, is_model
from nearfold.report import describe_labelled
from nearfold.tables import (
    ReadOptions,
    RowSource,
    check_inputs,
    check_length,
    listing,
    open_pair,
    open_references,
    spooling,
    write_table,
)
from nearfold.workflows.cluster import connected
from nearfold.workflows.label import Results
from nearfold.workflows.outputs import Outputs, files_among, without_folders
from nearfold.workflows.own_maps import own_map
from nearfold.workflows.reference import Reference
from nearfold.workflows.report import label_report
from nearfold.workflows.saving import load
from nearfold.workflows.viewing import Viewing


def fit_file(
    data: list[Path],
    output: Path,
    columns: Columns,
    merging: Merging,
    choices: Choices,
    reading: Reading,
    tell: Callable[[str], None],
    scheduler: str | None = None,
) -> None:
    """Fit a reference, or several as one, and save it."""
    column, each = _answers(columns, choices), ReadOptions.of_each(len(data), **vars(reading))
    named = [path for options in each for path in options.files]
    check_model_path(output, [*data, *named, *files_among(merging.class_map)])
    sources = open_references(data, column, [options.grouped_by(columns.group) for options in each])
    reference = Reference(**vars(choices)).fit(
        sources,
        **vars(columns),
        **vars(merging),
        scheduler=scheduler,
        id=each[0].id,
        gene_map=reading.gene_map,
    )
    tell(reference.summary())
    reference.save(output)
    is_cells = reference.model.projection.preparation.is_expression
    tell(f"Saved {output}." + " It contains the reference's rows." * (not is_cells))


def label_file(
    known: Path,
    query: Path,
    outputs: Outputs,
    columns: Columns,
    choices: Choices,
    trust: Trust,
    reading: Reading,
    probabilities: bool = False,
    map: str | None = None,
    scheduler: str | None = None,
) -> None:
    """`known` is a reference or its model. Nothing is written until the last row has been read."""
    options = ReadOptions.of_flags(**vars(reading)).ignoring(trust.clusters)
    inputs = [known, query, *options.files]
    outputs.check(inputs)
    if map is not None and not outputs.draws:
        pictures = f"{argument('report', 'FILE.html')} or {argument('plot', 'FILE.png')}"
        raise InputError(f"{argument('map')} chooses a picture's map. Add {pictures}, or drop it.")
    extras = Extras(probabilities, outputs.explain is not None, outputs.draws)
    asked = ["cluster_table"] * (outputs.cluster_table is not None)
    if asked and trust.clusters is None:
        trust = replace(trust, find_clusters=True)
    with (
        connected(scheduler) as mapper,
        spooling(outputs.result) as spool,
    ):
        if is_model(known.expanduser()):
            check_inputs([query], options)
            reference = opened_model(known, columns, choices)
            source = reference._source(query, options)
            reference.model.head.require(asked)
        else:
            asked += [*given_in(trust), *["probabilities"] * probabilities]
            reference, source = _fitted(known, query, columns, choices, options, asked)
        check_length(outputs.result, len(source.first.ids))
        if map is not None:
            own_map(reference, source.first, map)
        notes = without_folders(reference._notes, inputs)
        results = Results(reference.model, notes, source, trust, extras, spool, mapper)
        labelled = results.labelled
        results.labelled = labelled._replace(notes=without_folders(labelled.notes, inputs))
        check_length(outputs.result, labelled.tally.n_rows)
        results.warn()
        outputs.tell("\n".join(describe_labelled(results.labelled)))
        if outputs.cluster_table is not None:
            write_table(results.clusters.table(), outputs.cluster_table)
        if outputs.explain is not None:
            write_table(results.explanations(), outputs.explain)
        if outputs.draws:
            _draw(Viewing(reference, results, map), outputs, inputs)
        # Last, because a pipe's reader may stop early, and that ends the command.
        write_table(results.tables(), outputs.result, source)


def _draw(viewing: Viewing, outputs: Outputs, inputs: list[Path]) -> None:
    if outputs.report is not None:
        label_report(viewing, outputs.origin(inputs)).save(outputs.report)
    if outputs.plot is not None:
        with figures.saving(outputs.plot, figures.map_size(viewing.view)) as ax:
            figures.label_map(ax, viewing.view)


def _answers(columns: Columns, choices: Choices) -> tuple[str, ...]:
    if check_columns(columns) is None:
        raise InputError(
            f"Give either {argument('label', 'COLUMN')} for classes or "
            f"{argument('target', 'COLUMN')} for numbers."
        )
    check_choices(choices, columns.label is not None)
    return columns.answers


def _fitted(
    path: Path,
    query: Path,
    columns: Columns,
    choices: Choices,
    options: ReadOptions,
    asked: list[str],
) -> tuple[Reference, RowSource]:
    column, none = _answers(columns, choices), np.empty(0, np.intp)
    # A head with no rows refuses what its kind cannot give, before anything is read.
    (NumberHead(none) if columns.label is None else ClassHead(none, none)).require(asked)
    known, source = open_pair(path, query, column, options.grouped_by(columns.group))
    return Reference(**vars(choices)).fit(known, **vars(columns), id=options.id), source


def opened_model(path: Path, columns: Columns, choices: Choices) -> Reference:
    named = given_in(columns)
    for name in (*given_in(choices), *sorted(named.keys() - {"label", "target"})):
        raise InputError(
            f"{path} is a model, whose {argument(name)} was settled when it was fitted. "
            "Drop the flag, or give it to `nearfold fit`."
        )
    if not isinstance(reference := load(path), Reference):
        raise InputError(
            f"{path} holds an embedding, which has no answers. Give it to `nearfold embed "
            "--model`, or make a model with `nearfold fit`."
        )
    option, fitted = reference.model.head.option, reference.model.answer_columns
    if not option:
        raise InputError(
            f"{path} was fitted without answers, so it can only find neighbours. Fit it again "
            f"with {argument('label', 'COLUMN')} or {argument('target', 'COLUMN')}."
        )
    if named and (named.keys() != {option} or columns.answers != fitted):
        raise InputError(
            f"{path} was fitted with {argument(option)} {listing(fitted)}. Drop the flag, or fit "
            "another model."
        )
    return reference
