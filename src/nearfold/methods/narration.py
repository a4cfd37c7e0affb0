"""The lines that a verbose NCA prints, in scikit-learn's layout."""

import time

from nearfold.methods.descent import Loss
from nearfold.runtime import Array

_SEARCHES = {"pca": "principal", "lda": "most discriminative"}


class Narrator:
    """Silent unless `verbose`."""

    def __init__(self, name: str, verbose: bool) -> None:
        self._name, self._verbose = name, verbose
        self._began = self._last_line = time.perf_counter()
        self._objective = 0.0

    def started(self, init: str | Array) -> None:
        if self._verbose and isinstance(init, str) and init in _SEARCHES:
            print(f"Finding {_SEARCHES[init]} components... done in {self._lap():5.2f}s")
        header = f"{'Iteration':>10} {'Objective Value':>20} {'Time(s)':>10}"
        for line in ("", header, "-" * len(header)):
            self._say(line)

    def watch(self, loss: Loss) -> Loss:
        """The same loss, whose latest value `iteration` reports."""

        def watched(components: Array) -> tuple[float, Array]:
            value, gradient = loss(components)
            self._objective = -value
            return value, gradient

        return watched

    def iteration(self, number: int) -> None:
        self._say(f"{number:>10} {self._objective:>20.6e} {self._lap():>10.2f}")

    def finish(self) -> None:
        self._say(f"Training took {time.perf_counter() - self._began:8.2f}s.")

    def _lap(self) -> float:
        before, self._last_line = self._last_line, time.perf_counter()
        return self._last_line - before

    def _say(self, line: str) -> None:
        if self._verbose:
            print(f"[{self._name}] {line}".rstrip(), flush=True)
