"""The flags that say how to read inputs, which every command that reads has in common."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from nearfold.cli.groups import with_groups
from nearfold.tables import ReadOptions as ReadOptions


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """`with_groups`, and the flags below in place of the parameter `reading: ReadOptions`."""
    return with_groups(command, reading=_read_options)


def _flag(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


def _read_options(
    id_column: Annotated[str | None, _flag("COLUMN", "The column of row names.", "--id")] = None,
    features: Annotated[
        list[str] | None, _flag("A,B|FILE", "Use only these features, or those listed in a file.")
    ] = None,
    ignore: Annotated[list[str] | None, _flag("A,B", "Columns that are not features.")] = None,
    categorical: Annotated[
        list[str] | None, _flag("A,B", "Features whose numbers stand for categories.")
    ] = None,
    transpose: Annotated[
        bool, Option("--transpose", help="A table has its features in rows.")
    ] = False,
    labels: Annotated[
        list[Path] | None, _flag("FILE", "A second table that holds the labels, joined by id.")
    ] = None,
    sheet: Annotated[list[str] | None, _flag("NAME", "Excel: the sheet, or its number.")] = None,
    layer: Annotated[list[str] | None, _flag("NAME", ".h5ad: a layer in place of X.")] = None,
    use: Annotated[
        list[str] | None, _flag("raw|obsm/KEY", ".h5ad: .raw, or an embedding, in place of X.")
    ] = None,
    genome: Annotated[list[str] | None, _flag("NAME", "10x .h5: one of its genomes.")] = None,
    encoding: Annotated[
        list[str] | None, _flag("NAME", "The encoding of text files.  [default: utf-8]")
    ] = None,
    decimal: Annotated[
        list[str] | None, _flag(".|,", "The decimal mark, where a file does not show it.")
    ] = None,
) -> ReadOptions:
    if not set(decimal or ()) <= {".", ","}:
        raise BadParameter("--decimal must be . or ,")
    if layer and use:
        raise BadParameter("Give either --layer or --use. A layer is also --use layers/NAME.")
    by_input: dict[str, list[Any] | None] = {
        "labels": labels,
        "sheet": sheet,
        "use": use or [f"layers/{name}" for name in layer or ()],
        "genome": genome,
        "encoding": encoding,
        "decimal": decimal,
    }
    given = {name: values for name, values in by_input.items() if values}
    for name, values in given.items():
        if len(values) > 2:
            flag = "layer" if name == "use" and layer else name
            raise BadParameter(f"Give --{flag} once, or twice: for the reference, then the query.")
    options = ReadOptions(
        id=id_column,
        ignore=tuple(ignore or ()),
        features=tuple(features or ()),
        categorical=tuple(categorical or ()),
        transpose=transpose,
        **{name: values[0] for name, values in given.items()},
    )
    second = {name: values[1] for name, values in given.items() if len(values) == 2}
    return replace(options, query=replace(options.for_query(), **second)) if second else options
