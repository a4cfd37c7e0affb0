"""Names beside points, kept out of one another's way. Importing this loads matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from mpl_toolkits.mplot3d.proj3d import proj_transform

from nearfold.figures.canvas import PLAIN, Axes, printable
from nearfold.runtime import Array
from nearfold.views import INK

_SIDES = np.array([(0, 1), (1, 0), (-1, 0), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
# How far from its point a name may go, in points. From the second on, a line leads to it.
_GAPS = (3, 12, 22, 34)


class Names(Artist):
    """It moves its names just before they are drawn, when the size and the view are known.

    The first have first choice, and one that finds no room is left out. A name goes above its
    point if it can or, given an `origin`, on the side away from that.
    """

    def __init__(
        self,
        ax: Axes,
        texts: Sequence[object],
        points: Array,
        origin: Array | None = None,
        **style: Any,
    ) -> None:
        super().__init__()
        self._ax, self._points, self._origin = ax, np.asarray(points, float), origin
        line = {"arrowstyle": "-", "color": INK, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 1}
        style = {"fontsize": "small", "color": INK, "zorder": 1e6, **style, **PLAIN}
        # A box, since an outline would turn the text of a vector file into shapes.
        style["bbox"] = {"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none", "alpha": 0.7}
        self._names = [
            ax.annotate(
                printable(text, 24),
                point[:2],
                (0, 0),
                textcoords="offset points",
                ha="center",
                va="center",
                arrowprops=line,
                in_layout=False,
                **style,
            )
            for text, point in zip(texts, self._points, strict=True)
        ]
        self.set(zorder=1e6 - 1, in_layout=False)
        ax.add_artist(self)

    def draw(self, renderer: Any) -> None:
        ax, points, unit = self._ax, self._points, renderer.points_to_pixels(1)
        if points.shape[1] == 3:
            points = np.column_stack(proj_transform(*points.T, ax.get_proj())[:2])
        anchors, frame = ax.transData.transform(points), ax.bbox
        # Each box is its middle and its half size. The points themselves are boxes too.
        boxes = np.column_stack([anchors, np.full(anchors.shape, 2 * unit)])
        gaps, sides = np.repeat(_GAPS, len(_SIDES)), np.tile(_SIDES, (len(_GAPS), 1))
        steps = unit * gaps[:, None] * sides / np.hypot(*sides.T)[:, None]
        for name, point, anchor in zip(self._names, points, anchors, strict=True):
            font = name.get_fontproperties()
            width = renderer.get_text_width_height_descent(name.get_text(), font, False)[0]
            half = np.array([width + 2 * unit, (font.get_size_in_points() + 1) * unit]) / 2
            middles = anchor + steps + sides * half
            is_clear = (np.abs(middles[:, None] - boxes[:, :2]) >= half + boxes[:, 2:]).any(axis=2)
            is_inside = (middles - half >= frame.min) & (middles + half <= frame.max)
            fitting = np.flatnonzero(is_clear.all(axis=1) & is_inside.all(axis=1))
            if self._origin is not None:
                outward = steps @ (anchor - ax.transData.transform(self._origin))
                fitting = fitting[np.lexsort((-outward[fitting], gaps[fitting]))]
            name.set_visible(bool(len(fitting)))
            if len(fitting):
                name.xy, name.xyann = tuple(point), tuple((middles[fitting[0]] - anchor) / unit)
                name.arrow_patch.set_visible(gaps[fitting[0]] > _GAPS[0])
                boxes = np.vstack([boxes, [*middles[fitting[0]], *half]])
