"""A query among its reference, a row among its neighbours, and where the answers change."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearfold.figures.canvas import PAGE, SOFT, Axes, finish
from nearfold.figures.scatter import dots, key, name, point_area, scale_of
from nearfold.runtime import Array
from nearfold.views import GREY, INK, Coloring, LabelView, Legend, Map, main_legend, percent

_PALE, _MOST_NAMED, _MOST_BOLD = 0.3, 10, 24
_KEYS: dict[str, dict[str, Any]] = {
    "reference": {"color": SOFT, "alpha": _PALE, "markersize": 4, "markeredgewidth": 0},
    "query": {"color": SOFT},
    "ambiguous": {"color": SOFT, "markerfacecolor": "white"},
    "novel": {"color": INK, "marker": "X", "markeredgewidth": 0, "markersize": 6},
}


def label_map(
    ax: Axes, view: LabelView, kind: str | None = None, color: Legend | Coloring | None = None
) -> Axes:
    """On the map of this `kind`, in the classes of a level or by other values of the query."""
    map, status = view.map(kind or view.map_kinds()[0]), view.drawn.facts["status"]
    legend = color if isinstance(color, Legend) else _usual_legend(view)
    known, new = view.answers(legend)
    behind = map.reference[: len(view.backdrop)]
    pale: Coloring | str = known.take(slice(len(behind)))
    if isinstance(color, Coloring):
        pale, new = GREY, color
    dots(ax, behind, pale, point_area(len(behind)), alpha=_PALE)
    area, (ok, unsure, novel) = 1.3 * point_area(len(status)), (status == x for x in range(3))
    dots(ax, map.query[ok], new.take(ok), area, edgecolors="white", linewidths=0.2)
    dots(ax, map.query[unsure], new.take(unsure), 0.8 * area, is_open=True, linewidths=0.6)
    crosses = INK if new.looks else new.take(novel)
    dots(ax, map.query[novel], crosses, 1.5 * area, marker="X", edgecolors="white", linewidths=0.2)
    if legend is not None:
        names = view.names(map, legend)
        style = {"weight": "bold"} if len(names) <= _MOST_BOLD else {"fontsize": "x-small"}
        name(ax, [each[0] for each in names], np.array([each[2:] for each in names]), **style)
    is_drawn = len(behind), True, unsure.any(), novel.any()
    key(ax, new, [each for each, is_so in zip(_KEYS.items(), is_drawn, strict=True) if is_so])
    n_rows = view.labelled.tally.n_rows
    notes = [f"{len(status):,} of {n_rows:,} query rows drawn."] * (len(status) < n_rows)
    notes += ["Novel groups are moved apart."] * (map.kind == "umap" and any(view.groups))
    return _framed(ax, map, " ".join(notes))


def map_size(view: LabelView) -> tuple[float, float]:
    """With room for a legend of several columns."""
    is_crowded = view.legends and len(view.legends[-1].looks) > _MOST_BOLD
    return (9.0, 6.0) if is_crowded else PAGE


def label_neighbors(ax: Axes, view: LabelView, row: int, kind: str) -> Axes:
    """The drawn query row at this position, with the voters that the report lists for it."""
    map, votes, facts = view.map(kind), view.votes, view.drawn.facts
    known, new = view.answers(view.legends[-1] if view.legends else None)
    listed = slice(*votes.starts[row : row + 2])
    order = np.argsort(view.shown)
    voters = order[np.searchsorted(view.shown, votes.voters[listed], sorter=order)]
    if new.looks is None:
        answer = (
            f"{facts['best'][row]:.4g}, from {facts['lower'][row]:.4g} to {facts['upper'][row]:.4g}"
        )
    else:
        answer = (
            f"{new.looks[new.values[row]]['name']}, confidence {percent(facts['confidence'][row])}"
        )
    answer = f"novel, nearest to {answer}" if facts["status"][row] == 2 else answer
    ids = view.model.provenance.ids[votes.voters[listed]]
    title = f"Row {view.drawn.ids[row]}: {answer}"
    neighbors(ax, map.reference, known, map.query[row], voters, ids, votes.shares[listed], title)
    return _framed(ax, map)


def neighbors(
    ax: Axes,
    points: Array,
    coloring: Coloring | None,
    row: Array,
    voters: Array,
    ids: Sequence[object] | Array,
    shares: Array,
    title: str,
) -> Axes:
    """Lines from the place `row` to the `points` at `voters`, thicker for a larger share."""
    from matplotlib.collections import LineCollection

    dots(ax, points, coloring, point_area(len(points)), alpha=_PALE)
    ends, sizes = points[voters], np.abs(shares) / (np.abs(shares).max() or 1)
    lines = [np.array([row, end]) for end in ends]
    ax.add_collection(LineCollection(lines, colors=INK, linewidths=0.2 + 0.7 * sizes, zorder=2))
    dots(ax, ends, coloring and coloring.take(voters), 30, edgecolors=INK, linewidths=0.6, zorder=3)
    ax.scatter(*row, s=130, marker="*", c="white", edgecolors=INK, linewidths=1, zorder=4)
    if 0 < len(ids) <= _MOST_NAMED:
        name(ax, ["", *ids], np.vstack([row, ends]), fontsize="x-small")
    star = {"marker": "*", "color": INK, "markerfacecolor": "white", "markersize": 9}
    ring = {"color": GREY, "markeredgecolor": INK}
    key(ax, coloring, [("the row", star), (f"neighbours ({len(voters)})", ring)])
    return finish(ax, title=title)


def boundaries(
    ax: Axes,
    grid: tuple[Array, Array],
    answers: Coloring,
    points: Array,
    known: Coloring | None,
    titles: Sequence[str],
) -> Axes:
    """`answers` are those at each point of the `grid`, a line of it after another."""
    from matplotlib.colors import to_rgba_array

    values = answers.values.reshape(len(grid[1]), len(grid[0]))
    if answers.looks is None:
        colors = scale_of(answers).to_rgba(values)
    else:
        colors = to_rgba_array([*(look["color"] for look in answers.looks), GREY])[values]
        for code in np.unique(values)[1:]:
            ax.contour(*grid, values == code, [0.5], colors=SOFT, linewidths=0.6)
    extent = [
        end for axis in grid for end in np.add(axis[[0, -1]], np.diff(axis[:2]) * [-0.5, 0.5])
    ]
    alpha = 0.22 if answers.looks else 0.55
    ax.imshow(
        colors, origin="lower", extent=extent, aspect="auto", alpha=alpha, interpolation="nearest"
    )
    dots(
        ax,
        points,
        known or SOFT,
        point_area(len(points)),
        edgecolors="white",
        linewidths=0.4,
        zorder=3,
    )
    key(ax, answers)
    return finish(ax, *titles)


def _usual_legend(view: LabelView) -> Legend | None:
    return main_legend(view.legends) if view.legends else None


def _framed(ax: Axes, map: Map, title: str = "") -> Axes:
    """A map is for finding rows, not for measuring, so it has no ticks and fills its frame."""
    stem = {"umap": "UMAP", "pca": "PC", "space": "Axis" if map.share is None else "Space's PC"}
    titles = [f"{stem.get(map.kind) or map.name.removeprefix('obsm/')} {at}" for at in (1, 2)]
    if map.kind not in stem and "," in map.name:
        titles = map.name.split(",")
    ax.set(xticks=[], yticks=[])
    return finish(ax, titles[0], "Random heights" if map.is_spread else titles[1], title=title)
