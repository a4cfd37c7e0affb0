"""Flags made from the catalogue."""

import pytest
from typer import Typer
from typer.testing import CliRunner

from nearfold.catalogue import METHODS, Choices, Hyperparameters, Reading, options_of
from nearfold.cli.flags import command
from nearfold.cli.main import app
from nearfold.tables import ReadOptions


def parse(*arguments):
    app, seen = Typer(), []

    @app.command()
    @command()
    def run(name: str, *, choices: Choices, reading: Reading):
        seen.append((choices, ReadOptions.of_flags(**vars(reading))))

    result = CliRunner().invoke(app, ["table.csv", *arguments])
    return seen[0] if seen else result


def test_no_flags_are_the_defaults():
    choices, reading = parse()
    assert (vars(choices), reading) == (vars(Choices()), ReadOptions())


def test_words_are_in_any_case_and_numbers_are_numbers():
    found, _ = parse("--space", "LDA", "-k", "3", "--penalty", "2", "--no-balance")
    assert (found.space, found.k, found.penalty, found.balance) == ("lda", 3, 2.0, False)


def test_a_second_value_is_for_the_query():
    _, reading = parse("--layer", "counts", "--sheet", "a", "--sheet", "b", "--labels", "cells.csv")
    query = reading.ignoring("donor", None).for_query()
    assert (reading.sheet, reading.use, reading.labels.name) == ("a", "layers/counts", "cells.csv")
    assert query == ReadOptions(sheet="b", use="layers/counts", ignore=("donor",))


def test_wrong_calls():
    for arguments in ["--sheet", "a"] * 3, ["--layer", "a", "--use", "raw"], ["--decimal", ";"]:
        assert parse(*arguments).exit_code == 2
    assert "--k must be a whole number from 1 up, not '2.5'" in parse("--k", "2.5").stderr


@pytest.mark.parametrize("name", options_of(Hyperparameters))
def test_help_lists_the_methods_of_an_option(name):
    text = " ".join(CliRunner().invoke(app, ["embed", "--help"]).stdout.split())
    users = ", ".join(key for key, method in METHODS.items() if name in method.options)
    assert f"{users}: " in text.split(f" --{name.replace('_', '-')} ")[1].split(" --")[0]


def test_the_users_text_is_not_rewritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = CliRunner().invoke(app, ["embed", "n_neighbors.csv"]).stderr
    assert said == "Error: n_neighbors.csv does not exist.\n"
