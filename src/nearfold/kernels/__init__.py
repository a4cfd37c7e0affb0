"""Numba code: arrays in, arrays out."""

from nearfold.kernels.bregman import project_in_turn
from nearfold.kernels.cells import Visits, scan_cells
from nearfold.kernels.classes import class_closeness, nearest_donors
from nearfold.kernels.counting import count_below
from nearfold.kernels.detours import with_detours
from nearfold.kernels.forces import RUN, WHOLE_WEIGHT, Springs, move_rows
from nearfold.kernels.fuzzy import memberships, settle_among
from nearfold.kernels.genes import (
    AXES_IN_BLOCK,
    dense_columns,
    entry_signs,
    gene_moments,
    move_columns,
    place_cells,
    profile_sums,
    row_digests,
    unit_cube_roots,
)
from nearfold.kernels.kriging import KNOTS, fill_basis, kriging_shares
from nearfold.kernels.margins import margin_loss
from nearfold.kernels.mirrored import MIRRORED_LANES, mirrored_product
from nearfold.kernels.norm import COSINE, PLAIN, SQUARED, Norm
from nearfold.kernels.ordinal import listed_stress, pair_distances, rising_fit
from nearfold.kernels.pairs import all_distances, offer_rows
from nearfold.kernels.panels import measure_rows, pack_floats, pack_integers
from nearfold.kernels.patches import dense_grams, rebuilding_weights, sparse_grams
from nearfold.kernels.paths import Edges, both_ways, fill_rows, paths_through, shortest_paths
from nearfold.kernels.ranking import NO_ROW, offer_matrix, put_in_order
from nearfold.kernels.rowwise import nan_euclidean, project_rows, unit_rows, unit_sparse_rows
from nearfold.kernels.scan import scan_nearest, scan_within
from nearfold.kernels.shortlists import Packed, Probe, empty_shortlists
from nearfold.kernels.sparse_products import LANES, add_scatter_product, tile_entries
from nearfold.kernels.sparse_search import Lines, own_totals, search_sparse
from nearfold.kernels.stress import matrix_stress, settle_points
from nearfold.kernels.tile import (
    DOT,
    EXP2_ERROR,
    HAS_WHOLE_DOT,
    LARGEST,
    LOG2_ERROR,
    MAXIMA,
    POWERS,
    QUERIES,
    ROWS,
    SQUARES,
    WHOLE_DOT,
)
from nearfold.kernels.tree import Tree, fit_boxes, home_nodes, search_tree, split_nodes
from nearfold.kernels.vote import (
    TIE_TOLERANCE,
    class_probabilities,
    share_places,
    ties_are_listed,
    weigh_places,
    weighted_means,
)

__all__ = [
    "AXES_IN_BLOCK",
    "COSINE",
    "DOT",
    "EXP2_ERROR",
    "HAS_WHOLE_DOT",
    "KNOTS",
    "LANES",
    "LARGEST",
    "LOG2_ERROR",
    "MAXIMA",
    "MIRRORED_LANES",
    "NO_ROW",
    "PLAIN",
    "POWERS",
    "QUERIES",
    "ROWS",
    "RUN",
    "SQUARED",
    "SQUARES",
    "TIE_TOLERANCE",
    "WHOLE_DOT",
    "WHOLE_WEIGHT",
    "Edges",
    "Lines",
    "Norm",
    "Packed",
    "Probe",
    "Springs",
    "Tree",
    "Visits",
    "add_scatter_product",
    "all_distances",
    "both_ways",
    "class_closeness",
    "class_probabilities",
    "count_below",
    "dense_columns",
    "dense_grams",
    "empty_shortlists",
    "entry_signs",
    "fill_basis",
    "fill_rows",
    "fit_boxes",
    "gene_moments",
    "home_nodes",
    "kriging_shares",
    "listed_stress",
    "margin_loss",
    "matrix_stress",
    "measure_rows",
    "memberships",
    "mirrored_product",
    "move_columns",
    "move_rows",
    "nan_euclidean",
    "nearest_donors",
    "offer_matrix",
    "offer_rows",
    "own_totals",
    "pack_floats",
    "pack_integers",
    "pair_distances",
    "paths_through",
    "place_cells",
    "profile_sums",
    "project_in_turn",
    "project_rows",
    "put_in_order",
    "rebuilding_weights",
    "rising_fit",
    "row_digests",
    "scan_cells",
    "scan_nearest",
    "scan_within",
    "search_sparse",
    "search_tree",
    "settle_among",
    "settle_points",
    "share_places",
    "shortest_paths",
    "sparse_grams",
    "split_nodes",
    "ties_are_listed",
    "tile_entries",
    "unit_cube_roots",
    "unit_rows",
    "unit_sparse_rows",
    "weigh_places",
    "weighted_means",
    "with_detours",
]
