"""What a model file holds of the embeddings that compare a row with training rows or landmarks."""

from typing import Any

from nearfold.methods import MDS, ClassicalMDS, KernelPCA, RowLookup, distances_to
from nearfold.runtime import (
    COUNT,
    DOUBLES,
    FLAG,
    FLOATS,
    INTEGERS,
    MAPPING,
    NUMBER,
    POSITIVE,
    ROWS,
    ROWS_WITH_GAPS,
    UNBOUNDED,
    Quantities,
    Quantity,
    require,
)
from nearfold.storage.form import Form, Sizes, require_ascending, require_present, require_size

# A row's coordinates are `(its kernel with each column - column_means) @ axes`. The columns are
# the landmarks, or else the training rows; where the method is linear, they are the features.
_PLACEMENT = {
    "n_landmarks": Quantity(COUNT, "", "n_landmarks_", optional=True),
    "landmarks": Quantity(INTEGERS, "landmarks", "_landmarks", optional=True, below="rows"),
    "column_means": Quantity(DOUBLES, "columns", "_centre"),
    "axes": Quantity(DOUBLES, "columns axes", "_axes"),
    "eigenvalues": Quantity(UNBOUNDED, "axes", "eigenvalues_"),
}
_KERNEL_PCA = {
    **_PLACEMENT,
    "rows": Quantity(ROWS, "rows features", "X_fit_"),
    "coordinates": Quantity(DOUBLES, "rows axes", "_embedding"),
    "eigenvectors": Quantity(FLOATS, "rows axes", "eigenvectors_"),
    "gamma": Quantity(NUMBER, "", "gamma_"),
    # Kept beside gamma, which may have overflowed.
    "root_of_gamma": Quantity(NUMBER, "", "_scale"),
    "kernel_less_its_value_at_0": Quantity(FLAG, "", "_less_constant"),
    "inverse_basis": Quantity(DOUBLES, "basis axes", "X_transformed_fit_", optional=True),
    "inverse_coefficients": Quantity(FLOATS, "basis features", "dual_coef_", optional=True),
    "inverse_root_of_gamma": Quantity(NUMBER, "", "_inverse_scale", optional=True),
}
_INVERSE = [name for name in _KERNEL_PCA if name.startswith("inverse_")]
_CLASSICAL_MDS = {
    **_PLACEMENT,
    "rows": Quantity(ROWS, "rows features", "_X"),
    "coordinates": Quantity(DOUBLES, "rows axes", "embedding_"),
    "metric_parameters": Quantity(MAPPING, "", "_params"),
    "unit_of_length": Quantity(POSITIVE, "", "_unit", optional=True),
    "additive_constant": Quantity(NUMBER, "", "additive_constant_"),
}
_MDS = {
    "rows": Quantity(ROWS_WITH_GAPS, "rows features", "_X"),
    "coordinates": Quantity(DOUBLES, "rows axes", "embedding_"),
    "metric_parameters": Quantity(MAPPING, "", "_params"),
    "unit_of_length": Quantity(POSITIVE, "", "_unit"),
    "n_landmarks": Quantity(COUNT, "", "n_landmarks_", optional=True),
    # Every row, if the fit is exact.
    "landmarks": Quantity(INTEGERS, "landmarks", "_landmarks", below="rows"),
    "landmark_positions": Quantity(DOUBLES, "landmarks axes", "_anchors"),
    # Dissimilarities, and the distances that a non-metric fit gives them.
    "shepard_curve": Quantity(DOUBLES, "2 knots", "_curve", optional=True),
    "stress": Quantity(NUMBER, "", "stress_"),
    "stress_1": Quantity(NUMBER, "", "stress1_"),
    "n_iterations": Quantity(COUNT, "", "n_iter_"),
}


def _derive_landmarks(estimator: Any) -> Quantities:
    # An earlier fit may have left some behind.
    return {} if estimator.n_landmarks_ and not estimator._is_linear() else {"landmarks": None}


def _derive_kernel_pca(kpca: Any) -> Quantities:
    return _derive_landmarks(kpca) | ({} if kpca.fit_inverse_transform else dict.fromkeys(_INVERSE))


def _complete_kernel_pca(kpca: Any, found: Quantities, sizes: Sizes) -> None:
    require_present(found, kpca.fit_inverse_transform, *_INVERSE)
    if kpca.kernel == "precomputed":
        require_size(sizes, "features", like="rows")
    _check_columns(found, sizes, kpca._is_linear())
    _complete_rows(kpca, found)


def _complete_classical_mds(cmds: Any, found: Quantities, sizes: Sizes) -> None:
    _check_metric(cmds.metric, found, sizes, given=("precomputed", "precomputed_similarity"))
    _check_columns(found, sizes, cmds._is_linear())
    if not cmds._is_linear():
        require_present(found, True, "unit_of_length")
    cmds._spectrum = None
    _complete_rows(cmds, found)


def _complete_mds(mds: Any, found: Quantities, sizes: Sizes) -> None:
    require(sizes["axes"] and not hasattr(found["rows"], "nnz"), "it has no axes, or sparse rows")
    _check_metric(mds._metric, found, sizes, given=("precomputed",))
    mds._curve = found["shepard_curve"]
    _complete_rows(mds, found)


def _check_columns(found: Quantities, sizes: Sizes, is_linear: bool) -> None:
    if not is_linear and found["n_landmarks"]:
        require_present(found, True, "landmarks")
        require(found["n_landmarks"] == sizes["landmarks"], "it miscounts its landmarks")
    like = "features" if is_linear else "landmarks" if found["n_landmarks"] else "rows"
    require_size(sizes, "columns", like)


def _check_metric(metric: str, found: Quantities, sizes: Sizes, given: tuple[str, ...]) -> None:
    if metric in given:
        require_size(sizes, "features", like="rows")
    else:
        distances_to(found["rows"][:1], metric, found["metric_parameters"])


def _complete_rows(estimator: Any, found: Quantities) -> None:
    require_ascending(found, "landmarks")
    estimator.n_landmarks_ = found["n_landmarks"]
    estimator._lookup = RowLookup(found["rows"])


FORMS = (
    Form(KernelPCA, _KERNEL_PCA, _derive_kernel_pca, _complete_kernel_pca),
    Form(ClassicalMDS, _CLASSICAL_MDS, _derive_landmarks, _complete_classical_mds),
    Form(MDS, _MDS, complete=_complete_mds),
)
