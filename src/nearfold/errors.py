"""Exceptions and warnings, and how their messages name an option."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

NO_MEMORY_REMEDY = "Use fewer rows, or a machine with more memory."

_naming: ContextVar[tuple[bool, Mapping[str, str]]] = ContextVar(
    "naming", default=(False, MappingProxyType({}))
)


class InputError(ValueError):
    """The data, a file or an option cannot be used. The message gives the cause and the remedy."""


class NearfoldWarning(UserWarning):
    """A result was produced, but there is something about it that the user should know."""


def explain(error: Exception) -> str:
    """What to tell a user of an error in the input, a file or the memory."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    # A library's own message, unlike ours, is no sentence and gives no remedy.
    if isinstance(error, MemoryError) and not str(error).endswith("."):
        detail = f" ({error})" if str(error) else ""
        return f"There is not enough memory{detail}. {NO_MEMORY_REMEDY}"
    return str(error)


@contextmanager
def naming(*, flags: bool | None = None, **aliases: str) -> Iterator[None]:
    """Within this, `argument` spells flags, and calls an estimator's arguments by `aliases`."""
    as_flags, known = _naming.get()
    token = _naming.set((as_flags if flags is None else flags, {**known, **aliases}))
    try:
        yield
    finally:
        _naming.reset(token)


def names_flags() -> bool:
    """Whether messages are being read on the command line."""
    return _naming.get()[0]


def argument_name(name: str) -> str:
    """An option as a word in a sentence: `--space`, or `space`."""
    return argument(name).removesuffix("=")


def argument(name: str, value: object = ...) -> str:
    """An option as its reader would type it: `--space pca`, or `space='pca'`.

    Without a value it is `--space` or `space=`. True and False give `--balance` and `--no-balance`.
    """
    as_flags, aliases = _naming.get()
    name = aliases.get(name, name)
    if not as_flags:
        return f"{name}=" if value is ... else f"{name}={value!r}"
    flag = ("--no-" if value is False else "--") + name.replace("_", "-")
    if value is ... or isinstance(value, bool):
        return flag
    return f"{flag} {'none' if value is None else shlex.quote(str(value))}"
