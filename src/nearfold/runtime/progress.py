"""Long steps say how far they are, to whoever listens. By default nobody does."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Listener = Callable[[str, int], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the steps that this thread starts to `listener(title, total)`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress(title: str | None, total: int) -> Iterator[Advance]:
    """A step of `total` units; call the value with each amount done. Untitled steps are silent."""
    listener = _listener.get()
    if listener is None or title is None:
        yield lambda amount: None
    else:
        with listener(title, total) as advance:
            yield advance
