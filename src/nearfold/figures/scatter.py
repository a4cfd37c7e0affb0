"""Rows as points, in the report's colours and shapes, with their key."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearfold.figures.canvas import PLAIN, SMALL, Axes, legend, printable
from nearfold.runtime import Array
from nearfold.views import BLUE, GREY, Coloring

_MARKERS = {"circle": "o", "square": "s", "diamond": "D", "triangle-up": "^", "triangle-down": "v"}
# So that every shape covers about as much as the circle.
_AREAS = {"o": 1, "s": 0.8, "D": 0.65, "^": 1.1, "v": 1.1}
_MOST_LISTED, _TO_A_COLUMN = 60, 26
# More points than this would make a vector file slow to open.
_MOST_VECTORS = 5_000


def point_area(n_rows: int) -> float:
    return float(np.clip(300 / np.sqrt(n_rows + 1), 1.5, 32))


def scale_of(coloring: Coloring) -> Any:
    """What turns its numbers into colours."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    ramp = LinearSegmentedColormap.from_list("nearfold", coloring.scale).with_extremes(bad=GREY)
    return ScalarMappable(Normalize(*coloring.ends), ramp)


def dots(
    ax: Axes, points: Array, coloring: Coloring | str | None, area: float, **style: Any
) -> None:
    """In one colour, or a colouring's. With `is_open` they are outlines."""
    is_open, marker = style.pop("is_open", False), style.pop("marker", "o")
    colors, markers = np.full(len(points), BLUE), np.full(len(points), marker)
    if isinstance(coloring, str):
        colors[:] = coloring
    elif coloring and coloring.looks is None:
        colors = scale_of(coloring).to_rgba(coloring.values)
    elif coloring and coloring.looks is not None:
        looks = [*coloring.looks, {"color": GREY, "symbol": "circle"}]
        colors = np.array([look["color"] for look in looks])[coloring.values]
        markers = np.array([_MARKERS[look["symbol"]] for look in looks])[coloring.values]
    style = {"linewidths": 0, "rasterized": len(points) > _MOST_VECTORS} | style
    for shape in np.unique(markers).tolist():
        rows = markers == shape
        paint = (
            {"facecolors": "none", "edgecolors": colors[rows]} if is_open else {"c": colors[rows]}
        )
        ax.scatter(*points[rows].T, s=area * _AREAS.get(shape, 1), marker=shape, **paint, **style)


def key(
    ax: Axes, coloring: Coloring | None, others: Sequence[tuple[str, dict[str, Any]]] = ()
) -> None:
    """To the right of `ax`. `others` are further entries, each a name and a marker's style."""
    from matplotlib.lines import Line2D

    looks = coloring.looks or [] if coloring else []
    entries: list[tuple[str, dict[str, Any]]] = [
        (x["name"], {"color": x["color"], "marker": _MARKERS[x["symbol"]]})
        for x in looks[:_MOST_LISTED]
    ]
    if len(looks) > _MOST_LISTED:
        entries.append((f"and {len(looks) - _MOST_LISTED:,} more", {"marker": ""}))
    left = 1.12 if ax.name == "3d" else 1.02
    if entries := [*entries, *others]:
        plain: dict[str, Any] = {"marker": "o", "linestyle": "", "markersize": 5}
        legend(
            ax,
            [Line2D([], [], **plain | style) for _, style in entries],
            [name for name, _ in entries],
            coloring.name if coloring and looks else "",
            loc="upper left",
            bbox_to_anchor=(left, 1),
            borderaxespad=0,
            ncols=-(-len(entries) // _TO_A_COLUMN),
            handletextpad=0.2,
            columnspacing=0.6,
            labelspacing=0.35,
        )
    if coloring and coloring.looks is None:
        room = ax.inset_axes((left + 0.02, 0.02, 0.025, 0.5))
        bar = ax.figure.colorbar(scale_of(coloring), cax=room)
        bar.set_label(printable(coloring.name), fontsize=SMALL, **PLAIN)
        bar.ax.tick_params(labelsize=SMALL)
        bar.outline.set_visible(False)


def name(ax: Axes, texts: Sequence[object], points: Array, **style: Any) -> None:
    from nearfold.figures.names import Names

    if len(texts):
        Names(ax, texts, points, **style)
