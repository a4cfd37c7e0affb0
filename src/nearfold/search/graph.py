"""Lists of neighbours as sparse graphs. A duplicate's distance of 0 stays a stored entry."""

import numpy as np
from scipy import sparse

from nearfold.runtime import Array, Matrix
from nearfold.search.index import Neighborhoods


def neighbor_graph(distances: Array, rows: Array, n_columns: int) -> Matrix:
    starts = np.arange(len(rows) + 1) * rows.shape[1]
    return neighborhood_graph(Neighborhoods(starts, rows.ravel(), distances.ravel()), n_columns)


def neighborhood_graph(lists: Neighborhoods, n_columns: int) -> Matrix:
    shape = (len(lists.starts) - 1, n_columns)
    return sparse.csr_matrix((lists.distances, lists.rows, lists.starts), shape=shape)
