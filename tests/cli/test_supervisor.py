"""The command as a process that is interrupted, killed, or short of room."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals or limits.")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has these limits.")
PATIENCE = 30

# Does its work, which would last for hours, in the middle of writing a file.
SCRIPT = """
import ctypes, os, signal, sys, threading, time
from pathlib import Path
from tempfile import TemporaryDirectory
from nearfold.cli.console import reporting
from nearfold.cli.main import app, main
from nearfold.tables import replacing

def in_python():
    while True:
        time.sleep(0.01)

def in_a_call_that_holds_the_interpreter():
    sum(range(10**15))

def on_a_thread():
    threading.Thread(target=in_python).start()
    in_python()

def in_a_callback_that_swallows_errors():
    while True:
        ctypes.CFUNCTYPE(None)(in_python)()

def failing():
    {}["key"]

def crashing():
    os.abort()

def killed():
    os.kill(os.getpid(), signal.SIGKILL)

def interrupting_itself():
    signal.raise_signal(signal.SIGINT)

def panicking():
    raise BaseException("panic")

def failing_to_load():
    raise OSError("Could not find/load shared object file")

def filling_the_disk():
    Path("/dev/full").write_text("more")

def limit_memory(name, room):
    import psutil, resource
    import numba, sklearn.base  # With these, the process is as large as a command's.
    info = psutil.Process().memory_info()
    limit = (info.vms if name == "AS" else info.data) + int(room)
    resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (limit, limit))

@app.command()
def work(how: str):
    with reporting(), TemporaryDirectory(dir="."), replacing(Path("out.csv")) as file:
        file.write(b"half")
        file.flush()
        print(flush=True)
        globals()[how]()

signal.signal(signal.SIGINT, signal.default_int_handler)
if os.environ["ROOM"]:
    limit_memory(*os.environ["ROOM"].split())
main()
"""


@pytest.fixture
def start(tmp_path):
    """Checks, at the end, that the earlier output is the only file."""
    started = []

    def start(how, *flags, room=""):
        started.append(
            subprocess.Popen(
                [sys.executable, *flags, "-c", SCRIPT, "work", how],
                cwd=tmp_path,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
                preexec_fn=limited("CORE", 0),
                env=os.environ | {"ROOM": room},
            )
        )
        assert started[-1].stdout.readline() == "\n"
        return started[-1]

    (tmp_path / "out.csv").write_text("earlier")
    yield start
    for process in started:
        process.kill()
    assert [path.read_text() for path in tmp_path.iterdir() if path.is_file()] == ["earlier"]


def limited(name, amount):
    import resource

    return lambda: resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (amount, amount))


def ending(process):
    """The pipes close only once no process of the command is left."""
    message = process.communicate(timeout=PATIENCE)[1]
    return process.returncode, message


@pytest.mark.parametrize("send", ["kill", "killpg"])
@pytest.mark.parametrize(
    "how",
    [
        "in_python",
        "in_a_call_that_holds_the_interpreter",
        "on_a_thread",
        "in_a_callback_that_swallows_errors",
    ],
)
def test_ctrl_c_stops_any_work(start, how, send):
    process = start(how)
    getattr(os, send)(process.pid, signal.SIGINT)
    assert ending(process) == (130, "Interrupted.\n")


def test_a_request_to_end_removes_temporary_files(start, tmp_path):
    process = start("in_python")
    process.terminate()
    assert ending(process) == (143, "Interrupted.\n")
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


def test_the_work_does_not_outlive_a_killed_command(start):
    busiest = "in_a_call_that_holds_the_interpreter" if sys.platform == "linux" else "in_python"
    process = start(busiest)
    process.kill()
    assert ending(process) == (-signal.SIGKILL, "")


@pytest.mark.parametrize(
    ("how", "status", "words"),
    [
        ("failing", 1, "KeyError: 'key'. This"),
        ("crashing", 1, "crashed"),
        ("killed", 2, "memory"),
        ("interrupting_itself", 2, "threads"),
        ("panicking", 1, "panic"),
    ],
)
def test_what_no_check_foresaw_ends_in_one_line(start, how, status, words):
    found, message = ending(start(how))
    assert (found, message.count("\n")) == (status, 1)
    assert words in message


@on_linux
@pytest.mark.parametrize("name", ["AS", "DATA"])
@pytest.mark.parametrize(
    ("how", "megabytes", "status", "words"),
    [
        ("failing", 100, 2, "not enough memory. Raise `ulimit"),
        ("failing_to_load", 100, 2, "not enough memory. Raise `ulimit"),
        ("crashing", 100, 2, "not enough memory. Raise `ulimit"),
        ("filling_the_disk", 100, 2, "Error: out.csv: No space left on device.\n"),
        ("failing", 2000, 1, "a fault in nearfold"),
    ],
)
def test_a_limit_is_blamed_by_the_room_left_under_it(start, name, how, megabytes, status, words):
    found, message = ending(start(how, room=f"{name} {megabytes * 10**6}"))
    assert (found, message.count("\n")) == (status, 1)
    assert words in message


def test_a_developer_gets_the_traceback(start):
    assert "Traceback" in ending(start("failing", "-X", "dev"))[1]


def embed(folder: Path, limit, n_rows=20):
    (folder / "t.csv").write_text("a,b\n" + "".join(f"{n % 7},{n % 5}\n" for n in range(n_rows)))
    command = [sys.executable, "-B", "-m", "nearfold", "embed", "t.csv", "-o", "out.csv"]
    return subprocess.run(
        [*command, "--method", "pca"], cwd=folder, capture_output=True, text=True, preexec_fn=limit
    )


@on_linux
@pytest.mark.parametrize("megabytes", [90, 180, 240, 300, 350, 390])
def test_an_address_limit_too_tight_to_start_is_refused(tmp_path, megabytes):
    result = embed(tmp_path, limited("AS", megabytes * 10**6))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert f"not enough memory to start: `ulimit -v` allows {megabytes} MB" in result.stderr


@on_linux
def test_a_gigabyte_of_addresses_is_enough_for_a_small_table(tmp_path):
    result = embed(tmp_path, limited("AS", 10**9))
    assert result.returncode == 0, result.stderr
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 21


def test_an_output_with_no_room_leaves_the_earlier_one(tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    result = embed(tmp_path, limited("FSIZE", 10**6), n_rows=40_000)
    assert result.returncode == 2
    assert result.stderr.endswith("Error: out.csv: File too large.\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "t.csv"]
    assert (tmp_path / "out.csv").read_text() == "earlier"
