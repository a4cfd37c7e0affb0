"""`nearfold label`: carry labels or numbers from a reference to a query."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from nearfold.cli import options as flags
from nearfold.cli.console import reporting, say
from nearfold.cli.groups import with_groups
from nearfold.cli.options import AnswerFlags, ModelFlags
from nearfold.cli.trust_options import ExplainFlag, PolicyFlags, ProbabilitiesFlag
from nearfold.errors import InputError


@with_groups
def label(
    reference: Annotated[Path, Argument(help="Rows whose answers are known: CSV, TSV or .h5ad.")],
    query: Annotated[Path, Argument(help="Rows to label, with features of the same names.")],
    *,
    answers: AnswerFlags,
    output: flags.OutputFlag = None,
    explain: ExplainFlag = None,
    probabilities: ProbabilitiesFlag = False,
    trust: PolicyFlags,
    choices: ModelFlags,
    id_column: flags.IdFlag = None,
    ignore: flags.IgnoreFlag = None,
    encoding: flags.EncodingFlag = "utf-8",
) -> None:
    """Label a query's rows from their neighbours in a reference.

    Give --label for classes or --target for numbers. Whatever else is left unset is chosen from
    the data, and printed in the summary.
    """
    with reporting():
        column, has_classes = answers.column(), answers.label is not None

        from nearfold.data.read import ReadOptions, read_pair
        from nearfold.data.write import check_output, write_table
        from nearfold.reference.policy import Policy, require_classes

        policy = Policy(**vars(trust))
        policy.check(has_classes)
        if probabilities:
            require_classes("--probabilities", has_classes)
        for path in (output, explain):
            check_output(path, inputs=[reference, query])
        if output and explain and output.resolve() == explain.resolve():
            raise InputError(f"-o and --explain both name {output}. Give each its own file.")
        aside = [name for name in (answers.group, trust.clusters) if name is not None]
        reading = ReadOptions(id=id_column, ignore=(*(ignore or ()), *aside), encoding=encoding)
        known, new = read_pair(reference, query, column, reading)

        consultation = choices.reference().fit(known, **vars(answers))._consult(new, policy)
        result = consultation.table(probabilities)
        say(consultation.summary())
        write_table(result, output)
        if explain:
            write_table(consultation.explanation(), explain)
