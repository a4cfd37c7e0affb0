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
from nearfold.labelling.heads import ClassHead, Head
from nearfold.labelling.importance import MOST_SHUFFLED, decisive, losses_when_shuffled
from nearfold.labelling.model import LabelModel, Provenance
from nearfold.labelling.novelty import gaps_within, isolation, overshoot, rows_to_search
from nearfold.labelling.offset import ROWS_TO_ADAPT, find_offset, moved_in_space
from nearfold.labelling.selection import best_of, check_sizes, choose, fixed_choices, rules_for
from nearfold.labelling.spaces import fit_space
from nearfold.labelling.validation import (
    Trial,
    kriging_of,
    novelty_limit,
    splits,
    trial_of,
    validate,
)
from nearfold.labelling.voters import Voters
from nearfold.linalg import (
    blank_rows,
    column_spreads,
    group_means,
    reciprocal,
    row_peaks,
    scale_columns,
    shares_of,
    squares,
    unit_for,
)
from nearfold.methods import PCA, KrigingMetric
from nearfold.neighbors import Kriging, fit_kriging
from nearfold.prepare import (
    GOWER,
    Chain,
    Completion,
    Filling,
    LinearMap,
    Measurements,
    Projection,
    Step,
    Steps,
    fingerprints,
    fit_preparation,
    place,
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
    map_blocks,
    quietly,
    require,
    slices,
)
from nearfold.search import Index, build_index

_ROWS_SAMPLED, _ROWS_WITHOUT_A_CLASS = 10_000, 3_000
# This many held-out rows put the share that is called novel within half a point of its aim.
_ROWS_FOR_A_LIMIT = 1_500
# A step outside the range of a feature that decides a number counts this many times over.
_BEYOND_A_TREND = 50


