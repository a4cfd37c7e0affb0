"""Axes to draw on, text that stays text, and a figure's way to a file."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nearfold.errors import InputError, NearfoldWarning
from nearfold.tables import replacing
from nearfold.views import short

# matplotlib's own types know neither three dimensions nor styles that are passed on.
Axes = Any

FORMATS = (".png", ".svg", ".pdf")
# In inches. The first is a journal's full width.
PAGE, CHART = (7.2, 5.0), (5.0, 3.6)
# Text that matplotlib takes as it is, and not as mathematics or TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
SMALL, SOFT = "small", "#56616e"
_DPI = 300
_FOR_PRINT: Any = {
    "font.size": 9,
    "text.usetex": False,
    # Journals refuse Type 3 fonts, and editors want text that they can change.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "nearfold",
}
_DATES = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
# For the scripts that matplotlib's own font lacks.
_WIDE_FONTS = re.compile("CJK|WenQuanYi|PingFang|Hiragino Sans|YaHei|Arial Unicode")
_NO_GLYPH = "Glyph .* missing from"


def axes(ax: Axes, size: tuple[float, float] = CHART, dims: int = 2) -> Axes:
    """`ax`, or those of a new pyplot figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=size, layout="constrained")
        return figure.add_subplot(projection="3d" if dims == 3 else None)
    if not hasattr(ax, "scatter"):
        raise InputError(
            f"ax must be one matplotlib Axes, not a {type(ax).__name__}. Of several, pass axs[0]."
        )
    if (ax.name == "3d") != (dims == 3):
        how = "with" if dims == 3 else "without"
        raise InputError(f"This figure has {dims} dimensions. Make its ax {how} projection='3d'.")
    return ax


@contextmanager
def saving(path: Path, size: tuple[float, float] = PAGE) -> Iterator[Axes]:
    """Axes that need no display. Their figure then goes to `path`, whole or not at all."""
    from matplotlib import font_manager, rc_context
    from matplotlib.figure import Figure

    kind = path.name.lower()[-3:]
    fonts = sorted({x.name for x in font_manager.fontManager.ttflist if _WIDE_FONTS.search(x.name)})
    with rc_context(_FOR_PRINT | {"font.family": ["sans-serif", *fonts[:1]]}):
        figure = Figure(size, layout="constrained")
        yield figure.add_subplot()
        with warnings.catch_warnings(record=True) as caught, replacing(path) as file:
            warnings.filterwarnings("always", _NO_GLYPH)
            figure.savefig(file, format=kind, dpi=_DPI, metadata=_DATES[kind], bbox_inches="tight")
    if kind != "svg" and any(re.match(_NO_GLYPH, str(each.message)) for each in caught):
        warnings.warn(
            f"No font here has all the letters of the names in {path.name}, so some are drawn as "
            "boxes. Write an .svg file, which leaves the letters to its viewer.",
            NearfoldWarning,
            stacklevel=3,
        )


def printable(name: object, most: int = 32) -> str:
    """On one line, and without the control characters that an SVG file cannot hold."""
    return "".join(each if each.isprintable() else " " for each in short(name, most))


def finish(ax: Axes, *titles: str, title: str = "") -> Axes:
    """Name the axes, and drop the frame's top and right."""
    for setter, words in zip(("set_xlabel", "set_ylabel", "set_zlabel"), titles, strict=False):
        getattr(ax, setter)(printable(words, 60), **PLAIN)
    if title:
        ax.set_title(printable(title, 90), loc="left", fontsize="medium", **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, handles: list[Any], names: list[str], title: str = "", **where: Any) -> None:
    """The names go in afterwards, since matplotlib drops one that begins with an underscore."""
    made = ax.legend(
        handles, ["x"] * len(names), frameon=False, fontsize=SMALL, alignment="left", **where
    )
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set(text=printable(name), **PLAIN)
    if title:
        made.set_title(printable(title), {"size": SMALL, "weight": "bold"})
        made.get_title().set(**PLAIN)


def equal_scales(ax: Axes) -> None:
    """Axes that share their limits with others can only change their shape."""
    is_shared = any(
        x.get_siblings(ax)[1:] for x in (ax.get_shared_x_axes(), ax.get_shared_y_axes())
    )
    ax.set_aspect("equal", adjustable="box" if is_shared else "datalim")
