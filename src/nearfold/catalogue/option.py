"""What an option is, and how its value is checked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

from nearfold.errors import InputError, argument_name


class Span(NamedTuple):
    """The numbers that an option allows."""

    kind: type[int] | type[float]
    words: str
    has: Callable[[Any], bool]


@dataclass(frozen=True)
class Option:
    """A flag, and the Python argument of its name. It takes a number in `span` or one of `words`.

    With neither it takes what `kind` says: text, a path, a list of either, or True and False.
    """

    help: str
    metavar: str | None = None
    span: Span | None = None
    words: tuple[str, ...] = ()
    kind: Any = str
    short: str | None = None
    is_flag: bool = True

    def check(self, name: str, value: object) -> None:
        """Refuse a value that no data could make right."""
        if self.kind is bool and value not in (True, False):
            raise InputError(f"{argument_name(name)} must be True or False, not {value!r}.")
        if (not self.span and not self.words) or (isinstance(value, str) and value in self.words):
            return
        if self.span is None:
            words = ", ".join(self.words)
            raise InputError(f"{argument_name(name)} cannot be {value!r}. Choose from {words}.")
        is_number = isinstance(value, Integral if self.span.kind is int else Real)
        if isinstance(value, bool) or not is_number or not self.span.has(value):
            allowed = ", or ".join(filter(None, [self.span.words, " or ".join(self.words)]))
            raise InputError(f"{argument_name(name)} must be {allowed}, not {value!r}.")


def option(help: str, metavar: str | None = None, default: Any = None, **rest: Any) -> Any:
    """A dataclass's field that is an `Option`."""
    return field(default=default, metadata={"option": Option(help, metavar, **rest)})


def options_of(group: Any) -> dict[str, Option]:
    """Those of one of the dataclasses below."""
    return {each.name: each.metadata["option"] for each in fields(group)}


def given_in(group: Any) -> dict[str, Any]:
    """The options that are not at their defaults, each checked."""
    given = {}
    for each in fields(group):
        value = getattr(group, each.name)
        if not (type(value) is type(each.default) and value == each.default):
            each.metadata["option"].check(each.name, value)
            given[each.name] = value
    return given


def sort_arguments(arguments: Mapping[str, Any], *groups: Any) -> list[Any]:
    """Python's keyword arguments as one of each of `groups`, checked. None leaves a default."""
    if unknown := arguments.keys() - {name for group in groups for name in options_of(group)}:
        raise TypeError(f"Unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in arguments.items() if value is not None}
    made = [
        group(**{name: given[name] for name in given if name in options_of(group)})
        for group in groups
    ]
    for group in made:
        given_in(group)
    return made
