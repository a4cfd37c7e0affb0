"""LMNN's loss, over given target neighbours and possible impostors."""

import numpy as np

from nearfold.runtime import Array, helper, kernel


@helper
def _squared_gap(placed: Array, a: int, b: int) -> float:
    # Two sums, so that one addition need not wait for the last.
    width, odd = placed.shape[1], 0.0
    even = (placed[a, width - 1] - placed[b, width - 1]) ** 2 * (width % 2)
    for pair in range(width // 2):
        even += (placed[a, 2 * pair] - placed[b, 2 * pair]) ** 2
        odd += (placed[a, 2 * pair + 1] - placed[b, 2 * pair + 1]) ** 2
    return float(even + odd)


@helper
def _pull(placed: Array, a: int, b: int, weight: float, slopes: Array) -> None:
    for axis in range(placed.shape[1]):
        slope = 2 * weight * (placed[a, axis] - placed[b, axis])
        slopes[a, axis] += slope
        slopes[b, axis] -= slope


@kernel
def margin_loss(
    placed: Array,
    first: int,
    end: int,
    targets: Array,
    starts: Array,
    rivals: Array,
    push: float,
    slopes: Array,
) -> float:
    """The loss of the rows from `first` to `end`, with its gradient in `placed` added to `slopes`.

    Row i is pulled to `targets[i]`, where -1 is no row, and pushed from those of
    `rivals[starts[i]:starts[i + 1]]` that come within a margin of 1 of any target.
    """
    k, loss = targets.shape[1], 0.0
    margins, weights = np.empty(k), np.empty(k)
    for row in range(first, end):
        widest = 0.0
        for t in range(k):
            margins[t], weights[t] = -1.0, 1 - push
            if targets[row, t] >= 0:
                margins[t] = 1 + _squared_gap(placed, row, targets[row, t])
                loss, widest = loss + (1 - push) * (margins[t] - 1), max(widest, margins[t])
        for entry in range(starts[row], starts[row + 1]):
            gap, breaches = _squared_gap(placed, row, rivals[entry]), 0
            if gap >= widest:
                continue
            for t in range(k):
                is_breached = gap < margins[t]
                loss += push * max(0.0, margins[t] - gap)
                weights[t] += push * is_breached
                breaches += is_breached
            _pull(placed, row, rivals[entry], -push * breaches, slopes)
        for t in range(k):
            if targets[row, t] >= 0:
                _pull(placed, row, targets[row, t], weights[t], slopes)
    return loss
