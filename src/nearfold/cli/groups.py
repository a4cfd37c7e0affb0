"""Flags in groups: a command takes each group as one parameter."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def with_groups(command: Callable[..., None], **makers: Callable[..., Any]) -> Callable[..., None]:
    """Show typer, in place of a parameter, the arguments of what makes its value.

    That is the function of its name in `makers`, or else its type if that is a dataclass. The
    result takes the flags by name, and any may be left to its default.
    """
    shown: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            makers.setdefault(name, parameter.annotation)  # type: ignore[arg-type]
        shown += signature(makers[name]).parameters.values() if name in makers else [parameter]

    keywords = Signature([parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in shown])

    @wraps(command)
    def gather(**given: Any) -> None:
        bound = keywords.bind(**given)
        bound.apply_defaults()
        flags = bound.arguments
        groups = {
            name: make(**{flag: flags.pop(flag) for flag in signature(make).parameters})
            for name, make in makers.items()
        }
        command(**flags, **groups)

    gather.__signature__ = keywords  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return gather
