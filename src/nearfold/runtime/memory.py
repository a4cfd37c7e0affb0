"""Refuse an allocation that cannot fit before the work starts, not after it."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil

# What a blockwise routine may spend on one block's temporary arrays.
BLOCK_BYTES = 32 * 2**20

# A container's limit, its use, and the statistic for file cache that it would give back.
_CGROUPS = (
    ("/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache"),
)


def block_rows(bytes_per_row: float, budget: int = BLOCK_BYTES) -> int:
    """How many rows make a block."""
    return max(1, int(budget // max(1, bytes_per_row)))


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise MemoryError unless `n_bytes` are free. `what` is the subject of the sentence."""
    if n_bytes <= BLOCK_BYTES:
        return
    free = free_memory()
    if n_bytes > free:
        raise MemoryError(f"{what} needs {_size(n_bytes)}, and {_size(free)} are free. {remedy}")


def free_memory() -> int:
    """Bytes that this process can still take, within its container and its `ulimit -v`."""
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        if (allowed := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(allowed - process.memory_info().vms)
        for folder, limit, used, cache in _CGROUPS:
            # No such file, or "max" in it, means no limit.
            with suppress(OSError, ValueError, KeyError):
                words = Path(folder, "memory.stat").read_text().split()
                statistics = dict(zip(words[::2], words[1::2], strict=True))
                taken = int(Path(folder, used).read_text()) - int(statistics[cache])
                room.append(int(Path(folder, limit).read_text()) - taken)
    return max(0, int(min(room)))


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.0f} MB"
