"""The parts that charts are made of, as Plotly's JSON. The page's script escapes their words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearfold.report.page import compact
from nearfold.runtime import Array
from nearfold.views import BLUE, INK, short

Spec = dict[str, Any]
# Shares are drawn as percentages.
PERCENTS: Spec = {"tickformat": ".2~%", "rangemode": "tozero"}


def axis(title: str, **more: Any) -> Spec:
    return {"title": {"text": title}, **more}


def named_axis(names: Sequence[str], downward: bool = False, **more: Any) -> Spec:
    """Names at 0, 1, 2, …. As categories, Plotly would merge equal names and reorder numbers."""
    ends = [-0.5, len(names) - 0.5]
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [short(name, 22) for name in names],
        "range": ends[::-1] if downward else ends,
        "showgrid": False,
        "zeroline": False,
        "autotickangles": [0, -45, -90],
        "ticklabeloverflow": "allow",
        **more,
    }


def trace(kind: str, x: Array, y: Array, hover: Sequence[str] | None, **more: Any) -> Spec:
    words = {"hoverinfo": "skip"} if hover is None else {"hoverinfo": "text", "hovertext": hover}
    return {"type": kind, "x": compact(x), "y": compact(y), **words, **more}


def line(x: Array, y: Array, hover: Sequence[str] | None, color: str = BLUE, **more: Any) -> Spec:
    return trace("scatter", x, y, hover, **{"mode": "lines", "line": {"color": color}} | more)


def dots(x: Array, y: Array, hover: Sequence[str] | None, color: str = BLUE, **more: Any) -> Spec:
    is_many = len(x) > 400
    marker = {"color": color, "size": 4 if is_many else 6, "opacity": 0.35 if is_many else 0.6}
    return trace("scatter", x, y, hover, mode="markers", marker=marker, **more)


def bars(lengths: Array, hover: Sequence[str], color: str | list[str], **more: Any) -> Spec:
    """Lying bars, for a `named_axis`."""
    rows = np.arange(len(lengths))
    return trace("bar", lengths, rows, hover, orientation="h", marker={"color": color}, **more)


def heatmap(values: Array, hover: list[list[str]], colors: Sequence[str], **more: Any) -> Spec:
    return {
        "type": "heatmap",
        "z": values.round(3).tolist(),
        "hoverinfo": "text",
        "hovertext": hover,
        "colorscale": [(at / (len(colors) - 1), color) for at, color in enumerate(colors)],
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
        **more,
    }


def marked(x: float, words: str) -> Spec:
    """The part of a layout that marks the value in use with a dotted line."""
    ends = {"x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"}
    label = {"text": words, "x": x, "y": 1, "yref": "paper", "yanchor": "bottom"}
    return {
        "shapes": [{"type": "line", **ends, "line": {"color": INK, "width": 1, "dash": "dot"}}],
        "annotations": [{**label, "showarrow": False}],
        "margin": {"t": 26},
    }
