"""The warnings of fits: dropped for a trial, and noted for the real one."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nearfold.errors import NearfoldWarning

# The filters are process-wide, and two threads that swapped them at once would leave ours in force.
_lock = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """For fits made only to choose or to measure, whose warnings the real fit will give again."""
    with _lock, warnings.catch_warnings(action="ignore", category=NearfoldWarning):
        yield


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """A list that gains the text of each of our own warnings, as it is shown."""
    noted: list[str] = []
    with _lock, warnings.catch_warnings():
        show = warnings.showwarning

        def note(message: Warning | str, *rest: Any, **named: Any) -> None:
            if isinstance(message, NearfoldWarning):
                noted.append(str(message))
            show(message, *rest, **named)

        warnings.showwarning = note
        yield noted
