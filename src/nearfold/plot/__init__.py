"""Figures for papers and courses, drawn with matplotlib.

Each function takes `ax` and returns it. Without one it makes a new figure, which is `ax.figure`.
"""

from nearfold.plot.embeddings import biplot, comparison, concentration, embedding, scree, shepard
from nearfold.plot.maps import boundaries, map, neighbors
from nearfold.plot.samples import mixes
from nearfold.plot.scores import confusion, error_by_k

__all__ = [
    "biplot",
    "boundaries",
    "comparison",
    "concentration",
    "confusion",
    "embedding",
    "error_by_k",
    "map",
    "mixes",
    "neighbors",
    "scree",
    "shepard",
]
