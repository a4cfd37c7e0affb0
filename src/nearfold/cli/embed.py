"""`nearfold embed`: give each row a few coordinates."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nearfold.catalogue import Hyperparameters, Layout, Reading, methods_that
from nearfold.cli.console import say
from nearfold.cli.flags import Output, Plot, Report, command

_LEARNERS = methods_that(lambda method: method.needs_classes)


@command()
def embed(
    data: Annotated[Path, Argument(help="A table, cells, or a matrix of pairs.")],
    *,
    label: Annotated[
        str | None,
        Option(
            "--label", metavar="COLUMN", help=f"A column to keep, and for {_LEARNERS} to learn."
        ),
    ] = None,
    output: Output = None,
    report: Report = None,
    plot: Plot = None,
    save: Annotated[
        Path | None, Option(metavar="FILE.nearfold", help="Also save the fit, as a model.")
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE.nearfold", help="Place the rows by a saved model.")
    ] = None,
    layout: Layout,
    given: Hyperparameters,
    reading: Reading,
) -> None:
    """Give each row of a table, or of a matrix of pairs, a few coordinates.

    The summary gives each choice made and the method's measure of fit.
    """
    from nearfold.workflows import Outputs, embed_file

    outputs = Outputs(output, say, report=report, plot=plot, save=save)
    embed_file(data, label, model, outputs, layout, given, reading)
