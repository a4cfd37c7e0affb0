"""`LabelModel`: heads, calibration, novelty and automatic choices."""

from nearfold.labelling.agreement import ByName, ByTable, ClassAgreement
from nearfold.labelling.answers import blanks_of, class_codes, spelling, target_numbers
from nearfold.labelling.cells.model import CellModel
from nearfold.labelling.cells.ridge import CellRidge
from nearfold.labelling.cells.sketch import CellSketch
from nearfold.labelling.clusters.census import Census, Cluster
from nearfold.labelling.clusters.grouping import SCATTERED, NovelGroups
from nearfold.labelling.clusters.markers import Marker
from nearfold.labelling.clusters.profiles import profiles_of
from nearfold.labelling.examples import FOLDS, Examples
from nearfold.labelling.fitting import check_columns, fit_model, read_examples
from nearfold.labelling.heads import (
    STATUSES,
    UNASSIGNED,
    Answers,
    ClassHead,
    Head,
    NumberHead,
    joined,
)
from nearfold.labelling.levels import LevelHead
from nearfold.labelling.merger import Merger
from nearfold.labelling.merging import fit_several
from nearfold.labelling.model import LabelModel, Provenance, limited_threads
from nearfold.labelling.passes import fit_sample, sample_reference, with_origins
from nearfold.labelling.query import Extras, Labelled, Part, Query, Tally
from nearfold.labelling.reservoir import Sample
from nearfold.labelling.selection import check_choices
from nearfold.labelling.spaces import fit_method, fit_space, starting_rows
from nearfold.labelling.table_model import TableModel
from nearfold.labelling.tallies import THRESHOLDS, LabelCounts, NumberAgreement
from nearfold.labelling.validation import HeldOut, Trial, trial_of, validate
from nearfold.labelling.voters import Ballots, Voters

__all__ = [
    "FOLDS",
    "SCATTERED",
    "STATUSES",
    "THRESHOLDS",
    "UNASSIGNED",
    "Answers",
    "Ballots",
    "ByName",
    "ByTable",
    "CellModel",
    "CellRidge",
    "CellSketch",
    "Census",
    "ClassAgreement",
    "ClassHead",
    "Cluster",
    "Examples",
    "Extras",
    "Head",
    "HeldOut",
    "LabelCounts",
    "LabelModel",
    "Labelled",
    "LevelHead",
    "Marker",
    "Merger",
    "NovelGroups",
    "NumberAgreement",
    "NumberHead",
    "Part",
    "Provenance",
    "Query",
    "Sample",
    "TableModel",
    "Tally",
    "Trial",
    "Voters",
    "blanks_of",
    "check_choices",
    "check_columns",
    "class_codes",
    "fit_method",
    "fit_model",
    "fit_sample",
    "fit_several",
    "fit_space",
    "joined",
    "limited_threads",
    "profiles_of",
    "read_examples",
    "sample_reference",
    "spelling",
    "starting_rows",
    "target_numbers",
    "trial_of",
    "validate",
    "with_origins",
]
