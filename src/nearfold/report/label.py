"""The report of `nearfold label`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearfold.labelling import STATUSES, Answers, ClassHead, NumberAgreement, NumberHead, Part
from nearfold.report import accuracy
from nearfold.report.classes import describe_depths, describe_level_errors, measured_on_query
from nearfold.report.colorings import key_of
from nearfold.report.doubts import doubts_about
from nearfold.report.maps import map_fields
from nearfold.report.markers import Markers
from nearfold.report.origin import Origin
from nearfold.report.page import Chart, Page, compact, render
from nearfold.report.summary import describe_agreement, describe_labelled
from nearfold.report.votes import bytes_of, class_fields, number_fields, undrawn_fields, vote_fields
from nearfold.views import (
    MOST_CLASSES,
    SCALE,
    Coloring,
    Confusion,
    LabelView,
    largest_classes,
    main_legend,
    short,
)

# What is left of 15 MB for the rows and the maps, after Plotly, the charts and the words.
_BYTES, _MOST_CLUSTERS = 9_000_000, 200


class _Section(NamedTuple):
    """What depends on whether the answers are classes or numbers."""

    template: str
    # The answers of the reference's rows that are shown, as the scripts know them.
    known: list[Any]
    query: dict[str, Any]
    data: dict[str, Any]
    charts: list[Chart | None]
    context: dict[str, Any]


def label_page(
    view: LabelView,
    parts: Iterable[Part],
    origin: Origin,
    without: dict[int, Answers],
    clusters: tuple[pd.DataFrame, bool] | None,
) -> Page:
    """The counts are of the whole query, whose `parts` give the rows that are not drawn.

    `without` has, for some classes, the answers that their rows got from a model that lacked
    them. `clusters` is their table, and whether it is of all the rows or of those drawn.
    """
    labelled, model, drawn, shown = view.labelled, view.model, view.drawn, view.shown
    query, tally, head = labelled.query, labelled.tally, model.head
    if isinstance(head, ClassHead):
        assert clusters is not None
        section = _of_classes(view, head, without, *clusters)
    else:
        assert isinstance(head, NumberHead)
        section = _of_numbers(view, head)

    is_voter = np.isin(shown, view.votes.voters)
    names = list(map(short, np.where(is_voter, model.provenance.ids[shown].astype(object), "")))
    rows = {"ids": list(map(short, drawn.ids)), "novelty": compact(drawn.facts["novelty"])}
    rows |= {"status": STATUSES[drawn.facts["status"]].tolist(), **vote_fields(view.votes, shown)}
    section.data["colorings"].append(key_of(view.novelty()) | {"field": "novelty"})
    data = section.data | {
        "maps": [map_fields(view, view.map(kind)) for kind in view.map_kinds()],
        "reference": {"ids": names, "values": section.known, "n_drawn": len(view.backdrop)},
        "query": rows | section.query,
        "undrawn": {"ids": []},
        "n_rows": tally.n_rows,
    }
    if len(drawn.ids) < tally.n_rows:
        places = view.legends[-1].places if view.legends else None
        data["undrawn"] = undrawn_fields(parts, drawn.facts["row"], places, _BYTES - bytes_of(data))
    plain = query.plain or model
    return render(
        section.template,
        origin,
        (model.projection.features.source, query.source),
        describe_labelled(labelled),
        data,
        [accuracy.error_against_k(plain), accuracy.importance(plain), *section.charts],
        tally=tally,
        counts=dict(zip(STATUSES, tally.statuses.tolist(), strict=True)),
        doubts=doubts_about(labelled),
        agreement=list(describe_agreement(labelled)),
        by_level=[*describe_level_errors(model), *describe_depths(labelled)],
        trust=query.trust,
        column=model.provenance.column,
        n_reference=len(head.answers),
        loss=model.held_out and model.held_out.loss,
        **section.context,
    )


def _of_classes(
    view: LabelView,
    head: ClassHead,
    without: dict[int, Answers],
    clusters: pd.DataFrame,
    are_all_clustered: bool,
) -> _Section:
    labelled, model, counts = view.labelled, view.model, view.labelled.tally.labels
    assert counts is not None
    (_, looks, places), classes = view.legends[-1], largest_classes(model, MOST_CLASSES)
    table = []
    charts: list[Chart | None] = []
    if (held_out := model.held_out) is not None and len(looks) > 1:
        markers, confusion = Markers(model, head, classes), Confusion.held_out(model)
        truth, given = head.answers[held_out.rows], held_out.decided.astype(np.intp)
        scores = accuracy.class_scores(truth, given, len(looks))
        table = [
            {"level": looks[places[code]], "known": head.sizes[code], "found": counts.labels[code]}
            | {"scores": scores[code], "markers": markers.in_words(at)}
            for at, code in enumerate(classes)
        ]
        threshold = labelled.query.trust.ambiguous_below
        charts = [
            accuracy.threshold_trade(held_out, truth != given, counts, threshold),
            accuracy.confusion(confusion),
            accuracy.noticing(model, head, without) if without else None,
            markers.chart(confusion.labels),
        ]
    # The scripts know each row's finest class, and look its ancestors up.
    colorings = [
        {"name": short(each.name, 20) if view.legends[1:] else "Label", "field": "values"}
        | {"levels": each.looks, "of_finest": each.places[np.argsort(places)].tolist()}
        for each in view.legends
    ]
    found = [(looks[places[at]], counts.labels[at]) for at in np.flatnonzero(counts.labels)]
    largest = clusters.loc[clusters["size"].nlargest(_MOST_CLUSTERS).index].sort_index()
    return _Section(
        "classes",
        places[head.answers[view.shown]].tolist(),
        class_fields(model, view.drawn, view.votes, places) | {"groups": view.groups.tolist()},
        {
            "levels": looks,
            "colorings": [*colorings, key_of(view.confidence()) | {"field": "confidence"}],
            "first_coloring": [x.name for x in view.legends].index(main_legend(view.legends).name),
            "is_kriged": model.chosen.weights == "kriging",
            "is_balanced": model.chosen.balance,
        },
        charts,
        {
            "classes": table,
            "found": sorted(found, key=lambda each: -each[1]),
            "measured": measured_on_query(labelled),
            "clusters": largest.astype(object).where(largest.notna(), "").to_dict("records"),
            "n_clusters": len(clusters),
            "are_all_clustered": are_all_clustered,
        },
    )


def _of_numbers(view: LabelView, head: NumberHead) -> _Section:
    model, coverage, tally = view.model, view.labelled.query.trust.coverage, view.labelled.tally
    fields, reach = number_fields(head, view.drawn, view.votes), head.usual_reach(coverage)
    spread = Coloring.by_number("Neighbours' spread", np.array(fields["spread"], float))
    colorings = [
        key_of(Coloring.by_number("Value", head.answers)) | {"field": "values"},
        key_of(spread._replace(scale=SCALE[::-1])) | {"field": "spread"},
    ]
    found = tally.agreement
    return _Section(
        "numbers",
        compact(head.answers[view.shown]),
        fields,
        {"levels": None, "colorings": colorings, "first_coloring": 0},
        [
            accuracy.predicted_against_observed(model, tally.excerpt, coverage),
            accuracy.intervals(tally.excerpt, coverage),
        ],
        {
            "spread": head.answers.std(),
            "reach": reach if np.isfinite(reach) else None,
            "varies": head.scale is not None,
            "measured": found if isinstance(found, NumberAgreement) and found.n_known else None,
        },
    )
