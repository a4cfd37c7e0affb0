"""Charts of how the model did on reference rows that it had not seen."""

import numpy as np

from nearfold.labelling import (
    STATUSES,
    THRESHOLDS,
    Answers,
    ClassHead,
    HeldOut,
    LabelCounts,
    LabelModel,
    TableModel,
)
from nearfold.linalg import shares_of
from nearfold.prepare import Excerpt
from nearfold.report import charts
from nearfold.report.charts import PERCENTS, axis, named_axis
from nearfold.report.page import Chart, compact
from nearfold.runtime import Array
from nearfold.views import BLUE, GREY, INK, ORANGE, RED, Confusion, ErrorByK, percent, short, thin

_MOST_DOTS, _MOST_NUMBERED, _TALL = 2_000, 30, 380
_OUTCOMES = (("Novel", "#39434f"), ("Ambiguous", ORANGE), ("Passed as ok", GREY))
_MOST_INTERVALS, _FEATURES_RANKED = 300, 15
# An error rate among fewer rows than this is noise.
_FEWEST_KEPT = 10


def error_against_k(model: LabelModel) -> Chart | None:
    if (found := ErrorByK.of(model)) is None:
        return None
    counts, errors, chosen = found.counts, found.curves[""], found.chosen or 1
    if has_classes := model.head.codes is not None:
        words, scale = list(map(percent, errors)), axis(found.measure, **PERCENTS)
    else:
        words, scale = [f"{error:.4g}" for error in errors], axis(found.measure)
    hover = [f"k = {k}: {error}" for k, error in zip(counts, words, strict=True)]
    top = compact(1.15 * errors.max(keepdims=True))[0] or 0.01
    return Chart(
        "error-by-k",
        "Error against the number of neighbours",
        "Where the line is flat, k matters little, and the k in use need not be the lowest point.",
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
        height=290 if has_classes else _TALL,
    )


def importance(model: LabelModel) -> Chart | None:
    if not (shares := shares_of(model.importance())).any():
        return None
    leaders = np.argsort(-shares, kind="stable")[: min(_FEATURES_RANKED, np.count_nonzero(shares))]
    names = [short(name) for name in model.projection.features.titles[leaders]]
    hover = [f"{name}: {percent(x)}" for name, x in zip(names, shares[leaders], strict=True)]
    return Chart(
        "importance",
        "What mattered",
        "How much the answers depend on each feature. Features that stand in for one another "
        "divide the credit."
        if isinstance(model, TableModel)
        else "The genes whose variance lies most between the classes, and least within them.",
        [charts.bars(shares[leaders], hover, BLUE)],
        {
            "xaxis": axis("Share of importance", **PERCENTS),
            "yaxis": named_axis(names, downward=True),
        },
        height=max(290, 90 + 20 * len(names)),
    )


def threshold_trade(
    held_out: HeldOut, is_wrong: Array, counts: LabelCounts, threshold: float
) -> Chart:
    assert held_out.confidence is not None
    is_kept = held_out.confidence >= THRESHOLDS[:, None]
    n_kept = is_kept.sum(axis=1)
    errors = (is_kept & is_wrong).sum(axis=1) / np.where(n_kept >= _FEWEST_KEPT, n_kept, np.nan)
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


def class_scores(truth: Array, given: Array, n_classes: int) -> Array:
    """For each class: precision, recall and F1. NaN where no row had it, or was given it."""
    right, had, got = (
        np.bincount(codes, minlength=n_classes) for codes in (truth[truth == given], truth, given)
    )
    with np.errstate(invalid="ignore"):
        return np.column_stack([right / got, right / had, 2 * right / (had + got)])


def confusion(found: Confusion) -> Chart:
    counts, shares, names = found.counts, found.shares, found.labels
    hover = [
        [
            f"{counts[row, column]:,} of the {true} rows ({percent(shares[row, column])})\n"
            f"were labelled {label}"
            for column, label in enumerate(names)
        ]
        for row, true in enumerate(names)
    ]
    cells = charts.heatmap(found.tints, hover, (RED, "#f7f8fa", BLUE), zmin=-1, zmax=1)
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


def noticing(model: LabelModel, head: ClassHead, without: dict[int, Answers]) -> Chart:
    """`without` has, by class, the answers that its rows got from a model that lacked it."""
    names = [short(name) for name in head.classes[list(without)]]
    counts = np.array([np.bincount(x.status, None, len(STATUSES))[::-1] for x in without.values()])
    shares = counts / counts.sum(axis=1, keepdims=True)
    likest = [short(head.classes[np.bincount(each.best).argmax()]) for each in without.values()]
    hover = [
        f"Without {name}: {percent(novel)} novel, {percent(ambiguous)} ambiguous,\n"
        f"{percent(ok)} passed as ok. Most like {other}."
        for name, (novel, ambiguous, ok), other in zip(names, shares, likest, strict=True)
    ]
    rows = f"up to {counts.sum(axis=1).max():,} " + (
        "cells, simulated from the model's sketch of it,"
        if model.projection.preparation.is_expression
        else "of its rows"
    )
    which = "class" if len(names) == len(head.classes) else f"of the {len(names)} largest classes"
    return Chart(
        "noticing",
        "Would a missing class be noticed?",
        f"Each {which} in turn was taken out of the model, and {rows} were labelled from the "
        "rest. Those passed as ok got a wrong label, and no flag.",
        [
            charts.bars(lengths, hover, color, name=name)
            for (name, color), lengths in zip(_OUTCOMES, shares.T, strict=True)
        ],
        {
            "barmode": "stack",
            "bargap": 0.35,
            "showlegend": True,
            "legend": {"traceorder": "normal"},
            "xaxis": axis("Rows of the missing class", tickformat=".0%", range=[0, 1.001]),
            "yaxis": named_axis(names, downward=True),
        },
        height=max(290, 90 + 20 * len(names)),
    )


