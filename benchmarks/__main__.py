"""`python -m benchmarks [PREFIX ...]` runs the cases whose names start so, or all of them."""

import os
import pkgutil
import platform
import sys
from importlib import import_module

from benchmarks import suites
from benchmarks.harness import report

if __name__ == "__main__":
    # These would pin every contender's BLAS to kernels older than the processor.
    for setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(setting, None)
    # pip has compiled the peers' source. An editable nearfold must be free to keep its own.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    names = [f"{suites.__name__}.{found.name}" for found in pkgutil.iter_modules(suites.__path__)]
    chosen = [
        (suite, case)
        for suite in names
        for case in import_module(suite).CASES
        if case.name.startswith(tuple(sys.argv[1:]) or "")
    ]
    if not chosen:
        sys.exit(f"No case starts with {' or '.join(sys.argv[1:])}.")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    missed = [case.name for suite, case in chosen if not report(suite, case)]
    sys.exit(f"\nNot met: {', '.join(missed)}" if missed else 0)
