"""What the commands do, for Python as well: label, embed and compare."""

from nearfold.workflows.automatic import AutoNeighborsClassifier, AutoNeighborsRegressor
from nearfold.workflows.cluster import connected
from nearfold.workflows.compare import Comparison, compare, compare_source
from nearfold.workflows.embed import embed, embed_file
from nearfold.workflows.fitted import fit_of, label_column, labelled_table, method_of
from nearfold.workflows.label import Results
from nearfold.workflows.label_files import fit_file
from nearfold.workflows.label_samples import label_samples
from nearfold.workflows.outputs import Outputs
from nearfold.workflows.reference import Reference
from nearfold.workflows.report import Report
from nearfold.workflows.sample_names import named_samples
from nearfold.workflows.samples import survey
from nearfold.workflows.saving import load, save
from nearfold.workflows.viewing import Viewing

__all__ = [
    "AutoNeighborsClassifier",
    "AutoNeighborsRegressor",
    "Comparison",
    "Outputs",
    "Reference",
    "Report",
    "Results",
    "Viewing",
    "compare",
    "compare_source",
    "connected",
    "embed",
    "embed_file",
    "fit_file",
    "fit_of",
    "label_column",
    "label_samples",
    "labelled_table",
    "load",
    "method_of",
    "named_samples",
    "save",
    "survey",
]
