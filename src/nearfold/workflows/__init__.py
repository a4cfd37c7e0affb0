"""What the commands do, for Python as well: label, embed and compare."""

from nearfold.workflows.automatic import AutoNeighborsClassifier, AutoNeighborsRegressor
from nearfold.workflows.cluster import connected
from nearfold.workflows.label import Mapper, Results
from nearfold.workflows.reference import Reference
from nearfold.workflows.saving import load, save

__all__ = [
    "AutoNeighborsClassifier",
    "AutoNeighborsRegressor",
    "Mapper",
    "Reference",
    "Results",
    "connected",
    "load",
    "save",
]
