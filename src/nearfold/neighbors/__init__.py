"""The nearest-neighbour estimators, the vote, and choosing k."""

from nearfold.neighbors.base import as_points, input_checks, with_input_tags
from nearfold.neighbors.candidates import Candidates, find_candidates
from nearfold.neighbors.classifier import KNeighborsClassifier
from nearfold.neighbors.kriging import KRIGED_NEIGHBORS, Kriging, lone_values
from nearfold.neighbors.nearest import NearestNeighbors
from nearfold.neighbors.regressor import KNeighborsRegressor
from nearfold.neighbors.selection import KNeighborsClassifierCV, KNeighborsRegressorCV
from nearfold.neighbors.transformer import KNeighborsTransformer
from nearfold.neighbors.vote import (
    Ballots,
    Classes,
    Question,
    Rule,
    Targets,
    balancing_weights,
    cast_ballots,
    fit_kriging,
    vote,
    vote_each,
)

__all__ = [
    "KRIGED_NEIGHBORS",
    "Ballots",
    "Candidates",
    "Classes",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "Kriging",
    "NearestNeighbors",
    "Question",
    "Rule",
    "Targets",
    "as_points",
    "balancing_weights",
    "cast_ballots",
    "find_candidates",
    "fit_kriging",
    "input_checks",
    "lone_values",
    "vote",
    "vote_each",
    "with_input_tags",
]
