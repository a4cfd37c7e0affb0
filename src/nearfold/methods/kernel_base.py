"""What kernel PCA and classical MDS share: axes in the space of a centred kernel."""

from typing import ClassVar

from nearfold.linalg import Placement, project
from nearfold.methods.base import RowEmbedding
from nearfold.methods.routines import Comparison, spectral
from nearfold.runtime import (
    COUNT,
    DOUBLES,
    INTEGERS,
    UNBOUNDED,
    Array,
    Layout,
    Matrix,
    Quantities,
    Quantity,
    Sizes,
    require,
    require_present,
    require_size,
)


class KernelEmbedding(RowEmbedding):
    """A row's coordinates are `(its kernel with each column - column_means) @ axes`.

    The columns are the landmarks, or else the training rows; where the method is linear, they are
    the features.
    """

    _layout: ClassVar[Layout] = {
        "n_landmarks": Quantity(COUNT, "", "n_landmarks_", optional=True),
        "landmarks": Quantity(INTEGERS, "landmarks", "_landmarks", optional=True, below="rows"),
        "column_means": Quantity(DOUBLES, "columns", "_centre"),
        "axes": Quantity(DOUBLES, "columns axes", "_axes"),
        "eigenvalues": Quantity(UNBOUNDED, "axes", "eigenvalues_"),
    }
    _centre: Array
    _axes: Array

    def _is_linear(self) -> bool:
        raise NotImplementedError

    def _against(self, columns: Array | slice) -> Comparison:
        """The kernel with some of the training rows."""
        raise NotImplementedError

    def _jobs(self) -> int | None:
        raise NotImplementedError

    def _place(self, rows: Matrix) -> Array:
        if self._is_linear():
            return project(rows, self._centre, self._axes)
        placement, kernel = Placement(self._centre, self._axes), self._against(self._columns())
        return spectral.place_by_kernel(placement, kernel, rows, self._jobs())

    def _derive(self) -> Quantities:
        return {} if self.n_landmarks_ and not self._is_linear() else {"landmarks": None}

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        super()._restore(found, sizes)
        count = self.n_landmarks_
        if count and not self._is_linear():
            require_present(found, True, "landmarks")
            require(count == sizes["landmarks"], "it miscounts its landmarks")
        like = "features" if self._is_linear() else "landmarks" if count else "rows"
        require_size(sizes, "columns", like)
