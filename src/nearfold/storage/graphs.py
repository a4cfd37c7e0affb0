"""What a model file holds of the embeddings of a neighbour graph. Indexes are built anew."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nearfold.linalg import Placement
from nearfold.methods import Isomap, LocallyLinearEmbedding
from nearfold.runtime import (
    DOUBLES,
    FLOATS,
    INTEGERS,
    NUMBER,
    POSITIVE,
    ROWS_WITH_GAPS,
    Matrix,
    Quantities,
    Quantity,
    floats,
    require,
)
from nearfold.search import Bridges, Network, build_network
from nearfold.storage.form import Form, Sizes, require_ascending, require_present, require_size

_ISOMAP = {
    "rows": Quantity(ROWS_WITH_GAPS, "rows features"),
    "coordinates": Quantity(FLOATS, "rows axes", "embedding_"),
    # The length of each edge, bridges included. A stored 0 is an edge.
    "graph": Quantity(floats(np.float64, layout="sparse"), "rows rows"),
    # Every row, if the fit is exact.
    "landmarks": Quantity(INTEGERS, "landmarks", "_landmarks", below="rows"),
    "landmark_geodesics": Quantity(DOUBLES, "landmarks rows", "_landmark_paths", optional=True),
    "column_means": Quantity(DOUBLES, "landmarks"),
    "axes": Quantity(DOUBLES, "landmarks axes"),
    "unit_of_length": Quantity(POSITIVE, "", "_unit"),
    "reconstruction_error": Quantity(NUMBER, "", "_exact_error", optional=True),
}
_LLE = {
    "rows": Quantity(floats(np.float64, layout="dense or sparse"), "rows features"),
    "coordinates": Quantity(DOUBLES, "rows axes", "_coordinates"),
    # `rows` are distinct. For each training row, the one that it equals.
    "copies": Quantity(INTEGERS, "copies", "_copies", below="rows"),
    "reconstruction_error": Quantity(NUMBER, "", "reconstruction_error_"),
}


def _derive_isomap(isomap: Any) -> Quantities:
    return {
        "rows": isomap.nbrs_._fit_X,
        "graph": _graph_of(isomap._network),
        "column_means": isomap._placement.centre,
        "axes": isomap._placement.axes,
    }


def _graph_of(network: Network) -> Matrix:
    """Numbered by row, where the network has an order of its own."""
    rows = np.argsort(network.nodes)
    owners = np.repeat(rows, np.diff(network.starts).astype(np.intp))
    return sparse.csr_matrix((network.lengths, (owners, rows[network.ends])), (len(rows),) * 2)


def _complete_isomap(isomap: Any, found: Quantities, sizes: Sizes) -> None:
    graph, geodesics = found["graph"], found["landmark_geodesics"]
    require(sizes["axes"], "it has no axes")
    _check_count(isomap.n_neighbors)
    require_ascending(found, "landmarks")
    if geodesics is None:
        require_size(sizes, "landmarks", like="rows")
        require_present(found, True, "reconstruction_error")
    # The search for shortest paths counts on reaching each row, and only once.
    require((graph.data >= 0).all(), "its graph has an edge of negative length")
    require(connected_components(graph, directed=False)[0] == 1, "its graph is in pieces")

    isomap._remember(isomap._index_rows(found["rows"]))
    if hasattr(isomap, "feature_names_in_"):
        isomap.nbrs_.feature_names_in_ = isomap.feature_names_in_
    isomap._network = build_network(graph, Bridges(*np.empty((3, 0))))
    isomap._placement = Placement(found["column_means"], found["axes"])
    isomap._landmark_paths, isomap._n_features_out = geodesics, sizes["axes"]
    isomap.n_landmarks_ = None if geodesics is None else sizes["landmarks"]


def _complete_lle(lle: Any, found: Quantities, sizes: Sizes) -> None:
    _check_count(lle.n_neighbors)
    lle._index_rows(found["rows"])
    lle.embedding_ = found["coordinates"][found["copies"]]


def _check_count(n_neighbors: Any) -> None:
    # To scikit-learn's checks, True is an integer.
    require(not isinstance(n_neighbors, bool), "'n_neighbors' is not a count")


FORMS = (
    Form(Isomap, _ISOMAP, _derive_isomap, _complete_isomap),
    Form(LocallyLinearEmbedding, _LLE, lambda lle: {"rows": lle._index.points}, _complete_lle),
)
