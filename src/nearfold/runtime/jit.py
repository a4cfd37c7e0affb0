"""The one place that sets Numba's options."""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, inline: bool = ..., reorder: bool = ...) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, inline: bool = False, reorder: bool = False) -> Any:
    """Compile a serial function that releases the GIL, and cache it on disk.

    `inline` pastes a helper into its callers, which spares a hot loop the reference counting of
    array arguments. `reorder` lets sums be regrouped so that they vectorise; NaN and infinity
    keep their meaning.
    """

    def compile_later(function: Function) -> Function:
        # Numba's cache watches the function's own file alone. The name, which the cache is filed
        # under, makes it notice a change to a helper in another file too.
        function.__qualname__ += f"_{_helpers_digest(Path(function.__code__.co_filename)):x}"
        dispatcher = njit(
            nogil=True,
            error_model="numpy",
            inline="always" if inline else "never",
            fastmath={"reassoc", "contract"} if reorder else False,
        )(function)
        # With nowhere to write a cache, each process compiles for itself.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return cast(Function, dispatcher)

    return compile_later if function is None else compile_later(function)


@cache
def _helpers_digest(file: Path) -> int:
    """A checksum of the kernel files that `file` imports from, directly or not."""
    digest = 0
    for name in re.findall(rb"^from nearfold\.kernels\.(\w+) import", file.read_bytes(), re.M):
        helper = Path(__file__).parents[1] / "kernels" / f"{name.decode()}.py"
        digest = zlib.crc32(helper.read_bytes(), digest ^ _helpers_digest(helper))
    return digest
