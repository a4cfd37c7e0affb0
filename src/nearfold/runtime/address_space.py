"""`ulimit -v` counts the memory that libraries reserve, even if they never touch it."""

import ctypes
import os
import sys
from contextlib import suppress

if sys.platform == "linux":
    import resource

# What loading the libraries and the compiler takes, and a generous share for each thread.
_TO_START, _PER_THREAD = 750 * 10**6, 500 * 10**6
_M_ARENA_MAX = -8


def address_limit() -> int | None:
    """In bytes. Only Linux enforces one."""
    if sys.platform == "linux":
        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        if limit != resource.RLIM_INFINITY:
            return limit
    return None


def keep_within_address_limit() -> None:
    """For a process of our own, before it loads libraries that crash or hang if they lack room."""
    if (limit := address_limit()) is None:
        return
    if limit < _TO_START:
        raise MemoryError(
            f"nearfold needs {_TO_START / 1e6:.0f} MB of virtual memory to start, and `ulimit -v` "
            f"allows {limit / 1e6:.0f} MB. Raise the limit."
        )
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (limit - _TO_START) // _PER_THREAD)))
    # Arrow's own allocator reserves a gigabyte, and glibc's 64 MB for each thread.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
