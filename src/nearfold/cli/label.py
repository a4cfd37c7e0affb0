"""`nearfold label`: carry labels or numbers from a reference to a query."""

import builtins
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from nearfold.cli.console import reporting, say
from nearfold.cli.options import AnswerFlags, ModelFlags, OutputFlag
from nearfold.cli.reading import ReadOptions, with_reading_flags
from nearfold.cli.report_flags import MapFlag, ReportFlag, check_report
from nearfold.cli.trust_options import ExplainFlag, PolicyFlags, ProbabilitiesFlag, SchedulerFlag
from nearfold.errors import InputError

if TYPE_CHECKING:
    from nearfold.reference.reference import Reference
    from nearfold.tables import RowSource


@with_reading_flags
def label(
    reference: Annotated[
        Path, Argument(help="Rows whose answers are known, or a model from `nearfold fit`.")
    ],
    query: Annotated[Path, Argument(help="Rows to label, with features of the same names.")],
    *,
    answers: AnswerFlags,
    output: OutputFlag = None,
    report: ReportFlag = None,
    map: MapFlag = None,
    explain: ExplainFlag = None,
    probabilities: ProbabilitiesFlag = False,
    scheduler: SchedulerFlag = None,
    trust: PolicyFlags,
    choices: ModelFlags,
    reading: ReadOptions,
) -> None:
    """Label a query's rows from their neighbours in a reference.

    Give --label for classes or --target for numbers. Whatever else is left unset is chosen from
    the data, and printed in the summary.
    """
    with reporting(), ExitStack() as stack:
        from nearfold.reference.cluster import connected
        from nearfold.reference.consultation import Consultation, Mapper
        from nearfold.reference.labeller import Extras
        from nearfold.reference.policy import Policy
        from nearfold.storage.archive import is_model
        from nearfold.tables import check_length, spooling, write_table

        inputs, policy = [reference, query, *reading.files], Policy(**vars(trust))
        _check_tables(output, explain, inputs)
        check_report(report, inputs, map)
        mapper: Mapper = builtins.map
        if scheduler is not None:
            mapper = stack.enter_context(connected(scheduler))
        reading = reading.ignoring(trust.clusters)
        if is_model(reference.expanduser()):
            model, new = _load(reference, query, answers, choices, reading)
        else:
            policy.check(answers.has_classes(), probabilities)
            model, new = _fit(reference, query, answers, choices, reading)
        library = model._fitted_library()
        check_length(output, len(new.first.ids))
        if map is not None:
            from nearfold.report.maps import own_coordinates

            own_coordinates(library.table, map)

        extras = Extras(probabilities, explain is not None, report is not None)
        spool = stack.enter_context(spooling(output))
        consultation = Consultation(library, new, policy, extras, spool, mapper)
        check_length(output, consultation.findings.n_rows)
        consultation.warn()
        say(consultation.summary())
        if explain is not None:
            write_table(consultation.explanations(), explain)
        if report is not None:
            from nearfold.report.label import label_page
            from nearfold.report.origin import Origin

            label_page(consultation, Origin.of_command(*inputs), map).save(report)
        # Last, because a pipe's reader may stop early, and that ends the command.
        write_table(consultation.tables(), output, new)


def _check_tables(output: Path | None, explain: Path | None, inputs: list[Path]) -> None:
    from nearfold.tables import check_output

    check_output(output, inputs)
    check_output(explain, inputs, of_rows=False)
    if explain is not None and explain.resolve() == (output or Path("-")).resolve():
        raise InputError(f"The result and --explain both go to {explain}. Give each its own file.")


def _fit(
    reference: Path, query: Path, answers: AnswerFlags, choices: ModelFlags, reading: ReadOptions
) -> tuple["Reference", "RowSource"]:
    from nearfold.tables import open_pair

    model = choices.reference()
    model._checked_options(answers.has_classes())
    known, new = open_pair(reference, query, answers.column(), reading.ignoring(answers.group))
    return model.fit(known, **vars(answers)), new


def _load(
    path: Path, query: Path, answers: AnswerFlags, choices: ModelFlags, reading: ReadOptions
) -> tuple["Reference", "RowSource"]:
    from nearfold.models import load_reference
    from nearfold.tables import RowSource, check_inputs

    given = vars(choices) | {"group": answers.group, "unlabelled": answers.unlabelled or None}
    for name, value in given.items():
        if value != getattr(ModelFlags(), name, None):
            raise InputError(
                f"{path} is a model, whose --{name} was settled when it was fitted. "
                "Drop the flag, or give it to `nearfold fit`."
            )
    check_inputs([query], reading)
    model = load_reference(path, answers.label, answers.target)
    library = model._fitted_library()
    new = RowSource(query, library.table, library.column, reading.ignoring(library.group))
    return model, new
