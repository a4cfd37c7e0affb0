"""The steps that place prepared rows in a space. An embedding is one too."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Protocol

from scipy import sparse
from sklearn.utils import get_tags

from nearfold.linalg import project
from nearfold.runtime import DOUBLES, INTEGERS, Array, Frozen, Matrix, Quantity


class Step(Protocol):
    def transform(self, rows: Matrix, /) -> Matrix: ...


Steps = tuple[Step, ...]


class LinearMap(Frozen):
    """`(rows - centre) @ axes + offset`."""

    centre: Annotated[Array, Quantity(DOUBLES, "inputs")]
    axes: Annotated[Array, Quantity(DOUBLES, "inputs outputs")]
    offset: Annotated[Array | None, Quantity(DOUBLES, "outputs")] = None

    def transform(self, rows: Matrix) -> Array:
        placed = project(rows, self.centre, self.axes)
        return placed if self.offset is None else placed + self.offset


class Reordering(Frozen):
    """The columns in another order."""

    order: Annotated[Array, Quantity(INTEGERS, "inputs", below="inputs")]

    def transform(self, rows: Matrix) -> Matrix:
        return rows[:, self.order]


class Chain(NamedTuple):
    """Several steps as one."""

    steps: Steps

    def transform(self, rows: Matrix) -> Matrix:
        return place(self.steps, rows)


def place(steps: Sequence[Step], rows: Matrix) -> Matrix:
    for step in steps:
        is_estimator = hasattr(step, "get_params")
        if is_estimator and sparse.issparse(rows) and not get_tags(step).input_tags.sparse:
            rows = rows.toarray()
        rows = step.transform(rows)
    return rows


def folded(steps: Sequence[Any]) -> Steps:
    """The same steps, with the linear ones that they begin with made into one `LinearMap`."""
    whole, rest = None, list(steps)
    while rest and (isinstance(rest[0], LinearMap) or hasattr(rest[0], "linear_map")):
        step = rest.pop(0)
        step = step if isinstance(step, LinearMap) else LinearMap(*step.linear_map())
        if whole is not None:
            offset = step.transform(whole.transform(whole.centre[None]))[0]
            step = LinearMap(whole.centre, whole.axes @ step.axes, offset)
        whole = step
    return tuple(rest) if whole is None else (whole, *rest)