def predicted_against_observed(model: LabelModel, query: Excerpt, coverage: float) -> Chart | None:
    if (held_out := model.held_out) is None:
        return None
    truth = model.head.answers[held_out.rows]
    sets = [("Held out", BLUE, model.provenance.ids[held_out.rows], held_out.decided, truth)]
    if not np.isnan(query.facts["observed"]).all():
        sets.append(("Query", ORANGE, query.ids, query.facts["best"], query.facts["observed"]))
    span = np.concatenate([each[3] for each in sets])
    ends = np.array([span.min(), span.max()])
    data = [charts.line(ends, ends, None, line={"color": INK, "width": 1}, showlegend=False)]
    if np.isfinite(query.facts["upper"]).all():
        rows = thin(np.zeros(len(query.ids)), _MOST_INTERVALS)
        best, gap = query.facts["best"][rows], np.full(len(rows), np.nan)
        x = np.column_stack([best, best, gap]).ravel()
        y = np.column_stack([query.facts["lower"][rows], query.facts["upper"][rows], gap]).ravel()
        bar = {"color": "#d3dae2", "width": 2}
        data.insert(0, charts.line(x, y, None, name=f"{percent(coverage)} interval", line=bar))
    for name, color, names, predicted, values in sets:
        rows = thin(np.zeros(len(names)), _MOST_DOTS)
        each = zip(names[rows], compact(predicted[rows]), compact(values[rows]), strict=True)
        hover = [f"{short(id)}\npredicted {x}, observed {y}" for id, x, y in each]
        data.append(charts.dots(predicted[rows], values[rows], hover, color, name=name))
    return Chart(
        "predicted",
        "Predicted against observed",
        f"The {len(truth):,} reference rows that were held out lie on the line if they were "
        "predicted exactly. Each grey bar is the interval of one of the query's rows.",
        data,
        {"xaxis": axis("Predicted"), "yaxis": axis("Observed"), "showlegend": True},
        height=_TALL,
    )


def intervals(query: Excerpt, coverage: float) -> Chart | None:
    """Each row's own, in the order of the predictions."""
    rows = thin(np.zeros(len(query.ids)), _MOST_INTERVALS)
    rows = rows[np.argsort(query.facts["best"][rows], kind="stable")]
    names = "best", "lower", "upper", "observed", "status"
    best, lower, upper, observed, status = (query.facts[name][rows] for name in names)
    if not np.isfinite(upper).all():
        return None
    ranks, gap = np.arange(1, len(rows) + 1), np.full(len(rows), np.nan)
    x, y = (np.column_stack([*ends, gap]).ravel() for ends in ((ranks, ranks), (lower, upper)))
    each = zip(query.ids[rows], *map(compact, (best, lower, upper)), strict=True)
    hover = np.array([f"{short(id)}\npredicted {a}, from {b} to {c}" for id, a, b, c in each])
    bar = {"color": "#c3ccd6", "width": 2}
    data = [charts.line(x, y, None, name=f"{percent(coverage)} interval", line=bar)]
    is_outside = (observed < lower) | (observed > upper)
    for name, color, values, is_shown in (
        ("Observed", ORANGE, observed, ~np.isnan(observed) & ~is_outside),
        ("Observed outside it", RED, observed, is_outside),
        ("Prediction", BLUE, best, status == 0),
        ("Prediction, novel", INK, best, status > 0),
    ):
        if is_shown.any():
            words = hover[is_shown].tolist()
            data.append(charts.dots(ranks[is_shown], values[is_shown], words, color, name=name))
            if color == RED:
                data[-1]["marker"] |= {"symbol": "x", "size": 7, "opacity": 1}
    which = "Each row" if len(rows) == len(query.ids) else f"A sample of {len(rows):,} rows"
    return Chart(
        "intervals",
        "Intervals by row",
        f"{which} of the query, from the lowest prediction to the highest. A longer bar is a "
        "less certain row.",
        data,
        {"xaxis": axis("Rows", showgrid=False), "yaxis": axis("Value"), "showlegend": True},
        height=_TALL,
    )


def _from_zero(shares: Array) -> charts.Spec:
    top = float(np.nan_to_num(shares).max()) or 0.01
    return PERCENTS | {"range": [-0.04 * top, 1.1 * top], "nticks": 4}
