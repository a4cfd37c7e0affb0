"""An estimator's arguments, each declared once with its type, its default and what it may be."""

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import numpy as np

from nearfold.neighbors import NearestNeighbors
from nearfold.sklearn_private import Interval, StrOptions

Class = TypeVar("Class", bound=type)

Seed: TypeAlias = int | np.random.RandomState | None


def parameter(default: Any, *allowed: Any) -> Any:
    """`allowed` are constraints as scikit-learn writes them. One of them must hold."""
    return field(default=default, metadata={"allowed": list(allowed)})


def whole(least: int = 1) -> Any:
    return Interval(Integral, least, None, closed="left")


def real(least: float = 0) -> Any:
    return Interval(Real, least, None, closed="left")


def words(*options: str) -> Any:
    return StrOptions(set(options))


def as_in_search(name: str) -> list[Any]:
    """What `NearestNeighbors` allows for its argument of this name."""
    return NearestNeighbors._parameter_constraints[name]


LANDMARKS = (None, words("auto"), whole(2))


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def with_parameters(cls: Class) -> Class:
    """Give a class the constructor that stores its parameters, and their constraints."""
    made: Any = dataclass(eq=False, repr=False, match_args=False)(cls)
    made._parameter_constraints = {f.name: f.metadata["allowed"] for f in fields(made) if f.init}
    # Dask identifies a dataclass by its fields alone, and so would take one fit for another.
    del made.__dataclass_fields__
    return cls
