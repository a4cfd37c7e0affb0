"""Flags in groups: a command takes a dataclass of them as one parameter."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each parameter whose type is a dataclass, as flags in its place.

    The result takes the flags by name, and any may be left to its default.
    """
    groups: dict[str, Any] = {}
    shown: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            shown += signature(groups[name]).parameters.values()
        else:
            shown.append(parameter)

    keywords = Signature([parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in shown])

    @wraps(command)
    def gather(**given: Any) -> None:
        bound = keywords.bind(**given)
        bound.apply_defaults()
        flags = bound.arguments
        gathered = {
            name: group(**{field.name: flags.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**flags, **gathered)

    gather.__signature__ = keywords  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return gather
