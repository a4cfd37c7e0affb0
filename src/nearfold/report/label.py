"""The report of `nearfold label`."""

from typing import Any, NamedTuple

import numpy as np

from nearfold.labelling import STATUSES, Answers, ClassHead, Labelled, NumberHead
from nearfold.prepare import Excerpt
from nearfold.report import accuracy
from nearfold.report.classes import describe_depths, describe_level_errors
from nearfold.report.doubts import doubts_about
from nearfold.report.maps import flat_maps, placed_by_votes
from nearfold.report.markers import Markers
from nearfold.report.origin import Origin
from nearfold.report.page import Chart, Page, compact, render, short
from nearfold.report.palette import SCALE, levels_of, shaded
from nearfold.report.summary import describe_agreement, describe_labelled
from nearfold.report.thinning import thin
from nearfold.report.votes import Votes, class_fields, number_fields, rows_to_draw
from nearfold.runtime import Array

_MOST_REFERENCE_ROWS, _MOST_CLASSES = 6_000, 50


class _Part(NamedTuple):
    """What depends on whether the answers are classes or numbers."""

    template: str
    # The answers of the reference's rows that are shown, as the scripts know them.
    known: list[Any]
    query: dict[str, Any]
    data: dict[str, Any]
    charts: list[Chart | None]
    context: dict[str, Any]


def label_page(
    labelled: Labelled,
    origin: Origin,
    own_map: tuple[str, Array] | None,
    without: dict[int, Answers],
) -> Page:
    """The counts are of the whole query, and the rows drawn are from its excerpt.

    `own_map` is a name, with coordinates for each voter. `without` has, for some classes, the
    answers that their rows got from a model that lacked them.
    """
    query, tally = labelled.query, labelled.tally
    model, head, drawn = query.model, query.model.head, rows_to_draw(query.model, tally.excerpt)
    votes, plain = Votes.of(model, drawn.values), query.plain or model
    # The reference's rows that are drawn, and then the voters that appear only on a click.
    kinds = np.zeros(len(head.answers)) if head.codes is None else head.codes
    backdrop = thin(kinds, _MOST_REFERENCE_ROWS)
    shown = np.r_[backdrop, np.setdiff1d(votes.voters, backdrop)]
    maps = [placed_by_votes(*own_map, votes, shown)] if own_map else []
    maps += flat_maps(model, drawn.values, shown, len(backdrop))
    if isinstance(head, ClassHead):
        part = _of_classes(labelled, head, drawn, votes, shown, without)
    else:
        assert isinstance(head, NumberHead)
        part = _of_numbers(labelled, head, drawn, votes, shown)

    names = np.where(np.isin(shown, votes.voters), model.provenance.ids[shown].astype(object), "")
    reference = {"ids": list(map(short, names)), "values": part.known, "n_drawn": len(backdrop)}
    novelty, statuses = drawn.facts["novelty"], STATUSES[drawn.facts["status"]]
    rows = {"ids": list(map(short, drawn.ids)), "novelty": compact(novelty)}
    rows |= {"status": statuses.tolist(), **votes.fields(shown), **part.query}
    # The darkest rows are those to doubt. Novelty has no upper limit, so its scale is cut short.
    ends = np.array([0, min(novelty.max(), 2 * query.trust.novel_above or np.inf)])
    part.data["colorings"].append(shaded("Novelty", ends, SCALE[::-1]) | {"field": "novelty"})
    return render(
        part.template,
        origin,
        (model.projection.features.source, query.source),
        describe_labelled(labelled),
        {"maps": maps, "reference": reference, "query": rows, **part.data},
        [accuracy.error_against_k(plain), accuracy.importance(plain), *part.charts],
        tally=tally,
        counts=dict(zip(STATUSES, tally.statuses.tolist(), strict=True)),
        doubts=doubts_about(labelled),
        agreement=list(describe_agreement(labelled)),
        by_level=[*describe_level_errors(model), *describe_depths(labelled)],
        trust=query.trust,
        column=model.provenance.column,
        n_reference=len(head.answers),
        loss=model.held_out and model.held_out.loss,
        **part.context,
    )


def largest_classes(head: ClassHead, most: int) -> Array:
    """In reading order."""
    largest = np.argsort(-head.sizes, kind="stable")[:most]
    return np.asarray(largest[np.argsort(levels_of(head.classes[largest])[1])])


def _of_classes(
    labelled: Labelled,
    head: ClassHead,
    drawn: Excerpt,
    votes: Votes,
    shown: Array,
    without: dict[int, Answers],
) -> _Part:
    model, counts = labelled.query.model, labelled.tally.labels
    assert counts is not None
    (levels, places), classes = levels_of(head.classes), largest_classes(head, _MOST_CLASSES)
    names, table = [levels[place]["name"] for place in places[classes]], []
    charts: list[Chart | None] = []
    if (held_out := model.held_out) is not None and len(levels) > 1:
        markers = Markers(model, head, classes)
        truth, given = head.answers[held_out.rows], held_out.decided.astype(np.intp)
        scores = accuracy.class_scores(truth, given, len(levels))
        table = [
            {"level": levels[places[code]], "known": head.sizes[code], "found": counts.labels[code]}
            | {"scores": scores[code], "markers": markers.in_words(at)}
            for at, code in enumerate(classes)
        ]
        threshold = labelled.query.trust.ambiguous_below
        charts = [
            accuracy.threshold_trade(held_out, truth != given, counts, threshold),
            accuracy.confusion(truth, given, classes, names),
            accuracy.noticing(model, head, without),
            markers.chart(names),
        ]
    colorings = [
        {"name": "Label", "field": "values"},
        shaded("Confidence", np.array([0, 1])) | {"field": "confidence"},
    ]
    found = [(levels[places[at]], counts.labels[at]) for at in np.flatnonzero(counts.labels)]
    return _Part(
        "classes",
        places[head.answers[shown]].tolist(),
        class_fields(model, drawn, votes, places),
        {
            "levels": levels,
            "colorings": colorings,
            "is_kriged": model.chosen.weights == "kriging",
            "is_balanced": model.chosen.balance,
        },
        charts,
        {"classes": table, "found": sorted(found, key=lambda each: -each[1])},
    )


def _of_numbers(
    labelled: Labelled, head: NumberHead, drawn: Excerpt, votes: Votes, shown: Array
) -> _Part:
    model, coverage = labelled.query.model, labelled.query.trust.coverage
    fields, reach = number_fields(head, drawn, votes), head.usual_reach(coverage)
    colorings = [
        shaded("Value", head.answers) | {"field": "values"},
        shaded("Neighbours' spread", np.array(fields["spread"], float), SCALE[::-1])
        | {"field": "spread"},
    ]
    chart = accuracy.predicted_against_observed(model, labelled.tally.excerpt, coverage)
    return _Part(
        "numbers",
        compact(head.answers[shown]),
        fields,
        {"levels": None, "colorings": colorings},
        [chart],
        {
            "spread": head.answers.std(),
            "reach": reach if np.isfinite(reach) else None,
            "varies": head.scale is not None,
        },
    )
