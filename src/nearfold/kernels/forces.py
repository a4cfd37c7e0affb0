"""An epoch of UMAP's layout, in which each row moves by the forces of where the others last stood.

A row's move depends on no other's, so threads change nothing, and loops over rows are vectorised.
"""

from typing import Any, NamedTuple

import numpy as np

from nearfold.kernels.tile import EXP2_TERMS, LOG2_TERMS
from nearfold.runtime import Array, helper, kernel

# So many consecutive rows are repelled by as many consecutive others, which takes no gathering.
RUN = 128
# An edge's weight is the share of the epochs in which it pulls, in this many parts.
WHOLE_WEIGHT = 2**15
_F = np.float32
_ONE, _BIAS = _F(2**23), _F(127 * 2**23)
# umap-learn's limit on a force, and what keeps two rows in one place from an endless one.
_STRONGEST, _SOFTENING, _TINY = _F(4), _F(1e-3), _F(1e-12)
# How much of its last direction, and of its last forces' size, a row remembers: Adam's betas.
_INERTIA, _MEMORY = _F(0.5), _F(0.9)


class Springs(NamedTuple):
    """The graph by rows; the curve 1 / (1 + a d^2b); and each row's weight on a repulsion."""

    starts: Array
    # Each edge's row within its run, and the row that it leads to.
    heads: Array
    tails: Array
    weights: Array
    a: float
    b: float
    repulsions: Array
    n_repelling: int


@helper
def _bent(bits: Any, terms: tuple[float, float]) -> Any:
    fraction = _F(np.int32(bits & np.int32(2**23 - 1)))
    share = fraction * _F(2**-23)
    return _F(bits) + fraction * (_F(1) - share) * (_F(terms[0]) + _F(terms[1]) * share)


@helper
def _power(size: Any, exponent: Any) -> Any:
    """To 0.1%, from a float's bits as in the scan's tile. `**` is a call, and is not vectorised."""
    scaled = (_bent(_F(size).view(np.int32), LOG2_TERMS) - _BIAS) * exponent + _BIAS
    scaled = min(max(scaled, _ONE), _F(1.9) * _BIAS)
    return np.int32(_bent(np.int32(scaled), EXP2_TERMS)).view(np.float32)


@helper
def _scrambled(key: Any) -> Any:
    """SplitMix64."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@helper
def _limited(force: Any) -> Any:
    return min(max(force, -_STRONGEST), _STRONGEST)


@helper
def _pulling(springs: Springs, epoch: int, start: int, stop: int, edges: Array) -> Any:
    """List those of these edges whose turn it is."""
    count = np.uintp(0)
    for edge in range(np.uintp(start), np.uintp(stop)):
        weight, edges[count] = np.intp(springs.weights[edge]), edge
        count += np.uintp(((epoch + 1) * weight & (WHOLE_WEIGHT - 1)) < weight)
    return np.intp(count)


@helper
def _attract(
    springs: Springs, old: Array, first: int, edges: Array, gaps: Array, forces: Array
) -> None:
    a, b, heads, tails = _F(springs.a), _F(springs.b), springs.heads, springs.tails
    sizes = gaps[len(old)]
    for at in range(len(edges)):
        sizes[at] = _TINY
    for axis in range(len(old)):
        ours, theirs, gap = old[axis, first:], old[axis], gaps[axis]
        for at in range(len(edges)):
            gap[at] = theirs[tails[edges[at]]] - ours[heads[edges[at]]]
        for at in range(len(edges)):
            sizes[at] += gap[at] * gap[at]
    for at in range(len(edges)):
        curve = a * _power(sizes[at], b)
        sizes[at] = _F(2) * b * curve / (sizes[at] * (_F(1) + curve))
    for axis in range(len(old)):
        total, gap = forces[axis], gaps[axis]
        for at in range(len(edges)):
            gap[at] = _limited(sizes[at] * gap[at])
        for at in range(len(edges)):
            total[heads[edges[at]]] += gap[at]


@helper
def _repel(
    springs: Springs, old: Array, first: int, other: Any, sizes: Array, forces: Array
) -> None:
    a, b = _F(springs.a), _F(springs.b)
    for at in range(RUN):
        sizes[at] = _TINY
    for axis in range(len(old)):
        ours, theirs = old[axis, first:], old[axis, other:]
        for at in range(RUN):
            sizes[at] += (ours[at] - theirs[at]) ** 2
    for at in range(RUN):
        sizes[at] = _F(2) * b / ((_SOFTENING + sizes[at]) * (_F(1) + a * _power(sizes[at], b)))
    for axis in range(len(old)):
        ours, theirs = old[axis, first:], old[axis, other:]
        for at in range(RUN):
            forces[axis, at] += _limited(sizes[at] * (ours[at] - theirs[at]))


@kernel
def move_rows(
    springs: Springs,
    epoch: int,
    key: int,
    step: float,
    start: int,
    stop: int,
    old: Array,
    new: Array,
    history: Array,
) -> None:
    """Move the rows from `start`, a multiple of `RUN`, to `stop`, by about `step`.

    `old` and `new` are axes by rows, and then the first `RUN` rows again. `history` has each row's
    direction, and last the square of its forces' size.
    """
    n_axes, n_rows, starts = len(old), len(springs.starts) - 1, springs.starts
    room = RUN
    for first in range(start, stop, RUN):
        room = max(room, starts[min(first + RUN, stop)] - starts[first] + 1)
    edges, gaps = np.empty(room, np.uintp), np.empty((n_axes + 1, room), _F)
    pulls, pushes = np.empty((n_axes, RUN), _F), np.empty((n_axes, RUN), _F)
    for first in range(start, stop, RUN):
        last, pulls[:], pushes[:] = min(first + RUN, stop), 0, 0
        count = _pulling(springs, epoch, starts[first], starts[last], edges)
        _attract(springs, old, first, edges[:count], gaps, pulls)
        lot = _scrambled(np.uint64(key) + np.uint64(first))
        for draw in range(springs.n_repelling):
            other = np.intp(_scrambled(lot + np.uint64(draw)) % np.uint64(n_rows))
            _repel(springs, old, first, other, gaps[0], pushes)
        for row in range(first, last):
            square = _TINY
            for axis in range(n_axes):
                # An edge pulls both its ends, and each end has it.
                force = _F(2) * pulls[axis, row - first]
                force += springs.repulsions[row] * pushes[axis, row - first]
                history[axis, row] += (_F(1) - _INERTIA) * (force - history[axis, row])
                square += force * force
            kept = _MEMORY if epoch else _F(0)
            history[n_axes, row] = kept * history[n_axes, row] + (_F(1) - kept) * square
            length = _F(step) / np.sqrt(history[n_axes, row])
            for axis in range(n_axes):
                new[axis, row] = old[axis, row] + length * history[axis, row]
