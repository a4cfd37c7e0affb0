"""Exact neighbour search behind one index interface."""

from nearfold.search.blocks import as_neighborhoods
from nearfold.search.bridges import Bridges, shortest_bridges
from nearfold.search.build import build_index
from nearfold.search.distributed import DistributedIndex
from nearfold.search.general import PrecomputedIndex
from nearfold.search.geodesics import (
    Network,
    build_network,
    distances_through,
    link_strays,
    nearest_links,
)
from nearfold.search.geometry import Geometry, typical_row
from nearfold.search.graph import neighbor_graph, neighborhood_graph
from nearfold.search.index import Index, Neighborhoods, without_self
from nearfold.search.metrics import BOOLEAN, METRIC_NAMES, Pairwise, resolve_metric
from nearfold.search.sharded import Nearest

__all__ = [
    "BOOLEAN",
    "METRIC_NAMES",
    "Bridges",
    "DistributedIndex",
    "Geometry",
    "Index",
    "Nearest",
    "Neighborhoods",
    "Network",
    "Pairwise",
    "PrecomputedIndex",
    "as_neighborhoods",
    "build_index",
    "build_network",
    "distances_through",
    "link_strays",
    "nearest_links",
    "neighbor_graph",
    "neighborhood_graph",
    "resolve_metric",
    "shortest_bridges",
    "typical_row",
    "without_self",
]
