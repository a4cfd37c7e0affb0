"""What a query of cells shows as a whole: the shift of its platform, and which cells are new."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearfold.labelling.cells.groups import Groups, group_signs, small_groups
from nearfold.labelling.cells.novelty import beside_the_rest
from nearfold.labelling.cells.peers import Peers, mean_over
from nearfold.labelling.cells.ridge import CellRidge, PackedRidges
from nearfold.labelling.cells.sketch import CellSketch, Moments
from nearfold.labelling.cells.tissue import tissue_signs, variety_of
from nearfold.linalg import reciprocal, unit_rows
from nearfold.runtime import Array, Matrix

if TYPE_CHECKING:
    from nearfold.labelling.cells.model import CellModel

# With a smaller gap, a query is of the reference's own platform. On another, the classes'
# likelihoods have this weight beside the regression. `benchmarks/novelty_weights.py` chooses both.
SAME_PLATFORM, LIKELIHOOD = 0.008, 0.6
# The offset is found in this many steps, and is shrunk as if this many more cells had none.
_STEPS, _UNSHIFTED_CELLS = 8, 5
_LEAST_CONTRAST, _MOST_CONTRAST = 0.2, 1.2
# Diversity is the chance that two cells are of different classes.
_LEAST_DIVERSITY, _MOST_EVENING = 0.45, 0.07
# An offset may change the class of more cells than this only in a query of this much variety.
_MOST_MOVED, _LEAST_VARIETY = 0.2, -2.4
# A teacher has this share of the vote at least.
_SURE_VOTE, _MOST_TEACHERS = 0.8, 2_000


class Adaptation(NamedTuple):
    """The step that places a query's cells, and what its sample showed of their novelty."""

    ridge: CellRidge
    peers: Peers
    # For each cell of the sample: its scores, and its `CELL_SIGNS` beside the rest.
    scores: Array
    signs: Array
    # The sample's `QUERY_SIGNS`.
    overall: Array
    # The ridge, and the peers' components.
    packed: PackedRidges

    def transform(self, cells: Matrix) -> Array:
        return self.assess(cells)[0]

    def assess(self, cells: Matrix, are_counts: bool = False) -> tuple[Array, Array]:
        """The cells' positions, and their peers' mean signs."""
        scores, components = self.packed.scores(cells, are_counts)
        found = self.peers.find(components)
        scores = self.peers.drawn(scores, found, self.scores)
        return self.ridge.positions(scores), mean_over(found, self.signs)


def adapt(plain: "CellModel", cells: Matrix) -> "CellModel":
    """The model for the query of which these cells are a shuffled sample."""
    sketch, scores, n_cells = plain.sketch, plain.ridge.scores(cells), cells.shape[0]
    whole = Moments.by_class(cells, np.zeros(n_cells), 1)
    level = whole.sums[0] / n_cells
    variances = (whole.squares[0] / n_cells - level**2).clip(0)
    peers = Peers.of(cells, variances, plain.ridge.weights, int(np.count_nonzero(sketch.sizes)))
    model, ridge, placed = plain, plain.ridge, scores
    shifted = scores - _background(scores, plain.centres)[0]
    before, after = (_nearest_centres(each, plain.centres) for each in (scores, shifted))
    # A query from the reference's own platform has no shift to learn, and is spared the noise.
    if (
        _shows_its_shift(before, after)
        and _platform_gap(sketch, level, variances, before) > SAME_PLATFORM
        and (np.mean(before != after) <= _MOST_MOVED or _has_clusters(sketch, cells, peers, before))
    ):
        model, ridge, placed = _without_background(plain, sketch, cells)
        # Each type also shifts in its own way, so the surest cells teach the space.
        taught = _with_teachers(
            sketch, cells, model.voters.evidence(ridge.positions(placed)).votes, placed
        )
        model, ridge, placed = _without_background(plain, taught, cells)

    found = peers.find()
    positions = ridge.positions(peers.drawn(placed, found, placed))
    classes = model.voters.decisions(positions, [model.voters.rule])[0]
    codes = small_groups(peers.index.points, classes)
    groups = Groups.of(sketch, cells, classes, codes)
    signs = np.column_stack(
        [
            plain.signs(cells, classes),
            _log_contrast(peers.drawn(shifted, found, shifted), plain.centres[classes]),
            group_signs(groups)[codes],
        ]
    )
    signs, typical = beside_the_rest(signs, mean_over(found, signs), classes)
    overall = np.append(typical, tissue_signs(groups, cells, _by_halves(plain, cells, scores)))
    step = Adaptation(ridge, peers, placed, signs, overall, PackedRidges(ridge, peers.components))
    return replace(model, projection=replace(model.projection, steps=(step,)))


def _shows_its_shift(before: Array, after: Array) -> bool:
    """Whether an offset that changes the cells' classes so can be told from the query's mix.

    One type alone could as well be a shifted blend of several, and the offset would make it one.
    So could a blend be one shifted type.
    """
    diversity, evened = (1 - np.sum((np.bincount(x) / len(x)) ** 2) for x in (before, after))
    return bool(min(diversity, evened) >= _LEAST_DIVERSITY and evened - diversity <= _MOST_EVENING)


