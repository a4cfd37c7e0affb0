"""The nearest-neighbour estimators, the vote, and choosing k."""

from nearfold.neighbors.base import as_points, input_checks, with_input_tags
from nearfold.neighbors.candidates import find_candidates
from nearfold.neighbors.classifier import KNeighborsClassifier
from nearfold.neighbors.nearest import NearestNeighbors
from nearfold.neighbors.regressor import KNeighborsRegressor
from nearfold.neighbors.selection import KNeighborsClassifierCV, KNeighborsRegressorCV
from nearfold.neighbors.transformer import KNeighborsTransformer
from nearfold.neighbors.vote import (
    Classes,
    Question,
    Rule,
    Targets,
    balancing_weights,
    cast_ballots,
    vote,
    vote_each,
)

__all__ = [
    "Classes",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "Question",
    "Rule",
    "Targets",
    "as_points",
    "balancing_weights",
    "cast_ballots",
    "find_candidates",
    "input_checks",
    "vote",
    "vote_each",
    "with_input_tags",
]
