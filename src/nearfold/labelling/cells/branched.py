"""The model of thousands of cell types: a cell is sent to a branch, and voted on within it.

The trunk and each branch are models of their own, of some dozens of classes. A branch learns the
genes that part its close relatives, and a cell meets only the voters of its likely branches.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Annotated, Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist

from nearfold.catalogue import Choices, Trust
from nearfold.labelling.cells.branch import Branch
from nearfold.labelling.cells.branching import branches_of
from nearfold.labelling.cells.model import CellModel, preparation_for
from nearfold.labelling.cells.novelty import SUSPECT, ceiling_of, log_odds_of, novelty_of
from nearfold.labelling.examples import Examples, sample_evenly
from nearfold.labelling.heads import Answers, ClassHead, joined, statuses
from nearfold.labelling.levels import LevelHead
from nearfold.labelling.model import NOVELTY_OF_BLANK, LabelModel, Provenance
from nearfold.labelling.validation import HeldOut
from nearfold.labelling.voters import Ballots
from nearfold.linalg import unit_rows
from nearfold.methods import PCA
from nearfold.prepare import Projection
from nearfold.runtime import (
    FLOATS,
    Array,
    Matrix,
    Quantity,
    map_blocks,
    progress,
    require,
    slices,
)

# Up to here, one model tells all the classes apart.
MOST_UNBRANCHED = 256
# So many cells vote in the trunk, and at least so many of each class.
_TRUNK_CELLS, _FEWEST_OF_A_CLASS = 20_000, 3
# A cell is asked about in each branch that is this likely beside its likeliest, up to so many.
_LIKELY, _MOST_ASKED = 0.1, 4
_ROWS_AT_ONCE, _AXES = 20_000, 16


class BranchedModel(LabelModel):
    """A position is that of a cell's branch in the `layout`, and then its own in the branch."""

    trunk: CellModel
    branches: tuple[Branch, ...]
    layout: Annotated[Array, Quantity(FLOATS, "branches directions")]

    sized_apart = ("trunk",)

    @classmethod
    def fit(
        cls,
        examples: Examples,
        projection: Projection,
        provenance: Provenance,
        given: Choices,
        chosen: Choices,
    ) -> Self:
        kind, answers = preparation_for(examples, projection, chosen), examples.head.answers
        projection = replace(projection, preparation=kind)
        branch_of_row = branches_of(examples, kind)[answers]

        def part(rows: Array, labels: Array) -> tuple[Examples, Projection, Provenance]:
            classes, codes = np.unique(labels[rows], return_inverse=True)
            # The cells of one group can still be held out from each other.
            group = provenance.group if np.ptp(examples.units[rows]) else None
            units = examples.units[rows] if group == provenance.group else rows
            some = Examples(examples.values[rows], ClassHead(codes, classes), units, True)
            return some, projection, Provenance(rows, rows, {}, None, group, None, 0, 0, 0)

        few = sample_evenly(answers, max(_FEWEST_OF_A_CLASS, _TRUNK_CELLS // (answers.max() + 1)))
        trunk = CellModel.fit(*part(few, branch_of_row), chosen, chosen)
        sums = (
            trunk.totals(trunk.roots(examples.values[block]), branch_of_row[block])[0]
            for block in slices(len(answers), _ROWS_AT_ONCE)
        )
        trunk = trunk.with_totals(
            lambda rows: trunk.roots(examples.values[few[rows]]), iter([reduce(np.add, sums)])
        )
        branches = []
        with progress("Learning each branch", len(answers)) as advance:
            for rows in (np.flatnonzero(branch_of_row == at) for at in range(len(trunk.centres))):
                branches.append(Branch.fit(*part(rows, answers), chosen))
                advance(len(rows))
        known = provenance, given, chosen, projection, answers, examples.head, examples.deal()
        model = cls(*known, None, trunk.novelty_limit, trunk, tuple(branches), _layout(trunk))
        return replace(model._placed(), held_out=model._held_out(examples.values))

    def check(self) -> None:
        self._check_votes()
        count, head = self.projection.features.count, self.head
        are_parts = all(isinstance(each, Branch) for each in self.branches)
        require(are_parts and isinstance(head, ClassHead), "its branches are amiss")
        models = [self.trunk, *(each.model for each in self.branches)]
        require(all(model.adapts for model in models), "its branches are amiss")
        for name, size in (("classes", head.question.n_columns), ("voters", len(head.answers))):
            held = np.concatenate([getattr(each, name) for each in self.branches])
            require(np.array_equal(np.sort(held), np.arange(size)), f"its branches lose {name}")
        are_known = all(0 <= x.genes.min() <= x.genes.max() < count for x in self.branches)
        require(are_known and self.trunk.projection.features.count == count, "its genes are amiss")
        sizes = {len(self.branches), len(self.layout), len(self.trunk.sketch.sizes)}
        require(len(sizes) == 1 and self.positions.shape[1] == self._width, "its space is amiss")

    @property
    def coarsest(self) -> CellModel:
        return self.trunk

    def roots(self, values: Matrix) -> Matrix:
        return self.trunk.roots(values)

    def is_blank(self, values: Matrix) -> Array:
        return self.trunk.is_blank(values)

    @property
    def adapts(self) -> bool:
        return True

    def adapted(self, values: Matrix) -> Self:
        return replace(self, trunk=self.trunk.adapted(values))

    def answer(self, values: Matrix, trust: Trust, with_probabilities: bool = False) -> Answers:
        blocks = slices(values.shape[0], _ROWS_AT_ONCE)
        parts = [values[block] for block in blocks] if blocks[1:] else [values]
        whole: Answers = joined([self._answer(each, trust, with_probabilities) for each in parts])
        return whole

    def transform(self, values: Matrix) -> Array:
        cells, placed = self.roots(values), np.zeros((values.shape[0], self._width), np.float32)
        for at, rows in self._routes(self.answer(values, Trust()).best):
            self._put(placed, rows, at, self.branches[at].transform(cells, rows))
        return placed

    def ballots(self, values: Matrix) -> Ballots:
        cells, parts = self.roots(values), []
        for at, rows in self._routes(self.answer(values, Trust()).best):
            branch = self.branches[at]
            cast = branch.model.voters.ballots(branch.transform(cells, rows))
            parts.append(cast._replace(rows=rows[cast.rows], voters=branch.voters[cast.voters]))
        return joined(parts).by_row()  # type: ignore[no-any-return]

    def telling_features(self, values: Matrix, winners: Array, rivals: Array) -> Array:
        words, homes = np.empty(len(winners), object), self._branch_of
        is_near = homes[winners] == homes[rivals]
        if len(rows := np.flatnonzero(~is_near)):
            pairs = homes[winners[rows]], homes[rivals[rows]]
            words[rows] = self.trunk.telling_features(values[rows], *pairs)
        for at, rows in self._routes(winners):
            branch, rows = self.branches[at], rows[is_near[rows]]
            named = replace(
                branch.model.projection, features=self.projection.features.take(branch.genes)
            )
            pairs = tuple(np.searchsorted(branch.classes, x[rows]) for x in (winners, rivals))
            words[rows] = replace(branch.model, projection=named).telling_features(
                branch.own(values, rows), *pairs
            )
        return words

    def class_moments(self) -> tuple[Array, Array]:
        return self.trunk.class_moments()

    def moments_of(self, classes: Array) -> list[Array]:
        """A class is like its branch, but for the genes that the branch kept."""
        moments = [each[self._branch_of[classes]] for each in self.class_moments()]
        for at, rows in self._routes(classes):
            branch = self.branches[at]
            own = branch.model.moments_of(np.searchsorted(branch.classes, classes[rows]))
            for whole, its in zip(moments, () if branch.is_blind else own, strict=False):
                whole[np.ix_(rows, branch.genes)] = its
        return moments

    def principal_view(self, rows: Array, values: Matrix) -> tuple[Array, Array, float]:
        pca = PCA(2).fit(known := self.positions[rows])
        share = float(pca.explained_variance_ratio_.sum())
        return pca.transform(known), pca.transform(self.transform(values)), share

    def losses_by_k(self) -> dict[int, float]:
        return {}

    def totals(self, cells: Matrix, classes: Array) -> list[Array]:
        sums = self.trunk.totals(cells, homes := self._branch_of[classes])
        for at, branch in enumerate(self.branches):
            rows = np.flatnonzero(homes == at)
            codes = np.searchsorted(branch.classes, classes[rows])
            sums += branch.model.totals(branch.own(cells, rows), codes)
        return sums

    def with_totals(self, cells_of: Callable[[Array], Matrix], totals: Iterator[Array]) -> Self:
        def summed(branch: Branch) -> Branch:
            cells = branch.own(cells_of(branch.voters), np.arange(len(branch.voters)))
            return replace(branch, model=branch.model.with_totals(cells.__getitem__, totals))

        few = self.trunk.provenance.origins
        trunk = self.trunk.with_totals(lambda rows: cells_of(few[rows]), totals)
        return replace(self, trunk=trunk, branches=tuple(map(summed, self.branches)))._placed()

    def _derive(self, shared: Array) -> Self:
        def derived(at: slice) -> Branch:
            return self.branches[int(at.start)].for_features(shared)

        branches = tuple(map_blocks(derived, len(self.branches), 1))
        parts: dict[str, Any] = {"trunk": self.trunk.for_features(shared), "branches": branches}
        return replace(self, projection=self.projection.for_features(shared), **parts)._placed()

    def _answer(self, values: Matrix, trust: Trust, with_probabilities: bool) -> Answers:
        """A class's chance is its branch's, times its own there. Unasked branches are even."""
        (evidence, novelty), cells = self.trunk._assess(values), self.roots(values)
        top = self.trunk.head.chances(evidence._replace(ceiling=None))
        is_asked, heard = self._worth_asking(top), []
        for at in np.flatnonzero(is_asked.any(axis=0)).tolist():
            branch, rows = self.branches[at], np.flatnonzero(is_asked[:, at])
            heard.append((rows, branch.classes, top[rows, at, None] * branch.chances(cells, rows)))
        (best, runner_up), (peaks, _) = _best_two(heard, len(top))
        # A class's own markers look strange to the trunk, so its branch may vouch for a cell.
        foreign = self.trunk.foreignness
        doubted = np.flatnonzero((novelty > novelty_of(np.array(2 * SUSPECT))) & (foreign <= 0))
        for at, rows in self._routes(best[doubted]):
            own = self.branches[at].novelty(cells, rows := doubted[rows], best[rows])
            novelty[rows] = np.minimum(novelty[rows], own)
        novelty[self.is_blank(values)] = NOVELTY_OF_BLANK
        # What is over a suspect cell's ceiling is spread over all the classes.
        suspect = 0 if evidence.ceiling is None else SUSPECT
        ceilings = ceiling_of(np.maximum(log_odds_of(novelty), foreign), suspect)
        even = 1 / len(self._branch_of)
        kept = np.minimum(1, (ceilings - even) / np.maximum(peaks - even, 1e-9))
        heard = [(rows, x, each * kept[rows, None]) for rows, x, each in heard]
        confidence = kept * peaks + (1 - kept) * even
        answers = Answers(
            best, novelty, statuses(novelty, confidence, trust), confidence, runner_up
        )
        each_unasked = kept[:, None] * top * ~is_asked / self._sizes + (1 - kept[:, None]) * even
        if with_probabilities:
            answers = answers._replace(probabilities=(whole := each_unasked[:, self._branch_of]))
            for rows, classes, chances in heard:
                whole[np.ix_(rows, classes)] += chances
        if not isinstance(self.head, LevelHead):
            return answers
        sums = []
        for nodes, counts in zip(self.head.nodes, self._leaves_by_node, strict=False):
            sums.append(np.einsum("rb,rb->r", each_unasked, counts[nodes[best]].toarray()))
            for rows, classes, chances in heard:
                sums[-1][rows] += np.sum(
                    chances, 1, where=nodes[best[rows], None] == nodes[classes]
                )
        return self.head.with_levels(answers, sums, trust)

    def _worth_asking(self, top: Array) -> Array:
        """Rows by branches, from their chances. An unasked branch has no class that could win."""
        ranked = np.argsort(-top, axis=1, kind="stable")[:, :_MOST_ASKED]
        chances, sizes = np.take_along_axis(top, ranked, axis=1), self._sizes[ranked]
        is_likely = chances >= np.minimum(_LIKELY, sizes / sizes[:, :1]) * chances[:, :1]
        # A branch of one class has no runner-up.
        is_likely[:, 1] |= sizes[:, 0] == 1
        is_asked = np.zeros(top.shape, bool)
        np.put_along_axis(is_asked, ranked, is_likely, axis=1)
        return is_asked

    def _routes(self, classes: Array) -> Iterator[tuple[int, Array]]:
        """Each branch that has some of these classes, and which."""
        homes = self._branch_of[classes]
        return ((at, np.flatnonzero(homes == at)) for at in np.unique(homes))

    def _placed(self) -> Self:
        positions = np.zeros((len(self.head.answers), self._width), np.float32)
        for at, branch in enumerate(self.branches):
            self._put(positions, branch.voters, at, branch.model.positions)
        return replace(self, positions=positions)

    def _put(self, positions: Array, rows: Array, at: int, own: Array) -> None:
        start = self.layout.shape[1]
        positions[rows, :start], positions[rows, start : start + own.shape[1]] = (
            self.layout[at],
            own,
        )

    def _held_out(self, values: Matrix) -> HeldOut | None:
        """For the rows that both the trunk and their own branch held out."""
        if (top := self.trunk.held_out) is None or top.confidence is None:
            return None
        decided, confidence = np.full((2, len(self.head.answers)), np.nan)
        for branch in self.branches:
            if (own := branch.model.held_out) is not None:
                rows = branch.voters[own.rows]
                decided[rows], confidence[rows] = (
                    branch.classes[own.decided.astype(int)],
                    own.confidence,
                )
        rows = self.trunk.provenance.origins[top.rows]
        if not (is_held := ~np.isnan(decided[rows])).any():
            return None
        rows, homes = rows[is_held], top.decided[is_held].astype(int)
        is_astray = homes != self._branch_of[self.head.answers[rows]]
        for at in np.unique(homes[is_astray]):
            branch, lost = self.branches[at], rows[is_astray & (homes == at)]
            chances = branch.chances(self.roots(values[lost]), np.arange(len(lost)))
            decided[lost], confidence[lost] = (
                branch.classes[chances.argmax(axis=1)],
                chances.max(axis=1),
            )
        loss = float(self.head.losses(decided[rows], rows).mean())
        sureness = (confidence[rows] * top.confidence[is_held]).astype(np.float32)
        counts = (
            int(np.sum(~is_held)) * bool(self.provenance.group),
            top.n_folds,
            len(self.head.answers),
        )
        return HeldOut(rows, decided[rows], sureness, loss, *counts)

    @cached_property
    def _sizes(self) -> Array:
        return np.array([len(branch.classes) for branch in self.branches])

    @cached_property
    def _width(self) -> int:
        return int(self.layout.shape[1] + self._sizes.max())

    @cached_property
    def _branch_of(self) -> Array:
        order = np.argsort(np.concatenate([branch.classes for branch in self.branches]))
        return np.repeat(np.arange(len(self.branches)), self._sizes)[order]

    @cached_property
    def _leaves_by_node(self) -> list[Matrix]:
        """For each coarser level, nodes by branches: how many classes are in both."""
        assert isinstance(self.head, LevelHead)
        ones = np.ones(len(self._branch_of))
        return [
            sparse.csr_matrix((ones, (nodes, self._branch_of))) for nodes in self.head.nodes[:-1]
        ]


def _best_two(heard: list[tuple[Array, Array, Array]], n_rows: int) -> tuple[Array, Array]:
    """From some rows' chances of some classes: 2 by rows of classes, and their chances."""
    best, peaks = np.zeros((n_rows, 2), np.intp), np.full((n_rows, 2), -1.0)
    for rows, classes, chances in heard:
        offered = np.hstack([peaks[rows], chances])
        names = np.hstack([best[rows], np.broadcast_to(classes, chances.shape)])
        for place in range(2):
            found = np.arange(len(rows)), offered.argmax(axis=1)
            best[rows, place], peaks[rows, place], offered[found] = names[found], offered[found], -2
    return best.T, peaks.T


def _layout(trunk: CellModel) -> Array:
    """Branches by leading axes. The nearest two are further apart than any cells of one branch."""
    profiles = unit_rows(trunk.sketch.means * trunk.sketch.gene_weights)
    profiles -= profiles.mean(axis=0)
    variances, turns = np.linalg.eigh(profiles @ profiles.T)
    layout = (turns * np.sqrt(variances.clip(0)))[:, ::-1][:, :_AXES]
    gaps = pdist(layout)
    return np.asarray(2 * layout / (max(gaps.min(), gaps.max() / 100) or 1), np.float32)
