"""Telling several samples from one table, and what to call each."""

import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import count, islice, zip_longest
from pathlib import Path
from typing import Any

from nearfold.errors import InputError, NearfoldWarning

_EXTENSION = re.compile(
    r"(?i)(?<=.)\.(csv|tsv|txt|xls[xmb]?|ods|parquet|pq|npy|h5ad|h5|mtx|zarr)(\.(gz|bz2|xz|zst|zip))?$"
)


def named_samples(data: Any) -> dict[str, Any] | None:
    """By their `source`; or None for one table, as a dict of columns or a list of dicts is."""
    if isinstance(data, Mapping):
        values = list(islice(data.values(), 100))
        # A record of categories is all text too.
        are_files = all(map(is_file, values)) and any(map(_looks_like_file, values))
        if not (are_files or any(map(_is_table, values))):
            return None
        named = {str(name): each for name, each in data.items()}
        if len(named) < len(data):
            raise InputError("Two samples' names are the same as text. Rename one.")
        return named
    if not isinstance(data, list | tuple) or not any(
        is_file(x) or _is_table(x) for x in data[:100]
    ):
        return None
    named, seen = {}, set()
    for at, each in enumerate(data, 1):
        if not is_file(each):
            named[f"sample {at}"] = each
        elif (place := os.path.realpath(os.path.expanduser(each))) in seen:  # noqa: PTH111
            warnings.warn(f"{each} was given twice, and is labelled once.", NearfoldWarning, 3)
        else:
            named[os.fspath(each)] = each
            seen.add(place)
    return named


def is_file(sample: object) -> bool:
    return isinstance(sample, str | os.PathLike)


def short_names(samples: Mapping[str, Any]) -> list[str]:
    """For pages and for files, so they differ in any case, and hold no folder that they need not.

    A file goes by its name without the extension, unless the user has named it.
    """
    paths = {
        source: Path(os.path.abspath(Path(each).expanduser()))  # noqa: PTH100
        for source, each in samples.items()
        if is_file(each) and os.fspath(each) == source
    }
    names, alike = {source: source for source in samples}, defaultdict(list)
    for source, path in paths.items():
        names[source] = "stdin" if source == "-" else _EXTENSION.sub("", path.name)
        alike[names[source].casefold()].append(source)
    for group in alike.values():
        folders = _telling_folders([paths[source] for source in group])
        for source, own in zip(group, folders, strict=True):
            # Cell Ranger gives every sample's file one name, which then says nothing.
            is_idle = own and len(group) == len(samples)
            names[source] = "_".join(own if is_idle else [*own, names[source]])
    uses = Counter(name.casefold() for name in names.values())
    taken: dict[str, str] = {}
    for source, name in names.items():
        if uses[name.casefold()] > 1 and source in paths:
            name += paths[source].suffix.replace(".", "_")
        tries = (name + f"_{at}" * (at > 1) for at in count(1))
        name = next(each for each in tries if each.casefold() not in taken)
        taken[name.casefold()] = name
    return list(taken.values())


def _telling_folders(paths: Sequence[Path]) -> list[tuple[str, ...]]:
    """The folders of each, from the innermost, at only those depths that tell some apart."""
    told: list[tuple[str, ...]] = [()] * len(paths)
    for depth in zip_longest(*(path.parent.parts[:0:-1] for path in paths), fillvalue=""):
        more = [(folder, *own) for folder, own in zip(depth, told, strict=True)]
        told = more if len(set(more)) > len(set(told)) else told
    return [tuple(filter(None, own)) for own in told]


def _is_table(part: object) -> bool:
    return hasattr(part, "columns") or len(getattr(part, "shape", ())) == 2


def _looks_like_file(name: Any) -> bool:
    return not isinstance(name, str) or bool(_EXTENSION.search(name)) or os.path.isdir(name)  # noqa: PTH112
