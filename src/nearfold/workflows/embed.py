"""`embed`: a few coordinates for each row, by a new fit or a saved one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from nearfold import figures
from nearfold.catalogue import (
    METHODS,
    Hyperparameters,
    Layout,
    Reading,
    given_in,
    sort_arguments,
)
from nearfold.diagnostics import spectrum
from nearfold.errors import InputError, argument
from nearfold.models import PathLike, write_model
from nearfold.prepare import Completion
from nearfold.report import Page, counted, embed_page, placed_page
from nearfold.runtime import Array
from nearfold.tables import (
    ReadOptions,
    Table,
    check_length,
    read_data,
    spooling,
    write_table,
)
from nearfold.views import Coloring, Points, Spectrum
from nearfold.workflows.fitted import fit_of, labelled_table, method_of
from nearfold.workflows.layout import check_layout, lay_out
from nearfold.workflows.outputs import Outputs, files_among, without_folders
from nearfold.workflows.placing import Placing, TableEmbedding, coordinates_frame, holds_of
from nearfold.workflows.reference import Reference
from nearfold.workflows.saving import load


def embed(
    data: Any,
    method: str | None = None,
    *,
    label: str | None = None,
    save: PathLike | None = None,
    report: PathLike | None = None,
    plot: PathLike | None = None,
    model: PathLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Give each row of a table, or of a matrix of pairs, a few coordinates.

    Parameters
    ----------
    data : path, AnnData, frame, dict, list of dicts or array
    method : str, optional
        A method of `nearfold embed`: "pca" by default, or "cmds" for a matrix of pairs.
    label : str, optional
        A column to carry along, which LDA and the learned metrics learn from.
    save, report, plot : path, optional
        Where to write the fit as a .nearfold model, an .html page about it, and its first two
        axes as a .png, .svg or .pdf figure.
    model : path, optional
        A saved model that places the rows, in place of a new fit.
    **options
        The other flags of `nearfold embed`: `dims`, `prepare`, `distances`, `similarities`, the
        method's own, such as `k` or `metric`, and those for reading.

    Returns
    -------
    DataFrame
        `id`, `dim1`, `dim2`, … and the label, on the index of `data`. Its `attrs["summary"]` has
        each choice made and the method's measure of fit.
    """
    layout, given, reading = sort_arguments(
        {"method": method, **options}, Layout, Hyperparameters, Reading
    )
    outputs = Outputs.of_call("embed", label, layout, given, report=report, save=save, plot=plot)
    how = ReadOptions.of(**vars(reading))
    if model is None:
        return _fitted(data, label, outputs, layout, given, how)[0]
    placing = _placing(data, label, Path(model), outputs, layout, given, how)
    frame = placing.frame()
    frame.attrs["summary"] = "\n".join(placing.summary())
    _draw_placed(placing, label, outputs, files_among(data, model, *how.files))
    return frame


def embed_file(
    data: Path,
    label: str | None,
    model: Path | None,
    outputs: Outputs,
    layout: Layout,
    given: Hyperparameters,
    reading: Reading,
) -> None:
    """Embed from a file to files. With a `model`, the rows are streamed."""
    options = ReadOptions.of_flags(**vars(reading))
    if model is None:
        frame, table = _fitted(data, label, outputs, layout, given, options)
        # Last, because a pipe's reader may stop early, and that ends the command.
        write_table(frame, outputs.result, table)
        return
    placing = _placing(data, label, model, outputs, layout, given, options)
    # Nothing is written until the last row has been read, so a fault leaves no part of a result.
    with spooling(outputs.result) as frames:
        for frame in placing:
            frames.append(frame)
            check_length(outputs.result, placing.n_rows)
        outputs.tell("\n".join(placing.summary()))
        _draw_placed(placing, label, outputs, files_among(data, model, *options.files))
        write_table(frames, outputs.result, placing.source)


