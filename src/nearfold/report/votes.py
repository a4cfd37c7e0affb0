"""The query's rows on the label page, each with its answer and the reasons for it."""

import json
from collections.abc import Iterable
from itertools import chain, pairwise
from typing import Any

import numpy as np

from nearfold.labelling import LabelModel, NumberHead, Part
from nearfold.prepare import Excerpt
from nearfold.report.page import compact
from nearfold.runtime import Array
from nearfold.views import Votes, most_listed, ranks, short, thin

_MOST_ROWS, _CLASSES_LISTED = 5_000, 6
# What is left of 15 MB after Plotly and the reference, and the part of it for the rows drawn
# where there are others to list.
_BYTES, _BYTES_IF_THINNED = 8_000_000, 6_200_000
# What a row, a vote and a voter take of it, beside their names.
_ROW_BYTES, _VOTE_BYTES, _VOTER_BYTES = 500, 24, 60
_ROWS_AT_ONCE = 2_000


def rows_to_draw(model: LabelModel, excerpt: Excerpt) -> Excerpt:
    """All that fit in the page, or else the least sure, and a sample with every kind of answer."""
    reference, listed = model.provenance.ids, most_listed(model)
    voter = _VOTER_BYTES + _name_bytes(reference)
    row = _ROW_BYTES + _name_bytes(excerpt.ids) + listed * _VOTE_BYTES

    def room(size: int) -> int:
        # Either each row brings voters of its own, or the whole reference is there.
        count = max(size / (row + listed * voter), (size - len(reference) * voter) / row)
        return min(_MOST_ROWS, int(count))

    if len(excerpt.ids) <= room(_BYTES):
        return excerpt
    most = room(_BYTES_IF_THINNED)
    return excerpt.take(thin(excerpt.facts["kind"], most, excerpt.extremes(most)))


def undrawn_fields(
    parts: Iterable[Part], drawn: Array, places: Array | None, room: int
) -> dict[str, list[Any]]:
    """The answers of the rows not at the positions `drawn`: the first, up to `room` bytes."""
    fields: dict[str, list[Any]] = {"ids": []}
    start = 0
    for part in parts:
        rows = np.flatnonzero(~np.isin(start + np.arange(len(part.ids)), drawn))
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            block = _answer_fields(part, rows[first : first + _ROWS_AT_ONCE], places)
            if (room := room - bytes_of(block)) < 0:
                return fields
            for name, values in block.items():
                fields.setdefault(name, []).extend(values)
        start += len(part.ids)
    return fields


def _answer_fields(part: Part, rows: Array, places: Array | None) -> dict[str, list[Any]]:
    """Novelty and confidence are in hundredths, and the status is a code, to be brief."""
    answers = part.answers.take(rows)
    fields = {
        "ids": list(map(short, part.ids[rows].tolist())),
        "status": answers.status.tolist(),
        "novelty": np.rint(100 * answers.novelty.clip(max=1e12)).astype(int).tolist(),
    }
    if places is None:
        ends = {"values": answers.best, "lower": answers.lower, "upper": answers.upper}
        return fields | {name: compact(np.asarray(each)) for name, each in ends.items()}
    assert answers.confidence is not None
    sureness = np.rint(100 * answers.confidence).clip(max=99).astype(int)
    return fields | {"values": places[answers.best].tolist(), "confidence": sureness.tolist()}


def vote_fields(votes: Votes, shown: Array) -> dict[str, Any]:
    """For the scripts, which name voters by their positions in `shown`."""
    places = np.empty(shown.max() + 1, np.intp)
    places[shown] = np.arange(len(shown))
    return {
        "voters": _by_row(places[votes.voters].tolist(), votes.starts),
        "distances": _by_row(compact(votes.distances, 3), votes.starts),
        "shares": _by_row(compact(votes.shares, 3), votes.starts),
        "n_voters": votes.counts.tolist(),
    }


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
    order = order[ranks(cast.row[order]) < _CLASSES_LISTED]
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


def bytes_of(data: object) -> int:
    """As a page holds it."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    # In a script, each sign of markup is written as an escape.
    return len(text.encode(errors="replace")) + 5 * sum(map(text.count, "<>&'"))


def _name_bytes(ids: Array) -> float:
    names = [short(name) for name in ids[:: 1 + len(ids) // 1_000]]
    return bytes_of(names) / len(names)
