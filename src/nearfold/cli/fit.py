"""`nearfold fit`: make a reference's choices once, and save it as a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nearfold.cli.console import reporting, say
from nearfold.cli.options import AnswerFlags, ModelFlags
from nearfold.cli.reading import ReadOptions, with_reading_flags


@with_reading_flags
def fit(
    reference: Annotated[Path, Argument(help="Rows whose answers are known: a table, or cells.")],
    *,
    answers: AnswerFlags,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.nearfold", help="The model to write.")
    ],
    choices: ModelFlags,
    reading: ReadOptions,
) -> None:
    """Save a reference as a model, which `nearfold label` takes in its place.

    Whatever is left unset is chosen now, and recorded. The model contains the reference's rows.
    """
    with reporting():
        column, model = answers.column(), choices.reference()
        model._checked_options(answers.has_classes())

        from nearfold.storage.archive import check_model_path
        from nearfold.tables import read_data

        check_model_path(output, [reference, *reading.files])
        table = read_data(reference, "features", column, reading.ignoring(answers.group))
        say(model.fit(table, **vars(answers)).summary())
        model.save(output)
        say(f"Saved {output}. It contains the reference's rows.")
