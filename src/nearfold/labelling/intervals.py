"""How large a row's error is likely to be, which its conformal interval is in proportion to."""

from typing import Annotated, Self

import numpy as np
from scipy import optimize, special

from nearfold.runtime import DOUBLES, POSITIVE, Array, Frozen, Quantity

# Fewer held-out errors cannot tell one row's from another's.
_FEWEST_ROWS = 150
_MOST_KNOTS, _ROWS_PER_KNOT, _PARTS = 8, 100, 5
# The quantile of the errors that is fitted, and the width of the rounded corner of its loss.
_QUANTILE, _CORNER = 0.9, 0.2
# The pull of each weight towards no effect, in rows.
_PENALTY = 2.0
# A sign counts within this factor of its mean, and an error from this share of the mean up.
_SPAN, _LEAST_ERROR = 30, 0.02


class ErrorScale(Frozen):
    """Its logarithm is linear in those of a row's signs, and piecewise in the prediction."""

    knots: Annotated[Array, Quantity(DOUBLES, "knots")]
    usual_signs: Annotated[Array, Quantity(DOUBLES, "3")]
    by_knot: Annotated[Array, Quantity(DOUBLES, "knots")]
    by_sign: Annotated[Array, Quantity(DOUBLES, "3")]
    unit: Annotated[float, Quantity(POSITIVE)]

    @classmethod
    def fit(cls, means: Array, signs: Array, errors: Array) -> Self:
        """By quantile regression, since rows may differ in their errors' tails as in their size."""
        count = int(np.clip(len(means) // _ROWS_PER_KNOT, 2, _MOST_KNOTS))
        knots = np.unique(np.quantile(means, np.linspace(0.02, 0.98, count)))
        usual, unit = signs.mean(axis=0), float(np.quantile(errors, 0.75) or errors.mean() or 1)
        hats = [np.interp(means, knots, each) for each in np.eye(len(knots))]
        design = np.column_stack([*hats, _logs(signs, usual)])
        logs, count = np.log(np.maximum(errors / unit, _LEAST_ERROR)), len(knots)
        prior = _PENALTY * np.eye(design.shape[1])
        prior[:count, :count] -= _PENALTY / count

        def loss(weights: Array) -> tuple[float, Array]:
            excess, pull = (logs - design @ weights) / _CORNER, prior @ weights
            total = _CORNER * np.sum(np.logaddexp(0, excess) - (1 - _QUANTILE) * excess)
            slope = design.T @ (1 - _QUANTILE - special.expit(excess))
            return total + pull @ weights / 2, slope + pull

        weights = optimize.minimize(loss, np.zeros(len(prior)), jac=True, tol=1e-7).x
        mean = float(np.exp(design @ weights).mean())
        return cls(knots, usual, weights[:count] - np.log(mean), weights[count:], unit * mean)

    def of(self, means: Array, signs: Array) -> Array:
        by_signs = np.sum(_logs(signs, self.usual_signs) * self.by_sign, axis=1)
        return np.asarray(self.unit * np.exp(np.interp(means, self.knots, self.by_knot) + by_signs))


def scaled_errors(means: Array, signs: Array, errors: Array) -> tuple[ErrorScale | None, Array]:
    """The scale, and each error over one that was fitted without it, as a query's will be."""
    if len(errors) < _FEWEST_ROWS:
        return None, errors
    scaled, part_of_row = np.empty(len(errors)), np.arange(len(errors)) % _PARTS
    for part in range(_PARTS):
        own = part_of_row == part
        scale = ErrorScale.fit(means[~own], signs[~own], errors[~own])
        scaled[own] = errors[own] / scale.of(means[own], signs[own])
    return ErrorScale.fit(means, signs, errors), scaled


def _logs(signs: Array, usual: Array) -> Array:
    return np.asarray(np.log(np.clip(signs / np.where(usual > 0, usual, 1), 1 / _SPAN, _SPAN)))
