"""Whole commands, and the memory that they take."""

import sys
import time
from contextlib import suppress
from tempfile import TemporaryFile

import psutil

from benchmarks.harness import OURS, Verdict

NEARFOLD = [sys.executable, "-m", "nearfold"]


def peak_of(*command):
    """Run a process, and return the most bytes that it and its children held."""
    with TemporaryFile("w+") as messages:
        process, peak = psutil.Popen(list(map(str, command)), stderr=messages), 0
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.02)
        messages.seek(0)
        assert process.returncode == 0, messages.read()
    return peak


def peak_under(most, unit=1e9, name=" GB"):
    def judge(runs):
        peak = runs[OURS].answer["peak"] / unit
        return Verdict(f"peak memory {peak:.2f}{name} (target {most:g}{name})", peak <= most)

    return judge
