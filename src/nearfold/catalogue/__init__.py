"""Every method and every option, declared once.

Flags, Python arguments, `compare`, the report and the model file all derive from these. Nothing
heavy is imported here, because `nearfold --help` reads it.
"""

from nearfold.catalogue.groups import (
    SPACES,
    Choices,
    Columns,
    Hyperparameters,
    Layout,
    Merging,
    Reading,
    Scoring,
    Trust,
)
from nearfold.catalogue.methods import METHODS, USUAL_PCS, WIDEST_FOR_KRIGING, Method, methods_that
from nearfold.catalogue.option import Option, given_in, options_of, sort_arguments

__all__ = [
    "METHODS",
    "SPACES",
    "USUAL_PCS",
    "WIDEST_FOR_KRIGING",
    "Choices",
    "Columns",
    "Hyperparameters",
    "Layout",
    "Merging",
    "Method",
    "Option",
    "Reading",
    "Scoring",
    "Trust",
    "given_in",
    "methods_that",
    "options_of",
    "sort_arguments",
]
