"""Opening a file: as text, whether plain, compressed or piped, or with its format's library."""

import bz2
import gzip
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from nearfold.errors import InputError, argument, names_flags
from nearfold.runtime import require_memory
from nearfold.tables.options import ReadOptions
from nearfold.tables.sizes import LONGEST_ROW, check_unpacked

# A double quote that no other follows within this many lines is taken for a stray one.
_LONGEST_CELL_LINES = 1000
# Enough text to show how tightly a file is packed.
_CHARACTERS_ASKED = 2**24


def source_name(path: Path) -> str:
    """What messages call a file."""
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def reading_as(kind: str, source: object) -> Iterator[None]:
    """`kind` is a format with its article, such as "a Parquet file"."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # The libraries raise many types for a damaged file.
        raise InputError(f"{source} is damaged, or is not {kind}: {error}") from None


class Text:
    """A file's text, in blocks of whole rows."""

    def __init__(self, file: IO[str], source: str, encoding: str, packed: IO[bytes] | None) -> None:
        self._file, self._encoding, self.source = file, encoding, source
        self._packed, self._n_read = packed, 0

    def block(self, n_characters: int, n_more_lines: int = 1) -> str:
        """The next rows, or "" at the end."""
        try:
            parts = [self._file.read(n_characters)]
            n_quotes, n_more = parts[0].count('"'), 0
            for at in range(n_more_lines + _LONGEST_CELL_LINES):
                if n_quotes % 2 == 0 and at and (at >= n_more_lines or n_more > LONGEST_ROW):
                    break
                parts.append(line := self._file.readline(LONGEST_ROW + 1))
                n_more = len(line) + n_more
                if len(line) > LONGEST_ROW or (n_quotes % 2 and n_more > 2 * LONGEST_ROW):
                    raise InputError(
                        f"{self.source} has a row of over {LONGEST_ROW:,} characters, which is the "
                        "limit for a row and for a cell. Remove the row, or shorten its long cell."
                    )
                n_quotes += line.count('"')
        except UnicodeError:
            is_twice = names_flags() and self._encoding != "utf-8"
            raise InputError(
                f"{self.source} is not {self._encoding} text. Name its encoding with "
                f"{argument('encoding')} (such as utf-16, cp1252 or gbk), or save it as CSV in "
                "UTF-8." + " Give the flag twice if two inputs differ." * is_twice
            ) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile) as error:
            raise _damaged(self.source, error) from None
        self._n_read += sum(map(len, parts))
        if self._packed is not None and self._n_read > _CHARACTERS_ASKED:
            size = os.fstat(self._packed.fileno()).st_size
            check_unpacked(self._n_read * size / max(1, self._packed.tell()), size, self.source)
        return "".join(parts).removeprefix("\ufeff")

    def rest(self) -> str:
        blocks: list[str] = []
        while block := self.block(2**24):
            blocks.append(block)
            require_memory(4 * sum(map(len, blocks)), self.source, "Use fewer rows.")
        return "".join(blocks)


def read_text(path: Path, options: ReadOptions) -> str:
    with open_text(path, options) as text:
        return text.rest()


@contextmanager
def open_text(path: Path, options: ReadOptions) -> Iterator[Text]:
    source, suffix = source_name(path), path.suffix.lower()
    with ExitStack() as stack:
        packed = None
        if str(path) == "-":
            binary: Any = sys.stdin.buffer
        else:
            binary = stack.enter_context(path.open("rb"))
            if suffix in _UNPACK:
                packed = binary if path.is_file() else None
                binary = stack.enter_context(_UNPACK[suffix](binary))
        try:
            file = TextIOWrapper(binary, options.encoding, newline="")
        except LookupError:
            raise InputError(
                f"{argument('encoding', options.encoding)} is unknown. Try utf-16, cp1252 or gbk."
            ) from None
        # Left attached, it would close standard input.
        stack.callback(file.detach)
        yield Text(file, source, options.encoding, packed)


def _only_member(file: IO[bytes]) -> IO[bytes]:
    try:
        archive = ZipFile(file)
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        names = [name for name in names if not name.endswith("/")]
        if len(names) == 1:
            return archive.open(names[0])
    except (BadZipFile, RuntimeError) as error:
        raise _damaged(file.name, error) from None
    raise InputError(f"{file.name} holds {len(names)} files. Unpack it, and give the table.")


_UNPACK: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
    ".zip": _only_member,
}


def _damaged(source: str, error: Exception) -> InputError:
    return InputError(f"{source} is damaged, or is not what its extension says: {error}")
