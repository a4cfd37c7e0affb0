"""`nearfold label`: carry labels or numbers from a reference to a query."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nearfold.catalogue import Choices, Columns, Reading, Trust
from nearfold.cli.console import say
from nearfold.cli.flags import Plot, Report, command


@command()
def label(
    reference: Annotated[
        Path, Argument(help="Rows whose answers are known, or a model from `nearfold fit`.")
    ],
    query: Annotated[
        list[Path],
        Argument(help="Rows to label, with features of the same names; or several samples."),
    ],
    *,
    columns: Columns,
    # As text, since a Path would lose the slash that marks a folder.
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="FILE|FOLDER/",
            help="A .csv, .tsv, .xlsx, .parquet or .h5ad file, or a folder for a file to each "
            "sample.  [default: standard output]",
        ),
    ] = None,
    format: Annotated[
        str | None,
        Option(
            metavar="csv|tsv|xlsx|parquet|h5ad", help="Of the files in a folder.  [default: csv]"
        ),
    ] = None,
    report: Report = None,
    plot: Plot = None,
    map: Annotated[
        str | None,
        Option(
            metavar="obsm/KEY|X,Y",
            help="The reference's coordinates for the map, such as obsm/X_umap, or the query's.",
        ),
    ] = None,
    explain: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each row's voters and telling features to a table."),
    ] = None,
    cluster_table: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each cluster's label and markers to a table."),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column with each class's probability.")
    ] = False,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Spread the query over this scheduler's Dask cluster."),
    ] = None,
    trust: Trust,
    choices: Choices,
    reading: Reading,
) -> None:
    """Label a query's rows from their neighbours in a reference.

    Give --label for classes or --target for numbers. Whatever else is left unset is chosen from
    the data, and printed in the summary. Several samples are each labelled on their own, and give
    one table with a last column `source`.
    """
    from nearfold.workflows import Outputs, label_samples

    outputs = Outputs(
        tell=say, explain=explain, report=report, plot=plot, cluster_table=cluster_table
    ).to(output, format)
    label_samples(
        reference, query, outputs, columns, choices, trust, reading, probabilities, map, scheduler
    )
