"""Messages, bars and exit statuses."""

import errno
import io
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import typer

from nearfold import InputError, NearfoldWarning
from nearfold.cli.console import reporting
from nearfold.runtime import progress


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (InputError("No [b]column[/i]."), 2, "Error: No [b]column[/i].\n"),
        (MemoryError(), 2, "Error: There is not enough memory."),
        (OSError(errno.ENOSPC, "No space left", "out.csv"), 2, "Error: out.csv: No space left.\n"),
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
    ],
)
def test_failures_end_in_a_line_and_a_status(capsys, failure, status, message):
    with pytest.raises(typer.Exit) as ending, reporting():
        raise failure
    assert ending.value.exit_code == status
    assert capsys.readouterr().err.startswith(message)


def test_off_a_terminal_warnings_are_plain_lines_and_there_are_no_bars(capsys):
    with reporting(), progress("Searching", 2) as advance:
        advance(1)
        warnings.warn("Class [red] is :smile:.", NearfoldWarning, stacklevel=1)
    assert capsys.readouterr() == ("", "Warning: Class [red] is :smile:.\n")


def test_a_terminal_gets_bars_with_titles_as_typed(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with reporting():
        for title in "Reading [/b].csv", "Searching":
            with progress(title, 2) as advance, progress("Inner", 1):
                advance(2)
    assert "Reading [/b].csv" in terminal.getvalue()
    assert "Searching" in terminal.getvalue()


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe as a bad argument")
def test_a_closed_pipe_is_quiet():
    script = """
import pandas as pd
from nearfold.cli.console import reporting
from nearfold.tables.write import write_table
with reporting():
    write_table(pd.DataFrame({"id": range(100_000)}), None)
"""
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([sys.executable, "-c", script], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_behind_standard_output_is_reported_once():
    script = """
import typer
from nearfold.cli.console import reporting
@typer.run
def command():
    with reporting():
        print("id", flush=True)
"""
    with Path("/dev/full").open("wb") as full:
        # -E keeps standard output buffered, whatever the environment says.
        command = [sys.executable, "-E", "-c", script]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (2, b"Error: No space left on device.\n")
