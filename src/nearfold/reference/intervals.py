"""Numbers for a query's rows, each with a conformal interval."""

import math
from collections.abc import Iterator

import numpy as np

from nearfold.reference.fitted import Fitted
from nearfold.reference.policy import Policy
from nearfold.runtime import Array, Matrix

COVERAGE = 0.9
# 0.9 is a shade over nine tenths in binary, which must not cost a rank.
_ROUNDING = 1e-9


def half_width(residuals: Array, coverage: float) -> float:
    """The size that one more residual stays within with probability `coverage`, or infinity.

    It is equally likely to take each of n + 1 ranks, so few residuals give a wider interval.
    """
    rank = max(1, math.ceil((len(residuals) + 1) * coverage - _ROUNDING))
    return float(np.sort(np.abs(residuals))[rank - 1]) if rank <= len(residuals) else math.inf


class Estimates:
    """The neighbours' mean for each row, give or take the errors made on held-out rows."""

    def __init__(self, fitted: Fitted, values: Matrix, policy: Policy) -> None:
        self.model, self.coverage = fitted.model, policy.coverage or COVERAGE
        self.predictions = self.model.vote(values)[:, 0]
        held_out = fitted.held_out()
        residuals = np.empty(0) if held_out is None else held_out.votes[:, 0] - held_out.answers
        self.n_residuals, self.reach = len(residuals), half_width(residuals, self.coverage)

    def columns(self) -> dict[str, Array | None]:
        return {
            "prediction": self.predictions,
            "lower": self.predictions - self.reach,
            "upper": self.predictions + self.reach,
        }

    def doubts(self, reference: str, query: str) -> Iterator[str]:
        if self.reach == math.inf:
            needed = math.ceil((self.coverage - _ROUNDING) / (1 - self.coverage))
            yield (
                f"A {100 * self.coverage:g}% interval needs at least {needed:,} held-out rows, and "
                f"{reference} gives {self.n_residuals:,}, so the intervals for {query} are "
                "infinite. Use a smaller --coverage, or a larger reference."
            )

    def describe(self) -> str:
        return (
            f"Interval: the prediction, give or take {self.reach:.4g}, "
            f"for a coverage of {100 * self.coverage:g}%."
        )
