"""The model of a table. Its sketch is the rows themselves, in the features that were used."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Annotated, Any, Self

import numpy as np
from scipy import sparse

from nearfold.catalogue import METHODS, Choices
from nearfold.labelling.contrasts import Contrasts
from nearfold.labelling.donors import Donors, may_need_donors
from nearfold.labelling.examples import Examples, sample_rows
from nearfold.labelling.heads import ClassHead
from nearfold.labelling.model import LabelModel, Provenance
from nearfold.labelling.novelty import gaps_within, isolation, overshoot, rows_to_search
from nearfold.labelling.offset import ROWS_TO_ADAPT, find_offset, moved_in_space
from nearfold.labelling.selection import best_of, check_sizes, choose, fixed_choices, rules_for
from nearfold.labelling.spaces import fit_space
from nearfold.labelling.validation import Trial, novelty_limit, splits, trial_of, validate
from nearfold.linalg import (
    blank_rows,
    column_spreads,
    group_means,
    row_peaks,
    squares,
    unit_for,
)
from nearfold.methods import PCA
from nearfold.prepare import (
    Completion,
    LinearMap,
    Measurements,
    Projection,
    Steps,
    fingerprints,
    fit_preparation,
)
from nearfold.runtime import (
    DOUBLES,
    INTEGERS,
    ROWS_WITH_GAPS,
    Array,
    Matrix,
    Quantity,
    block_rows,
    dense,
    progress,
    quietly,
    require,
    slices,
)
from nearfold.search import Index, build_index

_ROWS_SAMPLED, _ROWS_WITHOUT_A_CLASS = 10_000, 3_000
# This many held-out rows put the share that is called novel within half a point of its aim.
_ROWS_FOR_A_LIMIT = 1_500


class TableModel(LabelModel):
    values: Annotated[Matrix, Quantity(ROWS_WITH_GAPS, "rows features")]
    # If the space is linear: each fold's, so that the folds can be run again on fewer features.
    fold_maps: tuple[LinearMap, ...] = ()
    # A sample of distinct voters, with each one's gap from the others in the space and, if there is
    # one, in the features: a space drops what does not part the known classes, which may be new.
    landmarks: Annotated[Array | None, Quantity(INTEGERS, "landmarks", below="rows")] = None
    gaps: Annotated[Array | None, Quantity(DOUBLES, "views landmarks")] = None
    # What an adapted model takes from each of a query's values.
    shift: Annotated[Array | None, Quantity(DOUBLES, "features")] = None

    @classmethod
    def fit(
        cls,
        examples: Examples,
        projection: Projection,
        provenance: Provenance,
        given: Choices,
        chosen: Choices | None = None,
    ) -> Self:
        """`projection` has learned nothing yet. `chosen` spares the comparison of candidates."""

        @cache
        def preparing(name: str) -> Projection:
            return fit_preparation(projection, examples.values, name == "standardize")

        def prepared(some: Examples, name: str) -> Examples:
            return replace(some, values=preparing(name).prepare(some.values))

        width, features = len(projection.preparation.sources), projection.features
        # Only the size of the prepared rows matters, so they need take no memory.
        shaped = np.broadcast_to(0.0, (len(examples), width))
        check_sizes(given, replace(examples.rows, values=shaped), features.source)
        is_on_one_scale = features.is_embedding and given.prepare == "auto"
        asked = replace(given, prepare="none") if is_on_one_scale else given
        with quietly():
            is_open = bool(examples.head.option)
            chosen = chosen or (
                choose(examples, prepared, asked) if is_open else fixed_choices(examples, asked)
            )
        rows, head = prepared(examples, chosen.prepare), examples.head
        if isinstance(head, ClassHead):
            head = replace(head, keeps_mix=bool(chosen.balance))
        steps = fit_space(rows, chosen)
        completion = Completion.fit(rows.values) if steps else None
        projection = replace(preparing(chosen.prepare), steps=steps, completion=completion)
        positions, fold_of_row = projection.place(rows.values), examples.deal()
        parts = provenance, given, chosen, projection, positions, head, fold_of_row
        model = cls(*parts, held_out=None, novelty_limit=1.0, values=examples.values)
        folds, spaces = splits(fold_of_row, head, provenance.group is not None), []
        with progress("Cross-validating", len(folds)) as advance, quietly():
            for voters, _ in folds:
                spaces.append(fit_space(rows.take(voters), chosen))
                advance(1)
        maps = tuple(step for each in spaces for step in each if isinstance(step, LinearMap))
        if len(maps) == len(spaces) and all(len(each) == 1 for each in spaces):
            model = replace(model, fold_maps=maps)
        return model._judged(rows.values, spaces) if head.option else model

    def check(self) -> None:
        super().check()
        kind, n_views = self.projection.preparation, 1 + bool(self.projection.steps)
        require(isinstance(kind, Measurements), "its rows are of another kind than its preparation")
        require(sparse.issparse(self.values) == kind.is_sparse, "its rows have another layout")
        require(self.projection.completion or not self.projection.steps, "'completion' is missing")
        for at in np.flatnonzero(self._levels):
            codes = np.nan_to_num(self.values[:, at])
            is_valid = np.isin(codes, np.arange(self._levels[at])).all()
            require(is_valid, f"feature {at} has values that stand for none of its categories")
        if self.head.option:
            has_gaps = self.landmarks is not None and self.gaps is not None
            require(has_gaps and len(self.gaps) == n_views, "'gaps' are missing")  # type: ignore[arg-type]
        widths = {len(each.centre) for each in self.fold_maps} - {len(kind.sources)}
        require(
            not widths and len(self.fold_maps) in (0, len(self.splits())), "its folds are amiss"
        )

    def is_blank(self, values: Matrix) -> Array:
        return blank_rows(values)

    def is_far(self, values: Matrix) -> Array:
        return np.asarray(self._overshoot(values) > 0.5)

    @cached_property
    def column_weights(self) -> Array:
        """Each prepared column's share of the variance that the space sees."""
        weights = column_spreads(self.projection.prepare(self.values[:_ROWS_SAMPLED]))
        if self.projection.steps and isinstance(first := self.projection.steps[0], LinearMap):
            weights = np.hypot.reduce(first.axes * weights[:, None], axis=1, initial=0)
        weights = (weights / (weights.max() or 1)) ** 2
        return np.asarray(weights / (weights.sum() or 1))

    def adapted(self, values: Matrix) -> Self:
        """Moved by the one offset that best lays the query over the reference."""
        kind = self.projection.preparation
        assert isinstance(kind, Measurements)
        if kind.is_sparse:
            return replace(self, projection=moved_in_space(self, values))
        columns = np.flatnonzero(self._levels[kind.sources] == 0)
        known, query = (
            self._prepare(rows)[:, columns] for rows in (self.values[:ROWS_TO_ADAPT], values)
        )
        if not len(columns) or (offset := find_offset(known, self.head.answers, query)) is None:
            return self
        shift = np.zeros(len(self._levels))
        shift[kind.sources[columns]] = offset * kind.units[columns]
        return replace(self, shift=shift)

    def telling_features(self, values: Matrix, winners: Array, rivals: Array) -> Array:
        is_gap = None if sparse.issparse(values) else np.isnan(values)
        return self._contrasts.in_words(self._prepare(values), is_gap, winners, rivals)

    def class_moments(self) -> tuple[Array, Array]:
        sample = sample_rows(self.head, max(_ROWS_SAMPLED, self.head.question.n_columns))
        rows, codes = self.projection.prepare(self.values[sample]), self.head.answers[sample]
        rows = rows / unit_for(column_spreads(rows).max() or 1)
        return group_means(rows, codes), group_means(squares(rows), codes)

    def principal_view(self, rows: Array, values: Matrix) -> tuple[Array, Array, float]:
        known, query = self.projection.prepare(self.values[rows]), self._prepare(values)
        if not (spreads := column_spreads(known)).any():
            return dense(known[:, :2]), dense(query[:, :2]), 1.0
        unit = unit_for(spreads.max())
        pca = PCA(min(2, *known.shape)).fit(known / unit)
        share = float(pca.explained_variance_ratio_.sum())
        return pca.transform(known / unit), pca.transform(query / unit), share

    def without_class(self, code: int, most: int) -> tuple[Self, Matrix]:
        """On a sample of the rest. A space that learns from classes is fitted without this one."""
        is_kept = self.head.answers != code
        kept = sample_rows(self.head, _ROWS_WITHOUT_A_CLASS, np.flatnonzero(is_kept))
        values, head, projection = self.values[kept], self.head.take(kept), self.projection
        rows, space = projection.prepare(values), self.chosen.space
        if space == "ridge" or (space in METHODS and METHODS[space].needs_classes):
            with quietly():
                steps = fit_space(Examples(rows, head, kept), self.chosen)
            projection = replace(projection, steps=steps)
        positions = projection.place(rows)
        model = replace(self, values=values, head=head, projection=projection, positions=positions)
        return model._with_gaps(), self.values[np.flatnonzero(~is_kept)[:most]]

    def _strangeness(self, values: Matrix, rows: Matrix, placed: Matrix, winners: Array) -> Array:
        assert self.gaps is not None
        views = zip(self._indexes, self.gaps, (placed, rows), strict=False)
        ratios = [isolation(index, gaps, points) for index, gaps, points in views]
        wildest = row_peaks(self._overshoot(values if self.shift is None else values - self.shift))
        return np.asarray(np.maximum(np.sqrt(ratios[0] * ratios[-1]), wildest))

    def _derive(self, shared: Array) -> Self:
        """Absent features are estimated from the others, for the voters as for the query.

        The frozen folds then choose the vote again, and say whether the space still beats none.
        """
        projection, values = self.projection.for_features(shared), self.values[:, shared]
        is_known = np.isin(self.projection.preparation.sources, shared)
        rows = projection.prepare(values)
        completion = self.projection.completion
        maps: Any = tuple(
            completion.before((m,), is_known)[0] for m in self.fold_maps if completion
        )
        model = replace(
            self,
            values=values,
            projection=projection,
            fold_maps=maps,
            positions=projection.place(rows),
        )
        if not self.head.option:
            return model
        candidates = [model]
        is_open = self.given.space == "auto" and not (self.given.dims or self.given.penalty)
        if is_open and projection.steps:
            plain = replace(self.chosen, space="none", dims=None, penalty=None)
            projection = replace(projection, steps=())
            candidates += [
                replace(model, chosen=plain, projection=projection, fold_maps=(), positions=rows)
            ]
        if self.splits():
            trials = [(each.chosen, each._trials()) for each in candidates]
            winner, chosen = best_of(
                trials, self.head, rules_for(self.given, len(self.fold_of_row))
            )
            model = replace(candidates[winner], chosen=chosen)
        return model._judged(rows, model._fold_spaces())

    def _fold_spaces(self) -> list[Steps]:
        return [(each,) for each in self.fold_maps] or [self.projection.steps] * len(self.splits())

    def _trials(self) -> Iterator[Trial]:
        rows = self.projection.prepare(self.values)
        for at, (voters, asked) in enumerate(self.splits()):
            if self.fold_maps:
                yield trial_of(rows, self.fold_maps[at : at + 1], voters, asked)
            else:
                # Such a space learns nothing from the answers.
                yield Trial(voters, asked, self.positions[voters], self.positions[asked])

    def _judged(self, rows: Matrix, spaces: list[Steps]) -> Self:
        """With its confidence and its novelty calibrated, in the folds that have these spaces."""
        strangeness: list[Array] = []

        def trials() -> Iterator[Trial]:
            for steps, (voters, asked) in zip(spaces, self.splits(), strict=True):
                trial = trial_of(rows, steps, voters, asked)
                # Groups differ in how strange they are, so there every fold has its say.
                if self.provenance.group or sum(map(len, strangeness)) < _ROWS_FOR_A_LIMIT:
                    strangeness.append(self._strangeness_in(trial, steps, rows[asked]))
                yield trial

        head, held_out = validate(trials(), self.head, self.chosen)
        limit = novelty_limit(strangeness)
        return replace(self._with_gaps(), head=head, held_out=held_out, novelty_limit=limit)

    def _strangeness_in(self, trial: Trial, steps: Steps, rows: Matrix) -> Array:
        """That of a fold's held-out `rows`, if it has their class."""
        voters, asked, known, placed = trial
        parts: dict[str, Any] = {"values": self.values[voters], "head": self.head.take(voters)}
        projection = replace(self.projection, steps=steps)
        fold = replace(self, projection=projection, positions=known, **parts)._with_gaps()
        ratios = fold._strangeness(self.values[asked], rows, placed, asked)
        return np.asarray(ratios[self.head.could_answer(asked, voters)])

    def _with_gaps(self) -> Self:
        sample = sample_rows(self.head, rows_to_search(self.projection.prepare(self.values[:100])))
        # Repeats would make the usual gap 0.
        firsts = np.unique(fingerprints(self.positions[sample]), return_index=True)[1]
        model = replace(self, landmarks=sample[np.sort(firsts)])
        indexes = model._indexes
        model = replace(model, gaps=np.array([gaps_within(index) for index in indexes]))
        vars(model)["_indexes"] = indexes
        return model

    def _prepare(self, values: Matrix) -> Matrix:
        return self.projection.prepare(values if self.shift is None else values - self.shift)

    def _blocks(self, values: Matrix) -> Iterator[tuple[Array, Matrix, int]]:
        """A row that lacks something which matters is filled in from each of its donors."""
        if not may_need_donors(values):
            yield from super()._blocks(values)
            return
        donors, size = self._donors, self._block_size(values)
        is_lacking = donors.are_needed(values)
        whole, lacking = np.flatnonzero(~is_lacking), np.flatnonzero(is_lacking)
        for block in slices(len(whole), size):
            yield whole[block], values[whole[block]], 1
        size = min(size, block_rows(8 * values.shape[1]))
        for block in slices(len(lacking), max(1, size // donors.copies)):
            yield lacking[block], donors.fill(values[lacking[block]]), donors.copies

    def _block_size(self, values: Matrix) -> int:
        size, width = super()._block_size(values), len(self.projection.preparation.sources)
        return size if sparse.issparse(values) else min(size, block_rows(8 * width))

    @property
    def _levels(self) -> Array:
        assert isinstance(self.projection.preparation, Measurements)
        return self.projection.preparation.levels

    @cached_property
    def _indexes(self) -> list[Index]:
        indexes = [self.voters.index_of(self.positions[self.landmarks])]
        if self.projection.steps:
            indexes.append(build_index(self.projection.prepare(self.values[self.landmarks])))
        return indexes

    @cached_property
    def _overshoot(self) -> Callable[[Matrix], Matrix]:
        return overshoot(self.values, self._levels == 0)

    @cached_property
    def _donors(self) -> Donors:
        sources = self.projection.preparation.sources
        weights = np.bincount(sources, self.column_weights, len(self._levels))
        return Donors.of(self.values, weights, self._levels > 0, self.shift)

    @cached_property
    def _contrasts(self) -> Contrasts:
        return Contrasts(self.projection, self.voters, self.values)
