"""How large a row's error is likely to be, which its conformal interval is in proportion to."""

from typing import Annotated, Self

import numpy as np

from nearfold.runtime import DOUBLES, POSITIVE, Array, Frozen, Quantity

# Fewer held-out errors cannot tell one row's from another's.
_FEWEST_ROWS = 150
_MOST_KNOTS, _ROWS_PER_KNOT, _PARTS, _STEPS = 8, 100, 5, 30
# The pull of each weight towards 0, in rows.
_PENALTY = 2.0
# A sign counts within this factor of its mean, and an error from this share of the mean up.
_SPAN, _LEAST_ERROR = 30, 0.02


class ErrorScale(Frozen):
    """Its logarithm is linear in those of the voters' signs, and piecewise in the prediction."""

    knots: Annotated[Array, Quantity(DOUBLES, "knots")]
    usual_signs: Annotated[Array, Quantity(DOUBLES, "2")]
    by_knot: Annotated[Array, Quantity(DOUBLES, "knots")]
    by_sign: Annotated[Array, Quantity(DOUBLES, "2")]
    unit: Annotated[float, Quantity(POSITIVE)]

    @classmethod
    def fit(cls, means: Array, signs: Array, errors: Array) -> Self:
        """The likeliest, if the errors have Laplace's distribution."""
        count = int(np.clip(len(means) // _ROWS_PER_KNOT, 2, _MOST_KNOTS))
        knots = np.unique(np.quantile(means, np.linspace(0.02, 0.98, count)))
        usual, unit = signs.mean(axis=0), float(errors.mean()) or 1.0
        hats = [np.interp(means, knots, each) for each in np.eye(len(knots))]
        design = np.column_stack([*hats, _logs(signs, usual)])
        sizes, weights = np.maximum(errors / unit, _LEAST_ERROR), np.zeros(design.shape[1])
        curvature = design.T @ design + _PENALTY * np.eye(len(weights))
        for _ in range(_STEPS):
            slope = design.T @ (sizes * np.exp(-design @ weights) - 1) - _PENALTY * weights
            step = np.linalg.solve(curvature, slope)
            weights += step / max(1, np.abs(design @ step).max())
        return cls(knots, usual, weights[:-2], weights[-2:], unit)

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
