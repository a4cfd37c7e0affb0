"""Placing rows where their stress against a fixed configuration is least."""

import numpy as np

from nearfold.errors import InputError
from nearfold.kernels import settle_points
from nearfold.runtime import Array, frozen

# From this many times its size, a configuration looks like a point.
_FAR = 1e20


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
                "would place it. Drop that row or, if these are landmarks, pass n_landmarks=None."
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
