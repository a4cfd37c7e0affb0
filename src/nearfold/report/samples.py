"""The report of `nearfold label` on several samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from nearfold.labelling import Labelled, LabelModel, NumberAgreement
from nearfold.report import charts
from nearfold.report.charts import axis, named_axis
from nearfold.report.classes import measured_on_query
from nearfold.report.doubts import doubts_about
from nearfold.report.origin import Origin
from nearfold.report.page import Chart, Page, compact, render
from nearfold.runtime import Array
from nearfold.views import BLUE, MOST_CLASSES, RED, Mix, Mixes, percent, short

# A share is taken to be at least this, so that a few rows make no strong colour.
_FAINT_SHARE, _DARKEST = 0.005, 3
# Every sample may earn the same warning, which would push the chart off the screen.
_DOUBTS_ON_TOP = 2


class Sample(NamedTuple):
    """What the page says of one. `measured` is its agreement with its own answers, or its RMSE."""

    mix: Mix
    n_shared: int
    measured: float | None
    doubts: list[str]

    @classmethod
    def of(cls, mix: Mix, labelled: Labelled) -> Self:
        found, measured = labelled.tally.agreement, None
        if isinstance(found, NumberAgreement) and found.n_known:
            measured = (found.squared_error / found.n_known) ** 0.5
        elif (own := measured_on_query(labelled)) and own.n_rows:
            measured = own.n_same / own.n_rows
        # A page calls it by its short name, and not by its path.
        named = labelled._replace(query=replace(labelled.query, source=mix.name))
        return cls(mix, len(labelled.query.match.shared), measured, doubts_about(named))


def samples_page(
    model: LabelModel,
    samples: Sequence[Sample],
    failed: Sequence[str],
    summary: Sequence[str],
    origin: Origin,
) -> Page:
    """`failed` names the samples that could not be labelled."""
    mixes = Mixes.of(model, [each.mix for each in samples])
    doubts = [doubt for each in samples for doubt in each.doubts]
    return render(
        "samples",
        origin,
        [model.projection.features.source],
        summary,
        {"levels": mixes.stacks()[1] if mixes.legends else None},
        [_stacks(mixes), _by_class(mixes)] if mixes.legends else [_boxes(mixes)],
        mixes=mixes,
        samples=samples,
        failed=failed,
        widest=_widest_gap(mixes) if mixes.legends else None,
        doubts=doubts[:_DOUBTS_ON_TOP],
        further_doubts=doubts[_DOUBTS_ON_TOP:],
        n_features=model.projection.features.count,
    )


def _widest_gap(mixes: Mixes) -> tuple[str, list[tuple[str, float]]] | None:
    """The class whose share differs most, with its lowest and highest sample."""
    legend = mixes.legends[-1]
    looks, shares = mixes.shares(legend, len(legend.looks))
    if not (gaps := np.ptp(shares, axis=0)).any():
        return None
    own = shares[:, gaps.argmax()]
    ends = [(mixes.names[at], own[at]) for at in (own.argmin(), own.argmax())]
    return looks[gaps.argmax()]["name"], ends


def _stacks(mixes: Mixes) -> Chart:
    level, looks, shares = mixes.stacks()
    data = []
    for look, lengths in zip(looks, shares.T, strict=True):
        hover = _in_words(mixes, look["name"], lengths)
        bars = charts.bars(lengths, hover, look["color"], text=short(look["name"], 22))
        bars["marker"]["line"] = {"color": "#fff", "width": 0.5}
        inside = {"textposition": "inside", "insidetextanchor": "middle", "textangle": 0}
        data.append(bars | inside | {"showlegend": False})
    layout = {
        "barmode": "stack",
        "bargap": 0.25,
        "uniformtext": {"mode": "hide", "minsize": 11},
        "margin": {"r": 20},
        "xaxis": axis("Share of the rows", tickformat=".0%", range=[0, 1.001]),
        "yaxis": named_axis(mixes.names, downward=True),
    }
    note = f"By “{short(level)}”. An ambiguous row counts for its best label."
    return Chart("mixes", "Each sample's mix", note, data, layout, _height(mixes))


def _by_class(mixes: Mixes) -> Chart:
    looks, shares = mixes.shares(mixes.legends[-1], MOST_CLASSES)
    names = [look["name"] for look in looks]
    folds = np.log2((shares + _FAINT_SHARE) / (shares.mean(axis=0) + _FAINT_SHARE))
    hover = [_in_words(mixes, name, own) for name, own in zip(names, shares.T, strict=True)]
    cells = charts.heatmap(folds.T, hover, (RED, "#f7f8fa", BLUE), zmin=-_DARKEST, zmax=_DARKEST)
    text = [[percent(share) for share in own] for own in shares.T]
    cells |= {"text": text, "texttemplate": "%{text}", "textfont": {"size": 11}}
    left, top = (6 * max(len(short(x, 22)) for x in words) for words in (names, mixes.names))
    return Chart(
        "shares",
        "Where the samples differ",
        "Each class's share of a sample: blue where it is above its mean over the samples, and "
        "orange where it is below.",
        [cells],
        {
            "xaxis": named_axis(mixes.names, side="top"),
            "yaxis": named_axis(names, downward=True),
        },
        height=50 + top + 23 * len(names),
        width=80 + left + 50 * len(mixes.names),
    )


def _boxes(mixes: Mixes) -> Chart:
    fields = "lowerfence", "q1", "median", "q3", "upperfence"
    box = {"type": "box", "orientation": "h", "y": list(range(len(mixes.names))), "hoverinfo": "x"}
    values = np.reshape(compact(mixes.values.ravel()), mixes.values.shape).T.tolist()
    return Chart(
        "mixes",
        "Each sample's predictions",
        "A box has the median and the quartiles, and its whiskers reach to 5% and 95%.",
        [box | dict(zip(fields, values, strict=True)) | {"line": {"color": BLUE, "width": 1.5}}],
        {"xaxis": axis(short(mixes.column)), "yaxis": named_axis(mixes.names, downward=True)},
        _height(mixes),
    )


def _in_words(mixes: Mixes, label: str, shares: Array) -> list[str]:
    each = zip(mixes.names, shares, mixes.sizes, strict=True)
    return [
        f"{label} in {x}\n{round(share * n):,} of {n:,} ({percent(share)})" for x, share, n in each
    ]


def _height(mixes: Mixes) -> int:
    return 70 + len(mixes.names) * (36 if len(mixes.names) <= 12 else 22)
