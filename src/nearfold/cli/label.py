"""`nearfold label`: carry labels or numbers from a reference to a query."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from nearfold.cli import options as flags
from nearfold.cli.console import reporting, say
from nearfold.errors import InputError


def label(
    reference: Annotated[Path, Argument(help="Rows whose answers are known: CSV, TSV or .h5ad.")],
    query: Annotated[Path, Argument(help="Rows to label, with features of the same names.")],
    label: flags.LabelFlag = None,
    target: flags.TargetFlag = None,
    output: flags.OutputFlag = None,
    space: flags.SpaceFlag = flags.Space["auto"],
    dims: flags.DimsFlag = None,
    penalty: flags.PenaltyFlag = None,
    prepare: flags.PrepareFlag = flags.Prepare.auto,
    k: flags.KFlag = None,
    metric: flags.MetricFlag = "euclidean",
    weights: flags.WeightsFlag = flags.Weights.auto,
    balance: flags.BalanceFlag = None,
    id_column: flags.IdFlag = None,
    ignore: flags.IgnoreFlag = None,
    encoding: flags.EncodingFlag = "utf-8",
) -> None:
    """Label a query's rows from their neighbours in a reference.

    Give --label for classes or --target for numbers. Whatever else is left unset is chosen from
    the data, and printed in the summary.
    """
    with reporting():
        column = target if label is None else label
        if column is None or None not in (label, target):
            raise InputError(
                "Give either --label COLUMN for classes or --target COLUMN for numbers."
            )

        from nearfold.data.read import ReadOptions, read_pair
        from nearfold.data.write import check_output, write_table

        check_output(output, inputs=[reference, query])
        reading = ReadOptions(id=id_column, ignore=tuple(ignore or ()), encoding=encoding)
        known, new = read_pair(reference, query, column, reading)

        from nearfold.reference.reference import Reference

        model = Reference(
            space=space.value,
            dims=dims,
            penalty=penalty,
            prepare=prepare.value,
            k=k,
            metric=metric,
            weights=weights.value,
            balance=balance,
        )
        result = model.fit(known, label=label, target=target).predict(new)
        say(model.summary(new))
        write_table(result, output)
