"""What the commands do, for Python as well: label, embed and compare."""

from nearfold.workflows.automatic import AutoNeighborsClassifier, AutoNeighborsRegressor
from nearfold.workflows.cluster import connected
from nearfold.workflows.compare import Comparison, compare, compare_source
from nearfold.workflows.embed import embed, embed_file
from nearfold.workflows.label import Mapper, Results
from nearfold.workflows.label_files import fit_file, label_file
from nearfold.workflows.outputs import Outputs
from nearfold.workflows.reference import Reference
from nearfold.workflows.report import Report, check_map, label_report
from nearfold.workflows.saving import load, save

__all__ = [
    "AutoNeighborsClassifier",
    "AutoNeighborsRegressor",
    "Comparison",
    "Mapper",
    "Outputs",
    "Reference",
    "Report",
    "Results",
    "check_map",
    "compare",
    "compare_source",
    "connected",
    "embed",
    "embed_file",
    "fit_file",
    "label_file",
    "label_report",
    "load",
    "save",
]
