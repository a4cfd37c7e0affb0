"""The model of cells. It holds a sketch of them, and no cell's expression values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy import sparse

from nearfold.catalogue import Choices
from nearfold.labelling.attribution import in_words
from nearfold.labelling.cell_sketch import HALVES, CellRidge, CellSketch, Moments, columns_of
from nearfold.labelling.cell_adaptation import Adaptation, Peers, are_teachers, background, coherence, corrected, count_peers, mean_over, platform_gap, witnesses
from nearfold.labelling.cell_groups import group_signs, small_groups
from nearfold.labelling.cell_novelty import ALONE, BESIDE_PEERS, CELL_SIGNS, DOUBT, FOREIGN, QUERY_SIGNS, beside_the_rest, novelty_of, weighed
from nearfold.labelling.heads import Evidence
from nearfold.labelling.examples import Examples, sample_rows
from nearfold.labelling.markers import SIGNS, Markers, usual_signs
from nearfold.labelling.model import LabelModel, Provenance
from nearfold.labelling.offset import moved_in_space
from nearfold.labelling.selection import check_sizes, fixed_choices
from nearfold.labelling.spaces import fit_space
from nearfold.labelling.validation import Trial, novelty_limit, splits, trial_of, validate
from nearfold.linalg import group_means, reciprocal, row_sums, scale_columns, stored, unit_rows
from nearfold.methods import PCA
from nearfold.prepare import Completion, Expression, Projection, fit_preparation
from nearfold.runtime import DOUBLES, Array, Matrix, Quantity, progress, quietly, require
from nearfold.search import Index, build_index

# A named space's fold is fitted to this many stored values, or this many rows if that is more.
_ENTRIES_FITTED, _ROWS_FITTED = 10_000_000, 10_000
# An explanation looks among this many genes, those that part the two classes best.
_GENES_COMPARED = 100
# A smaller query says too little of itself. With a smaller gap, it is of the reference's platform.
_FEWEST_TO_SURVEY, _SAME_PLATFORM = 30, 0.008
# On another platform, the classes' likelihoods have this weight beside the regression.
_LIKELIHOOD, _MOST_TEACHERS = 0.3, 2_000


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
        chosen: Choices | None = None,
    ) -> Self:
        """`projection` has learned nothing yet. A fold's sketch is the whole one's, downdated."""
        examples, head = replace(examples, is_expression=True), examples.head
        check_sizes(given, examples.rows, projection.features.source)
        chosen, kind = chosen or fixed_choices(examples, given), projection.preparation
        assert isinstance(kind, Expression)
        if chosen.space == "ridge" and kind.view == "logs":
            kind = replace(kind, view="roots")
        projection = fit_preparation(replace(projection, preparation=kind), examples.values, False)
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

        fold_of_row, trials, matches, classes = (
            examples.deal(),
            [],
            [np.empty((0, len(SIGNS)))],
            [strata[:0]],
        )
        folds = splits(fold_of_row, head, provenance.group is not None)
        with progress("Cross-validating", len(folds)) as advance, quietly():
            for fold, (voters, asked) in enumerate(folds):
                left_out = np.flatnonzero(fold_of_row == fold)
                own = Moments.of(cells, left_out, strata, len(sketch.sizes), sketch.scores)
                rest = CellSketch.of(moments.less(own), strata[voters], sketch.scores[voters])
                held, is_known = cells[asked], rest.sizes[strata[asked]] > 0
                matches.append(Markers(rest).signs(held, strata[asked])[is_known])
                classes.append(strata[asked][is_known])
                if chosen.space == "ridge":
                    placed = ridge_of(rest).transform(held)
                    trials.append(Trial(voters, asked, positions[voters], placed))
                else:
                    width = max(1, stored(cells).size / len(strata))
                    voters = sample_rows(
                        head, max(_ROWS_FITTED, int(_ENTRIES_FITTED / width)), voters
                    )
                    steps = fit_space(examples.take(voters), chosen)
                    trials.append(trial_of(examples.values, steps, voters, asked))
                advance(1)
        shown, classes_held = np.vstack(matches), np.concatenate(classes)
        usual = usual_signs(shown, classes_held, sketch.sizes)
        limit = novelty_limit([novelty_of(weighed(ALONE, SIGNS, shown - usual[classes_held]))])
        head, held_out = validate(trials, head, chosen)
        kept = (
            np.vstack([each.placed for each in trials])
            if trials and chosen.space == "ridge"
            else None
        )
        parts = provenance, given, chosen, projection, positions, head, fold_of_row, held_out, limit
        return cls(*parts, sketch, usual, None if kept is None else kept.astype(np.float16))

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
        return np.diff(values.indptr) == 0

    @property
    def adapts(self) -> bool:
        return self.chosen.space == "ridge" and self.head.codes is not None

    def adapted(self, values: Matrix) -> Self:
        """Each type shifts in its own way between studies, so the query's surest cells teach the space.

        A query from the reference's own platform has no shift to learn, and is spared the noise.
        """
        if self.chosen.space != "ridge":
            return replace(self, projection=moved_in_space(self, values))
        if values.shape[0] < _FEWEST_TO_SURVEY:
            return self
        cells, model, sketch = self._roots(self._prepare(values)), self, self.sketch
        scores, (n_cells, n_genes) = self._ridge.scores(cells), cells.shape
        offset, contrast = background(scores, self._centres)
        whole = Moments.of(cells, np.arange(n_cells), np.zeros(n_cells), 1, scores[:, :0])
        level, variances = whole.sums[0] / n_cells, whole.squares[0] / n_cells - (whole.sums[0] / n_cells) ** 2
        ridge, placed = self._ridge, scores
        if platform_gap(sketch, level, variances, scores.argmax(axis=1)) > _SAME_PLATFORM:
            for teaches in (False, True):
                if teaches:
                    votes = model.voters.evidence(ridge.positions(placed)).votes
                    if len(teachers := np.flatnonzero(are_teachers(votes, placed))):
                        taught = cells[teachers[:_MOST_TEACHERS]], votes.argmax(axis=1)[teachers[:_MOST_TEACHERS]]
                        sketch += CellSketch.fit(*taught, len(sketch.sizes))[0]
                model = self._with_ridge(self.sketch, self._ridge_of(sketch, _LIKELIHOOD), np.arange(n_genes))
                placed = model._ridge.scores(cells)
                shift, kept = background(placed, model._centres)
                ridge, even = corrected(model._ridge, shift, kept), 1 / len(shift)
                placed = (placed - shift - even) / kept + even

        peers = Peers.of(cells, variances, self._ridge.weights)
        n_peers = count_peers(n_cells, np.count_nonzero(self.sketch.sizes))
        found = peers.find(None, witnesses(n_peers, n_cells))
        drawn = (placed + mean_over(found[:, :n_peers], placed)) / 2
        classes = model.voters.decisions(ridge.positions(drawn), [model.voters.rule])[0]
        centres = (self._centres - 1 / len(offset))[classes]
        plain = (scores + mean_over(found[:, :n_peers], scores)) / 2 - offset
        along = np.einsum("rc,rc->r", plain, centres) * reciprocal(np.einsum("rc,rc->r", centres, centres))
        groups = small_groups(peers.index.points, classes)
        by_group = group_signs(self.sketch, cells, classes, groups)[groups]
        signs = np.column_stack([self._signs(cells, classes), np.log(along.clip(0.03)), by_group])
        signs, typical = beside_the_rest(signs, mean_over(found, signs), classes)
        diversity = 1 - np.sum((np.bincount(classes) / n_cells) ** 2)
        overall = np.r_[typical, coherence(self._ridge, cells, scores), diversity]
        step = Adaptation(ridge, peers, n_peers, placed, signs, overall, contrast)
        return replace(model, projection=replace(model.projection, steps=(step,)))

    def telling_features(self, values: Matrix, winners: Array, rivals: Array) -> Array:
        """The classes stand at their means, and the genes have the weights that mark classes."""
        cells, titles, sketch = (
            self._roots(self._prepare(values)),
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
            words[rows] = in_words(offsets, pulls[genes], titles[genes])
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
        query = self._roots(self._prepare(values)) @ axes - centre @ on_axes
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
        is_scaled = self._kind.view == "scaled"
        entries = levels[drawn] if is_scaled else levels[drawn] ** 3
        values = sparse.csr_matrix((entries, (rows, genes[drawn])), (len(lost), len(sketch.noise)))
        rest = sketch.for_cells(kept)
        model = replace(
            self, sketch=rest, head=self.head.take(kept), positions=self.positions[kept]
        )
        if self.chosen.space == "ridge":
            model = model._with_ridge(rest, self._ridge_of(rest), np.arange(len(sketch.noise)))
        return model, values

    def _assess(self, values: Matrix) -> tuple[Evidence, Array]:
        step = next(iter(self.projection.steps), None)
        if not isinstance(step, Adaptation):
            return super()._assess(values)
        placed, signs = step.assess(self._roots(self._prepare(values)))
        oddness = weighed(BESIDE_PEERS, CELL_SIGNS, signs)
        # In a foreign query, cells that match better than the rest may still be of a known type.
        foreign = weighed(FOREIGN, QUERY_SIGNS, step.overall) + (oddness - BESIDE_PEERS[""]) / 4
        oddness = np.maximum(oddness, foreign)
        reasons = np.column_stack([oddness, np.full(len(oddness), -np.log(min(step.contrast, 1)))])
        doubt = np.exp(weighed(DOUBT, ("oddness", "fading"), reasons).clip(0, 20))
        return self.voters.evidence(placed)._replace(doubt=doubt), novelty_of(oddness)

    def _strangeness(self, values: Matrix, rows: Matrix, placed: Matrix, winners: Array) -> Array:
        if self.head.codes is None:
            winners = self.sketch.classes[self.voters.index.nearest(placed, 1)[1][:, 0]]
        return novelty_of(weighed(ALONE, SIGNS, self._signs(self._roots(rows), winners)))

    def _signs(self, cells: Matrix, classes: Array) -> Array:
        return np.asarray(self._markers.signs(cells, classes) - self.usual[classes])

    def _derive(self, shared: Array) -> Self:
        """The ridge space is solved again on the shared genes. Any other estimates the absent ones."""
        sketch = self.sketch.for_genes(shared)
        projection = self.projection.for_features(shared)
        if self.chosen.space != "ridge":
            positions = self.positions if projection.steps else self.positions[:, shared]
            return replace(self, sketch=sketch, projection=projection, positions=positions)
        ridge = self._ridge_of(sketch)
        model = replace(self._with_ridge(sketch, ridge, shared, with_folds=True), sketch=sketch)
        return replace(model, projection=replace(projection, steps=(ridge,)))._validated()

    def _with_ridge(
        self, sketch: CellSketch, ridge: CellRidge, genes: Array, with_folds: bool = False
    ) -> Self:
        """With the voters where another ridge, on `genes` as `sketch` has them, would place them.

        The sketch gives each cell's smooth part. What its noise added to its old scores predicts
        part of what it adds to the new. A held-out cell also needs the rest, so that is drawn.
        """
        old, noise = self._ridge, self.sketch.noise
        scales, smooth, pulls = zip(
            _through(self.sketch, old), _through(sketch, ridge), strict=True
        )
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
        if with_folds and held is not None:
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

    def _ridge_of(self, sketch: CellSketch, likelihood: float = 0) -> CellRidge:
        targets, penalty = self.head.stratum_targets, self.chosen.penalty or 1
        return sketch.ridge(targets, penalty, self._ridge.is_unit, likelihood)

    def _roots(self, rows: Matrix) -> Matrix:
        return self._kind.roots(rows)

    @property
    def _kind(self) -> Expression:
        assert isinstance(self.projection.preparation, Expression)
        return self.projection.preparation

    @property
    def _ridge(self) -> CellRidge:
        (step,) = self.projection.steps
        assert isinstance(step, CellRidge | Adaptation)
        return step if isinstance(step, CellRidge) else step.ridge

    @cached_property
    def _centres(self) -> Array:
        """Each class's mean scores."""
        scores = self.positions * reciprocal(row_sums(self.positions))[:, None]
        return group_means(scores, self.head.answers)

    @cached_property
    def _markers(self) -> Markers:
        return Markers(self.sketch)


def _through(sketch: CellSketch, ridge: CellRidge) -> tuple[Array, Array, Array]:
    """Each cell's scale and its scores without noise; and each gene's pull on the scores."""
    scales, pulls = sketch.shrinkage(ridge.weights), ridge.axes.astype(np.float64)
    return scales, sketch.design @ (sketch.factors @ pulls) * scales[:, None] + ridge.offset, pulls


