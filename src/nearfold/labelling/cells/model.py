"""The model of cells. It holds a sketch of them, and no cell's expression values."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Self, cast

import numpy as np
from scipy import sparse

from nearfold.catalogue import Choices
from nearfold.labelling.attribution import in_words
from nearfold.labelling.cells.adaptation import Adaptation, adapt
from nearfold.labelling.cells.markers import SIGNS, Markers, usual_signs
from nearfold.labelling.cells.novelty import (
    BESIDE_PEERS,
    CELL_SIGNS,
    FOREIGN,
    QUERY_SIGNS,
    SUSPECT,
    by_itself,
    ceiling_of,
    novelty_of,
    weighed,
    with_foreign,
)
from nearfold.labelling.cells.ridge import CellRidge
from nearfold.labelling.cells.sketch import HALVES, CellSketch, Moments, columns_of
from nearfold.labelling.examples import Examples, sample_rows
from nearfold.labelling.heads import Evidence
from nearfold.labelling.model import LabelModel, Provenance
from nearfold.labelling.offset import moved_in_space
from nearfold.labelling.spaces import fit_space
from nearfold.labelling.validation import Trial, novelty_limit, splits, trial_of, validate
from nearfold.linalg import group_means, reciprocal, row_sums, unit_rows, with_entries
from nearfold.prepare import Completion, Expression, Projection
from nearfold.runtime import (
    DOUBLES,
    Array,
    Matrix,
    Quantity,
    block_rows,
    map_blocks,
    quietly,
    require,
)

# A named space's fold is fitted to this many stored values, or this many rows if that is more.
_ENTRIES_FITTED, _ROWS_FITTED = 10_000_000, 10_000
# An explanation looks among this many genes, those that part the two classes best.
_GENES_COMPARED = 100
# With fewer rows than this to a class, they are taken to be bulk profiles.
_ROWS_OF_BULK = 8
# A smaller query says too little of itself to be adapted to.
_FEWEST_TO_SURVEY = 30
_STEPS = np.float32(2**16)


class CellModel(LabelModel):
    sketch: CellSketch
    # For each class, the `SIGNS` that held-out cells of it show.
    usual: Annotated[Array, Quantity(DOUBLES, "strata 4")]
    # In the ridge space, the positions that the folds gave their held-out cells, fold after fold.
    held_positions: Annotated[Array | None, Quantity(HALVES, "asked axes")] = None

    @classmethod
    def fit(
        cls,
        examples: Examples,
        projection: Projection,
        provenance: Provenance,
        given: Choices,
        chosen: Choices,
    ) -> Self:
        """`projection` has learned nothing yet. A fold's sketch is the whole one's, downdated."""
        head, kind = examples.head, preparation_for(examples, projection, chosen)
        projection = replace(projection, preparation=kind)
        examples = replace(examples, values=projection.prepare(examples.values))
        cells, strata = kind.roots(examples.values), head.strata
        sketch, moments = CellSketch.fit(cells, strata, len(head.stratum_targets))

        def ridge_of(sketch: CellSketch) -> CellRidge:
            return sketch.ridge(head.stratum_targets, chosen.penalty or 1, head.codes is not None)

        if chosen.space == "ridge":
            positions = (ridge := ridge_of(sketch)).transform(cells)
            projection = replace(projection, steps=(ridge,))
        else:
            steps = fit_space(examples, chosen)
            completion = Completion.fit(examples.values) if steps else None
            projection = replace(projection, steps=steps, completion=completion)
            positions = projection.place(examples.values)

        fold_of_row = examples.deal()
        folds = splits(fold_of_row, head, provenance.group is not None)

        def try_fold(at: slice) -> tuple[Trial, Array, Array]:
            """The trial; and the strata and signs of those of its cells whose stratum it has."""
            (voters, asked), left_out = folds[at.start], np.flatnonzero(fold_of_row == at.start)
            own = Moments.of(cells, left_out, strata, len(sketch.sizes), sketch.scores)
            rest = CellSketch.of(moments.less(own), strata[voters], sketch.scores[voters])
            held, is_known = cells[asked], rest.sizes[strata[asked]] > 0
            if chosen.space == "ridge":
                trial = Trial(voters, asked, positions[voters], ridge_of(rest).transform(held))
            else:
                most = max(_ROWS_FITTED, _ENTRIES_FITTED * len(strata) // max(1, cells.nnz))
                voters = sample_rows(head, most, voters)
                trial = trial_of(
                    examples.values, fit_space(examples.take(voters), chosen), voters, asked
                )
            return (
                trial,
                strata[asked][is_known],
                Markers(rest).signs(held, strata[asked])[is_known],
            )

        is_ridge = chosen.space == "ridge"
        with quietly():
            tried = map_blocks(try_fold, len(folds), 1, None if is_ridge else 1, "Cross-validating")
        trials = [each[0] for each in tried]
        classes = np.concatenate([strata[:0], *(each[1] for each in tried)])
        signs = np.vstack([np.empty((0, len(SIGNS))), *(each[2] for each in tried)])
        usual = usual_signs(signs, classes, sketch.sizes)
        limit = novelty_limit([novelty_of(by_itself(signs - usual[classes]))])
        head, held_out = validate(trials, head, chosen)
        kept = (
            np.vstack([x.placed for x in trials]).astype(np.float16)
            if trials and is_ridge
            else None
        )
        parts = provenance, given, chosen, projection, positions, head, fold_of_row, held_out, limit
        return cls(*parts, sketch, usual, kept)

    def check(self) -> None:
        super().check()
        steps, is_ridge = self.projection.steps, self.chosen.space == "ridge"
        require(
            isinstance(self.projection.preparation, Expression), "its cells have no preparation"
        )
        require(
            is_ridge == (len(steps) == 1 and isinstance(steps[0], CellRidge)), "its space is amiss"
        )
        require(is_ridge or not steps or self.projection.completion, "'completion' is missing")
        require(
            len(self.sketch.sizes) == len(self.head.stratum_targets), "it miscounts its classes"
        )
        n_asked = is_ridge * sum(len(asked) for _, asked in self.splits())
        n_held = 0 if self.held_positions is None else len(self.held_positions)
        require(n_asked == n_held, "its folds are amiss")

    def is_blank(self, values: Matrix) -> Array:
        return np.asarray(np.diff(values.indptr) == 0)

    @property
    def adapts(self) -> bool:
        return self.chosen.space == "ridge" and self.head.codes is not None

    def adapted(self, values: Matrix) -> Self:
        if self.chosen.space != "ridge":
            return replace(self, projection=moved_in_space(self, values))
        # A cell with no counts would be taken for a sign of the platform.
        if (is_blank := self.is_blank(values)).any():
            values = values[np.flatnonzero(~is_blank)]
        if values.shape[0] < _FEWEST_TO_SURVEY:
            return self
        return cast(Self, adapt(self, self.roots(values)))

    def telling_features(self, values: Matrix, winners: Array, rivals: Array) -> Array:
        """The classes stand at their means, and the genes have the weights that mark classes."""
        cells, titles, sketch = (
            self.roots(values),
            self.projection.features.titles,
            self.sketch,
        )
        means = sketch.means * reciprocal(np.sqrt(sketch.mean_squares.sum(axis=1)))[:, None]
        words, pairs = np.empty(len(winners), object), winners * len(means) + rivals
        for pair in np.unique(pairs):
            rows, (ours, theirs) = (
                np.flatnonzero(pairs == pair),
                means[list(divmod(pair, len(means)))],
            )
            pulls = (ours - theirs) * sketch.gene_weights**2
            count = min(_GENES_COMPARED, len(pulls))
            genes = np.sort(np.argpartition(pulls * (theirs - ours), count - 1)[:count])
            offsets = columns_of(cells, rows, genes) - (ours[genes] + theirs[genes]) / 2
            words[rows] = in_words(offsets, pulls[genes], titles[genes].tolist())
        return words

    def class_moments(self) -> tuple[Array, Array]:
        return self.sketch.means, self.sketch.mean_squares

    def principal_view(self, rows: Array, values: Matrix) -> tuple[Array, Array, float]:
        sketch = self.sketch
        scales = sketch.shrinkage(np.ones(len(sketch.noise)))
        design = sketch.design * scales[:, None]
        centre = design.mean(axis=0)
        root = np.linalg.qr(design - centre, mode="r") / np.sqrt(len(design))
        variances, turns = np.linalg.eigh(root @ (sketch.factors @ sketch.factors.T) @ root.T)
        axes = unit_rows((turns[:, :-3:-1].T @ root) @ sketch.factors).T
        on_axes = sketch.factors @ axes
        query = self.roots(values) @ axes - centre @ on_axes
        total = variances.sum() + sketch.noise.sum() * np.mean(scales**2)
        return (design[rows] - centre) @ on_axes, query, float(variances[-2:].sum() / (total or 1))

    def without_class(self, code: int, most: int) -> tuple[Self, Matrix]:
        """The class's cells are drawn from its sketch, each gene there or not."""
        is_kept, sketch = self.head.answers != code, self.sketch
        kept, lost = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)[:most]
        genes = np.flatnonzero(sketch.means[code] > 0)
        levels = sketch.mean_squares[code, genes] / sketch.means[code, genes]
        chances = sketch.design[lost].astype(np.float32) @ sketch.factors[:, genes] / levels
        rows, drawn = np.nonzero(
            np.random.default_rng(0).random(chances.shape, np.float32) < chances
        )
        entries = levels[drawn] ** 3 if self._kind.view in ("roots", "logs") else levels[drawn]
        values = sparse.csr_matrix((entries, (rows, genes[drawn])), (len(lost), len(sketch.noise)))
        rest = sketch.for_cells(kept)
        model = replace(
            self, sketch=rest, head=self.head.take(kept), positions=self.positions[kept]
        )
        if self.chosen.space == "ridge":
            model = model.with_ridge(self.ridge_of(rest))
        return model, values

    def _assess(self, values: Matrix) -> tuple[Evidence, Array]:
        step = next(iter(self.projection.steps), None)
        if not isinstance(step, Adaptation):
            return super()._assess(values)
        are_counts = self._kind.view == "roots"
        placed, signs = step.assess(values if are_counts else self.roots(values), are_counts)
        oddness = with_foreign(weighed(BESIDE_PEERS, CELL_SIGNS, signs), self.foreignness)
        # No label is sure in a query that may well be from another tissue.
        ceiling = ceiling_of(np.maximum(oddness, self.foreignness), SUSPECT)
        return self.voters.evidence(placed)._replace(ceiling=ceiling), novelty_of(oddness)

    def _block_size(self, values: Matrix) -> int:
        """A chunk is one block, which spares a copy of it, unless its classes are many."""
        return block_rows(2 * values.nnz / values.shape[0] + 64 * self.positions.shape[1])

    def _strangeness(self, values: Matrix, rows: Matrix, placed: Matrix, winners: Array) -> Array:
        if self.head.codes is None:
            winners = self.sketch.classes[self.voters.index.nearest(placed, 1)[1][:, 0]]
        return novelty_of(by_itself(self.signs(self._kind.roots(rows), winners)))

    def signs(self, cells: Matrix, classes: Array) -> Array:
        """Each cell's `SIGNS` of being of its class, beside those of held-out cells of it."""
        return np.asarray(self._markers.signs(cells, classes) - self.usual[classes])

    def _derive(self, shared: Array) -> Self:
        """The ridge space is solved again on the shared genes. Any other estimates the rest."""
        sketch = self.sketch.for_genes(shared)
        projection = self.projection.for_features(shared)
        if self.chosen.space != "ridge":
            positions = self.positions if projection.steps else self.positions[:, shared]
            return replace(self, sketch=sketch, projection=projection, positions=positions)
        ridge = self.ridge_of(sketch)
        model = replace(self.with_ridge(ridge, shared), sketch=sketch)
        return replace(model, projection=replace(projection, steps=(ridge,)))._validated()

    def with_ridge(self, ridge: CellRidge, genes: Array | None = None) -> Self:
        """With the voters where another ridge, on all the genes or on `genes`, would place them.

        The sketch gives each cell's smooth part. What its noise added to its old scores predicts
        part of what it adds to the new. A held-out cell also needs the rest, so that is drawn.
        """
        old, noise, is_whole = self.ridge, self.sketch.noise, genes is None
        sketch = self.sketch if genes is None else self.sketch.for_genes(genes)
        genes = np.arange(len(noise)) if genes is None else genes
        scales, smooth, pulls = zip(self._through_own, _through(sketch, ridge), strict=True)
        shared = (pulls[0][genes].T * noise[genes]) @ pulls[1]
        carry = np.linalg.pinv((pulls[0].T * noise) @ pulls[0], 1e-6, hermitian=True) @ shared

        def carried(positions: Array, rows: Array | slice, extra: Array | float = 0) -> Array:
            # The scores of classes add up to 1, which undoes their scaling to unit length.
            scores = (
                positions * reciprocal(row_sums(positions))[:, None] if old.is_unit else positions
            )
            own = (scores - smooth[0][rows]) * reciprocal(scales[0][rows])[:, None]
            return ridge.positions(smooth[1][rows] + (own @ carry + extra) * scales[1][rows, None])

        held = self.held_positions
        if not is_whole and held is not None:
            values, vectors = np.linalg.eigh(
                (pulls[1].T * noise[genes]) @ pulls[1] - shared.T @ carry
            )
            root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
            asked = np.concatenate([asked for _, asked in self.splits()])
            drawn = np.random.RandomState(0).normal(size=held.shape) @ root
            held = carried(held.astype(np.float64), asked, drawn).astype(np.float16)
        projection = replace(self.projection, steps=(ridge,))
        positions = carried(self.positions, slice(None))
        return replace(self, projection=projection, positions=positions, held_positions=held)

    def _trials(self) -> Iterator[Trial]:
        end = 0
        for voters, asked in self.splits():
            start, end = end, end + len(asked)
            held = self.held_positions
            placed = self.positions[asked] if held is None else held[start:end].astype(np.float32)
            yield Trial(voters, asked, self.positions[voters], placed)

    def ridge_of(self, sketch: CellSketch, likelihood: float = 0) -> CellRidge:
        targets, penalty = self.head.stratum_targets, self.chosen.penalty or 1
        return sketch.ridge(targets, penalty, self.ridge.is_unit, likelihood)

    def roots(self, values: Matrix) -> Matrix:
        """Cells as the sketch sees them."""
        return self._kind.roots(self._prepare(values))

    def totals(self, cells: Matrix, classes: Array) -> list[Array]:
        """By class: each gene's sum, then its sum of squares, and last the number of cells.

        The values are rounded so that the sums are exact, and come out alike in any order.
        """
        cells = with_entries(cells, np.rint(cells.data * _STEPS) / _STEPS)
        count = len(self.sketch.sizes)
        moments = Moments.by_class(cells, classes, count)
        return [np.column_stack([*moments[:2], np.bincount(classes, minlength=count)])]

    def with_totals(self, cells_of: Callable[[Array], Matrix], totals: Iterator[Array]) -> Self:
        """With the classes' profiles from the next of `totals`, which has more cells than vote."""
        sums = next(totals)
        means, squares = np.hsplit((sums[:, :-1] / sums[:, -1:]).astype(np.float32), 2)
        sketch = replace(self.sketch, means=means.copy(), mean_squares=squares.copy())
        return self.with_sketch(sketch, cells_of(np.arange(len(sketch.classes))))

    def with_sketch(self, sketch: CellSketch, cells: Matrix) -> Self:
        """In the space of another sketch of its voters, which are `cells`. The folds stand."""
        projection = replace(self.projection, steps=(ridge := self.ridge_of(sketch),))
        return replace(self, sketch=sketch, projection=projection, positions=ridge.transform(cells))

    @property
    def _kind(self) -> Expression:
        assert isinstance(self.projection.preparation, Expression)
        return self.projection.preparation

    @property
    def ridge(self) -> CellRidge:
        (step,) = self.projection.steps
        assert isinstance(step, CellRidge | Adaptation)
        return step if isinstance(step, CellRidge) else step.ridge

    @property
    def foreignness(self) -> float:
        """The log-odds that the query to which it is adapted is from another tissue."""
        step = next(iter(self.projection.steps), None)
        if not isinstance(step, Adaptation):
            return -np.inf
        return float(weighed(FOREIGN, QUERY_SIGNS, step.overall))

    @cached_property
    def centres(self) -> Array:
        """Each class's mean scores."""
        scores = self.positions * reciprocal(row_sums(self.positions))[:, None]
        return group_means(scores, self.head.answers)

    @cached_property
    def _through_own(self) -> tuple[Array, Array, Array]:
        return _through(self.sketch, self.ridge)

    @cached_property
    def _markers(self) -> Markers:
        return Markers(self.sketch)


def preparation_for(examples: Examples, projection: Projection, chosen: Choices) -> Expression:
    kind = projection.preparation
    assert isinstance(kind, Expression)
    if chosen.space == "ridge" and kind.view == "logs":
        is_bulk = len(examples) < _ROWS_OF_BULK * (examples.head.strata.max() + 1)
        kind = replace(kind, view="unit logs" if is_bulk else "roots")
    return kind.fit(examples.values)


def _through(sketch: CellSketch, ridge: CellRidge) -> tuple[Array, Array, Array]:
    """Each cell's scale and its scores without noise; and each gene's pull on the scores."""
    scales, pulls = sketch.shrinkage(ridge.weights), ridge.axes.astype(np.float64)
    return scales, sketch.design @ (sketch.factors @ pulls) * scales[:, None] + ridge.offset, pulls
