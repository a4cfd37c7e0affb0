"""A command's flags, made from the options of the catalogue."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from nearfold.catalogue import METHODS, Hyperparameters, Option, options_of, sort_arguments
from nearfold.cli.console import reporting

Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A .csv, .tsv, .xlsx, .parquet or .h5ad file.  [default: standard output]",
    ),
]
Report = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", help="Also write a report: one page, for any browser."),
]
Plot = Annotated[
    Path | None,
    typer.Option(metavar="FILE.png|svg|pdf", help="Also draw the main figure, ready for print."),
]
_Command = Callable[..., None]


def command(*without: str) -> Callable[[_Command], _Command]:
    """Show typer a flag for each option of a parameter whose type is a group of the catalogue.

    The command gets the groups checked, and runs with its messages and failures reported.
    """

    def decorate(run: _Command) -> _Command:
        own = signature(run).parameters
        groups = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
        options = {name: o for group in groups.values() for name, o in options_of(group).items()}
        shown = [
            flag.replace(kind=Parameter.KEYWORD_ONLY)
            for name, parameter in own.items()
            for flag in (_flags(groups[name]) if name in groups else [parameter])
            if flag.name not in without
        ]

        @wraps(run)
        def gather(**given: Any) -> None:
            with reporting():
                named = [name for name in given if name in options and name not in own]
                values = {name: _parsed(options[name], given.pop(name)) for name in named}
                made = sort_arguments(values, *groups.values())
                run(**given, **dict(zip(groups, made, strict=True)))

        gather.__signature__ = Signature(shown)  # type: ignore[attr-defined]
        gather.__annotations__ = {flag.name: flag.annotation for flag in shown}
        return gather

    return decorate


def _flags(group: Any) -> Iterator[Parameter]:
    for field, option in zip(fields(group), options_of(group).values(), strict=True):
        if not option.is_flag:
            continue
        name, help = field.name.replace("_", "-"), option.help
        is_either_way = option.kind is bool and field.default is None
        names = [f"--{name}/--no-{name}" if is_either_way else f"--{name}", option.short]
        if group is Hyperparameters:
            users = [key for key, method in METHODS.items() if field.name in method.options]
            help = f"{', '.join(users)}: {help[0].lower()}{help[1:]}"
        if field.default:
            help += f"  [default: {field.default}]"
        metavar = "|".join(filter(None, [option.metavar, *option.words])) or None
        flag = typer.Option(*filter(None, names), metavar=metavar, help=help, show_default=False)
        hint = Annotated[option.kind | None, flag]  # type: ignore[name-defined]
        yield Parameter(field.name, Parameter.KEYWORD_ONLY, default=None, annotation=hint)


def _parsed(option: Option, typed: Any) -> Any:
    """Text that is neither a word nor a number stays, for the option's own check to refuse."""
    if not isinstance(typed, str):
        return typed
    if typed.lower() in option.words:
        return typed.lower()
    with suppress(ValueError):
        return option.span.kind(typed) if option.span else typed
    return typed
