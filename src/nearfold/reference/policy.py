"""What the user asks of one query's answers."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

from nearfold.errors import InputError
from nearfold.reference.settings import flag

_FOR_CLASSES = ("adapt", "novel_above", "ambiguous_below", "clusters")
_RANGES: dict[str, tuple[Callable[[float], bool], str]] = {
    "novel_above": (lambda value: value >= 0, "from 0 up"),
    "ambiguous_below": (lambda value: 0 <= value <= 1, "from 0 to 1"),
    "coverage": (lambda value: 0 < value < 1, "between 0 and 1, such as 0.9"),
}


@dataclass(frozen=True)
class Policy:
    """The keyword arguments of `Reference.predict`. None leaves the default."""

    adapt: bool = False
    novel_above: float | None = None
    ambiguous_below: float | None = None
    clusters: str | None = None
    coverage: float | None = None

    def check(self, has_classes: bool, with_probabilities: bool = False) -> None:
        """Refuse what does not apply, or is out of range."""
        if self.adapt not in (True, False):
            raise InputError(f"adapt must be True or False, not {self.adapt!r}.")
        if has_classes and self.coverage is not None:
            raise InputError(
                "--coverage sets the interval round a number (--target), and this reference has "
                "classes. Drop it."
            )
        if with_probabilities:
            require_classes("--probabilities", has_classes)
        for name in _FOR_CLASSES:
            if getattr(self, name) is not None and getattr(self, name) is not False:
                require_classes(flag(name), has_classes)
        for name, (is_allowed, words) in _RANGES.items():
            value = getattr(self, name)
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if value is not None and not (is_number and is_allowed(value)):
                raise InputError(f"{flag(name)} must be a number {words}, not {value!r}.")


def require_classes(request: str, has_classes: bool) -> None:
    if not has_classes:
        raise InputError(
            f"{request} goes with classes (--label), and this reference has numbers (--target)."
        )
