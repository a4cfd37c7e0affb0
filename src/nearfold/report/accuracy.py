"""Charts of how the model did on reference rows that it had not seen."""

from typing import NamedTuple

import numpy as np

from nearfold.reference.consultation import Consultation
from nearfold.reference.fitted import Fitted
from nearfold.reference.intervals import Estimates
from nearfold.reference.selection import K_VALUES
from nearfold.reference.tallies import THRESHOLDS, Counts
from nearfold.reference.validation import HeldOut, enough_folds, fit_fold, losses
from nearfold.report import charts
from nearfold.report.charts import PERCENTS, axis, named_axis
from nearfold.report.page import Chart, compact, percent, short
from nearfold.report.palette import BLUE, INK, ORANGE, RED
from nearfold.report.thinning import thin
from nearfold.runtime import Array, progress

_MOST_DOTS, _MOST_NUMBERED, _TALL = 2_000, 30, 380
# An error rate among fewer rows than this is noise.
_FEWEST_KEPT = 10


class Scores(NamedTuple):
    """For each class; NaN where no held-out row had it, or was given it."""

    precision: Array
    recall: Array
    f1: Array


def error_against_k(fitted: Fitted) -> Chart:
    """In the folds that gave the expected error, so that the marked point is that figure."""
    examples, recipe, chosen = fitted.examples, fitted.recipe, fitted.recipe.rule.k
    counts = sorted({chosen, *(k for k in K_VALUES if k < len(examples))})
    rules, splits, by_fold = (
        [recipe.rule._replace(k=k) for k in counts],
        enough_folds(examples, recipe),
        [],
    )
    with progress("Trying other k", len(splits)) as advance:
        for train, test in splits:
            model, asked = (
                fit_fold(examples.take(train), recipe, fitted.model.n_jobs),
                examples.take(test),
            )
            outcomes = (
                HeldOut(asked.answers, each) for each in model.vote_each(asked.values, rules)
            )
            by_fold.append([losses(outcome, examples.has_classes) for outcome in outcomes])
            advance(1)
    errors = np.hstack(by_fold).mean(axis=1)
    if examples.has_classes:
        words, scale = list(map(percent, errors)), axis("Error", **PERCENTS)
    else:
        errors = np.sqrt(errors)
        words, scale = [f"{error:.4g}" for error in errors], axis("RMSE")
    hover = [f"k = {k}: {error}" for k, error in zip(counts, words, strict=True)]
    top = compact(1.15 * errors.max(keepdims=True))[0] or 0.01
    return Chart(
        "error-by-k",
        "Error against the number of neighbours",
        "Where the line is flat, k matters little. The k in use was not chosen on these folds, so "
        "it need not be the lowest point.",
        [
            charts.line(
                np.arange(len(counts)), errors, hover, mode="lines+markers", cliponaxis=False
            )
        ],
        {
            "xaxis": named_axis(list(map(str, counts)), title={"text": "Neighbours, k"}),
            "yaxis": scale | {"range": [0, top]},
            **charts.marked(counts.index(chosen), f"k = {chosen}, as used"),
        },
        height=290 if examples.has_classes else _TALL,
    )


def threshold_trade(fitted: Fitted, held_out: HeldOut, counts: Counts, threshold: float) -> Chart:
    assert held_out.evidence is not None
    probabilities = fitted.judges()[1].probabilities(held_out.evidence)
    is_wrong = probabilities.argmax(axis=1) != held_out.answers
    is_kept = probabilities.max(axis=1) >= THRESHOLDS[:, None]
    n_kept = is_kept.sum(axis=1)
    errors = np.where(
        n_kept >= _FEWEST_KEPT, is_wrong @ is_kept.T.astype(float), np.nan
    ) / np.maximum(n_kept, 1)
    lost = 1 - counts.reaching / max(counts.reaching[0], 1)
    hover = [
        f"At {at:.2f}, {percent(cost)} of the query's labels are ambiguous,\n"
        f"and {percent(error)} of the held-out labels kept are wrong"
        for at, cost, error in zip(THRESHOLDS, lost, errors, strict=True)
    ]
    return Chart(
        "threshold",
        "Raising the confidence threshold",
        "The cost is more of the query's labels set aside as ambiguous. The gain is fewer wrong "
        "labels among the held-out rows that pass.",
        [
            charts.line(THRESHOLDS, lost, hover, ORANGE),
            charts.line(THRESHOLDS, errors, hover, BLUE, yaxis="y2"),
        ],
        {
            "xaxis": axis("Confidence threshold", range=[0, 1.01], anchor="y2", showgrid=False),
            "yaxis": axis("Set aside", domain=[0.56, 1], **_from_zero(lost)),
            "yaxis2": axis("Wrong", domain=[0, 0.44], **_from_zero(errors)),
            "hovermode": "x",
            **charts.marked(threshold, f"{threshold:g}, as used"),
        },
    )


