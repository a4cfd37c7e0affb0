"""The two kinds of stress: against the dissimilarities themselves, or against their order.

`Anchors` places new rows where their stress against a fixed configuration is least. Both kinds
take a square matrix of dissimilarities, and weights that are either a square matrix, with 0 for
each unknown pair, or one row of masses whose products are the weights.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearfold.errors import InputError, argument
from nearfold.kernels import listed_stress, matrix_stress, pair_distances, rising_fit, settle_points
from nearfold.runtime import Array, frozen, iter_blocks, map_blocks

# Blocks do not depend on the number of threads, so neither do the sums.
_MATRIX_BLOCK, _LIST_BLOCK = 2**19, 2**17
# Dissimilarities this close, in proportion, differ only by rounding.
_TIED = 1e-12
_KNOTS = 256
# From this many times its size, a configuration looks like a point.
_FAR = 1e20


class State(NamedTuple):
    """A configuration and how well it fits."""

    points: Array
    stress: float  # the weighted sum of squared misfits
    size: float  # the weighted sum of squared distances
    gradient: Array  # half the gradient of the stress


class MetricStress:
    """Distances should equal the dissimilarities."""

    def __init__(self, matrix: Array, weights: Array) -> None:
        self._matrix, self._weights = frozen(matrix), frozen(weights)

    def __call__(self, points: Array) -> State:
        axes = frozen(points.T)
        # Interleaving the rows gives each part an equal share of the triangle.
        parts = 1 + len(points) ** 2 // (2 * _MATRIX_BLOCK)

        def add_part(part: slice, gradient: Array) -> tuple[float, float]:
            return matrix_stress(axes, self._matrix, self._weights, part.start, parts, gradient)

        stress, size, gradient = _summed(add_part, parts, 1, axes.shape)
        return State(points, stress, size, gradient.T)


class OrdinalStress:
    """Distances should rise with the dissimilarities.

    The targets, or disparities, are the rising sequence nearest to the distances, scaled so that
    their weighted squares add up to `total`. A dissimilarity of 0 has a disparity of 0.
    """

    def __init__(self, matrix: Array, weights: Array, total: float, untie: bool) -> None:
        self._pairs, self._values, self._weights = _in_order(matrix, weights)
        self._total = total
        self._zeros = int(np.searchsorted(self._values, 0, "right"))
        values = self._values[self._zeros :]
        self._tied = frozen(np.append(values[:-1] >= values[1:] * (1 - _TIED), False))
        self._levels = np.cumsum(~self._tied) + self._tied if untie and self._tied.any() else None
        self._distances, self._targets = np.empty(len(self._pairs)), np.zeros(len(self._pairs))

    def __call__(self, points: Array) -> State:
        points = frozen(points)
        scale = self._fit_targets(points)
        lists = self._pairs, self._weights, self._distances, self._targets

        def add_part(part: slice, gradient: Array) -> tuple[float, float]:
            pairs, weights, distances, targets = (values[part] for values in lists)
            return listed_stress(points, pairs, weights, distances, targets, scale, gradient)

        return State(points, *_summed(add_part, len(self._pairs), _LIST_BLOCK, points.shape))

    def curve(self, points: Array) -> Array:
        """Two rows, of dissimilarities and of their disparities, that rise from 0."""
        scale = self._fit_targets(frozen(points))
        levels = self._zeros + np.flatnonzero(np.append(True, ~self._tied[:-1]))
        starts = levels[:: math.ceil(len(levels) / _KNOTS)]
        sums = [np.add.reduceat(values, starts) for values in (self._values, self._targets)]
        means = sums / np.diff(starts, append=len(self._values)) * [[1], [scale]]
        return np.pad(means, ((0, 0), (1, 0)))

    def _fit_targets(self, points: Array) -> float:
        """Set the distances and the targets, and give the factor that makes those disparities."""
        map_blocks(
            lambda part: pair_distances(points, self._pairs[part], self._distances[part]),
            len(self._pairs),
            _LIST_BLOCK,
        )
        distances, weights, targets = (
            values[self._zeros :] for values in (self._distances, self._weights, self._targets)
        )
        if not distances.any():
            distances = self._values[self._zeros :]
        if self._levels is None:
            squares = rising_fit(distances, weights, self._tied, targets)
        else:
            order = np.argsort(self._levels + distances / (2 * distances.max()))
            weights = frozen(weights[order]) if len(weights) else weights
            fitted, untied = np.empty(len(order)), frozen(np.zeros(len(order), bool))
            squares = rising_fit(distances[order], weights, untied, fitted)
            targets[order] = fitted
        return math.sqrt(self._total / squares)


def _in_order(matrix: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The known pairs, their rising dissimilarities, and their weights or none if all are 1."""
    known = ~np.tri(len(matrix), dtype=bool) & (weights > 0)
    values = matrix[known]
    order = np.argsort(values)
    pairs = np.empty((len(order), 2), np.uint32)
    pairs[:, 0], pairs[:, 1] = np.divmod(np.flatnonzero(known)[order], len(matrix))
    if len(weights) > 1:
        listed = weights[known][order]
    else:
        listed = weights[0][pairs].prod(axis=1) if np.any(weights != 1) else np.empty(0)
    return frozen(pairs), values[order], frozen(listed)


