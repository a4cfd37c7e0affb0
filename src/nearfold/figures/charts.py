"""Curves, bars and tables of how a model or an embedding did."""

import numpy as np

from nearfold.figures.canvas import PLAIN, SMALL, SOFT, Axes, finish, legend, printable
from nearfold.runtime import Array
from nearfold.views import BLUE, COLORS, GREY, INK, RED, Confusion, ErrorByK, Shepard, Spectrum

_MOST_NUMBERED, _BINS = 30, 60


def error_by_k(ax: Axes, found: ErrorByK) -> Axes:
    counts = np.array(found.counts)
    lines = [
        ax.plot(counts, curve, "o-", color=COLORS[at % len(COLORS)], markersize=3, clip_on=False)[0]
        for at, curve in enumerate(found.curves.values())
    ]
    names = list(found.curves)
    lines, names = (lines, names) if len(lines) > 1 else ([], [])
    if found.chosen is not None:
        lines.append(ax.axvline(found.chosen, color=INK, linewidth=0.8, linestyle=":"))
        names.append(f"k = {found.chosen}, as used")
    if lines:
        legend(ax, lines, names)
    ax.locator_params(axis="x", integer=True)
    # Counts that grow by a factor would crowd the small ones.
    if len(counts) > 2 and np.diff(counts).max() > 4 * np.diff(counts).min():
        ax.set_xscale("log")
        ax.set_xticks(counts, list(map(str, counts)))
        ax.minorticks_off()
    if found.measure == "Error":
        _percents(ax)
        ax.set_ylim(bottom=0)
    return finish(ax, "Neighbours, k", found.measure)


def confusion_size(found: Confusion) -> tuple[float, float]:
    margin = 0.6 + 0.07 * max(len(printable(name, 22)) for name in found.labels)
    cell = float(np.clip(3.2 / len(found.labels), 0.15 + 0.1 * _is_numbered(found), 0.7))
    return margin + cell * len(found.labels), margin + cell * len(found.truths)


def confusion(ax: Axes, found: Confusion) -> Axes:
    """Blue is right and orange wrong, darker for a larger share of the true class."""
    from matplotlib.colors import LinearSegmentedColormap

    ramp = LinearSegmentedColormap.from_list("nearfold", [RED, "#f7f8fa", BLUE])
    ax.imshow(tints := found.tints, cmap=ramp, vmin=-1, vmax=1, interpolation="nearest")
    size = SMALL if len(found.labels) <= _MOST_NUMBERED // 2 else "x-small"
    for row, column in np.argwhere(found.counts) if _is_numbered(found) else ():
        style = {"color": "white" if abs(tints[row, column]) > 0.7 else INK, "fontsize": size}
        ax.text(column, row, f"{found.counts[row, column]:,}", ha="center", va="center", **style)
    labels, truths = ([printable(x, 22) for x in names] for names in (found.labels, found.truths))
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    slant = slant if _is_numbered(found) else {"rotation": 90}
    slant = slant if max(map(len, labels)) > 3 else {}
    ax.set_xticks(range(len(labels)), labels, fontsize=size, **slant, **PLAIN)
    ax.set_yticks(range(len(truths)), truths, fontsize=size, **PLAIN)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return finish(ax, "Label given", "True class")


def scree(ax: Axes, found: Spectrum) -> Axes:
    """The axes that are not in the result are grey."""
    counts, is_curve = np.arange(1, len(found.values) + 1), found.measure == "Residual variance"
    if is_curve:
        ax.plot(counts, found.values, "o-", color=BLUE, markersize=4, clip_on=False)
        used = ax.axvline(found.used, color=INK, linewidth=0.8, linestyle=":")
        legend(ax, [used], [f"{found.used}, as used"])
        ax.set_ylim(bottom=0)
    else:
        ax.bar(counts, found.values, color=np.where(counts <= found.used, BLUE, GREY).tolist())
    if found.is_share:
        total = ax.plot(counts, np.cumsum(found.values), "o-", color=INK, markersize=3, linewidth=1)
        legend(ax, total, ["running total"], loc="center right")
        _percents(ax)
    ax.set_xticks(counts[:: 1 + len(counts) // 16])
    return finish(ax, "Dimensions" if is_curve else "Axis", found.measure)


def shepard(ax: Axes, found: Shepard) -> Axes:
    is_many = len(found.given) > 400
    style = {"s": 5, "alpha": 0.35} if is_many else {"s": 14, "alpha": 0.7}
    ax.scatter(found.given, found.drawn, c=BLUE, linewidths=0, **style)
    if found.is_metric:
        ends = [0, found.given.max(initial=0)]
        legend(
            ax, ax.plot(ends, ends, color=INK, linewidth=0.8), ["a perfect map"], loc="upper left"
        )
    return finish(ax, "Distance in the data", "Distance on the map")


def concentration(ax: Axes, distances: dict[str, Array]) -> Axes:
    """Each named set of distances, in units of its own mean."""
    scaled = [each / each.mean() for each in distances.values()]
    edges = np.linspace(0, max(2, *(np.quantile(each, 0.995) for each in scaled)), _BINS + 1)
    shapes = []
    for at, each in enumerate(scaled):
        heights, color = np.histogram(each, edges)[0] / len(each), COLORS[at % len(COLORS)]
        ax.stairs(heights, edges, fill=True, color=color, alpha=0.15)
        shapes.append(ax.stairs(heights, edges, color=color, linewidth=1.3))
    names = [
        f"{printable(x, 22)}: ±{each.std():.0%}" for x, each in zip(distances, scaled, strict=True)
    ]
    legend(ax, shapes, names, loc="upper right")
    ax.axvline(1, color=SOFT, linewidth=0.8, linestyle=":")
    ax.set_xlim(edges[[0, -1]])
    _percents(ax)
    return finish(ax, "Distance between two rows, over the mean distance", "Pairs of rows")


def _is_numbered(found: Confusion) -> bool:
    return len(found.labels) <= _MOST_NUMBERED


def _percents(ax: Axes) -> None:
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
