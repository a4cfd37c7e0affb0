"""The one place that sets Numba's options, or imports from its private modules."""

import logging
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import cgutils as cgutils
from numba.core import event
from numba.core.codegen import get_host_cpu_features as get_host_cpu_features
from numba.cpython.unsafe.numbers import trailing_zeros as trailing_zeros

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    # Numba's cache watches the function's own file alone. The name, which the cache is filed
    # under, makes it notice a change to a helper in another file too.
    function.__qualname__ += f"_{_helpers_digest(Path(function.__code__.co_filename)):x}"
    dispatcher = njit(nogil=True, error_model="numpy")(function)
    # With nowhere to write a cache, each process compiles for itself.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and that neither makes nor returns an array.

    It is inlined, needs no Python wrapper, and counts no references to its arrays, which threads
    would contend for.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, njit(error_model="numpy", forceinline=True, **options)(function))


@cache
def _helpers_digest(file: Path) -> int:
    """A checksum of these options, and of the kernel files that `file` imports, however far."""
    digest = zlib.crc32(Path(__file__).read_bytes())
    for name in re.findall(rb"^from nearfold\.kernels\.(\w+) import", file.read_bytes(), re.M):
        source = Path(__file__).parents[1] / "kernels" / f"{name.decode()}.py"
        digest = zlib.crc32(b"%d %s" % (_helpers_digest(source), source.read_bytes()), digest)
    return digest


class _Announcer(event.Listener):
    """Explains the wait, once, when a kernel is not in the cache."""

    has_spoken = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("nearfold.") and not self.has_spoken:
            self.has_spoken = True
            logging.getLogger("nearfold").warning(
                "nearfold is compiling code for this machine. That takes some seconds, once."
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
