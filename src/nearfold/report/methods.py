"""What the pages call each method, and which charts show how well it fits."""

from collections.abc import Callable
from typing import NamedTuple

from nearfold.report import fits
from nearfold.report.page import Chart


class Portrait(NamedTuple):
    """`measure` is how the summary's line on the method's own measure of fit begins."""

    name: str
    aim: str
    measure: str
    charts: tuple[Callable[[fits.Fit], list[Chart]], ...]


PORTRAITS = {
    "pca": Portrait(
        "PCA",
        "The axes are the directions in which the rows vary most.",
        "Variance kept",
        (fits.variance, fits.neighbors, fits.loadings),
    ),
    "lda": Portrait(
        "LDA",
        "The axes are the directions that best tell the classes apart.",
        "Variance between classes",
        (fits.separation, fits.loadings),
    ),
    "kpca": Portrait(
        "kernel PCA",
        "The axes are the main patterns in how alike the rows are.",
        "Variance kept",
        (fits.eigenvalues, fits.neighbors),
    ),
    "cmds": Portrait(
        "classical MDS",
        "Distances on the map stand for the distances between the rows.",
        "Goodness of fit",
        (fits.shepard, fits.eigenvalues),
    ),
    "mds": Portrait(
        "metric MDS",
        "Distances on the map are fitted to the distances between the rows.",
        "Stress",
        (fits.shepard, fits.neighbors),
    ),
    "nmds": Portrait(
        "non-metric MDS",
        "Distances on the map are fitted to the order of those between the rows.",
        "Stress",
        (fits.shepard, fits.neighbors),
    ),
    "isomap": Portrait(
        "Isomap",
        "Distances on the map stand for distances along the data, from neighbour to neighbour.",
        "Residual variance",
        (fits.residual_variance, fits.neighbors),
    ),
    "lle": Portrait(
        "LLE",
        "Each row keeps its place among its neighbours. Long distances mean little.",
        "Reconstruction error",
        (fits.neighbors,),
    ),
    "nca": Portrait(
        "NCA",
        "The axes are learned so that a row's neighbours share its class.",
        "Accuracy",
        (fits.weights,),
    ),
    "lmnn": Portrait(
        "LMNN",
        "The axes are learned so that other classes keep clear of a row's neighbours.",
        "Accuracy",
        (fits.weights,),
    ),
    "itml": Portrait(
        "ITML",
        "The axes are learned so that rows of one class are near, and others far.",
        "Accuracy",
        (fits.weights,),
    ),
}
