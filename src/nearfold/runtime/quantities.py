"""The named quantities that make up a model, and the check that they fit together."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

Quantities = dict[str, Any]
# The size of each named dimension.
Sizes = dict[str, int]

# A fit can have none of these. Every other dimension is at least 1.
_MAY_BE_NONE = ("axes", "directions", "shares", "factors", "components")


class Damage(ValueError):
    """What is wrong with a model, as a clause."""


class Kind(NamedTuple):
    """What a value must be."""

    words: str
    test: Callable[[Any], Any]


class Quantity(NamedTuple):
    """`shape` names each dimension, and a name means one size throughout a model.

    `attribute` is where an estimator keeps the value, if it does so unchanged. An `optional` one
    may be None. With `below`, the values are positions along that dimension, and with `counts`,
    the value is its size.
    """

    kind: Kind
    shape: str = ""
    attribute: str | None = None
    optional: bool = False
    below: str | None = None
    counts: str | None = None


Layout = Mapping[str, Quantity]


def require(condition: Any, finding: str) -> None:
    if not condition:
        raise Damage(finding)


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


def check(found: Any, layout: Layout, sizes: Sizes | None = None) -> Sizes:
    """Raise Damage unless `found` is just what `layout` lists. Returns each dimension's size."""
    require(isinstance(found, dict), "its quantities have no names")
    for name in sorted(found.keys() ^ layout.keys()):
        raise Damage(f"{name!r} is {'missing' if name in layout else 'no part of such a model'}")
    given = {name: q for name, q in layout.items() if found[name] is not None or not q.optional}
    sizes = {} if sizes is None else sizes
    for name, quantity in given.items():
        require(quantity.kind.test(found[name]), f"{name!r} is not {quantity.kind.words}")
        _bind(name, getattr(found[name], "shape", ()), quantity.shape.split(), sizes)
        if quantity.counts is not None:
            _bind(name, (found[name],), [quantity.counts], sizes)
    for name, quantity in given.items():
        if quantity.below is not None:
            size = sizes.get(quantity.below, 0)
            require(
                found[name].min() >= 0 and found[name].max() < size,
                f"{name!r} points outside the {size:,} {quantity.below}",
            )
    return sizes


def _bind(name: str, shape: tuple[int, ...], dimensions: list[str], sizes: Sizes) -> None:
    require(len(shape) == len(dimensions), f"{name!r} has shape {shape}, not {dimensions}")
    for dimension, size in zip(dimensions, shape, strict=True):
        expected = int(dimension) if dimension.isdecimal() else sizes.setdefault(dimension, size)
        require(size or dimension in _MAY_BE_NONE, f"{name!r} has no {dimension}")
        require(size == expected, f"{name!r} has {size:,} where {expected:,} {dimension} belong")


def floats(*types: type, allow: Callable[[Any], Any] | None = None, layout: str = "dense") -> Kind:
    """Finite floats, and those that `allow` picks. `layout` is "dense", "sparse" or both."""
    types = types or (np.float32, np.float64)

    def test(value: Any) -> bool:
        if ("sparse" if sparse.issparse(value) else "dense") not in layout:
            return False
        entries = value.data if sparse.issparse(value) else value
        if not isinstance(entries, np.ndarray) or entries.dtype not in types:
            return False
        odd = entries[~np.isfinite(entries)]
        return bool(not len(odd) or (allow is not None and allow(odd).all()))

    names = " or ".join(kind.__name__ for kind in types)
    return Kind(f"a {layout} array of {'finite' if allow is None else 'valid'} {names}", test)


def one_of(*words: str) -> Kind:
    return Kind(f"one of {', '.join(words)}", lambda value: TEXT.test(value) and value in words)


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


FLOATS = floats()
DOUBLES = floats(np.float64)
# A variance or an eigenvalue may overflow where no coordinate does.
UNBOUNDED = floats(allow=np.isinf)
ROWS = floats(layout="dense or sparse")
ROWS_WITH_GAPS = floats(allow=np.isnan, layout="dense or sparse")
INTEGERS = Kind(
    "an array of integers", lambda value: isinstance(value, np.ndarray) and value.dtype.kind == "i"
)
LABELS = Kind("an array", lambda value: isinstance(value, np.ndarray))
NAMES = Kind(
    "an array of names",
    lambda value: LABELS.test(value) and all(isinstance(name, str) for name in value.flat),
)
NUMBER = Kind("a number", lambda value: _is_number(value) and value == value)
POSITIVE = Kind("a number above 0", lambda value: _is_number(value) and 0 < value < np.inf)
COUNT = Kind("a count", lambda value: _is_number(value, Integral) and 0 <= value < 2**63)
FLAG = Kind("true or false", lambda value: isinstance(value, bool | np.bool_))
TEXT = Kind("text", lambda value: isinstance(value, str))
MAPPING = Kind("a set of named values", lambda value: isinstance(value, dict))
