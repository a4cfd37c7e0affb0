"""Groups among a query's novel rows, found in a sample of them and of the other rows."""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple, Self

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
# Two types of cell each have a few genes of their own at the first part of an abundant gene's
# level, or one has them at the second.
_OWN_GENES, _ABUNDANT_GENES, _EACH_OWNS, _ONE_OWNS = 5, 100, 0.2, 0.6
# Around a group's rows, at least this share of the query is novel.
_LEAST_NOVEL = 0.15
# A group is at most this many times as wide as the known classes, and reaches this many widths.
_WIDEST = 3.0


class NovelGroups(NamedTuple):
    """A novel row joins the group of its nearest in the sample, if that is within reach."""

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
        groups, reaches = np.full(n_novel, SCATTERED), np.zeros(n_novel)
        widest = np.inf if are_levels else _WIDEST * _width(known, classes[n_novel:])
        # Each row is its own nearest.
        distances, nearby = (x[:, 1:] for x in build_index(points).nearest(novel, FEWEST_ROWS))
        # A few strays would make a set so wide that it swallowed every group.
        near = np.flatnonzero(distances[:, -1] <= widest)
        if len(near) >= FEWEST_ROWS:
            groups[near] = _grouped(novel[near], rows[near] if are_levels else None)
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
    sizes, moments = Sums.of(rows, sides, int(sides.max()) + 1)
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


def _grouped(points: Array, genes: Matrix | None) -> Array:
    """Cut into more pieces than there can be groups, and join those that are not distinct."""
    count = np.clip(len(points) // _ROWS_PER_PIECE, 3, _MOST_PIECES)
    pieces = hierarchy.fcluster(hierarchy.ward(points), count, "maxclust")
    sets = [np.flatnonzero(pieces == code) for code in np.unique(pieces)]
    sets = [rows for rows in _joined(sets, points.__getitem__, _gap) if len(rows) >= FEWEST_ROWS]
    if genes is not None:
        sets = _joined(sets, lambda rows: Sums.of(genes[rows], 0 * rows, 1), _contrast)
    groups = np.full(len(points), SCATTERED)
    for code, rows in enumerate(sets):
        groups[rows] = code
    return groups


def _joined(
    sets: list[Array], describe: Callable[[Array], Any], apart: Callable[[Any, Any], float]
) -> list[Array]:
    """Join the two sets of rows that are least `apart`, until any two are at least 1 apart."""
    members, facts = dict(enumerate(sets)), list(map(describe, sets))
    gaps = {(a, b): apart(facts[a], facts[b]) for a, b in combinations(members, 2)}
    while gaps and min(gaps.values()) < 1:
        kept, gone = min(gaps, key=gaps.__getitem__)
        members[kept] = np.concatenate([members[kept], members.pop(gone)])
        facts[kept] = describe(members[kept])
        gaps = {
            (a, b): apart(facts[a], facts[b]) if kept in (a, b) else gaps[a, b]
            for a, b in combinations(members, 2)
        }
    return list(members.values())


def _gap(one: Array, other: Array) -> float:
    """Along the line between two sets' means: its length, over what their spreads require."""
    line = one.mean(axis=0) - other.mean(axis=0)
    offsets = [each - each.mean(axis=0) for each in (one, other)]
    # A few rows' own noise lengthens the line, and they understate their spread.
    noise = sum(np.sum(each**2) / len(each) / max(1, len(each) - 1) for each in offsets)
    spreads = sum(np.sqrt(np.sum((each @ line) ** 2) / max(1, len(each) - 1)) for each in offsets)
    spreads *= _APART * (1 + 2 / min(len(one), len(other)))
    return float((line @ line - noise) / spreads) if spreads else np.inf


def _contrast(one: Sums, other: Sums) -> float:
    """Donors of one type also lie apart, but few genes are on in one and off in another."""
    sizes = np.array([one.sizes, other.sizes])
    means, mean_squares = np.vstack([one.moments, other.moments]).transpose(1, 0, 2) / sizes
    errors = np.sqrt(((mean_squares - means**2).clip(0) / (sizes - 1)).sum(axis=0))
    gaps, totals = means[0] - means[1], means.sum(axis=0)
    scores = np.sort((np.abs(gaps) - 2 * errors).clip(0) * gaps * reciprocal(totals))
    level = np.sort(totals)[-_ABUNDANT_GENES:].mean() / 2 or 1
    owned = np.abs([scores[:_OWN_GENES].mean(), scores[-_OWN_GENES:].mean()]) / level
    return float(max(owned.min() / _EACH_OWNS, owned.max() / _ONE_OWNS))


def _width(points: Array, classes: Array) -> float:
    """A typical row's distance from its class's mean. Too few rows set no limit."""
    if len(points) < FEWEST_ROWS:
        return np.inf
    codes = np.unique(classes, return_inverse=True)[1]
    return float(np.median(np.linalg.norm(points - group_means(points, codes)[codes], axis=1)))
