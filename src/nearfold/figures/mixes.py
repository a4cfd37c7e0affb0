"""Samples side by side, a line to each."""

import numpy as np

from nearfold.figures.canvas import PAGE, PLAIN, Axes, finish, printable
from nearfold.figures.scatter import key
from nearfold.views import BLUE, INK, Coloring, Mixes

# In inches.
_LINE, _ENTRY, _TALLEST = 0.26, 0.16, 60


def mixes_size(found: Mixes) -> tuple[float, float]:
    n_entries = len(found.stacks()[1]) if found.legends else 0
    return PAGE[0], min(_TALLEST, 0.9 + max(_LINE * len(found.names), _ENTRY * min(n_entries, 26)))


def mixes(ax: Axes, found: Mixes) -> Axes:
    """Each sample's shares of the classes, or a box of its predictions."""
    lines = np.arange(len(found.names))
    if found.legends:
        level, looks, shares = found.stacks()
        for look, widths, ends in zip(looks, shares.T, shares.cumsum(axis=1).T, strict=True):
            style = {"color": look["color"], "edgecolor": "white", "linewidth": 0.3}
            ax.barh(lines, widths, 0.75, ends - widths, **style)
        key(ax, Coloring(level, lines, [look | {"symbol": "square"} for look in looks]))
        ax.set_xlim(0, 1)
        ax.xaxis.set_major_formatter(lambda share, _: f"{share:.0%}")
    else:
        low, first, median, third, high = found.values.T
        ax.hlines([*lines, *lines], [*low, *third], [*first, *high], color=INK, linewidth=0.8)
        ax.barh(lines, third - first, 0.6, first, color=BLUE, alpha=0.5)
        ax.vlines(median, lines - 0.3, lines + 0.3, color=INK, linewidth=1.5)
        ax.use_sticky_edges = False
    names = [f"{printable(x)} ({n:,})" for x, n in zip(found.names, found.sizes, strict=True)]
    ax.set_yticks(lines, names, **PLAIN)
    ax.set_ylim(len(lines) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    spread = f"{printable(found.column, 20)}: median, quartiles, 5% and 95%"
    return finish(ax, "Share of the rows" if found.legends else spread, "Sample (rows)")
