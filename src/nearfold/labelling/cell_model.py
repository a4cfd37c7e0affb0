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
from nearfold.labelling.examples import Examples, sample_rows
from nearfold.labelling.markers import Markers, strangeness_of, usual_matches
from nearfold.labelling.model import LabelModel, Provenance
from nearfold.labelling.offset import moved_in_space
from nearfold.labelling.selection import check_sizes, fixed_choices
from nearfold.labelling.spaces import fit_space
from nearfold.labelling.validation import Trial, novelty_limit, splits, trial_of, validate
from nearfold.linalg import reciprocal, row_sums, scale_columns, stored, unit_rows
from nearfold.methods import PCA
from nearfold.prepare import Completion, Expression, Projection, fit_preparation
from nearfold.runtime import DOUBLES, Array, Matrix, Quantity, progress, quietly, require
from nearfold.search import Index, build_index

# A named space's fold is fitted to this many stored values, or this many rows if that is more.
_ENTRIES_FITTED, _ROWS_FITTED = 10_000_000, 10_000
# An explanation looks among this many genes, those that part the two classes best.
_GENES_COMPARED = 100
# In adapting, a teacher has this share of the vote at least, and a cell's peers are its nearest
# hundredth of the query, within these bounds.
_SURE_VOTE, _CELLS_PER_PEER, _FEWEST_PEERS, _MOST_PEERS = 0.8, 100, 2, 30
_PEER_COMPONENTS = 20


class CellModel(LabelModel):
    sketch: CellSketch
    # For each class, the strength and pattern of its markers that held-out cells of it show.
    usual: Annotated[Array, Quantity(DOUBLES, "strata 2")]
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
            [np.empty((0, 2))],
            [strata[:0]],
        )
        folds = splits(fold_of_row, head, provenance.group is not None)
        with progress("Cross-validating", len(folds)) as advance, quietly():
            for fold, (voters, asked) in enumerate(folds):
                left_out = np.flatnonzero(fold_of_row == fold)
                own = Moments.of(cells, left_out, strata, len(sketch.sizes), sketch.scores)
                rest = CellSketch.of(moments.less(own), strata[voters], sketch.scores[voters])
                held, is_known = cells[asked], rest.sizes[strata[asked]] > 0
                matches.append(Markers(rest).matches(held, strata[asked])[is_known])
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
        usual = usual_matches(shown, classes_held, sketch.sizes)
        limit = novelty_limit([strangeness_of(shown / usual[classes_held])])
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

    def adapted(self, values: Matrix) -> Self:
        """Each type shifts in its own way between studies, so the query's surest cells teach the space."""
        if self.chosen.space != "ridge":
            return replace(self, projection=moved_in_space(self, values))
        cells, placed = self._roots(self._prepare(values)), self.transform(values)
        votes = self.voters.evidence(placed).votes
        teachers, winners = np.flatnonzero(_are_teachers(votes, placed)), votes.argmax(axis=1)
        sketch = self.sketch
        if len(teachers):
            sketch += CellSketch.fit(cells[teachers], winners[teachers], len(sketch.sizes))[0]
        model = self._with_ridge(self.sketch, self._ridge_of(sketch), np.arange(cells.shape[1]))
        peers = Peers.of(model._ridge, cells)
        return replace(model, projection=replace(model.projection, steps=(peers,)))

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

    def _strangeness(self, values: Matrix, rows: Matrix, placed: Matrix, winners: Array) -> Array:
        if self.head.codes is None:
            winners = self.sketch.classes[self.voters.index.nearest(placed, 1)[1][:, 0]]
        return strangeness_of(
            self._markers.matches(self._roots(rows), winners) / self.usual[winners]
        )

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

    def _ridge_of(self, sketch: CellSketch) -> CellRidge:
        return sketch.ridge(
            self.head.stratum_targets, self.chosen.penalty or 1, self._ridge.is_unit
        )

    def _roots(self, rows: Matrix) -> Matrix:
        return self._kind.roots(rows)

    @property
    def _kind(self) -> Expression:
        assert isinstance(self.projection.preparation, Expression)
        return self.projection.preparation

    @property
    def _ridge(self) -> CellRidge:
        (step,) = self.projection.steps
        assert isinstance(step, CellRidge | Peers)
        return step if isinstance(step, CellRidge) else step.ridge

    @cached_property
    def _markers(self) -> Markers:
        return Markers(self.sketch)


class Peers(NamedTuple):
    """The step that draws each cell halfway to the mean position of the query's cells most like it."""

    ridge: CellRidge
    pca: PCA
    index: Index  # type: ignore[assignment]
    positions: Array

    @classmethod
    def of(cls, ridge: CellRidge, cells: Matrix) -> Self:
        weighted = unit_rows(scale_columns(cells, ridge.weights)).tocsc().tocsr()
        pca = PCA(max(1, min(_PEER_COMPONENTS, min(cells.shape) - 1))).fit(weighted)
        return cls(ridge, pca, build_index(pca.transform(weighted)), ridge.transform(cells))

    def transform(self, cells: Matrix) -> Array:
        k = 1 + int(np.clip(len(self.positions) // _CELLS_PER_PEER, _FEWEST_PEERS, _MOST_PEERS))
        weighted = unit_rows(scale_columns(cells, self.ridge.weights))
        found = self.index.nearest(self.pca.transform(weighted), k)[1]
        drawn = self.ridge.transform(cells) + sum(self.positions[each] for each in found.T) / k
        return self.ridge.positions(drawn)


def _through(sketch: CellSketch, ridge: CellRidge) -> tuple[Array, Array, Array]:
    """Each cell's scale and its scores without noise; and each gene's pull on the scores."""
    scales, pulls = sketch.shrinkage(ridge.weights), ridge.axes.astype(np.float64)
    return scales, sketch.design @ (sketch.factors @ pulls) * scales[:, None] + ridge.offset, pulls


def _are_teachers(votes: Array, scores: Array) -> Array:
    """Whether each cell is sure, and in the better half of its class by its lead in the scores."""
    winners = votes.argmax(axis=1)
    leads = scores[np.arange(len(scores)), winners] - np.partition(scores, -2, axis=1)[:, -2]
    is_teacher: Array = votes.max(axis=1) > _SURE_VOTE
    for rows in (np.flatnonzero(winners == code) for code in np.unique(winners)):
        is_teacher[rows] &= leads[rows] >= np.median(leads[rows])
    return is_teacher
