"""Runs each contender of a case in a fresh process, checks the answers, then compares the costs."""

import multiprocessing
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import psutil

OURS = "nearfold"
# A contender runs up to this many times, and stops repeating once it has used this many seconds.
REPEATS, PATIENCE = 5, 10


@dataclass
class Run:
    seconds: float
    megabytes: float  # peak resident memory beyond what the process held with its data loaded
    answer: Any


@dataclass
class Verdict:
    text: str
    met: bool


Target = Callable[[dict[str, Run]], Verdict]


@dataclass
class Case:
    """`data(small)` makes the arguments of each contender; the small ones are for warming up.

    `agreement(ours, theirs)` judges two answers. `targets` judge the runs, by contender's name.
    """

    name: str
    title: str
    data: Callable[[bool], tuple]
    contenders: dict[str, Callable]
    agreement: Callable[[Any, Any], Verdict]
    targets: list[Target] = field(default_factory=list)


def faster(times, *peers):
    """The target of being `times` as fast as the fastest of `peers`, or of all the peers."""

    def judge(runs):
        best = min(peers or runs.keys() - {OURS}, key=lambda name: runs[name].seconds)
        ratio = runs[best].seconds / runs[OURS].seconds
        return Verdict(f"{ratio:.2f}x {best} (target {times:g}x)", ratio >= times)

    return judge


def leaner(share, peer):
    """The target of needing at most `share` of a peer's memory."""

    def judge(runs):
        ratio = runs[OURS].megabytes / runs[peer].megabytes
        return Verdict(f"{ratio:.2f} of {peer}'s memory (target {share:.2f})", ratio <= share)

    return judge


def report(suite, case):
    """Print a case's table, and return whether the answers agree and the targets are met."""
    print(f"\n{case.name}: {case.title}", flush=True)
    runs, agreed = {}, True
    for name in case.contenders:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            run = runs[name] = process.submit(_measure, suite, case.name, name).result()
        note = ""
        if name != OURS and run.answer is not None:
            verdict = case.agreement(runs[OURS].answer, run.answer)
            agreed &= verdict.met
            note = verdict.text if verdict.met else f"DISAGREES: {verdict.text}"
        print(f"  {name:<28}{run.seconds:9.3f} s{run.megabytes:8.0f} MB   {note}", flush=True)
    if not agreed:
        print("  No ratios: the answers differ.")
        return False
    verdicts = [target(runs) for target in case.targets]
    for verdict in verdicts:
        print(f"  {'met   ' if verdict.met else 'MISSED'} {verdict.text}", flush=True)
    return all(verdict.met for verdict in verdicts)


def _measure(suite, case_name, name):
    case = next(case for case in import_module(suite).CASES if case.name == case_name)
    work = case.contenders[name]
    warnings.simplefilter("ignore", UserWarning)
    work(*case.data(True))
    arguments = case.data(False)
    times = []
    with _PeakMemory() as peak:
        while len(times) < REPEATS and sum(times) < PATIENCE:
            answer = None  # or the last answer would count towards the peak
            start = time.perf_counter()
            answer = work(*arguments)
            times.append(time.perf_counter() - start)
    return Run(min(times), peak.rise / 1e6, answer)


class _PeakMemory:
    """Samples resident memory from a second process, which a call holding the GIL cannot stall."""

    def __enter__(self):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._watcher = context.Process(target=_watch, args=(psutil.Process().pid, theirs))
        self._watcher.start()
        self._pipe.recv()
        return self

    def __exit__(self, *error):
        self._pipe.send("stop")
        self.rise = self._pipe.recv()
        self._watcher.join()


def _watch(pid, pipe):
    process = psutil.Process(pid)
    start = peak = process.memory_info().rss
    pipe.send("ready")
    while not pipe.poll(0.01):
        peak = max(peak, process.memory_info().rss)
    pipe.send(max(peak, process.memory_info().rss) - start)
