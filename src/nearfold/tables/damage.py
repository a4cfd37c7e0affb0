"""One message for a file that its format's library cannot read."""

from collections.abc import Iterator
from contextlib import contextmanager

from nearfold.errors import InputError


@contextmanager
def reading_as(kind: str, source: object) -> Iterator[None]:
    """`kind` is a format with its article, such as "a Parquet file"."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # The libraries raise many types for a damaged file.
        raise InputError(f"{source} is damaged, or is not {kind}: {error}") from None
