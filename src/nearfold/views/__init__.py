"""What there is to see of a result, as plain objects that pages and figures both draw."""

from nearfold.views.colorings import Coloring
from nearfold.views.fits import Shepard, Spectrum, loadings
from nearfold.views.gallery import Gallery, title_of
from nearfold.views.labelled import LabelView
from nearfold.views.maps import Map, space_map
from nearfold.views.mixes import Mix, Mixes
from nearfold.views.names import name_places
from nearfold.views.palette import (
    BLUE,
    COLORS,
    GREY,
    INK,
    ORANGE,
    RED,
    SCALE,
    Legend,
    Look,
    looks_of,
    main_legend,
)
from nearfold.views.points import Points
from nearfold.views.scores import MOST_CLASSES, Confusion, ErrorByK, largest_classes
from nearfold.views.thinning import thin
from nearfold.views.votes import Votes, most_listed, ranks
from nearfold.views.words import percent, short

__all__ = [
    "BLUE",
    "COLORS",
    "GREY",
    "INK",
    "MOST_CLASSES",
    "ORANGE",
    "RED",
    "SCALE",
    "Coloring",
    "Confusion",
    "ErrorByK",
    "Gallery",
    "LabelView",
    "Legend",
    "Look",
    "Map",
    "Mix",
    "Mixes",
    "Points",
    "Shepard",
    "Spectrum",
    "Votes",
    "largest_classes",
    "loadings",
    "looks_of",
    "main_legend",
    "most_listed",
    "name_places",
    "percent",
    "ranks",
    "short",
    "space_map",
    "thin",
    "title_of",
]
