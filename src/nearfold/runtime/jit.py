"""The one place that sets Numba's options."""

from collections.abc import Callable
from contextlib import suppress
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

    The cache notices changes file by file, so a kernel and its helpers share a file.
    """

    def compile_later(function: Function) -> Function:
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
