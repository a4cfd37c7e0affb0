"""Fits made only to choose or to measure, whose warnings the real fit will give again."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from nearfold.errors import NearfoldWarning

# The filters are process-wide, and two threads that swapped them at once would leave ours in force.
_lock = threading.RLock()


@contextmanager
def trial_fits() -> Iterator[None]:
    with _lock, warnings.catch_warnings(action="ignore", category=NearfoldWarning):
        yield
