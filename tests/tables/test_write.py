import errno
import gzip
import os
import subprocess
import sys
from threading import Event, Thread

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from nearfold import InputError
from nearfold.tables import check_length, check_output, read_table, write_table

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


FRAMES = [
    pd.DataFrame({"id": ["007", "=A1"], "label": [7, 8], "score": [0.1, np.nan], "next": None}),
    pd.DataFrame({"id": ["<r>x</r>"], "label": "unassigned", "score": 2.0, "next": "http://a.b"}),
]
FRAMES[0]["label"] = FRAMES[0]["label"].astype(object)


def test_frames_in_turn_are_one_table(tmp_path):
    for name in "r.csv.gz", "r.parquet", "r.xlsx":
        write_table(iter(FRAMES), tmp_path / name)
    whole = pd.concat([frame.astype(object) for frame in FRAMES])
    text = whole.to_csv(index=False, lineterminator="\n")
    assert gzip.decompress((tmp_path / "r.csv.gz").read_bytes()).decode() == text
    assert pd.read_parquet(tmp_path / "r.parquet").to_csv(index=False, lineterminator="\n") == text
    sheet = openpyxl.load_workbook(tmp_path / "r.xlsx").active
    rows = whole.where(whole.notna(), None).to_numpy().tolist()
    assert list(map(list, sheet.values)) == [list(whole.columns), *rows]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}


def test_excel_has_a_last_row(tmp_path):
    check_length(tmp_path / "r.xlsx", 2**20 - 1)
    with pytest.raises(InputError, match="1,048,575 rows"):
        write_table(pd.DataFrame({"id": range(2**20)}), tmp_path / "r.xlsx")


@pytest.mark.parametrize("is_file", [True, False])
def test_h5ad_is_the_query_with_the_result(tmp_path, is_file):
    ours = ["status", "lower", "p_B", "label_fine", "confidence_fine"]
    columns = {"label": "mine"} | {f"nearfold_{name}": 1 for name in ["label_curated", *ours]}
    obs = pd.DataFrame(columns, index=list("abc"))
    cells = anndata.AnnData(sparse.csr_matrix(np.eye(3)), obs, uns={"kept": 1})
    cells.write_h5ad(tmp_path / "q.h5ad")
    before, path = (tmp_path / "q.h5ad").read_bytes(), tmp_path / "r.h5ad"
    write_table(iter(FRAMES), path, read_table(tmp_path / "q.h5ad" if is_file else cells))
    points = pd.DataFrame({"id": list("abc"), "dim1": [1.0, 2, 3], "dim2": [4.0, 5, 6]})
    write_table([points[:1], points[1:]], tmp_path / "both.h5ad", read_table(path))

    copy = anndata.read_h5ad(tmp_path / "both.h5ad")
    assert list(copy.obs) == [
        "label",
        "nearfold_label_curated",
        "nearfold_label",
        "nearfold_score",
        "nearfold_next",
    ]
    assert list(copy.obs["label"]) == ["mine"] * 3
    assert list(copy.obs["nearfold_label"]) == ["7", "8", "unassigned"]
    assert list(copy.obs["nearfold_next"].isna()) == [True, True, False]
    assert_array_equal(copy.obsm["X_nearfold"], points[["dim1", "dim2"]])
    assert_array_equal(copy.X.toarray(), np.eye(3))
    assert ("kept" in copy.uns) == is_file
    assert (tmp_path / "q.h5ad").read_bytes() == before


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", ["0.5", "0.7.8"])
def test_h5ad_from_an_old_layout(real_data, tmp_path, version):
    path = real_data / f"user_files/legacy_anndata_{version}.h5ad"
    table = read_table(path)
    write_table(pd.DataFrame({"id": table.ids, "label": "T"}), tmp_path / "r.h5ad", table)
    copy, original = anndata.read_h5ad(tmp_path / "r.h5ad"), anndata.read_h5ad(path)
    pd.testing.assert_frame_equal(copy.obs.drop(columns="nearfold_label"), original.obs)
    assert set(copy.obsm) == set(original.obsm)


