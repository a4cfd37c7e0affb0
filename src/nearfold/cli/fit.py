"""`nearfold fit`: do a reference's work once, and save it as a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nearfold.catalogue import Choices, Columns, Merging, Reading
from nearfold.cli.console import say
from nearfold.cli.flags import command


@command()
def fit(
    reference: Annotated[
        list[Path], Argument(help="Rows whose answers are known: a table or cells, or several.")
    ],
    *,
    columns: Columns,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.nearfold", help="The model to write.")
    ],
    merging: Merging,
    choices: Choices,
    reading: Reading,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A Dask scheduler, whose workers read a large reference."),
    ] = None,
) -> None:
    """Save a reference as a model, which `nearfold label` takes in its place.

    Whatever is left unset is chosen now, and recorded. A table's model holds its rows' features.
    A model of cells holds no cell's expression values. Several references are made into one, with
    the first one's names for their classes.
    """
    from nearfold.workflows import fit_file

    fit_file(reference, output, columns, merging, choices, reading, say, scheduler)
