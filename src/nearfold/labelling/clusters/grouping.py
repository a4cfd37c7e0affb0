"""Groups among a query's novel rows, found in a sample of them and of the other rows."""

from collections.abc import Iterable
from functools import reduce
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy

from nearfold.labelling.cells.sketch import leading_axes
from nearfold.labelling.clusters.profiles import Sums
from nearfold.linalg import group_means, reciprocal, stack
from nearfold.prepare import Excerpt, fingerprints
from nearfold.runtime import Array, Matrix, dense
from nearfold.search import Index, build_index

FEWEST_ROWS, SCATTERED = 5, -1
_SAMPLED, _COLUMNS, _COMPONENTS = 2_000, 1_000, 20
_ROWS_PER_PIECE, _MOST_PIECES = 8, 50
# Two groups' means are this many times the sum of their spreads apart. The halves of a bell curve
# come to 1.3, and those of an even spread to 1.7.
_APART = 2.0
# Around a group's rows, at least this share of the query is novel.
_LEAST_NOVEL = 0.3
# A group is at most this many times as wide as the known classes, and a row as far out as its group's.
_WIDEST = 3.0


class NovelGroups(NamedTuple):
    """A novel row joins the group of the nearest in the sample, if it is within that one's reach."""

    # Columns by components.
    axes: Array
    index: Index  # type: ignore[assignment]
    groups: Array
    reaches: Array

    @classmethod
    def of(cls, chunks: Iterable[tuple[Matrix, Array, Array]], are_levels: bool) -> Self | None:
        """Each chunk is rows, whether each is novel, and its class. None if there is no group."""
        rows, classes, n_novel, weight = _sampled(chunks)
        if n_novel < FEWEST_ROWS:
            return None
        axes = _axes(rows, n_novel, are_levels)
        points = np.asarray(rows @ axes)
        novel, known = points[:n_novel], points[n_novel:]
        groups, reaches = _merged(novel, _pieces(novel)), np.zeros(n_novel)
        widest = np.inf if are_levels else _WIDEST * _width(known, classes[n_novel:])
        # Each row is its own nearest.
        nearby = build_index(points).nearest(novel, FEWEST_ROWS)[1][:, 1:]
        for members in [groups == code for code in np.unique(groups[groups != SCATTERED])]:
            share = np.mean(nearby[members] < n_novel)
            width = _width(novel[members], groups[members])
            if share < _LEAST_NOVEL * (share + (1 - share) * weight) or width > widest:
                groups[members] = SCATTERED
            reaches[members] = _WIDEST * width
        if groups.max() == SCATTERED:
            return None
        return cls(axes, build_index(novel), groups, reaches)

    def assign(self, rows: Matrix) -> Array:
        distances, nearest = self.index.nearest(np.asarray(sparse.csr_matrix(rows) @ self.axes), 1)
        return np.where(distances <= self.reaches[nearest], self.groups[nearest], SCATTERED)[:, 0]


def _sampled(chunks: Iterable[tuple[Matrix, Array, Array]]) -> tuple[Matrix, Array, int, float]:
    """Rows and classes, the novel first; how many those are; and a known one's weight beside them.

    Their values alone choose and order them, so neither chunks nor the order of rows matter.
    """

    def both(rows: Matrix, is_novel: Array, classes: Array) -> list[tuple[Excerpt, int]]:
        rows = sparse.csr_matrix(rows)
        ids, sides = fingerprints(rows), map(np.flatnonzero, (is_novel, ~is_novel))
        return [
            (Excerpt.of(rows[at], ids[at], _SAMPLED, best=classes[at]), len(at)) for at in sides
        ]

    sides = reduce(
        lambda ours, theirs: [(a + b, m + n) for (a, m), (b, n) in zip(ours, theirs, strict=True)],
        (both(*chunk) for chunk in chunks),
    )
    samples = [each.take(np.argsort(each.ids, kind="stable")) for each, _ in sides]
    novel, known = (max(1, count / _SAMPLED) for _, count in sides)
    classes = np.concatenate([each.facts["best"] for each in samples])
    return stack([each.values for each in samples]), classes, len(samples[0].ids), known / novel


def _axes(rows: Matrix, n_novel: int, are_levels: bool) -> Array:
    """Principal axes, to which the novel rows matter as much as the rest, however few they are."""
    sides = (np.arange(rows.shape[0]) >= n_novel).astype(np.intp)
    sizes, moments = Sums.of(rows, sides, sides.max() + 1)
    means, mean_squares = (moments / sizes[:, None, None]).mean(axis=0)
    merit = mean_squares - means**2
    if are_levels:
        # Counting alone gives a gene a variance in proportion to its mean.
        merit = merit**2 * reciprocal(means)
    columns = np.sort(np.argsort(-merit, kind="stable")[:_COLUMNS])
    centred = (dense(rows[:, columns]) - means[columns]) * sizes[sides, None] ** -0.5
    turns = leading_axes(centred, _COMPONENTS)[0]
    axes = np.zeros((rows.shape[1], max(1, turns.shape[1])))
    axes[columns, : turns.shape[1]] = turns
    return axes


def _pieces(points: Array) -> Array:
    """More pieces than there can be groups. A row far from all others tends to be one by itself."""
    count = np.clip(len(points) // _ROWS_PER_PIECE, 3, _MOST_PIECES)
    return np.asarray(hierarchy.fcluster(hierarchy.ward(points), count, "maxclust"))


def _merged(points: Array, pieces: Array) -> Array:
    """Join the two pieces that overlap most, until a gap lies between any two."""
    members = {code: np.flatnonzero(pieces == code) for code in np.unique(pieces)}

    def apart(one: int, other: int) -> float:
        return _separation(points[members[one]], points[members[other]])

    gaps = {pair: apart(*pair) for pair in combinations(members, 2)}
    while gaps and gaps[pair := min(gaps, key=gaps.__getitem__)] < _APART:
        kept, gone = pair
        members[kept] = np.concatenate([members[kept], members.pop(gone)])
        gaps = {
            each: apart(*each) if kept in each else gap
            for each, gap in gaps.items()
            if gone not in each
        }
    groups = np.full(len(points), SCATTERED)
    for code, rows in enumerate(each for each in members.values() if len(each) >= FEWEST_ROWS):
        groups[rows] = code
    return groups


def _separation(one: Array, other: Array) -> float:
    """Along the line between two sets' means: its length, over the sum of their spreads."""
    line = one.mean(axis=0) - other.mean(axis=0)
    offsets = [each - each.mean(axis=0) for each in (one, other)]
    # A few rows' own noise lengthens the line, so that is taken off.
    noise = sum(np.sum(each**2) / len(each) / max(1, len(each) - 1) for each in offsets)
    spreads = sum(np.sqrt(np.sum((each @ line) ** 2) / max(1, len(each) - 1)) for each in offsets)
    return float((line @ line - noise) / spreads) if spreads else np.inf


def _width(points: Array, classes: Array) -> float:
    """A typical row's distance from its class's mean. Too few rows set no limit."""
    if len(points) < FEWEST_ROWS:
        return np.inf
    codes = np.unique(classes, return_inverse=True)[1]
    return float(np.median(np.linalg.norm(points - group_means(points, codes)[codes], axis=1)))
