"""The report of `nearfold label`."""

from typing import Any, NamedTuple

import numpy as np

from nearfold.reference.consultation import Consultation
from nearfold.reference.examples import Examples
from nearfold.reference.intervals import Estimates
from nearfold.reference.tallies import Counts
from nearfold.reference.validation import losses
from nearfold.reference.verdicts import Verdicts
from nearfold.report import accuracy
from nearfold.report.maps import flat_maps, own_map
from nearfold.report.markers import Markers
from nearfold.report.noticing import noticing
from nearfold.report.origin import Origin
from nearfold.report.page import Chart, Page, compact, render, short
from nearfold.report.palette import SCALE, levels_of, shaded
from nearfold.report.thinning import thin
from nearfold.report.votes import Votes, class_fields, gather_votes, number_fields, rows_to_draw
from nearfold.runtime import Array

_MOST_REFERENCE_ROWS, _MOST_CLASSES = 6_000, 50
# How the summary begins its lines on the answers that the query came with.
_AGREEMENT = ("Agreement with ", "Classes in ")


class _Part(NamedTuple):
    """What depends on whether the answers are classes or numbers."""

    # Each example's answer, as the scripts know it.
    answers: Array
    query: dict[str, Any]
    data: dict[str, Any]
    charts: list[Chart | None]
    context: dict[str, Any]


def label_page(consultation: Consultation, origin: Origin, map: str | None = None) -> Page:
    """The counts are of the whole query, and the rows drawn are from its excerpt."""
    meeting, answers, library = consultation.meeting, consultation.answers, consultation.library
    fitted, tally = meeting.fitted, consultation.findings
    with library.threads():
        rows = rows_to_draw(meeting, answers)
        values = meeting.query.values[rows]
        votes = gather_votes(answers.model, values)
        # The reference's rows that are drawn, and then the voters that appear only on a click.
        backdrop = thin(_kinds(fitted.examples), _MOST_REFERENCE_ROWS)
        shown = np.r_[backdrop, np.setdiff1d(votes.voters, backdrop)]
        maps = [own_map(meeting, map, votes, shown)] if map else []
        maps += flat_maps(meeting, answers.model, values, shown, len(backdrop))

        held_out = fitted.held_out()
        if isinstance(answers, Verdicts):
            assert tally.counts is not None
            part = _of_classes(consultation, answers, rows, tally.counts)
        else:
            part = _of_numbers(consultation, answers, rows, votes)
        by_k = None if held_out is None else accuracy.error_against_k(fitted)

    names = library.table.ids[np.asarray(fitted.examples.origins)[shown]]
    is_voter, known = np.isin(shown, votes.voters), part.answers[shown]
    reference = {
        "ids": [short(name) if votes else "" for name, votes in zip(names, is_voter, strict=True)],
        "values": known.tolist() if fitted.examples.has_classes else compact(known),
        "n_drawn": len(backdrop),
    }
    query = {
        "ids": [short(name) for name in meeting.query.table.ids[rows]],
        **_voter_fields(votes, shown),
        **part.query,
    }
    summary = consultation.summary().splitlines()
    return render(
        "classes" if isinstance(answers, Verdicts) else "numbers",
        origin,
        (library.table.source, meeting.query.table.source),
        summary,
        {"maps": maps, "reference": reference, "query": query, **part.data},
        [by_k, *part.charts],
        tally=tally,
        doubts=consultation.doubts(),
        agreement=[line for line in summary if line.startswith(_AGREEMENT)],
        answers=answers,
        column=library.column,
        n_reference=len(fitted.examples),
        loss=None if held_out is None else losses(held_out, fitted.examples.has_classes).mean(),
        **part.context,
    )


def _of_classes(
    consultation: Consultation, verdicts: Verdicts, rows: Array, counts: Counts
) -> _Part:
    meeting = consultation.meeting
    fitted, examples, held_out = meeting.fitted, meeting.fitted.examples, meeting.fitted.held_out()
    levels, places = levels_of(verdicts.classes)
    sizes = np.bincount(examples.answers, minlength=len(levels))
    largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
    classes = largest[np.argsort(places[largest])]
    names = [levels[place]["name"] for place in places[classes]]

    table = [
        {"level": levels[places[code]], "known": sizes[code], "found": counts.labels[code]}
        for code in classes
    ]
    charts: list[Chart | None] = []
    if held_out is not None and len(levels) > 1:
        is_expression = fitted.recipe.prepare == "expression"
        markers = Markers(examples, classes, meeting.feature_names, is_expression)
        scores = np.column_stack(accuracy.class_scores(held_out))[classes]
        for at, entry in enumerate(table):
            entry |= {"scores": scores[at], "markers": markers.in_words(at)}
        charts = [
            accuracy.threshold_trade(fitted, held_out, counts, verdicts.ambiguous_below),
            accuracy.confusion(held_out, classes, names),
            noticing(examples, verdicts, classes, names),
            markers.chart(names),
        ]

    # The darkest rows are those to doubt. Novelty has no upper limit, so its scale is cut short.
    strangest = min(verdicts.novelty[rows].max(), 2 * verdicts.novel_above or np.inf)
    colorings = [
        {"name": "Label", "field": "values"},
        shaded("Confidence", np.array([0, 1])) | {"field": "confidence"},
        shaded("Novelty", np.array([0, strangest]), SCALE[::-1]) | {"field": "novelty"},
    ]
    found = [(levels[places[at]], counts.labels[at]) for at in np.flatnonzero(counts.labels)]
    return _Part(
        places[examples.answers],
        class_fields(meeting, verdicts, rows, places),
        {"levels": levels, "colorings": colorings, "is_balanced": fitted.recipe.balance},
        charts,
        {"classes": table, "found": sorted(found, key=lambda each: -each[1])},
    )


def _of_numbers(
    consultation: Consultation, estimates: Estimates, rows: Array, votes: Votes
) -> _Part:
    fitted, fields = consultation.meeting.fitted, number_fields(estimates, rows, votes)
    known, held_out = fitted.examples.answers, fitted.held_out()
    colorings = [
        shaded("Value", known) | {"field": "values"},
        shaded("Neighbours' spread", np.array(fields["spread"], float), SCALE[::-1])
        | {"field": "spread"},
    ]
    chart = held_out and accuracy.predicted_against_observed(consultation, estimates, held_out)
    data = {"levels": None, "colorings": colorings}
    return _Part(known, fields, data, [chart], {"spread": known.std()})


def _voter_fields(votes: Votes, shown: Array) -> dict[str, Any]:
    """Voters are named by their positions in `shown`."""
    order = np.argsort(shown)
    return {
        "voters": votes.by_row(order[np.searchsorted(shown[order], votes.voters)].tolist()),
        "distances": votes.by_row([float(f"{each:.3g}") for each in votes.distances.tolist()]),
        "shares": votes.by_row(compact(votes.shares)),
        "n_voters": votes.counts.tolist(),
    }


def _kinds(examples: Examples) -> Array:
    return examples.answers if examples.has_classes else np.zeros(len(examples))
