"""An embedding's rows: alone, with the features behind its axes, or beside other methods'."""

from collections.abc import Sequence

import numpy as np

from nearfold.figures.canvas import PAGE, SMALL, SOFT, Axes, equal_scales, finish
from nearfold.figures.scatter import dots, key, name, point_area
from nearfold.runtime import Array
from nearfold.views import GREY, INK, Gallery, Points, Spectrum, name_places, percent, title_of

_MOST_NAMED, _MOST_BY_COLOR, _ACROSS = 60, 10, 5
_SCORES = {
    "accuracy": "accuracy {:.1%}",
    "r2": "R² {:.3f}",
    "neighbors_kept": "neighbours kept {:.0%}",
}


def axis_titles(spectrum: Spectrum | None, dims: int) -> list[str]:
    """With each axis's share of the variance, if it has one."""
    shares = spectrum.values if spectrum and spectrum.is_share else ()
    return [
        f"dim{at + 1}" + (f" ({percent(shares[at])})" if at < len(shares) else "")
        for at in range(dims)
    ]


def embedding(
    ax: Axes, points: Points, titles: Sequence[str], axes: Sequence[int], names: bool | None = None
) -> Axes:
    """On one scale. A single axis is drawn against the order of the rows."""
    places, titles = points.coordinates[:, list(axes)], [titles[at] for at in axes]
    ax.margins(0.07)
    if len(axes) == 1:
        places, titles = np.column_stack([places, points.rows + 1]), [*titles, "Row"]
    solid = {"depthshade": False} if len(axes) == 3 else {}
    dots(ax, places, points.coloring, point_area(len(places)), alpha=0.85, **solid)
    if len(axes) == 3:
        spans = np.ptp(places, axis=0)
        spans = np.maximum(spans, spans.max() / 4) if spans.any() else np.ones(3)
        middles = (places.min(axis=0) + places.max(axis=0)) / 2
        ends = middles[:, None] + spans[:, None] * [-0.55, 0.55]
        ax.set(xlim=ends[0], ylim=ends[1], zlim=ends[2])
        ax.set_box_aspect(spans, zoom=0.88)
        # From the side, the rows of a flat cloud would hide one another.
        if spans[2] < spans[1] / 2:
            ax.view_init(elev=55, azim=-75)
        for axis, span in zip("xyz", spans / spans.max(), strict=True):
            ax.locator_params(axis=axis, nbins=max(2, round(5 * span)))
        ax.tick_params(labelsize=SMALL, pad=0)
    elif len(axes) == 2:
        equal_scales(ax)
    looks = points.coloring.looks or [] if points.coloring else []
    # Numbers that merely count the rows are no names.
    has_few_names = len(places) <= _MOST_NAMED and points.ids.dtype.kind not in "iu"
    if has_few_names if names is None else names:
        name(ax, points.ids.tolist(), places)
    elif names is None and len(axes) == 2 and len(looks) > _MOST_BY_COLOR:
        assert points.coloring is not None
        found = name_places(places, points.coloring.values, np.ones(len(places)))
        texts, spots = [looks[each.code]["name"] for each in found], [each[1:] for each in found]
        name(ax, texts, np.array(spots), fontsize="x-small")
    key(ax, points.coloring)
    thinned = f"{len(places):,} of {points.n_rows:,} rows"
    return finish(ax, *titles, title=thinned * (len(places) < points.n_rows))


def biplot(
    ax: Axes, points: Points, titles: Sequence[str], loadings: Array, features: Sequence[str]
) -> Axes:
    """`loadings` are features by two. The arrows are scaled alike, to reach as far as the rows."""
    embedding(ax, points, titles, (0, 1), names=False)
    middle = points.coordinates[:, :2].mean(axis=0)
    reach = np.quantile(np.hypot(*(points.coordinates[:, :2] - middle).T), 0.95)
    arrows = loadings * reach / (np.hypot(*loadings.T).max() or 1)
    starts = np.broadcast_to(middle, arrows.shape)
    ax.quiver(*starts.T, *arrows.T, angles="xy", scale_units="xy", scale=1, width=0.003, color=INK)
    # With room for the names.
    ax.update_datalim(middle + 1.3 * arrows)
    ax.autoscale_view()
    name(ax, features, middle + arrows, origin=middle, weight="bold")
    return ax


def gallery_size(found: Gallery) -> tuple[float, float]:
    return PAGE[0] + 0.6 + 1.2 * bool(found.coloring), 1.8 * -(-len(found.maps) // _ACROSS)


def gallery(ax: Axes, found: Gallery) -> Axes:
    """A small map for each method, within `ax`, the recommended one first."""
    ax.set_axis_off()
    n_lines = -(-len(found.maps) // _ACROSS)
    for at, (method, points) in enumerate(found.maps.items()):
        line, column = divmod(at, _ACROSS)
        own = ax.inset_axes(
            (column / _ACROSS, 1 - (line + 0.97) / n_lines, 0.94 / _ACROSS, 0.78 / n_lines)
        )
        dots(own, points, found.coloring, point_area(len(points)) / 4, alpha=0.85)
        is_best, score = method == found.best, _SCORES[found.measure].format(found.scores[method])
        words = "Recommended:\n" * is_best + f"{title_of(method)}\n{score}"
        own.set_title(words, fontsize=SMALL, loc="left", pad=3, weight="bold" if is_best else None)
        own.set(xticks=[], yticks=[])
        own.set_aspect("equal", adjustable="datalim")
        for spine in own.spines.values():
            spine.set(color=SOFT if is_best else GREY, linewidth=1.2 if is_best else 0.6)
    key(ax, found.coloring)
    return ax