class TableModel(LabelModel):
    values: Annotated[Matrix, Quantity(ROWS_WITH_GAPS, "rows features")]
    # If the space learns from answers: each fold's, to run the folds again on fewer features.
    fold_maps: Steps = ()
    kriging: Kriging | None = None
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
            return fit_preparation(projection, examples.values, name)

        def prepared(some: Examples, name: str) -> Examples:
            kind = preparing(name).preparation
            assert isinstance(kind, Measurements)
            return replace(some, values=kind.transform(some.values), groups=kind.groups)

        width, features = len(projection.preparation.sources), projection.features
        # Only the size of the prepared rows matters, so they need take no memory.
        shaped = np.broadcast_to(0.0, (len(examples), width))
        check_sizes(given, replace(examples.rows, values=shaped), features.source)
        is_on_one_scale = (
            features.is_embedding and given.prepare == "auto" and given.metric != GOWER
        )
        asked = replace(given, prepare="none") if is_on_one_scale else given
        with quietly():
            is_open, is_grouped = bool(examples.head.option), provenance.group is not None
            chosen = chosen or (
                choose(examples, prepared, asked, is_grouped)
                if is_open
                else fixed_choices(examples, asked)
            )
        rows, head = prepared(examples, chosen.prepare), _balanced(examples.head, chosen)
        fold_of_row = examples.deal()
        steps, *spaces = _fit_spaces(rows, splits(fold_of_row, head, is_grouped), chosen)
        completion = Completion.fit(rows.values) if steps else None
        projection = replace(preparing(chosen.prepare), steps=steps, completion=completion)
        parts = provenance, given, chosen, projection, projection.place(rows.values), head
        model = cls(*parts, fold_of_row, held_out=None, novelty_limit=1.0, values=examples.values)
        if all(len(each) == 1 and _is_kept(each[0]) for each in spaces):
            model = replace(model, fold_maps=tuple(each[0] for each in spaces))
        return model._with_kriging()._judged(rows.values, spaces) if head.option else model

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
        widths = {_inputs_of(each) for each in self.fold_maps} - {len(kind.sources)}
        require(
            not widths and len(self.fold_maps) in (0, len(self.splits())), "its folds are amiss"
        )
        is_kriged = self.chosen.weights == "kriging" and bool(self.head.option)
        require((self.kriging is not None) == is_kriged, "its covariance is amiss")

    @cached_property
    def voters(self) -> Voters:
        return Voters(self.positions, self.head, self.chosen, self.kriging)

    def is_blank(self, values: Matrix) -> Array:
        return blank_rows(values)

    def is_far(self, values: Matrix) -> Array:
        return np.asarray(self._overshoot(values) > 0.5)

    @cached_property
    def column_weights(self) -> Array:
        """Each prepared column's share of the variance that the space sees."""
        first, last = (self.projection.steps[at] if self.projection.steps else 0 for at in (0, -1))
        if isinstance(last, KrigingMetric) and not isinstance(first, LinearMap):
            known = ~first.is_absent if isinstance(first, Filling) else slice(None)
            return shares_of(last.feature_importances_[known])
        weights = column_spreads(self.projection.prepare(self.values[:_ROWS_SAMPLED]))
        if isinstance(first, LinearMap):
            terms = first.axes * weights[:, None]
            if isinstance(last, KrigingMetric):
                terms *= np.sqrt(last.feature_importances_) * reciprocal(np.hypot.reduce(terms))
            weights = np.hypot.reduce(terms, axis=1, initial=0)
        return shares_of((weights / (weights.max() or 1)) ** 2)

    def adapted(self, values: Matrix) -> Self:
        """Moved by the one offset that best lays the query over the reference."""
        if (kind := self._kind).is_sparse:
            return replace(self, projection=moved_in_space(self, values))
        columns = np.flatnonzero(kind.is_measured)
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

    def importance(self) -> Array:
        """How much worse a fold's held-out rows are answered with each feature shuffled."""
        if not self.held_out or self._kind.is_sparse or self.values.shape[1] > MOST_SHUFFLED:
            return super().importance()
        (voters, asked), steps = self.splits()[0], self._fold_spaces()[0]
        asked, voters = asked[:_ROWS_SAMPLED], sample_rows(self.head, _ROWS_SAMPLED, voters)
        rows = self.projection.prepare(self.values[np.r_[voters, asked]])
        known, held = place(steps, rows[: len(voters)]), rows[len(voters) :]
        chosen, kriging = replace(self.chosen, balance=False), kriging_of(steps) or self.kriging
        fold = Voters(known, self.head.take(voters), chosen, kriging)
        losses = losses_when_shuffled(fold, steps, held, self.head.take(asked), self._kind.sources)
        return np.pad(losses, (0, len(self._levels) - len(losses)))

    @cached_property
    def deciding_features(self) -> Array:
        """Those that give the answer by themselves, as a leak would."""
        return decisive(self.values, self.head)

    def class_moments(self) -> tuple[Array, Array]:
        sample = sample_rows(self.head, max(_ROWS_SAMPLED, self.head.question.n_columns))
        rows, codes = (
            self.projection.prepare(self.values[sample]),
            np.unique(self.head.strata[sample], return_inverse=True)[1],
        )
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
                examples = Examples(rows, head, kept, groups=self._kind.groups)
                steps = fit_space(examples, self.chosen)
            projection = replace(projection, steps=steps)
        positions = projection.place(rows)
        model = replace(self, values=values, head=head, projection=projection, positions=positions)
        model = replace(
            model, kriging=self.kriging and (kriging_of(projection.steps) or self.kriging)
        )
        return model._with_gaps(), self.values[np.flatnonzero(~is_kept)[:most]]

    def _strangeness(self, values: Matrix, rows: Matrix, placed: Matrix, winners: Array) -> Array:
        assert self.gaps is not None
        views = zip(self._indexes, self.gaps, (placed, rows), strict=False)
        ratios = [isolation(index, gaps, points) for index, gaps, points in views]
        beyond = self._overshoot(values if self.shift is None else values - self.shift)
        if self.chosen.space == "kriging" and self.head.codes is None:
            # This space levels off where the reference ends, so distances in it hide the step.
            beyond = scale_columns(beyond, np.maximum(1, _BEYOND_A_TREND * self._feature_weights))
        return np.asarray(np.maximum(np.sqrt(ratios[0] * ratios[-1]), row_peaks(beyond)))

    def _derive(self, shared: Array) -> Self:
        """Absent features are estimated from the others, for the voters as for the query.

        The frozen folds then choose the vote again, and say whether the space still beats none.
        """
        projection, values = self.projection.for_features(shared), self.values[:, shared]
        is_known = np.isin(self.projection.preparation.sources, shared)
        rows = projection.prepare(values)
        completion = self.projection.completion
        maps = tuple(Chain(completion.before((m,), is_known)) for m in self.fold_maps if completion)
        model = replace(
            self,
            values=values,
            projection=projection,
            fold_maps=maps,
            positions=projection.place(rows),
        )
        if not self.head.option:
            return model
        # Estimates are noisier than what they stand for, so the covariance is fitted again.
        candidates = [model := model._with_kriging()]
        is_open = self.given.space == "auto" and not (self.given.dims or self.given.penalty)
        if is_open and projection.steps:
            plain = replace(self.given, space="none", prepare=self.chosen.prepare)
            plain = replace(plain, balance=self.chosen.balance)
            parts: dict[str, Any] = {"projection": replace(projection, steps=()), "positions": rows}
            bare = replace(model, chosen=plain, fold_maps=(), kriging=None, **parts)
            candidates.append(bare)
        if self.splits():
            trials = [(each.chosen, each._trials()) for each in candidates]
            winner, chosen = best_of(
                trials, self.head, rules_for(self.given, len(self.fold_of_row))
            )
            model = replace(candidates[winner], chosen=chosen, head=_balanced(self.head, chosen))
            model = model if model.kriging else model._with_kriging()
        return model._judged(rows, model._fold_spaces())

    def _fold_spaces(self) -> list[Steps]:
        return [(each,) for each in self.fold_maps] or [self.projection.steps] * len(self.splits())

    def _trials(self) -> Iterator[Trial]:
        rows = self.projection.prepare(self.values)
        for at, (voters, asked) in enumerate(self.splits()):
            if self.fold_maps:
                yield self._trial(rows, self.fold_maps[at : at + 1], voters, asked)
            else:
                # Such a space learns nothing from the answers.
                known, placed = self.positions[voters], self.positions[asked]
                yield Trial(voters, asked, known, placed, self.kriging)

    def _trial(self, rows: Matrix, steps: Steps, voters: Array, asked: Array) -> Trial:
        trial = trial_of(rows, steps, voters, asked)
        return trial._replace(kriging=trial.kriging or self.kriging)

    def _with_kriging(self) -> Self:
        """With the covariance that its space learned, or else with one fitted in that space."""
        if self.chosen.weights != "kriging":
            return self
        kriging = kriging_of(self.projection.steps)
        if kriging is None or self.kriging is not None:
            k = self.chosen.k or 1
            kriging = fit_kriging(self.voters.index, self.head.question, k, kriging)
        return replace(self, kriging=kriging)

    def _judged(self, rows: Matrix, spaces: list[Steps]) -> Self:
        """With its confidence and its novelty calibrated, in the folds that have these spaces."""
        strangeness: list[Array] = []

        def trials() -> Iterator[Trial]:
            for steps, (voters, asked) in zip(spaces, self.splits(), strict=True):
                trial = self._trial(rows, steps, voters, asked)
                # Groups differ in how strange they are, so there every fold has its say.
                if self.provenance.group or sum(map(len, strangeness)) < _ROWS_FOR_A_LIMIT:
                    strangeness.append(self._strangeness_in(trial, steps, rows[asked]))
                yield trial

        head, held_out = validate(trials(), self.head, self.chosen)
        limit = novelty_limit(strangeness)
        return replace(self._with_gaps(), head=head, held_out=held_out, novelty_limit=limit)

    def _strangeness_in(self, trial: Trial, steps: Steps, rows: Matrix) -> Array:
        """That of a fold's held-out `rows`, if it has their class."""
        voters, asked, known, placed, _ = trial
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
    def _kind(self) -> Measurements:
        assert isinstance(self.projection.preparation, Measurements)
        return self.projection.preparation

    @property
    def _levels(self) -> Array:
        return self._kind.levels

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
    def _feature_weights(self) -> Array:
        return np.bincount(self._kind.sources, self.column_weights, len(self._levels))

    @cached_property
    def _donors(self) -> Donors:
        return Donors.of(self.values, self._feature_weights, self._kind, self.shift)

    @cached_property
    def _contrasts(self) -> Contrasts:
        return Contrasts(self.projection, self.voters, self.values)


