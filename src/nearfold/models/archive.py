"""The container: a ZIP of one JSON manifest and `.npy` arrays, each with a checksum."""

import hashlib
import json
import math
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo, is_zipfile

import numpy as np
from numpy.lib import format as npy

from nearfold import __version__
from nearfold.errors import InputError
from nearfold.runtime import Array, Damage, require, require_memory
from nearfold.tables import check_destination, replacing

VERSION = 2
# Booleans, integers, floats, text, bytes, times and durations: nothing that holds an object.
ARRAY_KINDS = "biufUSMm"

_FORMAT, _SUFFIX, _MANIFEST = "nearfold", ".nearfold", "manifest.json"
# The most that a byte can stand for, under each way of packing.
_GROWTH = {ZIP_STORED: 1, ZIP_DEFLATED: 1032}
# Parsed JSON can take this many times the room of its text.
_PARSED_GROWTH = 30
# What zipfile, zlib, json and NumPy's header parser raise for bytes that make no sense. A wild
# offset is an OSError, and an encrypted member or endless nesting a RuntimeError.
_UNREADABLE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, OverflowError, SyntaxError, TokenError),
)


class _Digesting:
    """A file that keeps the checksum of all that passes through it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.checksum = file, hashlib.sha256()

    def write(self, data: bytes) -> int:
        self.checksum.update(data)
        return self._file.write(data)

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.checksum.update(data)
        return data


def is_model(path: Path) -> bool:
    """By its name or, if it was renamed, by its manifest."""
    if path.suffix.lower() == _SUFFIX:
        return True
    # A pipe can be read only once.
    if not (path.is_file() and is_zipfile(path)):
        return False
    with suppress(*_UNREADABLE), ZipFile(path) as archive:
        return _MANIFEST in archive.namelist()
    return False


def check_model_path(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before the long work, a command's model that could not be written."""
    check_destination(path, inputs, (_SUFFIX,))


def write_archive(path: Path, model: Any, arrays: dict[str, Array]) -> None:
    """Write `model`, a JSON value, and the arrays that it names, whole or not at all."""
    with replacing(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        manifest = {
            "format": _FORMAT,
            "version": VERSION,
            "written_by": f"nearfold {__version__}",
            "model": model,
            "arrays": {name: _write_array(archive, name, array) for name, array in arrays.items()},
        }
        with archive.open(_MANIFEST, "w") as file:
            text = json.dumps({**manifest, "sha256": _checksum(manifest)}, indent=1)
            file.write(text.encode())


def read_archive(path: Path) -> tuple[int, Any, dict[str, Array]]:
    """The version, and what `write_archive` was given. Raises Damage unless it is as written."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise _not_a_model(path)
        try:
            with ZipFile(file) as archive:
                _check_sizes(archive, path)
                manifest = _read_manifest(archive, path)
                arrays = {
                    name: _read_array(archive, name, checksum)
                    for name, checksum in manifest["arrays"].items()
                }
                return manifest["version"], manifest.get("model"), arrays
        except (InputError, Damage):
            raise
        except _UNREADABLE as error:
            raise Damage(f"it is cut short, or cannot be unpacked ({error})") from None


def _write_array(archive: ZipFile, name: str, array: Array) -> str:
    # Dense floats pack slowly and hardly shrink. A bare ZipInfo stores them as they are.
    entry = ZipInfo(name) if array.dtype.kind == "f" and array.ndim > 1 else name
    with archive.open(entry, "w", force_zip64=True) as file:
        sink: Any = _Digesting(file)
        portable = array.astype(array.dtype.newbyteorder("<"), copy=False)
        npy.write_array(sink, portable, version=(1, 0), allow_pickle=False)
    return str(sink.checksum.hexdigest())


def _checksum(manifest: dict[str, Any]) -> str:
    text = json.dumps(manifest, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _check_sizes(archive: ZipFile, path: Path) -> None:
    """Believe no declared size that the file could not hold, or the memory."""
    entries, size = archive.infolist(), path.stat().st_size
    if _MANIFEST not in archive.namelist():
        raise _not_a_model(path)
    packed = sum(entry.compress_size for entry in entries)
    require(packed <= size, f"it declares {packed:,} bytes, and has {size:,}")
    for entry in entries:
        require(entry.compress_type in _GROWTH, f"{entry.filename!r} is packed in an unknown way")
        require(
            entry.file_size <= entry.compress_size * _GROWTH[entry.compress_type],
            f"{entry.filename!r} declares {entry.file_size:,} bytes, which its "
            f"{entry.compress_size:,} cannot hold",
        )
    parsed = _PARSED_GROWTH * archive.getinfo(_MANIFEST).file_size
    needed = parsed + sum(entry.file_size for entry in entries)
    require_memory(needed, f"Opening {path}", "Free some memory, or use a larger machine.")


def _read_manifest(archive: ZipFile, path: Path) -> dict[str, Any]:
    with archive.open(_MANIFEST) as file:
        manifest = json.loads(file.read(archive.getinfo(_MANIFEST).file_size))
    if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT:
        raise _not_a_model(path)
    # Before the checksum, which a later version may work out differently.
    version: Any = manifest.get("version")
    require(type(version) is int and version >= 1, "it has no format version")
    if version > VERSION:
        raise InputError(
            f"{path} is in format version {version}, which is newer than this nearfold "
            f"({__version__}) can read: version {VERSION}. Upgrade nearfold."
        )
    declared = manifest.pop("sha256", None)
    require(declared == _checksum(manifest), "its manifest does not match its checksum")
    listed: Any = manifest.get("arrays")
    require(
        isinstance(listed, dict) and sorted(archive.namelist()) == sorted([_MANIFEST, *listed]),
        "it does not hold exactly the arrays that its manifest lists",
    )
    return manifest


def _read_array(archive: ZipFile, name: str, checksum: str) -> Array:
    with archive.open(name) as file:
        require(npy.read_magic(file) == (1, 0), f"{name!r} is not a version 1.0 .npy array")
        shape, _, dtype = npy.read_array_header_1_0(file)
        held = archive.getinfo(name).file_size - file.tell()
    require(
        dtype.kind in ARRAY_KINDS and dtype.itemsize > 0,
        f"{name!r} holds {dtype}, not plain numbers or text",
    )
    declared = math.prod(shape) * dtype.itemsize
    require(declared == held, f"{name!r} declares {declared:,} bytes, and holds {held:,}")
    with archive.open(name) as file:
        source: Any = _Digesting(file)
        array = npy.read_array(source, allow_pickle=False)
    require(source.checksum.hexdigest() == checksum, f"{name!r} does not match its checksum")
    return np.asarray(array, dtype.newbyteorder("="))


def _not_a_model(path: Path) -> InputError:
    return InputError(
        f"{path} is not a nearfold model. Give a file written by `nearfold fit`, "
        "`nearfold embed --save` or `nearfold.save`."
    )
