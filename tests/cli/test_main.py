"""The command as a process, and the demo."""

import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import nearfold
from nearfold.cli.main import app


@pytest.mark.parametrize(
    "arguments", [["--help"], ["label", "--help"], ["embed", "-h"], ["--version"]]
)
def test_help_loads_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "nearfold", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert {"nearfold", "typer"} <= loaded
    assert not loaded & {"numba", "sklearn", "pandas", "numpy"}


def test_version():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"nearfold {nearfold.__version__}\n"


def test_the_demo_is_mostly_right_doubts_the_unknown_digit_and_leaves_a_report(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 0, result.output
    assert int(re.search(r"(\d+) of 536 best labels are right", result.stdout)[1]) > 0.9 * 536
    assert int(re.search(r"has: .* (\d+) novel", result.stdout)[1]) < 0.06 * 536
    assert int(re.search(r"it lacks: (\d+) ok", result.stdout)[1]) < 61 / 2
    assert [str(path.resolve()) for path in tmp_path.iterdir()] == result.stdout.splitlines()[-1:]
