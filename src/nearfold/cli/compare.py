"""`nearfold compare`: every method on one table, side by side."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nearfold.cli import options as flags
from nearfold.cli.console import reporting, say
from nearfold.cli.reading import ReadOptions, with_reading_flags
from nearfold.cli.report_flags import ReportFlag, check_report
from nearfold.errors import InputError


@with_reading_flags
def compare(
    data: Annotated[Path, Argument(help="A table of features.")],
    label: Annotated[
        str | None,
        Option("--label", metavar="COLUMN", help="Classes, to score accuracy and to learn from."),
    ] = None,
    group: flags.GroupFlag = None,
    unlabelled: flags.UnlabelledFlag = None,
    dims: Annotated[int, Option(min=1, metavar="N", help="Dimensions of each space.")] = 2,
    prepare: flags.PrepareFlag = flags.Prepare.auto,
    sample: Annotated[
        int, Option(min=10, metavar="N", help="Run the methods on at most this many rows.")
    ] = 2_000,
    output: flags.OutputFlag = None,
    report: ReportFlag = None,
    *,
    reading: ReadOptions,
) -> None:
    """Run every method on a table, and say what each keeps and which to use.

    A row to each method gives its held-out accuracy, the local and global structure that it
    keeps, and its time. Diagnostics of the data and a recommendation follow.
    """
    with reporting():
        if label is None and (group is not None or unlabelled):
            flag = "--unlabelled" if group is None else "--group"
            raise InputError(
                f"{flag} applies to accuracy, which needs classes. Give --label COLUMN."
            )

        from nearfold.compare.material import Plan
        from nearfold.compare.run import compare_methods
        from nearfold.tables import check_output, read_data, write_table

        inputs = [data, *reading.files]
        check_output(output, inputs, of_rows=False)
        check_report(report, inputs)
        table = read_data(data, "features", label, reading.ignoring(group))
        plan = Plan(label, group, tuple(unlabelled or ()), dims, prepare.value, sample)
        result = compare_methods(table, plan)

        say("\n".join([*result.summary, "", *result.aligned(), ""]))
        # A terminal has just shown the table, in a form that is easier to read.
        if output is not None or not sys.stdout.isatty():
            write_table(result.table, output)
        say("\n".join([*result.diagnostics, "", result.recommendation]))
        if report is not None:
            from nearfold.report.compare import compare_page
            from nearfold.report.origin import Origin

            compare_page(result, Origin.of_command(*inputs)).save(report)
