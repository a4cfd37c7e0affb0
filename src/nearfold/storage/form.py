"""How an estimator's fit is written as quantities, and rebuilt from them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearfold.runtime import Layout, Quantities, require

Sizes = dict[str, int]


class Form(NamedTuple):
    """`layout` lists the quantities. Those that name an attribute are copied from it and to it.

    `derive(estimator)` gives the others. `complete(estimator, quantities, sizes)` checks what the
    layout cannot say, and rebuilds whatever follows from the quantities.
    """

    cls: type
    layout: Layout
    derive: Callable[[Any], Quantities] = lambda estimator: {}
    complete: Callable[[Any, Quantities, Sizes], None] = lambda estimator, found, sizes: None


def require_present(found: Quantities, is_needed: Any, *names: str) -> None:
    """For optional quantities that the arguments call for, or rule out."""
    for name in names:
        finding = "is missing" if is_needed else "does not go with the arguments"
        require((found[name] is not None) == bool(is_needed), f"{name!r} {finding}")


def require_size(sizes: Sizes, dimension: str, like: str) -> None:
    require(
        sizes[dimension] == sizes[like],
        f"it has {sizes[dimension]:,} {dimension} for {sizes[like]:,} {like}",
    )


def require_ascending(found: Quantities, name: str) -> None:
    values = found[name]
    require(values is None or (np.diff(values) > 0).all(), f"{name!r} are not in ascending order")