def _has_clusters(sketch: CellSketch, cells: Matrix, peers: Peers, classes: Array) -> bool:
    """A lone cloud that lies between classes would be carried wholly into either."""
    groups = Groups.of(sketch, cells, classes, small_groups(peers.index.points, classes))
    return variety_of(groups) >= _LEAST_VARIETY


def _nearest_centres(scores: Array, centres: Array) -> Array:
    directions = unit_rows(centres - centres.mean(axis=1, keepdims=True))
    return np.asarray((scores @ directions.T).argmax(axis=1))


def _platform_gap(sketch: CellSketch, level: Array, variances: Array, classes: Array) -> float:
    """One less the cosine between a query's mean cell and the reference's, for the same mix."""
    weights = sketch.gene_weights**2
    mix = np.bincount(classes, minlength=len(sketch.sizes)) / len(classes)
    mix *= reciprocal(np.sqrt(sketch.mean_squares.sum(axis=1)))
    expected, spreads = mix @ sketch.means, (sketch.mean_squares - sketch.means**2) @ weights
    # Each mean's own noise would pass for a gap.
    theirs = level**2 @ weights - variances @ weights / len(classes)
    ours = expected**2 @ weights - (mix**2 * reciprocal(sketch.sizes)) @ spreads
    return float(1 - (level * expected) @ weights / np.sqrt(max(ours * theirs, 1e-30)))


def _without_background(
    plain: "CellModel", sketch: CellSketch, cells: Matrix
) -> tuple["CellModel", CellRidge, Array]:
    """The voters in the space of `sketch`; and the query's ridge and scores, corrected."""
    model = plain.with_ridge(plain.ridge_of(sketch, LIKELIHOOD))
    scores, ridge = model.ridge.scores(cells), model.ridge
    (offset, contrast), even = _background(scores, model.centres), 1 / scores.shape[1]

    def corrected(values: Array) -> Array:
        return np.asarray((values - offset - even) / contrast + even)

    ridge = replace(ridge, axes=ridge.axes / np.float32(contrast), offset=corrected(ridge.offset))
    return model, ridge, corrected(scores)


def _background(scores: Array, centres: Array) -> tuple[Array, float]:
    """What a platform adds to every cell's scores, and how much of their contrast it keeps.

    Each cell is its class's centre, weakened and then shifted. The classes are given and the shift
    is estimated in turn, so nothing assumes that the query has the reference's mix of types.
    """
    scores, centres = (each - each.mean(axis=1, keepdims=True) for each in (scores, centres))
    offset, contrast = np.zeros(scores.shape[1]), 1.0
    for _ in range(_STEPS):
        expected = centres[_nearest_centres(scores - offset, centres)]
        slope = np.vdot(scores - offset, expected) / (np.vdot(expected, expected) or 1)
        contrast = float(np.clip(slope, _LEAST_CONTRAST, _MOST_CONTRAST))
        offset = (scores - contrast * expected).sum(axis=0) / (len(scores) + _UNSHIFTED_CELLS)
    return offset, contrast


def _with_teachers(sketch: CellSketch, cells: Matrix, votes: Array, scores: Array) -> CellSketch:
    """With the cells that are sure, and in the better half of their class by their lead."""
    winners = votes.argmax(axis=1)
    leads = scores[np.arange(len(scores)), winners] - np.partition(scores, -2, axis=1)[:, -2]
    is_teacher = votes.max(axis=1) > _SURE_VOTE
    for rows in (np.flatnonzero(winners == code) for code in np.unique(winners)):
        is_teacher[rows] &= leads[rows] >= np.median(leads[rows])
    if not len(teachers := np.flatnonzero(is_teacher)[:_MOST_TEACHERS]):
        return sketch
    return sketch + CellSketch.fit(cells[teachers], winners[teachers], len(sketch.sizes))[0]


def _log_contrast(scores: Array, centres: Array) -> Array:
    """How far each cell's scores go towards its class's centre, from scores that are all even."""
    centres = centres - centres.mean(axis=1, keepdims=True)
    lengths = np.einsum("rc,rc->r", centres, centres)
    return np.asarray(
        np.log((np.einsum("rc,rc->r", scores, centres) * reciprocal(lengths)).clip(0.03))
    )


def _by_halves(plain: "CellModel", cells: Matrix, scores: Array) -> list[tuple[Array, Array]]:
    """For each of two halves of the genes: which they are, and the classes that they give."""
    ridge, sketch = plain.ridge, plain.sketch
    is_first = np.random.RandomState(0).random_sample(len(ridge.axes)) < 0.5
    first = replace(ridge, axes=ridge.axes * is_first[:, None]).scores(cells)
    means = sketch.means * reciprocal(np.sqrt(sketch.mean_squares @ ridge.weights**2))[:, None]
    halves = []
    for is_used, own in ((is_first, first), (~is_first, scores - first + ridge.offset)):
        centres = means @ (ridge.axes * is_used[:, None]) + ridge.offset
        halves.append((is_used, _nearest_centres(own - _background(own, centres)[0], centres)))
    return halves
