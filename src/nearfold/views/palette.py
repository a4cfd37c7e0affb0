"""Colours and shapes for classes, and a scale for numbers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearfold.labelling import ClassHead, LevelHead
from nearfold.runtime import Array
from nearfold.views.words import short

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
# A family's classes run from this much black in its colour to this much white.
_DARKEST, _PALEST = 0.35, 0.4

# A class's name, colour and symbol.
Look = dict[str, str]


class Legend(NamedTuple):
    """The classes of one level, and the place among `looks` of each class of the finest."""

    name: str
    looks: list[Look]
    places: Array


def looks_of(names: Sequence[object] | Array) -> tuple[list[Look], Array]:
    """The classes in reading order, each with its look; and where each of `names` went."""
    order = sorted(range(len(names)), key=lambda at: _reading_key(str(names[at])))
    looks = [
        {
            "name": short(names[at]),
            "color": COLORS[place % len(COLORS)],
            "symbol": _SYMBOLS[place // _TO_A_SYMBOL % len(_SYMBOLS)],
        }
        for place, at in enumerate(order)
    ]
    return looks, np.argsort(order)


def legends_of(head: ClassHead, columns: Sequence[str]) -> list[Legend]:
    """Coarse to fine. A level with more classes than colours takes shades of a coarser one's."""
    legends: list[Legend] = []
    by_level = head.names if isinstance(head, LevelHead) else [head.classes]
    for column, names in zip(columns, by_level, strict=True):
        codes, classes = pd.factorize(names)
        looks, places = looks_of(classes)
        legend = Legend(column, looks, places[codes])
        is_crowded = legends and len(looks) > len(COLORS)
        legends.append(_in_families(legend, main_legend(legends)) if is_crowded else legend)
    return legends


def main_legend(legends: Sequence[Legend]) -> Legend:
    """The finest level whose classes each have a colour, or else the coarsest."""
    return next((each for each in legends[::-1] if len(each.looks) <= len(COLORS)), legends[0])


def _in_families(legend: Legend, coarser: Legend) -> Legend:
    parents = np.empty(len(legend.looks), np.intp)
    parents[legend.places] = coarser.places
    looks = []
    for at, parent in enumerate(coarser.looks):
        members = np.flatnonzero(parents == at)
        tints = np.linspace(-_DARKEST, _PALEST, len(members)) * (len(members) > 1)
        for rank, (member, tint) in enumerate(zip(members, tints, strict=True)):
            symbol = _SYMBOLS[(_SYMBOLS.index(parent["symbol"]) + rank) % len(_SYMBOLS)]
            look = {"color": _tinted(parent["color"], tint), "symbol": symbol}
            looks.append(legend.looks[member] | look)
    return Legend(legend.name, looks, np.argsort(np.argsort(parents, kind="stable"))[legend.places])


def _tinted(color: str, tint: float) -> str:
    """Towards black for a negative `tint`, and white for a positive one."""
    parts = (round(x + abs(tint) * (255 * (tint > 0) - x)) for x in bytes.fromhex(color[1:]))
    return f"#{bytes(parts).hex()}"


def _reading_key(name: str) -> list[tuple[int, str]]:
    """Sorts "type 2" before "Type 10"."""
    parts = re.split(r"0*([0-9]+)", name.casefold())
    return [(len(part) if at % 2 else 0, part) for at, part in enumerate(parts)]
