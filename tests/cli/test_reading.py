from typer import Typer
from typer.testing import CliRunner

from nearfold.cli.reading import ReadOptions, with_reading_flags


def parse(*arguments):
    app, seen = Typer(), []

    @app.command()
    @with_reading_flags
    def command(name: str, *, reading: ReadOptions):
        seen.append(reading)

    result = CliRunner().invoke(app, ["table.csv", *arguments])
    return seen[0] if seen else result


def test_no_flags_are_the_defaults():
    assert parse() == ReadOptions()


def test_a_second_value_is_for_the_query():
    reading = parse("--layer", "counts", "--sheet", "a", "--sheet", "b", "--labels", "cells.csv")
    query = reading.ignoring("donor", None).for_query()
    assert (reading.sheet, reading.use, reading.labels.name) == ("a", "layers/counts", "cells.csv")
    assert query == ReadOptions(sheet="b", use="layers/counts", ignore=("donor",))


def test_wrong_calls():
    for arguments in ["--sheet", "a"] * 3, ["--layer", "a", "--use", "raw"], ["--decimal", ";"]:
        assert parse(*arguments).exit_code == 2
