"""What small groups of like cells in a query show that their classes cannot explain.

One cell is too noisy to show a gene that it should not have, but twenty together are not. What a
platform does to a gene it does in every group, so each group is judged beside the others. A class
may be a mix of types, so a group is also judged beside that class's cells that are most like it.
"""

from typing import NamedTuple, Self

import numpy as np

from nearfold.labelling.cells.sketch import CellSketch, Moments
from nearfold.linalg import group_means, reciprocal
from nearfold.runtime import Array, Matrix

GROUP_SIGNS = ("residue", "own markers", "lost markers")
_CELLS_PER_GROUP, _MOST_GROUPS, _STEPS = 20, 150, 5
_MOST_PARTS = 600
# Groups are compared on this many genes, and a sign that rests on a few takes this many.
_GENES, _FEW_GENES = 3_000, 5
# A group is compared with this many like cells, sought among so many of its class.
_LIKE_CELLS, _CELLS_SEARCHED = 10, 2_000
# A query is taken to have this many more cells that are like the group in hand.
_UNSEEN_CELLS = 5
# Levels may differ by this share between platforms. Below this part of a typical one, all are low.
_TOLERANCE, _LOW = 0.2, 0.09


def small_groups(points: Array, classes: Array) -> Array:
    """Codes from 0 for like points of one class: k-means from k-means++ seeds, split by class."""
    random, points = np.random.RandomState(0), points.astype(np.float64)
    lengths, gaps = np.einsum("cd,cd->c", points, points), np.full(len(points), np.inf)
    seeds = [0]
    for draw in random.random_sample(np.clip(len(points) // _CELLS_PER_GROUP, 1, _MOST_GROUPS) - 1):
        gaps = np.minimum(gaps, lengths + lengths[seeds[-1]] - 2 * points @ points[seeds[-1]])
        totals = np.cumsum(gaps.clip(0))
        seeds.append(min(int(np.searchsorted(totals, draw * totals[-1])), len(points) - 1))
    centres = points[seeds]
    for _ in range(_STEPS):
        nearest = (np.einsum("cd,cd->c", centres, centres) - 2 * points @ centres.T).argmin(axis=1)
        groups = np.unique(nearest, return_inverse=True)[1]
        centres = group_means(points, groups)
    keys = (groups + 1) * (classes.max() + 1) + classes
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    if len(sizes) <= _MOST_PARTS:
        return groups
    # Each group takes memory for every gene, so a class's scraps are pooled.
    is_scrap = sizes[groups] * _MOST_PARTS < len(groups)
    return np.unique(np.where(is_scrap, classes, keys), return_inverse=True)[1]


class Groups(NamedTuple):
    """A query's groups beside the reference's classes, on the genes that either shows most."""

    genes: Array
    sketch: CellSketch
    # A column: the usual length of each class's cells.
    lengths: Array
    # For each group, its class and its number of cells; and groups by genes.
    classes: Array
    sizes: Array
    means: Array
    variances: Array

    @classmethod
    def of(cls, sketch: CellSketch, cells: Matrix, classes: Array, codes: Array) -> Self:
        sizes, own = np.bincount(codes).astype(np.float32), np.zeros(codes.max() + 1, np.intp)
        own[codes] = classes
        sums, squares, _ = Moments.by_class(cells, codes, len(sizes))
        lengths = np.sqrt(sketch.mean_squares.sum(axis=1, keepdims=True)).clip(1e-9)
        peaks = np.abs(sums / (sizes[:, None] + 3)).max(axis=0), (sketch.means / lengths).max(0)
        genes = np.sort(np.argsort(-np.maximum(*peaks), kind="stable")[:_GENES])
        means, squares = (
            np.take(each, genes, axis=1).astype(np.float32) / sizes[:, None]
            for each in (sums, squares)
        )
        sketch, variances = sketch.for_genes(genes), (squares - means**2).clip(0)
        return cls(genes, sketch, lengths, own, sizes, means, variances)

    @property
    def profiles(self) -> Array:
        """Each class's mean, were its cells of length 1."""
        return np.asarray(self.sketch.means / self.lengths)


def group_signs(groups: Groups) -> Array:
    """Groups by `GROUP_SIGNS`."""
    _, sketch, lengths, own, sizes, means, variances = groups
    sizes, n_cells = sizes[:, None], sizes.sum()
    expected, shares = groups.profiles[own], sizes[:, 0] / n_cells

    # The platform's effect on each gene, and the variance of each mean.
    level, usual = shares @ means, shares @ expected
    low = np.float32(_LOW * (usual @ usual) / (np.abs(usual).sum() or 1) + 1e-9)
    gains = (np.abs(level) + low) / (np.abs(usual) + low)
    pooled = sizes[:, 0] @ variances / max(1, n_cells - len(sizes))
    class_noise = (sketch.mean_squares - sketch.means**2).clip(0) / sketch.sizes.clip(1)[:, None]
    noise = (variances * sizes + 3 * pooled) / (sizes + 2) / sizes
    noise += class_noise.astype(np.float32)[own] * gains**2

    weights = 1 / (pooled + 0.3 * pooled.mean() + np.float32(1e-9))
    residuals, scores = _unexplained(means, expected * gains, sketch.loadings * gains, weights)
    residue = ((residuals**2 - noise) @ weights).clip(0) * reciprocal(means**2 @ weights)
    # A group that is nearly all of a query cannot be told from its platform.
    others = means + (level - means) * n_cells / (n_cells - sizes + _UNSEEN_CELLS)
    like = expected + _like_cells(sketch, own, scores * lengths[own], weights) / lengths[own]
    most, least = np.maximum(expected, like), np.minimum(expected, like)
    gained = (means - np.maximum(most, others)) / np.sqrt(noise + (_TOLERANCE * most) ** 2 + low**2)
    lost = (least - np.maximum(means, usual)) / np.sqrt(noise + (_TOLERANCE * means) ** 2 + low**2)
    return np.column_stack([np.log(residue + 0.005), _top_few(gained), _top_few(lost)])


def _unexplained(
    means: Array, expected: Array, loadings: Array, weights: Array
) -> tuple[Array, Array]:
    """What is left by the best multiple of the class's profile, and by how its cells vary.

    And each group's scores on those `loadings`, were its multiple 1.
    """
    scales = (means * expected) @ weights * reciprocal(expected**2 @ weights).astype(np.float32)
    residuals, loadings = means - scales[:, None] * expected, loadings[: len(weights) // 3]
    weighted = loadings * weights
    scores = residuals @ weighted.T @ np.linalg.pinv(weighted @ loadings.T, 1e-5, hermitian=True)
    return residuals - scores @ loadings, scores * reciprocal(scales)[:, None]


def _like_cells(sketch: CellSketch, classes: Array, scores: Array, weights: Array) -> Array:
    """For each row of `scores`: how the nearest cells of its class differ from its mean."""
    loadings = sketch.loadings[: scores.shape[1]]
    metric, found = (loadings * weights) @ loadings.T, np.zeros(scores.shape, np.float32)
    for code in np.unique(classes):
        rows = np.flatnonzero(sketch.classes == code)[:_CELLS_SEARCHED]
        known = sketch.scores[rows, : len(metric)].astype(np.float32)
        pulled, count = known @ metric, min(_LIKE_CELLS, len(rows))
        gaps = np.einsum("cd,cd->c", pulled, known) - 2 * scores[classes == code] @ pulled.T
        found[classes == code] = known[np.argpartition(gaps, count - 1)[:, :count]].mean(axis=1)
    return np.asarray(found @ loadings)


def _top_few(scores: Array) -> Array:
    count = min(_FEW_GENES, scores.shape[1])
    highest = np.partition(scores, -count, axis=1)[:, -count:]
    return np.asarray(np.log(highest.mean(axis=1).clip(0.5)))
