"""The limits that `ulimit` sets on memory. A library that meets one seldom says so."""

import sys
from pathlib import Path

LIMIT_REMEDY = (
    "Raise `ulimit -v` or `ulimit -d`. With OMP_NUM_THREADS=1 and "
    "ARROW_DEFAULT_MEMORY_POOL=system the libraries reserve less."
)

# The smallest command takes 540 MB of addresses, on one thread and with the oldest libraries.
_FEWEST_ADDRESSES = 400 * 10**6
# A request that fails leaves no trace, and the one for LLVM's library is of nearly 200 MB.
_LARGEST_REQUEST = 256 * 10**6

if sys.platform == "linux":
    from resource import RLIM_INFINITY, RLIMIT_AS, RLIMIT_DATA, getrlimit

    def memory_limits() -> dict[str, int]:
        """The limits in force, in bytes, by the line of /proc/self/status that each one bounds."""
        limits = {"VmPeak:": getrlimit(RLIMIT_AS)[0], "VmData:": getrlimit(RLIMIT_DATA)[0]}
        return {use: limit for use, limit in limits.items() if limit != RLIM_INFINITY}

else:

    def memory_limits() -> dict[str, int]:
        """Only Linux enforces them."""
        return {}


def require_addresses() -> None:
    """Raise MemoryError under a limit that the libraries cannot be loaded in."""
    limit = memory_limits().get("VmPeak:")
    if limit is not None and limit < _FEWEST_ADDRESSES:
        raise MemoryError(
            f"There is not enough memory to start: `ulimit -v` allows {limit / 1e6:.0f} MB, and "
            "the libraries take about 1 GB of addresses. Raise it."
        )


def is_near_a_limit() -> bool:
    """Whether a library may have been refused memory by a limit."""
    try:
        return any(limit - _used(use) < _LARGEST_REQUEST for use, limit in memory_limits().items())
    except (MemoryError, OSError):
        return True


def _used(use: str) -> int:
    words = Path("/proc/self/status").read_bytes().split()
    return 1024 * int(words[words.index(use.encode()) + 1])
