"""A model as its class's name, its arguments and its quantities, and back.

Only nearfold's own classes are ever built: the methods of the catalogue, and `Frozen` parts.
"""

from dataclasses import asdict
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from nearfold.catalogue import METHODS, Choices
from nearfold.errors import InputError
from nearfold.runtime import (
    COUNT,
    FLAG,
    MAPPING,
    NUMBER,
    TEXT,
    Damage,
    Frozen,
    Quantities,
    Quantity,
    check,
    require,
)

Record = dict[str, Any]

_RECORD = {"class": Quantity(TEXT), "arguments": Quantity(MAPPING), "quantities": Quantity(MAPPING)}
_PLAIN = {str: TEXT, bool: FLAG, int: COUNT, float: NUMBER}
_ESTIMATORS = {method.estimator.split(".")[1]: method for method in METHODS.values()}


def parts_of(record: Any) -> tuple[str, dict[str, Any], Quantities]:
    check(record, _RECORD)
    return record["class"], record["arguments"], record["quantities"]


def record_of(model: Any) -> Any:
    """A part's fields are its quantities, and one that is a part or a step is a record in turn."""
    cls: Any = type(model)
    name = cls.__name__
    if isinstance(model, Frozen):
        layout, nested = _fields(cls)
        quantities = {field: getattr(model, field) for field in layout}
        quantities |= {field: _nested_record(getattr(model, field)) for field in nested}
        return {"class": name, "arguments": {}, "quantities": quantities}
    if name not in _ESTIMATORS or _ESTIMATORS[name].cls is not cls:
        raise InputError(
            f"A model file cannot hold a {cls.__module__}.{name}. It holds one of "
            f"nearfold's own: Reference, {', '.join(_ESTIMATORS)}."
        )
    return model.state()


def model_of(record: Any, sizes: dict[str, int] | None = None) -> Any:
    """What `record_of` was given. A dimension's name means one size in a part and all its parts."""
    name, arguments, found = parts_of(record)
    if name in _ESTIMATORS:
        return _ESTIMATORS[name].cls.from_state(arguments, found)
    if (cls := _parts().get(name)) is None or arguments:
        raise Damage(f"it holds a {name!r}, which is none of nearfold's models")
    (layout, nested), sizes = _fields(cls), {} if sizes is None else sizes
    values = {field: value for field, value in found.items() if field not in nested}
    check(values, layout, sizes)
    for field, kinds in nested.items():
        require(field in found, f"{field!r} is missing")
        values[field] = value = _nested_model(
            found[field], kinds, {} if field in cls.sized_apart else sizes
        )
        require(isinstance(value, kinds), f"{field!r} is no such part of a {name}")
    model = cls(**values)
    model.check()
    return model


def _nested_record(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(record_of, value))
    return asdict(value) if isinstance(value, Choices) else value and record_of(value)


def _nested_model(value: Any, kinds: tuple[type, ...], sizes: dict[str, int]) -> Any:
    if kinds == (Choices,):
        return Choices(**value)
    if kinds == (tuple,) and isinstance(value, list):
        steps = tuple(map(model_of, value))
        require(all(hasattr(step, "transform") for step in steps), "one of its steps is none")
        return steps
    return None if value is None else model_of(value, sizes)


@cache
def _fields(cls: Any) -> tuple[dict[str, Quantity], dict[str, tuple[type, ...]]]:
    """A part's quantities, and the classes that each of its other fields may hold."""
    layout, nested = {}, {}
    for field, hint in get_type_hints(cls, include_extras=True).items():
        hint, quantity = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
        is_union = isinstance(hint, UnionType) or NoneType in get_args(hint)
        kinds = tuple(get_origin(each) or each for each in (get_args(hint) if is_union else [hint]))
        if quantity is None and kinds[0] not in _PLAIN:
            nested[field] = kinds
        else:
            quantity = quantity or Quantity(_PLAIN[kinds[0]])
            layout[field] = quantity._replace(optional=NoneType in kinds)
    return layout, nested


def _parts(base: Any = Frozen) -> dict[str, Any]:
    own = [cls for cls in base.__subclasses__() if cls.__module__.startswith("nearfold.")]
    return {name: part for cls in own for name, part in {cls.__name__: cls, **_parts(cls)}.items()}
