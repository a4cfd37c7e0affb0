"""The reference's rows in a space, indexed and ready to be asked."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from nearfold.catalogue import Choices
from nearfold.errors import InputError, argument
from nearfold.kernels import class_closeness
from nearfold.labelling.heads import Evidence, Head
from nearfold.neighbors import Ballots as Cast
from nearfold.neighbors import (
    Candidates,
    Kriging,
    Rule,
    balancing_weights,
    cast_ballots,
    find_candidates,
    fit_kriging,
    lone_values,
    vote,
    vote_each,
)
from nearfold.prepare import measured_as, metric_parameters
from nearfold.runtime import Array, Matrix, dense, frozen
from nearfold.search import Index, build_index

# However few vote, two rows for each class, and some classes' centres, show how near each class is.
_FEWEST_LISTED, _MOST_LISTED, _CENTRES_LISTED = 12, 32, 10
_ROWS_FOR_A_UNIT, _NO_SAY = 200, 1e-30
# Classes are taken to vary within by at least this share of what the trend varies in all.
_POOLED = 0.02


class Ballots(NamedTuple):
    """Every vote that counts, by row and then nearest first."""

    rows: Array
    voters: Array
    distances: Array
    shares: Array

    def by_row(self) -> "Ballots":
        order = np.argsort(self.rows, kind="stable")
        return Ballots(*(column[order] for column in self))


class Voters:
    """`chosen` has every choice made. If that is kriging, a covariance not given is fitted."""

    def __init__(
        self, positions: Matrix, head: Head, chosen: Choices, kriging: Kriging | None = None
    ) -> None:
        self.positions, self.head, self.metric = positions, head, measured_as(chosen.metric)
        self._chosen, self._kriging = chosen, kriging
        is_weighted = chosen.balance and chosen.weights != "kriging"
        self.row_weights = balancing_weights(head.answers) if is_weighted else None
        if chosen.weights == "kriging" and head.option == "target":
            self.row_weights = np.where(lone_values(head.answers), _NO_SAY, 1)
        try:
            self._parameters = metric_parameters(self.metric, positions)
            algorithm = "approximate" if chosen.approximate else "auto"
            self.index = self.index_of(positions, algorithm, chosen.recall or 0.95)
        except ValueError as error:
            metric = argument("metric", chosen.metric)
            raise InputError(f"{metric} cannot be used here: {error}") from None

    @cached_property
    def rule(self) -> Rule:
        return self._ready(Rule(self._chosen.k or 1, self._chosen.weights))

    def index_of(self, points: Matrix, algorithm: str = "auto", recall: float = 1) -> Index:
        """Any points, under the voters' metric."""
        return build_index(points, self.metric, self._parameters, algorithm, recall=recall)

    def evidence(self, placed: Matrix) -> Evidence:
        question, codes, n_rows = self.head.question, self.head.codes, placed.shape[0]
        votes = np.empty((n_rows, question.n_columns))
        closeness = np.empty((n_rows, 0 if codes is None else question.n_columns))
        if isinstance(self.rule.weights, Kriging) and codes is not None:
            votes = vote(self.index, placed, question, self.rule)
            return Evidence(votes, votes, trend=self._trend(placed))
        listed, spreads = self.rule.k, np.ones((n_rows, 3)) if codes is None else None
        if codes is not None:
            enough = max(_FEWEST_LISTED, min(2 * question.n_columns, _MOST_LISTED))
            listed = min(max(listed, enough), len(codes))
            present, centres = self._centres
            spans, nearest = centres.nearest(placed, min(_CENTRES_LISTED, len(present)))
        for found in find_candidates(self.index, placed, listed):
            ballots = self._cast(found)
            votes[found.positions] = question.count(ballots)[found.lists]
            if spreads is not None:
                spreads[found.positions, :2] = self._spreads(ballots)[found.lists]
            elif codes is not None:
                near = class_closeness(
                    frozen(found.distances[:, :listed]),
                    frozen(codes[found.rows[:, :listed]]),
                    frozen(spans[found.owners]),
                    frozen(present[nearest[found.owners]]),
                    question.n_columns,
                )
                closeness[found.positions] = near[found.lists]
        if spreads is not None and isinstance(self.rule.weights, Kriging):
            spreads[:, 2] = self.rule.weights.sizes(dense(placed[:, -1:])[:, 0])
        return Evidence(votes, closeness, spreads=spreads)

    def outcomes(self, placed: Matrix, rules: Sequence[Rule]) -> Iterator[Array]:
        """The votes under each rule, from one search."""
        rules = list(map(self._ready, rules))
        return vote_each(self.index, placed, self.head.question, rules, self.row_weights)

    def decisions(self, placed: Matrix, rules: Sequence[Rule]) -> Array:
        """Rules by rows: what the vote decides under each."""
        return np.array([self.head.decide(votes) for votes in self.outcomes(placed, rules)])

    def ballots(self, placed: Matrix) -> Ballots:
        blocks = []
        for found in find_candidates(self.index, placed, self.rule.k):
            weights = self._cast(found).weights
            shares = (weights / weights.sum(axis=1)[:, None])[found.lists]
            cast = np.nonzero(shares)
            voters, distances = found.rows[found.lists], found.distances[found.lists]
            blocks.append((found.positions[cast[0]], voters[cast], distances[cast], shares[cast]))
        return Ballots(*map(np.concatenate, zip(*blocks, strict=True))).by_row()

    @cached_property
    def _centres(self) -> tuple[Array, Index]:
        """The classes that have rows, and an index of their means."""
        present, codes = np.unique(self.head.answers, return_inverse=True)
        averager = sparse.csr_matrix((balancing_weights(codes), (codes, np.arange(len(codes)))))
        return present, self.index_of(averager @ self.positions)

    def _ready(self, rule: Rule) -> Rule:
        """A fold has fewer rows than the whole reference, which k was checked against."""
        k = min(rule.k, len(self.head.answers))
        if rule.weights != "kriging":
            return Rule(k, rule.weights)
        return Rule(k, self._kriging or fit_kriging(self.index, self.head.question, k))

    def _cast(self, found: Candidates) -> Cast:
        ballots = cast_ballots(found, self.rule, self.row_weights)
        if self._floor is None:
            return ballots
        # Negative shares could take a price below any that is known. They are cut just enough.
        shares, above = ballots.weights, self.head.answers[found.rows] - self._floor
        gains, losses = (np.sum(side.clip(0) * above, axis=1) for side in (shares, -shares))
        kept = np.where(losses > gains, gains / np.where(losses > 0, losses, 1), 1)[:, None]
        return ballots._replace(weights=np.where(shares < 0, kept * shares, shares))

    def _trend(self, placed: Matrix) -> Array:
        """Each class's log-probability by the space's trend, which grades even a unanimous vote."""
        slopes, offsets = self._discriminants
        scores = np.einsum("rt,tc->rc", dense(placed[:, : len(slopes)]), slopes) + offsets
        return np.asarray(special.log_softmax(scores, axis=1))

    @cached_property
    def _discriminants(self) -> tuple[Array, Array]:
        kriging = self.rule.weights
        assert isinstance(kriging, Kriging)
        codes, n_classes = self.head.answers, self.head.question.n_columns
        width, sizes = kriging.n_trends, np.bincount(codes, None, n_classes)
        trends, means = dense(self.positions[:, :width]), np.zeros((n_classes, width))
        np.add.at(means, codes, trends / sizes[codes, None])
        within = trends - means[codes]
        scatter = within.T @ within + _POOLED * np.sum(trends**2) / max(1, width) * np.eye(width)
        slopes = len(codes) * np.linalg.pinv(scatter) @ means.T
        return slopes, np.log(sizes + 0.5) - np.sum(means.T * slopes, axis=0) / 2

    @cached_property
    def _floor(self) -> float | None:
        least, is_kriged = float(self.head.answers.min()), self._chosen.weights == "kriging"
        return least if is_kriged and self.head.codes is None and least >= 0 else None

    def _spreads(self, ballots: Cast) -> Array:
        """Two signs of a large error: voters that differ, and voters that are far away."""
        sizes, numbers = np.abs(ballots.weights), self.head.answers[ballots.voters.rows]
        sizes /= sizes.sum(axis=1, keepdims=True)
        means = np.sum(sizes * numbers, axis=1, keepdims=True)
        spreads = np.sum(sizes * np.abs(numbers - means), axis=1)
        gaps = np.sum(sizes * ballots.voters.distances, axis=1) / self._usual_gap
        return np.column_stack([spreads, gaps])

    @cached_property
    def _usual_gap(self) -> float:
        """Each fold's space has a unit of its own, in which its distances are measured."""
        listed = min(len(self.index), 1 + min(self.rule.k, _FEWEST_LISTED))
        return float(self.index.nearest(self.positions[:_ROWS_FOR_A_UNIT], listed)[0].mean()) or 1.0
