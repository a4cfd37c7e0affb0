"""`--plot`: a command's main figure, in a file."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from typer.testing import CliRunner

from nearfold.cli.main import app

NAMES = ["$x^2$", r"_$\bad{$", "<b>&amp;"]
LABEL = "label t.csv t.csv --label $kind$ --space none --k 3 --weights uniform"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(24, 3)) + 5 * np.tile(np.eye(3), (8, 1))
    frame = pd.DataFrame(values, [f"${at}$" for at in range(24)]).add_prefix("f")
    frame.assign(**{"$kind$": NAMES * 8}).to_csv("t.csv", index_label="id")


def run(arguments, status=0):
    result = CliRunner().invoke(app, arguments.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def words_in(svg):
    return {"".join(node.itertext()) for node in ElementTree.parse(svg).iterfind(".//{*}text")}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (LABEL, {"reference", "query"}),
        ("embed t.csv --label $kind$", {"$0$", "$23$"}),
        ("compare t.csv --label $kind$", {"Recommended:", "PCA", "UMAP"}),
    ],
)
def test_names_stay_text(command, words):
    run(f"{command} --plot p.svg")
    assert {"$kind$", *NAMES, *words} <= words_in("p.svg")


def test_the_name_chooses_a_format_fit_for_print():
    run("embed t.csv --save m.nearfold --ignore $kind$ --plot p.PNG")
    assert imread("p.PNG").shape[1] > 6 * 300
    for name in "ab":
        run(f"embed t.csv --model m.nearfold --plot {name}.pdf")
    pdf = Path("a.pdf").read_bytes()
    assert (pdf[:4], b"/Type3" in pdf, pdf) == (b"%PDF", False, Path("b.pdf").read_bytes())


def test_a_figure_is_written_whole_or_not_at_all(monkeypatch):
    def half(self, file, **_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "")

    Path("p.png").write_text("earlier")
    monkeypatch.setattr(Figure, "savefig", half)
    assert "p.png: No space left" in run(f"{LABEL} --plot p.png", 2).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["p.png", "t.csv"]
    assert Path("p.png").read_text() == "earlier"


@pytest.mark.parametrize("command", [LABEL, "embed t.csv", "compare t.csv"])
def test_a_bad_destination_is_refused_before_the_work(command):
    Path("input.png").symlink_to("t.csv")
    Path("other.png").symlink_to("o.csv")
    for name, words in (
        ("input.png", "also an input"),
        ("other.png -o o.csv", "its own file"),
        ("p.jpg", ".png or .svg or .pdf"),
        ("absent/p.png", "Create it first"),
    ):
        assert words in run(f"{command} --plot {name}", 2).stderr.splitlines()[0]


def test_libraries_are_loaded_only_to_draw_and_whatever_back_end_a_notebook_has_set():
    code = """if True:
        import sys, nearfold.plot, nearfold.report
        assert not {"plotly", "jinja2"} & set(sys.modules)
        from nearfold.cli import main
        main.app("embed t.csv --report r.html".split(), standalone_mode=False)
        assert "matplotlib" not in sys.modules
        sys.argv[1:] = "embed t.csv --plot p.svg".split()
        main.main()"""
    inherited = os.environ | {"MPLBACKEND": "a_notebooks_own"}
    subprocess.run([sys.executable, "-c", code], check=True, env=inherited, capture_output=True)
    assert "$0$" in words_in("p.svg")
