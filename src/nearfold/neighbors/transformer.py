"""The neighbour graph as a step of a pipeline."""

from typing import Any, ClassVar, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearfold.neighbors.base import NeighborsBase
from nearfold.runtime import Matrix, check_plain_output, is_lazy
from nearfold.sklearn_private import StrOptions


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsBase):
    """Turn rows into a sparse graph of their nearest training rows.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph holds distances or ones.
    n_neighbors : int, default=5
        The entries in each row. Distances get one more, since a training row finds itself.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
        As in `NearestNeighbors`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `NearestNeighbors`.
    recall_ : float
        As in `NearestNeighbors`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NeighborsBase._parameter_constraints,
        "mode": [StrOptions({"distance", "connectivity"})],
    }

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float = 0.95,
    ) -> None:
        super().__init__(
            n_neighbors, algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
        )
        self.mode = mode

    def fit(self, X: Matrix, y: object = None) -> Self:
        """Index the rows of X, an array or sparse matrix of shape (n_samples, n_features)."""
        self._fit(X)
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: Matrix) -> Matrix:
        """The graph from X to the training rows, in CSR format, each row nearest first."""
        if is_lazy(X):
            check_plain_output(self)
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)
