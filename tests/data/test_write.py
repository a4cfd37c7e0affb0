import errno
import os

import pandas as pd
import pytest

from nearfold import InputError
from nearfold.data.write import check_output, write_table

RESULT = pd.DataFrame({"id": ["007", "a,b"], "label": ["是", None]})
CSV = 'id,label\n007,是\n"a,b",\n'.encode()


def test_the_extension_chooses_the_format(tmp_path, capsysbinary):
    for path in tmp_path / "r.csv", tmp_path / "r.TSV", None:
        write_table(RESULT, path)
    assert (tmp_path / "r.csv").read_bytes() == capsysbinary.readouterr().out == CSV
    assert (tmp_path / "r.TSV").read_bytes() == "id\tlabel\n007\t是\na,b\t\n".encode()


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failure_leaves_the_earlier_output_and_nothing_else(tmp_path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    path = tmp_path / "r.csv"
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        write_table(RESULT, path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_a_replaced_file_keeps_its_links_and_its_privacy(tmp_path):
    path, link = tmp_path / "r.csv", tmp_path / "link.csv"
    path.touch(mode=0o600)
    link.symlink_to(path)
    write_table(RESULT, link)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (CSV, 0o600)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sub/../in.csv", "also an input"),
        ("out.xls", r"\.csv or \.tsv"),
        ("absent/out.csv", "does not exist"),
        ("sub", "is a folder"),
    ],
)
def test_bad_outputs_are_refused(tmp_path, name, message):
    (tmp_path / "in.csv").touch()
    (tmp_path / "sub").mkdir()
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name, [tmp_path / "in.csv"])
