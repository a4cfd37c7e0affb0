"""What a user can say about how an input is to be read."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, TypeGuard

from nearfold.errors import InputError, argument
from nearfold.tables.names import listing

# These can be given for each of two inputs.
_PER_INPUT = ("labels", "sheet", "layer", "use", "genome", "gene_names", "encoding", "decimal")
_LISTS = ("features", "ignore", "categorical")


@dataclass(frozen=True)
class ReadOptions:
    """Options for every input of a command, so what they name may be absent from one."""

    # The column that names the rows.
    id: str | None = None
    # Columns that are not features.
    ignore: tuple[str, ...] = ()
    # The only columns that are features, if any are given.
    features: tuple[str, ...] = ()
    # Features whose values are names, even where they look like numbers.
    categorical: tuple[str, ...] = ()
    transpose: bool = False
    encoding: str = "utf-8"
    # The decimal mark, "." or ",", if it is not left to the file to show.
    decimal: str | None = None
    sheet: str | None = None
    # Which matrix of an AnnData: X, raw, layers/NAME or obsm/KEY.
    use: str | None = None
    genome: str | None = None
    # The column of an AnnData's `var` that names its genes.
    gene_names: str | None = None
    # More columns for the same rows: a Path, or a frame, Series or array.
    labels: Any = None
    # Those among `ignore` that the work asked for, such as the group, and the user did not.
    kept: tuple[str, ...] = field(default=(), compare=False)
    # Whether the user has said which column is the group, or that none is.
    has_group: bool = False
    # Orthologs, for an input that meets another's genes: a path, a dict or a frame.
    gene_map: Any = None
    # Whether a full first row is data whatever it holds, as among names nothing shows a header.
    is_headless: bool = False
    # The query's options, where a flag was given once for each input.
    query: "ReadOptions | None" = None

    @classmethod
    def of(cls, **arguments: Any) -> "ReadOptions":
        """From Python's arguments, each a value or a list of names. None means not given."""
        once = {n: [v] for n, v in arguments.items() if n in _PER_INPUT and v is not None}
        return cls.of_flags(**arguments | once)

    @classmethod
    def of_flags(cls, **flags: Any) -> "ReadOptions":
        """From the command line, where some flags come twice: for the reference, then the query."""
        known = ("id", "transpose", "gene_map", *_LISTS, *_PER_INPUT)
        if unknown := [name for name in flags if name not in known]:
            raise TypeError(f"Unknown argument {unknown[0]!r}. Reading takes {listing(known)}.")
        if flags.get("layer") and flags.get("use"):
            raise InputError(
                f"Give either {argument('layer')} or {argument('use')}. A layer is also "
                f"{argument('use', 'layers/NAME')}."
            )
        if flags.get("transpose") not in (None, False, True):
            raise InputError(f"{argument('transpose')} takes True or False.")
        first: dict[str, Any] = {name: _names(name, flags.get(name)) for name in _LISTS}
        first["gene_map"] = flags.get("gene_map")
        second: dict[str, Any] = {}
        for name in _PER_INPUT:
            if len(given := flags.get(name) or ()) > 2:
                raise InputError(
                    f"Give {argument(name)} once, or twice: for the reference, then the query."
                )
            for fields, value in zip((first, second), given, strict=False):
                fields.update(_setting(name, value))
        column = None if flags.get("id") is None else _name("id", flags["id"])
        options = cls(column, transpose=bool(flags.get("transpose")), **first)
        return replace(options, query=replace(options.for_query(), **second)) if second else options

    @classmethod
    def of_each(cls, count: int, **flags: Any) -> list["ReadOptions"]:
        """For `count` references. A flag comes once for them all, or once for each."""
        if count == 1:
            return [cls.of_flags(**flags)]
        each = {name: flags[name] for name in _PER_INPUT if len(flags.get(name) or ()) > 1}
        for name in (name for name in each if len(each[name]) != count):
            raise InputError(f"Give {argument(name)} once, or once for each of the references.")
        return [cls.of_flags(**flags | {n: [each[n][at]] for n in each}) for at in range(count)]

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that the options keep from the features."""
        return self.ignore if self.id is None else (self.id, *self.ignore)

    @property
    def files(self) -> tuple[Path, ...]:
        """The inputs that the options name, which no output may replace."""
        labels = (self.labels, self.for_query().labels)
        return tuple(map(Path, filter(is_path, (*labels, self.gene_map, *self.features))))

    def for_query(self) -> "ReadOptions":
        return self.query or replace(self, labels=None)

    def ignoring(self, *names: object) -> "ReadOptions":
        """These options, with more columns kept as annotations. None stands for no column."""
        more = [str(name) for name in names if name is not None]
        ignore = tuple(dict.fromkeys((*self.ignore, *more)))
        query = self.query and self.query.ignoring(*names)
        return replace(self, ignore=ignore, kept=(*self.kept, *more), query=query)

    def grouped_by(self, group: object) -> "ReadOptions":
        """With `group` kept as an annotation. None leaves it to an id that repeats."""
        if group is None:
            return self
        return replace(self if is_no_group(group) else self.ignoring(group), has_group=True)


def is_no_group(group: object) -> bool:
    return group is False or (isinstance(group, str) and group.lower() == "none")


def is_path(source: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike)


def _names(name: str, given: object) -> tuple[str, ...]:
    """One name or several. A frame's columns may be called by numbers."""
    if given is None:
        return ()
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(_name(name, each) for each in names)


def _name(name: str, given: object) -> str:
    if isinstance(given, bool) or not isinstance(given, str | os.PathLike | Real | tuple):
        raise InputError(f"{argument(name)} takes a name, not a {type(given).__name__}.")
    return str(given)


def _setting(name: str, given: object) -> dict[str, Any]:
    """The field that one input's argument sets."""
    if name == "labels":
        return {name: Path(given) if is_path(given) else given}
    text = _name(name, given)
    if name == "decimal" and text not in (".", ","):
        raise InputError(f"Give {argument(name, '.')} or {argument(name, ',')} and not {text!r}.")
    return {"use": f"layers/{text}"} if name == "layer" else {name: text}