def class_scores(held_out: HeldOut) -> Scores:
    truth, given = held_out.answers, held_out.votes.argmax(axis=1)
    right, had, got = (
        np.bincount(codes, minlength=held_out.votes.shape[1])
        for codes in (truth[truth == given], truth, given)
    )
    with np.errstate(invalid="ignore"):
        return Scores(right / got, right / had, 2 * right / (had + got))


def confusion(held_out: HeldOut, classes: Array, names: list[str]) -> Chart:
    """Among `classes`, whose names these are."""
    given = held_out.votes.argmax(axis=1)
    truths, labels = (codes[:, None] == classes for codes in (held_out.answers, given))
    counts = truths.T.astype(int) @ labels
    shares = counts / np.maximum(truths.sum(axis=0), 1)[:, None]
    hover = [
        [
            f"{counts[row, column]:,} of the {true} rows ({percent(shares[row, column])})\n"
            f"were labelled {label}"
            for column, label in enumerate(names)
        ]
        for row, true in enumerate(names)
    ]
    # The root lets a few mistakes show; their sign gives them a colour of their own.
    tints = np.sqrt(shares) * np.where(np.eye(len(names)), 1, -1)
    cells = charts.heatmap(tints, hover, (RED, "#f7f8fa", BLUE), zmin=-1, zmax=1)
    is_small = len(names) <= _MOST_NUMBERED // 2
    if len(names) <= _MOST_NUMBERED:
        cells["text"] = [[f"{count:,}" if count else "" for count in row] for row in counts]
        cells |= {"texttemplate": "%{text}", "textfont": {"size": 11 if is_small else 10}}
    margin = 60 + 6 * max(len(short(name, 22)) for name in names)
    return Chart(
        "confusion",
        "Which classes are confused",
        "Held-out reference rows, by their true class and the label they got. Blue is right and "
        "orange wrong, darker for a larger share of the class.",
        [cells],
        {
            "xaxis": named_axis(names, title={"text": "Label given"}),
            "yaxis": named_axis(names, downward=True, title={"text": "True class"}),
        },
        height=max(290, margin + (26 if is_small else 20) * len(names)),
        width=margin + 25 * len(names),
    )


def predicted_against_observed(
    consultation: Consultation, estimates: Estimates, held_out: HeldOut
) -> Chart:
    ids = consultation.library.table.ids[consultation.meeting.fitted.examples.origins]
    sets = [("Held out", BLUE, ids[held_out.rows], held_out.votes[:, 0], held_out.answers)]
    observed = consultation.findings.excerpt.facts["observed"].to_numpy()
    if not np.isnan(observed).all():
        query_ids = consultation.meeting.query.table.ids
        sets.append(("Query", ORANGE, query_ids, estimates.predictions, observed))
    span = np.concatenate([each[3] for each in sets])
    ends, reach = np.array([span.min(), span.max()]), estimates.reach
    data = [charts.line(ends, ends, None, line={"color": INK, "width": 1}, showlegend=False)]
    if np.isfinite(reach):
        corners = np.r_[ends, ends[::-1]], np.r_[ends - reach, ends[::-1] + reach]
        band = {"fill": "toself", "fillcolor": "#e9edf1", "line": {"width": 0}}
        data.insert(0, charts.line(*corners, None, name=f"{percent(estimates.coverage)} interval"))
        data[0] |= band
    for name, color, names, predicted, values in sets:
        rows = thin(np.zeros(len(names)), _MOST_DOTS)
        each = zip(names[rows], compact(predicted[rows]), compact(values[rows]), strict=True)
        hover = [f"{short(id)}\npredicted {x}, observed {y}" for id, x, y in each]
        data.append(charts.dots(predicted[rows], values[rows], hover, color, name=name))
    inside = np.mean(np.abs(held_out.votes[:, 0] - held_out.answers) <= reach)
    return Chart(
        "predicted",
        "Predicted against observed",
        f"The band is the interval round each prediction. It holds {percent(inside)} of the "
        f"{len(held_out.answers):,} reference rows that were held out.",
        data,
        {"xaxis": axis("Predicted"), "yaxis": axis("Observed"), "showlegend": True},
        height=_TALL,
    )


def _from_zero(shares: Array) -> charts.Spec:
    top = float(np.nan_to_num(shares).max()) or 0.01
    return PERCENTS | {"range": [-0.04 * top, 1.1 * top], "nticks": 4}
