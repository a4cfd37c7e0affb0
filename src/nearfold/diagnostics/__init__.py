"""Measures of data and of embeddings. Each takes dense or sparse rows, and samples large data."""

from nearfold.diagnostics.dimension import distance_concentration, hubness, intrinsic_dimension
from nearfold.diagnostics.error import bayes_error_bounds, misclassification_rate
from nearfold.diagnostics.quality import continuity, neighbors_kept, stress, trustworthiness

__all__ = [
    "bayes_error_bounds",
    "continuity",
    "distance_concentration",
    "hubness",
    "intrinsic_dimension",
    "misclassification_rate",
    "neighbors_kept",
    "stress",
    "trustworthiness",
]
