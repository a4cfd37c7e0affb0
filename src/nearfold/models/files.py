"""A model in a file, and back, whichever release wrote it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nearfold.errors import InputError
from nearfold.models.archive import read_archive, write_archive
from nearfold.models.records import model_of, parts_of, record_of
from nearfold.models.values import decode, encode
from nearfold.models.version_1 import from_version_1
from nearfold.runtime import Array

PathLike = str | os.PathLike[str]


def write_model(model: Any, path: PathLike) -> None:
    arrays: dict[str, Array] = {}
    name, *parts = parts_of(record_of(model))
    arguments, quantities = (
        {key: encode(value, arrays, f"This {name}'s {key!r}") for key, value in part.items()}
        for part in parts
    )
    record = {"class": name, "arguments": arguments, "quantities": quantities}
    write_archive(Path(path).expanduser(), record, arrays)


def read_model(path: PathLike, finish: Callable[[Any], Any] = lambda model: model) -> Any:
    """`finish(model)`. Whatever it finds wrong with the model is a fault of the file."""
    file = Path(path).expanduser()
    version, record, arrays = _blaming(file, lambda: read_archive(file), spare=InputError)
    build = from_version_1 if version == 1 else model_of
    return _blaming(file, lambda: finish(build(decode(record, arrays))))


def _blaming(file: Path, step: Callable[[], Any], spare: Any = ()) -> Any:
    try:
        return step()
    except spare:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{file} is damaged or was altered: {str(error).rstrip('.')}. "
            "Copy it again, or save the model again."
        ) from None
