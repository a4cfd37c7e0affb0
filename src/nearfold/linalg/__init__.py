"""Matrix routines that the methods share."""

from nearfold.linalg.additive import additive_constant
from nearfold.linalg.bottom import Cost, bottom_eigenpairs
from nearfold.linalg.centering import (
    Axes,
    Placement,
    as_kernel,
    embed_by_landmarks,
    embed_exactly,
    from_scores,
    padded,
    positive_axes,
    unit_for,
    warn_of_empty_axes,
    without_rounding,
)
from nearfold.linalg.deviations import Deviations, add_up
from nearfold.linalg.eigen import orient, scatter_root, top_eigenpairs
from nearfold.linalg.entries import (
    blank_rows,
    by_column,
    column_ranges,
    column_spreads,
    count_missing,
    gaps_as_zeros,
    observed_means,
    reciprocal,
    row_peaks,
    row_sums,
    runs,
    scale_columns,
    scale_rows,
    shares_of,
    squares,
    stack,
    stored,
    unit_rows,
    with_entries,
)
from nearfold.linalg.lanczos import Operator
from nearfold.linalg.moments import (
    centre_crowded_columns,
    column_means,
    group_means,
    in_safe_units,
    means_and_scatter,
)
from nearfold.linalg.nystrom import embed_by_nystrom
from nearfold.linalg.principal import Count, Spectrum, axes_of_scatter, principal_axes
from nearfold.linalg.projection import project
from nearfold.linalg.ridge import inverse_root, solve_ridge
from nearfold.linalg.running import Moments, merge_moments, moments_of
from nearfold.linalg.shrinkage import FactoredCovariance, shrunk_covariance, shrunk_from_moments
from nearfold.linalg.sparse_scatter import uncentred_scatter
from nearfold.linalg.triangle import Triangle, bytes_per_entry

__all__ = [
    "Axes",
    "Cost",
    "Count",
    "Deviations",
    "FactoredCovariance",
    "Moments",
    "Operator",
    "Placement",
    "Spectrum",
    "Triangle",
    "add_up",
    "additive_constant",
    "as_kernel",
    "axes_of_scatter",
    "blank_rows",
    "bottom_eigenpairs",
    "by_column",
    "bytes_per_entry",
    "centre_crowded_columns",
    "column_means",
    "column_ranges",
    "column_spreads",
    "count_missing",
    "embed_by_landmarks",
    "embed_by_nystrom",
    "embed_exactly",
    "from_scores",
    "gaps_as_zeros",
    "group_means",
    "in_safe_units",
    "inverse_root",
    "means_and_scatter",
    "merge_moments",
    "moments_of",
    "observed_means",
    "orient",
    "padded",
    "positive_axes",
    "principal_axes",
    "project",
    "reciprocal",
    "row_peaks",
    "row_sums",
    "runs",
    "scale_columns",
    "scale_rows",
    "scatter_root",
    "shares_of",
    "shrunk_covariance",
    "shrunk_from_moments",
    "solve_ridge",
    "squares",
    "stack",
    "stored",
    "top_eigenpairs",
    "uncentred_scatter",
    "unit_for",
    "unit_rows",
    "warn_of_empty_axes",
    "with_entries",
    "without_rounding",
]