def _fit_spaces(rows: Examples, folds: list[tuple[Array, Array]], chosen: Choices) -> list[Steps]:
    """The space of all the rows, and then each fold's."""

    def of_fold(at: slice) -> Steps:
        with quietly():
            return fit_space(rows.take(folds[at.start][0]), chosen)

    if chosen.space != "kriging":
        return [fit_space(rows, chosen), *map_blocks(of_fold, len(folds), 1, 1, "Cross-validating")]

    # This method uses one thread, so its fits run side by side.
    def of_any(at: slice) -> Steps:
        return fit_space(rows.take(folds[at.start - 1][0]) if at.start else rows, chosen)

    return map_blocks(of_any, 1 + len(folds), 1, title="Learning the metric")


def _balanced(head: Head, chosen: Choices) -> Head:
    """Kriging weights cannot be divided by a class's size, so there the probabilities are."""
    if not isinstance(head, ClassHead):
        return head
    is_on, is_kriged = bool(chosen.balance), chosen.weights == "kriging"
    return replace(head, keeps_mix=is_on and not is_kriged, evens_odds=is_on and is_kriged)


def _is_kept(step: Step) -> bool:
    return isinstance(step, LinearMap | KrigingMetric)


def _inputs_of(step: Any) -> int | None:
    return (
        len(step.centre) if isinstance(step, LinearMap) else getattr(step, "n_features_in_", None)
    )
