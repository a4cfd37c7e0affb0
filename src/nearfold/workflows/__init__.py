"""What the commands do, for Python as well: label, embed and compare."""

from nearfold.workflows.automatic import AutoNeighborsClassifier, AutoNeighborsRegressor
from nearfold.workflows.cluster import connected
from nearfold.workflows.label import Mapper, Results
from nearfold.workflows.label_files import fit_file, label_file
from nearfold.workflows.outputs import Outputs
from nearfold.workflows.reference import Reference
from nearfold.workflows.report import Report, check_map, label_report
from nearfold.workflows.saving import load, save

__all__ = [
    "Report",
    "check_map",
    "label_report",
    "Outputs",
    "fit_file",
    "label_file",
    "AutoNeighborsClassifier",
    "AutoNeighborsRegressor",
    "Mapper",
    "Reference",
    "Results",
    "connected",
    "load",
    "save",
]