def _summed(
    add_part: Callable[[slice, Array], tuple[float, float]],
    total: int,
    block: int,
    shape: tuple[int, ...],
) -> tuple[float, float, Array]:
    def work(part: slice) -> tuple[float, float, Array]:
        gradient = np.zeros(shape)
        return *add_part(part, gradient), gradient

    stress, size, gradient = 0.0, 0.0, np.zeros(shape)
    for terms in iter_blocks(work, total, block):
        stress, size, gradient = stress + terms[0], size + terms[1], gradient + terms[2]
    return stress, size, gradient


class Anchors:
    """Fixed points. `curve`, for a non-metric fit, turns dissimilarities into distances."""

    def __init__(self, points: Array, curve: Array | None) -> None:
        self._centre, self._curve = points.mean(axis=0), curve
        self._points = points - self._centre
        self._squares = np.sum(self._points**2, axis=1)
        self._inverse = np.linalg.pinv(self._points, 1e-8)

    def place(self, dissimilarities: Array, weights: Array | None = None) -> Array:
        """For each row of dissimilarities with the anchors: its coordinates, stress and size."""
        weights = np.where(np.isnan(dissimilarities), 0.0, 1.0 if weights is None else weights)
        if not weights.any(axis=1).all():
            raise InputError(
                f"A row has no known dissimilarity to any of the {len(self._points):,} rows that "
                "would place it. Drop that row or, if these are landmarks, pass "
                f"{argument('n_landmarks', None)}."
            )
        targets = np.where(weights > 0, self._disparities(dissimilarities), np.inf)
        nearest = self._points[targets.argmin(axis=1)]
        rows, columns = np.nonzero(weights == 0)
        targets[rows, columns] = np.linalg.norm(nearest[rows] - self._points[columns], axis=1)
        reach = targets.max(axis=1, keepdims=True)
        shrink = np.maximum(1, reach / (_FAR * (np.abs(self._points).max() or np.inf)))
        targets /= shrink

        # A row's stress can have several minima, so it gets two starts. One is exact for a row
        # that the space can hold.
        differences = self._squares - targets**2
        differences -= differences.mean(axis=1, keepdims=True)
        trilaterated = np.einsum("ij,kj->ik", differences, self._inverse) / 2
        lengths = np.linalg.norm(trilaterated, axis=1, keepdims=True)
        limit = 2 * reach / shrink
        trilaterated *= np.divide(limit, lengths, out=np.ones_like(limit), where=lengths > limit)
        one, other = (self._settled(start, targets, weights) for start in (trilaterated, nearest))
        best = np.where(one[:, -2:-1] <= other[:, -2:-1] * (1 + 1e-9), one, other)
        best[:, :-2] = best[:, :-2] * shrink + self._centre
        return best

    def _settled(self, start: Array, targets: Array, weights: Array) -> Array:
        points = np.array(start, order="C")
        fits = settle_points(points, frozen(self._points.T), frozen(targets), frozen(weights))
        return np.hstack([points, fits])

    def _disparities(self, dissimilarities: Array) -> Array:
        if self._curve is None:
            return dissimilarities
        known, disparities = self._curve
        beyond = np.maximum(1, dissimilarities / known[-1])
        return np.asarray(np.interp(dissimilarities, known, disparities) * beyond)
