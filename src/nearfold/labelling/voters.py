"""The reference's rows in a space, indexed and ready to be asked."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearfold.catalogue import Choices
from nearfold.errors import InputError, argument
from nearfold.kernels import class_closeness
from nearfold.labelling.heads import Evidence, Head
from nearfold.neighbors import Rule, balancing_weights, cast_ballots, find_candidates, vote_each
from nearfold.prepare import metric_parameters
from nearfold.runtime import Array, Matrix, frozen
from nearfold.search import Index, build_index

# However few vote, two rows for each class, and some classes' centres, show how near each class is.
_FEWEST_LISTED, _MOST_LISTED, _CENTRES_LISTED = 12, 32, 10


class Ballots(NamedTuple):
    """Every vote that counts, by row and then nearest first."""

    rows: Array
    voters: Array
    distances: Array
    shares: Array


class Voters:
    """`chosen` has every choice made."""

    def __init__(self, positions: Matrix, head: Head, chosen: Choices) -> None:
        self.positions, self.head, self.metric = positions, head, chosen.metric
        self.rule = self._within_reach(Rule(chosen.k or 1, chosen.weights))
        self.row_weights = balancing_weights(head.answers) if chosen.balance else None
        try:
            self._parameters = metric_parameters(chosen.metric, positions)
            algorithm = "approximate" if chosen.approximate else "auto"
            self.index = self.index_of(positions, algorithm, chosen.recall or 0.95)
        except ValueError as error:
            metric = argument("metric", chosen.metric)
            raise InputError(f"{metric} cannot be used here: {error}") from None

    def index_of(self, points: Matrix, algorithm: str = "auto", recall: float = 1) -> Index:
        """Any points, under the voters' metric."""
        return build_index(points, self.metric, self._parameters, algorithm, recall=recall)

    def evidence(self, placed: Matrix) -> Evidence:
        question, codes, n_rows = self.head.question, self.head.codes, placed.shape[0]
        votes = np.empty((n_rows, question.n_columns))
        closeness = np.empty((n_rows, 0 if codes is None else question.n_columns))
        listed = self.rule.k
        if codes is not None:
            enough = max(_FEWEST_LISTED, min(2 * question.n_columns, _MOST_LISTED))
            listed = min(max(listed, enough), len(codes))
            present, centres = self._centres
            spans, nearest = centres.nearest(placed, min(_CENTRES_LISTED, len(present)))
        for found in find_candidates(self.index, placed, listed):
            ballots = cast_ballots(found, self.rule, self.row_weights)
            votes[found.positions] = question.count(ballots)[found.lists]
            if codes is not None:
                near = class_closeness(
                    frozen(found.distances[:, :listed]),
                    frozen(codes[found.rows[:, :listed]]),
                    frozen(spans[found.owners]),
                    frozen(present[nearest[found.owners]]),
                    question.n_columns,
                )
                closeness[found.positions] = near[found.lists]
        return Evidence(votes, closeness)

    def decisions(self, placed: Matrix, rules: Sequence[Rule]) -> Array:
        """Rules by rows: what the vote decides under each, from one search."""
        rules = list(map(self._within_reach, rules))
        outcomes = vote_each(self.index, placed, self.head.question, rules, self.row_weights)
        return np.array([self.head.decide(votes) for votes in outcomes])

    def ballots(self, placed: Matrix) -> Ballots:
        blocks = []
        for found in find_candidates(self.index, placed, self.rule.k):
            weights = cast_ballots(found, self.rule, self.row_weights).weights
            shares = (weights / weights.sum(axis=1)[:, None])[found.lists]
            cast = np.nonzero(shares)
            voters, distances = found.rows[found.lists], found.distances[found.lists]
            blocks.append((found.positions[cast[0]], voters[cast], distances[cast], shares[cast]))
        columns = [np.concatenate(column) for column in zip(*blocks, strict=True)]
        order = np.argsort(columns[0], kind="stable")
        return Ballots(*(column[order] for column in columns))

    @cached_property
    def _centres(self) -> tuple[Array, Index]:
        """The classes that have rows, and an index of their means."""
        present, codes = np.unique(self.head.answers, return_inverse=True)
        averager = sparse.csr_matrix((balancing_weights(codes), (codes, np.arange(len(codes)))))
        return present, self.index_of(averager @ self.positions)

    def _within_reach(self, rule: Rule) -> Rule:
        """A fold has fewer rows than the whole reference, which k was checked against."""
        return rule._replace(k=min(rule.k, len(self.head.answers)))
