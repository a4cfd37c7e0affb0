"""`nearfold compare`: every method on one table, side by side."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from nearfold.catalogue import Columns, Reading, Scoring
from nearfold.cli.console import say
from nearfold.cli.flags import Output, Plot, Report, command


@command()
def compare(
    data: Annotated[Path, Argument(help="A table of features.")],
    *,
    columns: Columns,
    scoring: Scoring,
    output: Output = None,
    report: Report = None,
    plot: Plot = None,
    reading: Reading,
) -> None:
    """Run every method on a table, and say what each keeps and which to use.

    A row to each method gives the local and global structure that it keeps, its time and, with
    --label or --target, its score on held-out rows. Diagnostics and a recommendation follow.
    """
    from nearfold.tables import ReadOptions, write_table
    from nearfold.workflows import Outputs, compare_source

    options = ReadOptions.of_flags(**vars(reading))
    result = compare_source(
        data, Outputs(output, report=report, plot=plot), columns, scoring, options
    )
    say(repr(result))
    # A terminal has just shown the table, in a form that is easier to read.
    if output is not None or not sys.stdout.isatty():
        write_table(result.table, output)