FAILING = """
import os, resource, signal, sys
from pathlib import Path
import numpy as np, pandas as pd
from nearfold.tables import read_table
from nearfold.tables import write_table

values = np.random.default_rng(0).normal(size=(5000, 1))
frame, query = pd.DataFrame(values, columns=["score"]), read_table(values)
for limit in 2_000, 30_000:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    for path in Path(sys.argv[1]).iterdir():
        try:
            write_table(frame, path, query)
        except OSError as error:
            print(error.filename == str(path), error.strerror, flush=True)

def killed():
    yield frame[:1000]
    os.kill(os.getpid(), signal.SIGKILL)
write_table(killed(), Path(sys.argv[1], "r.csv"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
def test_a_full_disk_or_a_kill_leaves_only_the_earlier_output(tmp_path):
    paths = {tmp_path / f"r.{suffix}" for suffix in ("csv", "csv.gz", "xlsx", "parquet", "h5ad")}
    for path in paths:
        path.write_text("earlier")
    run = subprocess.run([sys.executable, "-B", "-c", FAILING, tmp_path], capture_output=True)
    assert (run.returncode, run.stderr) == (-9, b"")
    assert run.stdout.splitlines() == [b"True File too large"] * 10
    assert set(tmp_path.iterdir()) == paths
    assert {path.read_text() for path in paths} == {"earlier"}


INTERRUPTED = """
import signal, sys
from pathlib import Path
import numpy as np, pandas as pd
import anndata
from nearfold.tables import read_table
from nearfold.tables import write_table

query, frame = read_table(np.ones((9, 2))), pd.DataFrame(np.ones((9, 900))).add_prefix("n")
signal.signal(signal.SIGALRM, signal.default_int_handler)
for delay in np.linspace(0.02, 0.1, 12):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        write_table(frame, Path(sys.argv[1], "r.h5ad"), query)
    except KeyboardInterrupt:
        print("stopped")
"""


@pytest.mark.skipif(os.name == "nt", reason="needs a timer's signal")
def test_ctrl_c_in_hdf5_does_not_crash(tmp_path):
    run = subprocess.run([sys.executable, "-c", INTERRUPTED, tmp_path], capture_output=True)
    assert (run.returncode, run.stdout.count(b"stopped"), list(tmp_path.iterdir())) == (0, 12, [])


def test_ctrl_c_as_the_writing_thread_starts_leaves_no_draft(tmp_path, monkeypatch):
    query, start, run, threads = read_table(np.ones((9, 2))), Thread.start, Thread.run, []

    def interrupted(thread):
        start(thread)
        threads.append(thread)
        raise KeyboardInterrupt

    cleared = Event()
    monkeypatch.setattr(Thread, "start", interrupted)
    monkeypatch.setattr(Thread, "run", lambda thread: cleared.wait() and run(thread))
    with pytest.raises(KeyboardInterrupt):
        write_table(pd.DataFrame({"n": np.ones(9)}), tmp_path / "r.h5ad", query)
    cleared.set()
    threads[0].join()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["r.csv", "r.tsv"])
def test_text_is_what_pandas_writes(tmp_path, name):
    frame = pd.DataFrame(
        {
            'a "b",\tc': ['say "x"', "two\nlines", "a,b\tc", None],
            "float": [2.0, -0.0, np.nan, 0.1 + 0.2],
            "single": np.array([0.1, 3, -np.inf, 1.5], dtype=np.float32),
            "whole": [1, -2, 2**62, 0],
            "gaps": pd.array([1, None, 3, 4]),
            "truth": [True, False, True, True],
            "kind": pd.Categorical(["x,y", None, "z", "z"]),
            "mixed": [7, "unassigned", 2.5, None],
            "day": pd.to_datetime(["2024-01-02", None, "2024-01-03", "2024-01-04"]),
            "empty": None,
        }
    )
    sep = "," if name == "r.csv" else "\t"
    for part in frame, frame[["float"]], frame[:0]:
        write_table(part, tmp_path / name)
        expected = part.to_csv(sep=sep, index=False, lineterminator="\n")
        assert (tmp_path / name).read_bytes().decode() == expected


def test_numbers_of_any_size_are_read_back_exactly(tmp_path):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=600) * 10.0 ** np.r_[-300:300]})
    write_table(frame, tmp_path / "r.csv")
    assert pd.read_csv(tmp_path / "r.csv", float_precision="round_trip").equals(frame)


def test_an_h5ad_of_categories_alone(tmp_path):
    query = read_table(pd.DataFrame({"colour": ["red", "blue", "red"]}))
    write_table(pd.DataFrame({"label": list("aba")}), tmp_path / "r.h5ad", query)
    copy = anndata.read_h5ad(tmp_path / "r.h5ad")
    assert (copy.shape, list(copy.obs["colour"])) == ((3, 0), ["red", "blue", "red"])
