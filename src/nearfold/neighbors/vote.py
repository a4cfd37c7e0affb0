"""The vote of each query's nearest rows, on a class or on a number.

    probabilities = vote(index, queries, Classes(codes), Rule(15, "distance"))
    balanced = vote(index, queries, Classes(codes), Rule(15), row_weights=balancing_weights(codes))
    for means in vote_each(index, None, Targets(y), [Rule(k) for k in range(1, 31)]): ...

Throughout, `queries=None` stands for the index's own rows, each leaving itself out.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from nearfold.kernels import class_probabilities, share_places, weigh_places, weighted_means
from nearfold.neighbors.candidates import Candidates, find_candidates
from nearfold.neighbors.kriging import Kriging
from nearfold.runtime import Array, Matrix
from nearfold.search import Index

Weights = str | Kriging | Callable[[Array], Array] | None


class Rule(NamedTuple):
    """`k` places, weighted "uniform" (or None), by "distance", by a `Kriging`, or by a function."""

    k: int
    weights: Weights = "uniform"


class Ballots(NamedTuple):
    """The first `counts[i]` rows of list i in `voters` vote, and later rows have weight 0.

    `weights[i]` is in proportion to their shares of the vote.
    """

    voters: Candidates
    weights: Array
    counts: Array


class Question(Protocol):
    """What is voted on. The outcome has `n_columns` numbers for each query."""

    n_columns: int

    def count(self, ballots: Ballots) -> Array: ...

    def own(self, rows: Array) -> Array:
        """The outcomes that would be right for these rows."""


class Classes:
    """Asks for class probabilities, whose argmax is the winner even where the vote is tied.

    `codes` numbers each row's class from 0. Pass `n_classes` if the last classes may have no
    rows. With a column of codes for each output, the outputs' probabilities come side by side.
    """

    def __init__(self, codes: Array, n_classes: int = 0) -> None:
        self.codes = np.array(codes.reshape(len(codes), -1).T, dtype=np.intp, order="C")
        self.sizes = [np.bincount(output, minlength=n_classes) for output in self.codes]
        self.n_columns = sum(map(len, self.sizes))

    def count(self, ballots: Ballots) -> Array:
        voters, weights, counts = ballots
        outputs = []
        for codes, sizes in zip(self.codes, self.sizes, strict=True):
            own = codes[voters.owners] if voters.left_out else np.full(len(counts), -1)
            outputs.append(
                class_probabilities(
                    voters.distances, voters.rows, weights, counts, codes, sizes, own
                )
            )
        return outputs[0] if len(outputs) == 1 else np.hstack(outputs)

    def own(self, rows: Array) -> Array:
        outputs = zip(self.codes, self.sizes, strict=True)
        return np.hstack([codes[rows, None] == np.arange(len(sizes)) for codes, sizes in outputs])


class Targets:
    """Asks for the mean of each column of `values`. One-dimensional values make one column."""

    def __init__(self, values: Array) -> None:
        self.values = np.array(values.reshape(len(values), -1), dtype=np.float64, order="C")
        self.n_columns = int(self.values.shape[1])

    def count(self, ballots: Ballots) -> Array:
        return weighted_means(ballots.voters.rows, ballots.weights, ballots.counts, self.values)

    def own(self, rows: Array) -> Array:
        return np.asarray(self.values[rows])


def vote(
    index: Index,
    queries: Matrix,
    question: Question,
    rule: Rule,
    row_weights: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """The outcome for each query, of shape (n_queries, question.n_columns).

    `row_weights`, a positive number for each row of the index, multiplies that row's votes.
    """
    outcome = _blank_outcome(index, queries, question)
    for voters in find_candidates(index, queries, rule.k, n_jobs):
        ballots = cast_ballots(voters, rule, row_weights)
        outcome[voters.positions] = question.count(ballots)[voters.lists]
    return outcome


def vote_each(
    index: Index,
    queries: Matrix,
    question: Question,
    rules: Sequence[Rule],
    row_weights: Array | None = None,
    n_jobs: int | None = None,
) -> Iterator[Array]:
    """Yield what `vote` gives under each rule in turn, from a single search."""

    def count(voters: Candidates, rule: Rule) -> Array:
        return question.count(cast_ballots(voters, rule, row_weights))

    # Hold whichever is smaller for a block: its lists, or its outcomes under all the rules.
    waiting, counted = [], []
    for voters in find_candidates(index, queries, max(rule.k for rule in rules), n_jobs):
        if 2 * voters.rows.shape[1] <= len(rules) * question.n_columns:
            waiting.append(voters)
        else:
            outcomes = [count(voters, rule) for rule in rules]
            counted.append((voters.positions, voters.lists, outcomes))
    for number, rule in enumerate(rules):
        outcome = _blank_outcome(index, queries, question)
        for voters in waiting:
            outcome[voters.positions] = count(voters, rule)[voters.lists]
        for positions, lists, outcomes in counted:
            outcome[positions] = outcomes[number][lists]
        yield outcome


def cast_ballots(voters: Candidates, rule: Rule, row_weights: Array | None = None) -> Ballots:
    """Who votes, and with what weight, in a block from `find_candidates`."""
    if isinstance(rule.weights, Kriging):
        return Ballots(voters, *rule.weights.weigh(voters, rule.k, row_weights))
    if callable(rule.weights):
        worth = _worth_of_places(rule.weights, voters.batch[:, : rule.k])
        weights, counts = share_places(voters.distances, worth[voters.owners - voters.batch_start])
    else:
        weights, counts = weigh_places(voters.distances, rule.k, rule.weights == "distance")
    if row_weights is not None:
        weights *= row_weights[voters.rows]
    return Ballots(voters, weights, counts)


def fit_kriging(index: Index, question: Question, k: int, start: Kriging | None = None) -> Kriging:
    """The covariance under which `k` of the index's rows best answer for another."""

    def loss(kriging: Kriging, k: int, voters: Candidates) -> float:
        outcomes = question.count(cast_ballots(voters, Rule(k, kriging)))
        return float(np.sum((outcomes - question.own(voters.owners)) ** 2))

    return (start or Kriging()).fitted(index, k, loss)


def balancing_weights(codes: Array) -> Array:
    """Row weights that give every class the same total."""
    return np.asarray(1 / np.bincount(codes)[codes])


def _blank_outcome(index: Index, queries: Matrix, question: Question) -> Array:
    return np.empty((len(index) if queries is None else queries.shape[0], question.n_columns))


def _worth_of_places(function: Callable[[Array], Array], distances: Array) -> Array:
    worth = np.array(np.broadcast_to(function(distances.copy()), distances.shape), np.float64)
    if np.isnan(worth).any():
        raise ValueError("The function passed as 'weights' returned NaN. It must return numbers.")
    # Functions such as 1 / d**2 are infinite at distance 0: those rows take the whole vote.
    infinite = np.isinf(worth)
    outvoted = infinite.any(axis=1)
    worth[outvoted] = infinite[outvoted]
    if not worth.any(axis=1).all():
        raise ValueError(
            "All neighbors of some sample is getting zero weights. Please modify 'weights' to "
            "avoid this case if you are using a user-defined function."
        )
    return worth
