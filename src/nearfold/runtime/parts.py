"""The base of a fitted model's parts."""

from dataclasses import dataclass, fields
from typing import Any, dataclass_transform


@dataclass_transform(frozen_default=True)
class Frozen:
    """A frozen dataclass. Its fields are all that it is, and all that a model file holds of it.

    An array's field is annotated with its `Quantity`. Whatever follows from the fields, such as a
    search index, is a cached property, and is made again after loading or unpickling.
    """

    # The fields that hold models of their own, whose dimensions are not this one's.
    sized_apart = tuple[str, ...]()

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def check(self) -> None:
        """Raise Damage for what the fields' annotations cannot rule out."""


def remembered(memory: dict[Any, Any], key: Any, make: Any, most: int = 8) -> Any:
    """`make()`, once for each of the latest few keys. Two threads may both make it."""
    if (found := memory.get(key)) is None:
        found = memory[key] = make()
        for old in list(memory)[:-most]:
            memory.pop(old, None)
    return found
