"""Results as matplotlib figures. matplotlib itself is loaded only when one is drawn."""

from nearfold.figures.canvas import FORMATS, Axes, axes, equal_scales, finish, saving
from nearfold.figures.charts import (
    concentration,
    confusion,
    confusion_size,
    error_by_k,
    scree,
    shepard,
)
from nearfold.figures.embeddings import axis_titles, biplot, embedding, gallery, gallery_size
from nearfold.figures.maps import boundaries, label_map, label_neighbors, map_size, neighbors
from nearfold.figures.mixes import mixes, mixes_size

__all__ = [
    "FORMATS",
    "Axes",
    "axes",
    "axis_titles",
    "biplot",
    "boundaries",
    "concentration",
    "confusion",
    "confusion_size",
    "embedding",
    "equal_scales",
    "error_by_k",
    "finish",
    "gallery",
    "gallery_size",
    "label_map",
    "label_neighbors",
    "map_size",
    "mixes",
    "mixes_size",
    "neighbors",
    "saving",
    "scree",
    "shepard",
]
