"""Matching, encoding and scaling, as a `Projection`."""

from nearfold.prepare.completion import Completion, Filling
from nearfold.prepare.excerpt import Excerpt
from nearfold.prepare.expression import Expression, csr_parts, some_genes
from nearfold.prepare.features import Features, Match
from nearfold.prepare.joining import at_levels_of, on_shared_features
from nearfold.prepare.measurements import Measurements
from nearfold.prepare.metrics import (
    DISCRETE,
    GOWER,
    check_discrete,
    check_metric,
    measured_as,
    metric_parameters,
    preparations_for,
)
from nearfold.prepare.projection import Matched, Projection, fit_preparation, start_projection
from nearfold.prepare.rows import Rows, fingerprints
from nearfold.prepare.scales import (
    GUESSED,
    SAMPLE_ROWS,
    SCALED,
    Scale,
    contrast,
    expression_scale,
    looks_like_counts,
    looks_like_logs,
    value_signs,
)
from nearfold.prepare.steps import Chain, LinearMap, Reordering, Step, Steps, folded, place
from nearfold.prepare.whole import Prepared, prepare_table

__all__ = [
    "DISCRETE",
    "GOWER",
    "GUESSED",
    "SAMPLE_ROWS",
    "SCALED",
    "Chain",
    "Completion",
    "Excerpt",
    "Expression",
    "Features",
    "Filling",
    "LinearMap",
    "Match",
    "Matched",
    "Measurements",
    "Prepared",
    "Projection",
    "Reordering",
    "Rows",
    "Scale",
    "Step",
    "Steps",
    "at_levels_of",
    "check_discrete",
    "check_metric",
    "contrast",
    "csr_parts",
    "expression_scale",
    "fingerprints",
    "fit_preparation",
    "folded",
    "looks_like_counts",
    "looks_like_logs",
    "measured_as",
    "metric_parameters",
    "on_shared_features",
    "place",
    "preparations_for",
    "prepare_table",
    "some_genes",
    "start_projection",
    "value_signs",
]
