"""`nearfold embed`: give each row a few coordinates."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nearfold.cli.console import reporting, say
from nearfold.cli.embed_options import MethodFlags
from nearfold.cli.options import OutputFlag
from nearfold.cli.reading import ReadOptions, with_reading_flags
from nearfold.cli.report_flags import ReportFlag, check_report
from nearfold.errors import InputError

if TYPE_CHECKING:
    from nearfold.reference.request import Request

# The estimators' messages name their arguments.
_FLAGS = {
    "n_components": "--dims",
    "n_neighbors": "--k",
    "n_landmarks": "--landmarks",
    "max_iter": "--max-iter",
}


@with_reading_flags
def embed(
    data: Annotated[Path, Argument(help="A table, cells, or a matrix of pairs.")],
    *,
    label: Annotated[
        str | None,
        Option("--label", metavar="COLUMN", help="A column to keep; lda, nca, lmnn learn it."),
    ] = None,
    output: OutputFlag = None,
    report: ReportFlag = None,
    save: Annotated[
        Path | None, Option(metavar="FILE.nearfold", help="Also save the fit, as a model.")
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE.nearfold", help="Place the rows by a saved model.")
    ] = None,
    distances: Annotated[
        bool, Option("--distances", help="DATA is a matrix of distances.")
    ] = False,
    similarities: Annotated[
        bool, Option("--similarities", help="DATA is a matrix of similarities.")
    ] = False,
    choices: MethodFlags,
    reading: ReadOptions,
) -> None:
    """Give each row of a table, or of a matrix of pairs, a few coordinates.

    The summary gives each choice made and the method's measure of fit.
    """
    with reporting(_FLAGS):
        if distances and similarities:
            raise InputError("Give either --distances or --similarities.")
        holds = "distances" if distances else "similarities" if similarities else "features"

        from nearfold.tables import check_output

        inputs = [data, *filter(None, [model]), *reading.files]
        check_output(output, inputs)
        if model is None:
            request = choices.request(holds, label)
            check_report(report, inputs)
            _check_saving(save, request, inputs)
            _fit(data, request, reading, output, report, save)
        elif unused := choices.given() + ["save"] * bool(save) + ["report"] * bool(report):
            raise InputError(
                f"--{unused[0].replace('_', '-')} goes with a new fit, and --model uses the one "
                f"in {model}. Drop one of the two."
            )
        else:
            _place(data, model, holds, label, reading, output)


def _check_saving(save: Path | None, request: "Request", inputs: list[Path]) -> None:
    if save is not None:
        from nearfold.storage.archive import check_model_path

        check_model_path(save, inputs)
        request.check_saving()


def _fit(
    data: Path,
    request: "Request",
    reading: ReadOptions,
    output: Path | None,
    report: Path | None,
    save: Path | None,
) -> None:
    from nearfold.reference.embed import embed_table, model_of
    from nearfold.tables import check_length, read_data, write_table

    table = read_data(data, request.holds, request.label, reading)
    check_length(output, len(table.ids))
    embedded = embed_table(table, request)
    say("\n".join(embedded.summary))
    # Before the table, whose reader may hang up.
    if save is not None:
        from nearfold import models

        models.save(model_of(table, embedded), save)
        say(f"Saved {save}.")
    if report is not None:
        from nearfold.report.embed import embed_page
        from nearfold.report.origin import Origin

        embed_page(table, embedded, Origin.of_command(data, *reading.files)).save(report)
    write_table(embedded.table, output, table)


def _place(
    data: Path, path: Path, holds: str, label: str | None, reading: ReadOptions, output: Path | None
) -> None:
    from nearfold.models import load_embedding
    from nearfold.reference.placing import Placer
    from nearfold.reference.summary import counted
    from nearfold.tables import (
        RowSource,
        check_inputs,
        check_length,
        split_lists,
        spooling,
        write_table,
    )

    model = load_embedding(path)
    if holds not in ("features", model.holds):
        raise InputError(f"{path} was fitted to {model.holds}, not {holds}. Drop --{holds}.")
    check_inputs([data], reading)
    # The one input is the query, so a file of labels is its own.
    chunks = RowSource(data, model.header, label, replace(reading, query=reading))
    first = chunks.first
    named = split_lists(reading.columns, list(map(str, first.annotations)))
    for name in (*named, *filter(None, [label])):
        first.column(name)
    placer = Placer(model, first, chunks)
    # Nothing is written until the last row has been read, so a fault leaves no part of a result.
    with spooling(output) as placed:
        for chunk in chunks:
            placed.append(placer.place(chunk, label))
            check_length(output, placer.n_rows)
        say(f"Model: {path}, {model.describe()}.")
        say(f"Data: {first.source}, {counted(placer.n_rows, 'row')}.")
        say("\n".join(placer.describe()))
        write_table(placed, output, chunks)
