"""A model as its class's name, its arguments and its quantities; and that record in a file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from nearfold.errors import InputError
from nearfold.runtime import MAPPING, TEXT, Array, Quantities, Quantity, check
from nearfold.storage.archive import read_archive, write_archive
from nearfold.storage.values import decode, encode

Built = TypeVar("Built")
Record = dict[str, Any]
PathLike = str | os.PathLike[str]

_RECORD = {"class": Quantity(TEXT), "arguments": Quantity(MAPPING), "quantities": Quantity(MAPPING)}


def record_of(name: str, arguments: dict[str, Any], quantities: Quantities) -> Record:
    return {"class": name, "arguments": arguments, "quantities": quantities}


def parts_of(record: Any) -> tuple[str, dict[str, Any], Quantities]:
    """What `record_of` was given."""
    check(record, _RECORD)
    return record["class"], record["arguments"], record["quantities"]


def write_record(record: Record, path: PathLike) -> None:
    arrays: dict[str, Array] = {}
    name, arguments, quantities = parts_of(record)
    arguments, quantities = (
        {key: encode(value, arrays, f"This {name}'s {key!r}") for key, value in part.items()}
        for part in (arguments, quantities)
    )
    write_archive(Path(path).expanduser(), record_of(name, arguments, quantities), arrays)


def read_record(path: PathLike, build: Callable[[Record], Built]) -> Built:
    """`build(record)`. Whatever it finds wrong with the record is a fault of the file."""
    file = Path(path).expanduser()
    model, arrays = _blaming(file, lambda: read_archive(file), spare=InputError)
    return _blaming(file, lambda: build(decode(model, arrays)))


def _blaming(file: Path, step: Callable[[], Built], spare: Any = ()) -> Built:
    try:
        return step()
    except spare:
        raise
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{file} is damaged or was altered: {str(error).rstrip('.')}. "
            "Copy it again, or save the model again."
        ) from None
