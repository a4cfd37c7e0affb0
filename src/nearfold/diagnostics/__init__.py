"""Measures of data and of embeddings. Each takes dense or sparse rows, and samples large data."""

from nearfold.diagnostics.dimension import distance_concentration, hubness, intrinsic_dimension
from nearfold.diagnostics.dims import DIMS_RULES as DIMS_RULES
from nearfold.diagnostics.dims import Dims as Dims
from nearfold.diagnostics.error import bayes_error_bounds, misclassification_rate
from nearfold.diagnostics.fit import MEASURES as MEASURES
from nearfold.diagnostics.fit import VOTERS as VOTERS
from nearfold.diagnostics.fit import Collapse as Collapse
from nearfold.diagnostics.fit import Figures as Figures
from nearfold.diagnostics.fit import Fit as Fit
from nearfold.diagnostics.fit import collapse as collapse
from nearfold.diagnostics.fit import own_spectrum as own_spectrum
from nearfold.diagnostics.fit import spectrum as spectrum
from nearfold.diagnostics.quality import continuity, neighbors_kept, stress, trustworthiness
from nearfold.diagnostics.space import checked_space as checked_space

# The other names serve `embed` and `compare`, and are not public.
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
