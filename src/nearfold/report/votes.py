"""The query's rows that the label page draws, each with its answer and the reasons for it."""

import re
from typing import Any, NamedTuple

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from scipy import sparse

from nearfold.reference.attribution import Attribution
from nearfold.reference.explanation import votes_cast
from nearfold.reference.intervals import Estimates
from nearfold.reference.library import Meeting
from nearfold.reference.model import Model
from nearfold.reference.verdicts import Verdicts
from nearfold.report.page import compact, short
from nearfold.report.thinning import thin
from nearfold.runtime import Array, Matrix

_MOST_ROWS, _MOST_VOTERS, _TIES_LISTED, _CLASSES_LISTED = 5_000, 50, 10, 6
# What is left of 15 MB after Plotly and the reference; and what a row, a vote and a voter take of
# it, beside their names.
_BYTES, _ROW_BYTES, _VOTE_BYTES, _VOTER_BYTES = 8_000_000, 500, 24, 60
# Ties can give a row very many voters, so only a block's are held at once.
_BLOCK = 250


class Votes(NamedTuple):
    """The first few voters of each row, nearest first, end to end: row i's start at `starts[i]`."""

    starts: Array
    voters: Array
    distances: Array
    shares: Array
    # How many voters each row had in all.
    counts: Array

    def by_row(self, each: list[Any]) -> list[list[Any]]:
        return [each[start:end] for start, end in zip(self.starts, self.starts[1:], strict=False)]

    def mean(self, values: Array) -> Array:
        """For each row, the mean of its voters' `values`, weighted by their shares."""
        totals = np.repeat(np.add.reduceat(self.shares, self.starts[:-1]), np.diff(self.starts))
        shape = len(self.counts), len(values)
        weights = sparse.csr_matrix((self.shares / totals, self.voters, self.starts), shape)
        return np.asarray(weights @ values)


def rows_to_draw(meeting: Meeting, answers: Verdicts | Estimates) -> Array:
    """All that fit in the page, or else the least sure, and a sample with every kind of answer."""
    query, reference = meeting.query.table.ids, meeting.reference.table.ids
    listed, voter = _most_listed(answers.model), _VOTER_BYTES + _name_bytes(reference)
    row = _ROW_BYTES + _name_bytes(query) + listed * _VOTE_BYTES
    # Either each row brings voters of its own, or the whole reference is there.
    room = max(_BYTES / (row + listed * voter), (_BYTES - len(reference) * voter) / row)
    most = min(_MOST_ROWS, int(room))
    if isinstance(answers, Estimates):
        return thin(np.zeros(len(query)), most)
    orders = np.argsort(answers.confidence), np.argsort(-answers.novelty)
    needed = np.concatenate([order[: most // 25] for order in orders])
    return thin(2 * answers.best + answers.is_novel, most, needed)


def gather_votes(model: Model, values: Matrix) -> Votes:
    most, blocks = _most_listed(model), []
    for start in range(0, values.shape[0], _BLOCK):
        rows, *each = votes_cast(model, values[start : start + _BLOCK])
        is_listed = np.arange(len(rows)) - np.searchsorted(rows, rows) < most
        blocks.append([*(part[is_listed] for part in each), np.bincount(rows)])
    voters, distances, shares, counts = map(np.concatenate, zip(*blocks, strict=True))
    return Votes(np.r_[0, np.cumsum(np.minimum(counts, most))], voters, distances, shares, counts)


def class_fields(
    meeting: Meeting, verdicts: Verdicts, rows: Array, places: Array
) -> dict[str, Any]:
    """What the scripts know of each of `rows`. `places` gives each class's place in the legend."""
    values, model, best = meeting.query.values[rows], verdicts.model, verdicts.best[rows]
    confidence, novelty = verdicts.confidence[rows], verdicts.novelty[rows]
    gravity = verdicts.is_ambiguous[rows] + 2 * verdicts.is_novel[rows]
    runners_up, features = [None] * len(rows), [""] * len(rows)
    if verdicts.runners_up is not None:
        rivals, names = verdicts.runners_up[rows], [short(x, 40) for x in meeting.feature_names]
        runners_up = places[rivals].tolist()
        features = [*Attribution(model, meeting.fitted.examples, names)(values, best, rivals)]
    votes = model.vote(values)
    leaders = np.argsort(-votes, axis=1, kind="stable")[:, :_CLASSES_LISTED]
    return {
        "values": places[best].tolist(),
        "runner_up": runners_up,
        "confidence": compact(confidence),
        "novelty": compact(novelty),
        "status": np.array(["ok", "ambiguous", "novel"])[gravity].tolist(),
        "features": [re.split(r"(?<=\)); ", words) if words else [] for words in features],
        "votes": [
            [(int(places[code]), round(float(shares[code]), 4)) for code in codes if shares[code]]
            for shares, codes in zip(votes, leaders, strict=True)
        ],
        "least_sure": np.lexsort((-novelty, confidence, gravity == 0)).tolist(),
    }


def number_fields(estimates: Estimates, rows: Array, votes: Votes) -> dict[str, Any]:
    """The same for numbers, where the least sure rows are those whose voters differ most."""
    answers = estimates.model.answers - estimates.model.answers.mean()
    spread = np.sqrt(np.maximum(votes.mean(answers**2) - votes.mean(answers) ** 2, 0))
    predictions = estimates.predictions[rows]
    return {
        "values": compact(predictions),
        "lower": compact(predictions - estimates.reach),
        "upper": compact(predictions + estimates.reach),
        "spread": compact(spread),
        "least_sure": np.argsort(-spread, kind="stable").tolist(),
    }


def _most_listed(model: Model) -> int:
    return min(_MOST_VOTERS, model.recipe.rule.k + _TIES_LISTED)


def _name_bytes(ids: Array) -> float:
    names = [short(name) for name in ids[:: 1 + len(ids) // 1_000]]
    return len(htmlsafe_json_dumps(names)) / len(names)
