"""Colours and shapes for classes, and a scale for numbers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nearfold.report.page import compact, short
from nearfold.runtime import Array

# Six of Okabe and Ito's colours and two of Paul Tol's. Each of the rest was the colour farthest
# from those before it, in CIELAB, for normal sight and the three kinds of colour blindness.
COLORS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#332288", "#882255", "#90cf99", "#9087fc"),
    *("#5a3f12", "#d8bd6c", "#99753f", "#513675", "#48633f"),
    *("#7e5a87", "#6351c6", "#7e5100", "#90a23f", "#36d8f3"),
    *("#00482d", "#992d99", "#7eab6c", "#bd515a", "#ea7e99"),
    *("#ab7ebd", "#f3bd51", "#2d90d8", "#cfa2cf", "#995a75"),
)
BLUE, ORANGE, RED, INK, GREY = COLORS[0], COLORS[1], COLORS[5], "#1c2530", "#c4c9cf"
# No thirty colours can be told apart at a glance, so every ten classes have a shape of their own.
_SYMBOLS, _TO_A_SYMBOL = ("circle", "square", "diamond", "triangle-up", "triangle-down"), 10
# Viridis, short of the yellow that is lost on white.
SCALE = ("#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#d2e21b")


def levels_of(names: Sequence[object] | Array) -> tuple[list[dict[str, str]], Array]:
    """The classes in reading order, each with its look; and where each of `names` went."""
    order = sorted(range(len(names)), key=lambda at: _reading_key(str(names[at])))
    levels = [
        {
            "name": short(names[at]),
            "color": COLORS[place % len(COLORS)],
            "symbol": _SYMBOLS[place // _TO_A_SYMBOL % len(_SYMBOLS)],
        }
        for place, at in enumerate(order)
    ]
    return levels, np.argsort(order)


def shaded(name: str, numbers: Array, scale: Sequence[str] = SCALE) -> dict[str, Any]:
    """A colouring that spans `numbers`."""
    ends = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
    return {"name": short(name), "range": compact(np.nan_to_num(ends)), "scale": scale}


def _reading_key(name: str) -> list[tuple[int, str]]:
    """Sorts "type 2" before "Type 10"."""
    parts = re.split(r"0*([0-9]+)", name.casefold())
    return [(len(part) if at % 2 else 0, part) for at, part in enumerate(parts)]
