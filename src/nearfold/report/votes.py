"""The query's rows that the label page draws, each with its answer and the reasons for it."""

import json
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from nearfold.labelling import LabelModel, NumberHead
from nearfold.prepare import Excerpt
from nearfold.report.page import compact, short
from nearfold.report.thinning import thin
from nearfold.runtime import Array, Matrix, slices

_MOST_ROWS, _MOST_VOTERS, _TIES_LISTED, _CLASSES_LISTED = 5_000, 50, 10, 6
# What is left of 15 MB after Plotly and the reference; and what a row, a vote and a voter take of
# it, beside their names.
_BYTES, _ROW_BYTES, _VOTE_BYTES, _VOTER_BYTES = 8_000_000, 500, 24, 60
# Ties can give a row every voter, so a block has this many pairs of the two, or this many rows.
_PAIRS, _FEWEST_IN_BLOCK = 20_000_000, 250


class Votes(NamedTuple):
    """The first few voters of each row, nearest first, end to end: row i's start at `starts[i]`."""

    starts: Array
    voters: Array
    distances: Array
    shares: Array
    # How many voters each row had in all; and, rows by classes, the shares of them all.
    counts: Array
    by_class: Matrix

    @classmethod
    def of(cls, model: LabelModel, values: Matrix) -> Self:
        head, most, blocks, by_class = model.head, _most_listed(model), [], []
        parts = slices(values.shape[0], max(_FEWEST_IN_BLOCK, _PAIRS // len(head.answers)))
        for part in parts:
            rows, voters, distances, shares = model.ballots(values[part] if parts[1:] else values)
            counts, is_listed = np.bincount(rows), _ranks(rows) < most
            blocks.append([voters[is_listed], distances[is_listed], shares[is_listed], counts])
            codes = np.zeros_like(voters) if head.codes is None else head.codes[voters]
            shape = len(counts), head.question.n_columns
            by_class.append(sparse.csr_matrix((shares, (rows, codes)), shape))
        voters, distances, shares, counts = map(np.concatenate, zip(*blocks, strict=True))
        starts = np.r_[0, np.cumsum(np.minimum(counts, most))]
        return cls(starts, voters, distances, shares, counts, sparse.vstack(by_class))

    def mean(self, values: Array) -> Array:
        """For each row, the mean of its voters' `values`, weighted by their shares' sizes."""
        sizes = np.abs(self.shares)
        totals = np.repeat(np.add.reduceat(sizes, self.starts[:-1]), np.diff(self.starts))
        shape = len(self.counts), len(values)
        weights = sparse.csr_matrix((sizes / totals, self.voters, self.starts), shape)
        return np.asarray(weights @ values)

    def fields(self, shown: Array) -> dict[str, Any]:
        """For the scripts, which name voters by their positions in `shown`."""
        places = np.empty(shown.max() + 1, np.intp)
        places[shown] = np.arange(len(shown))
        return {
            "voters": _by_row(places[self.voters].tolist(), self.starts),
            "distances": _by_row(compact(self.distances, 3), self.starts),
            "shares": _by_row(compact(self.shares, 3), self.starts),
            "n_voters": self.counts.tolist(),
        }


def rows_to_draw(model: LabelModel, excerpt: Excerpt) -> Excerpt:
    """All that fit in the page, or else the least sure, and a sample with every kind of answer."""
    reference, listed = model.provenance.ids, _most_listed(model)
    voter = _VOTER_BYTES + _name_bytes(reference)
    row = _ROW_BYTES + _name_bytes(excerpt.ids) + listed * _VOTE_BYTES
    # Either each row brings voters of its own, or the whole reference is there.
    room = max(_BYTES / (row + listed * voter), (_BYTES - len(reference) * voter) / row)
    if len(excerpt.ids) <= (most := min(_MOST_ROWS, int(room))):
        return excerpt
    return excerpt.take(thin(excerpt.facts["kind"], most, excerpt.extremes(most)))


def class_fields(model: LabelModel, drawn: Excerpt, votes: Votes, places: Array) -> dict[str, Any]:
    """What the scripts know of each row. `places` gives each class's place in the legend."""
    facts, n_rows = drawn.facts, len(drawn.ids)
    runners_up = [None] * n_rows
    features: list[tuple[str, ...]] = [()] * n_rows
    if (rivals := facts.get("runner_up")) is not None:
        runners_up = places[rivals].tolist()
        features = model.telling_features(drawn.values, facts["best"], rivals).tolist()
    cut = {words: short(words, 48) for words in set(chain.from_iterable(features))}
    # Kriging can leave a class a little below 0.
    cast = votes.by_class.maximum(0)
    cast = cast.multiply(1 / cast.sum(axis=1)).tocoo()
    order = np.lexsort((-cast.data, cast.row))
    order = order[_ranks(cast.row[order]) < _CLASSES_LISTED]
    leaders = zip(places[cast.col[order]].tolist(), compact(cast.data[order], 3), strict=True)
    keys = -facts["novelty"], facts["confidence"], facts["status"] == 0
    return {
        "values": places[facts["best"]].tolist(),
        "runner_up": runners_up,
        "confidence": compact(facts["confidence"]),
        "features": [[cut[words] for words in row] for row in features],
        "votes": _by_row(list(leaders), np.searchsorted(cast.row[order], np.arange(n_rows + 1))),
        "least_sure": np.lexsort(keys).tolist(),
    }


def number_fields(head: NumberHead, drawn: Excerpt, votes: Votes) -> dict[str, Any]:
    """The same for numbers. The least sure rows are novel, or their voters differ most."""
    answers, facts = head.answers - head.answers.mean(), drawn.facts
    spread = np.sqrt(np.maximum(votes.mean(answers**2) - votes.mean(answers) ** 2, 0))
    return {
        "values": compact(facts["best"]),
        "lower": compact(facts["lower"]),
        "upper": compact(facts["upper"]),
        "spread": compact(spread),
        "least_sure": np.lexsort((-spread, -facts["novelty"] * facts["status"])).tolist(),
    }


def _by_row(each: list[Any], starts: Array) -> list[list[Any]]:
    return [each[start:end] for start, end in pairwise(starts.tolist())]


def _ranks(rows: Array) -> Array:
    """The place of each of some ascending numbers among its equals."""
    counts = np.bincount(rows)
    return np.asarray(np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows])


def _most_listed(model: LabelModel) -> int:
    return min(_MOST_VOTERS, model.voters.rule.k + _TIES_LISTED)


def _name_bytes(ids: Array) -> float:
    names = [short(name) for name in ids[:: 1 + len(ids) // 1_000]]
    text = json.dumps(names, ensure_ascii=False)
    # In a script, each sign of markup is written as an escape.
    return (len(text.encode(errors="replace")) + 5 * sum(map(text.count, "<>&'"))) / len(names)