def estimator_report(estimator: Any, data: Any, label: Any, inputs: Sequence[Path]) -> Page:
    """The page of a fitted estimator, on the rows of `data`. `label` is a column, or its values."""
    name, (table, label) = method_of(estimator), labelled_table(data, label)
    origin = Outputs(call=f"nearfold.Report({estimator!r}, data)").origin(inputs, table)
    fit = fit_of(estimator, table)
    summary = [
        f"Data: {table.source}, {counted(len(table.ids), 'row')}.",
        f"Method: {name}.",
        *(f"{key}: {value!r}." for key, value in estimator.get_params().items()),
    ]
    drawn = table, fit.coordinates, label, METHODS[name], fit, spectrum(fit)
    return embed_page(*drawn, summary, origin)


def _fitted(
    data: Any,
    label: str | None,
    outputs: Outputs,
    layout: Layout,
    given: Hyperparameters,
    options: ReadOptions,
) -> tuple[pd.DataFrame, Table]:
    check_layout(layout, given, label, outputs.save is not None)
    outputs.check(inputs := files_among(data, *options.files))
    table = read_data(data, layout.holds, label, options.grouped_by("none"))
    check_length(outputs.result, len(table.ids))
    embedded = lay_out(table, label, layout, given)
    projection, fit, order, placed, dims, summary, measure, doubts = embedded
    outputs.tell("\n".join(summary))
    if outputs.save is not None:
        completion = Completion.fit(fit.features) if layout.holds == "features" else None
        write_model(TableEmbedding(replace(projection, completion=completion), dims), outputs.save)
        outputs.tell(f"Saved {outputs.save}.")
    if outputs.report is not None:
        fit = fit._replace(ids=table.ids[order])
        drawn = table, placed, label, METHODS[layout.name], fit
        lines, origin = without_folders(summary, inputs), outputs.origin(inputs, table)
        embed_page(*drawn, spectrum(fit), lines, origin, measure, doubts).save(outputs.report)
    _plot(outputs, table, placed, label, fit.estimator, len(placed))
    frame = coordinates_frame(table, placed, dims, label)
    frame.attrs["summary"] = "\n".join(summary)
    # So that `plot.shepard` can measure the data as the method did.
    metric = getattr(fit.estimator, "metric", "euclidean")
    frame.attrs["input"] = [layout.holds, projection.preparation.name, metric]
    return frame, table


def _placing(
    data: Any,
    label: str | None,
    path: Path,
    outputs: Outputs,
    layout: Layout,
    given: Hyperparameters,
    options: ReadOptions,
) -> Placing:
    for name in (*given_in(layout), *given_in(given), *["save"] * bool(outputs.save)):
        if name != layout.holds:
            raise InputError(
                f"{argument(name)} goes with a new fit, and {argument('model')} uses the one in "
                f"{path}. Drop one of the two."
            )
    outputs.check(files_among(data, path, *options.files))
    if isinstance(model := load(path), Reference):
        raise InputError(
            f"{path} holds a reference. Give it to `nearfold label`, or make a model with "
            "`nearfold embed --save`."
        )
    if not isinstance(model, TableEmbedding):
        model = TableEmbedding.around(model, str(path))
    if layout.holds not in ("features", holds := holds_of(model.estimator)):
        remedy = f"Drop {argument(layout.holds, True)}."
        raise InputError(f"{path} was fitted to {holds}, not {layout.holds}. {remedy}")
    return Placing(model, data, label, options, outputs.draws)


def _draw_placed(placing: Placing, label: str | None, outputs: Outputs, inputs: list[Path]) -> None:
    if not outputs.draws:
        return
    table, placed, fit = placing.sample()
    method = METHODS[method_of(placing.model.estimator)]
    if outputs.report is not None:
        lines = without_folders(list(placing.summary()), inputs)
        origin = outputs.origin(inputs, placing.source.first)
        page = placed_page(table, placed, label, method, fit, placing.n_rows, lines, origin)
        page.save(outputs.report)
    _plot(outputs, table, placed, label, fit.estimator, placing.n_rows)


def _plot(
    outputs: Outputs, table: Table, placed: Array, label: str | None, estimator: Any, n_rows: int
) -> None:
    if outputs.plot is not None:
        points = Points.of(placed, table.ids, Coloring.of_table(table, label))._replace(
            n_rows=n_rows
        )
        titles = figures.axis_titles(Spectrum.of(estimator), placed.shape[1])
        with figures.saving(outputs.plot) as ax:
            figures.embedding(ax, points, titles, (0, 1)[: placed.shape[1]])
