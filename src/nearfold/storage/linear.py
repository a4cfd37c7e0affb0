"""What a model file holds of a linear map: PCA, LDA and the learned metrics."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_random_state

from nearfold.methods import (
    ITML,
    LMNN,
    PCA,
    LinearDiscriminantAnalysis,
    NeighborhoodComponentsAnalysis,
)
from nearfold.runtime import (
    COUNT,
    DOUBLES,
    FLOATS,
    LABELS,
    NUMBER,
    UNBOUNDED,
    Quantities,
    Quantity,
    require,
)
from nearfold.storage.form import Form, Sizes, require_present

_PCA = {
    "centre": Quantity(DOUBLES, "features"),
    "axes": Quantity(FLOATS, "axes features", "components_"),
    "singular_values": Quantity(UNBOUNDED, "axes", "singular_values_"),
    "variances": Quantity(UNBOUNDED, "axes", "explained_variance_"),
    "variance_shares": Quantity(FLOATS, "axes", "explained_variance_ratio_"),
    "noise_variance": Quantity(NUMBER, "", "noise_variance_"),
    "n_rows": Quantity(COUNT, "", "n_samples_"),
}


def _complete_pca(pca: Any, found: Quantities, sizes: Sizes) -> None:
    pca.n_components_ = sizes["axes"]
    pca.mean_ = found["centre"].astype(found["axes"].dtype)
    pca._mean_remainder = found["centre"] - pca.mean_


# A class's score is `(x - centre) @ weights + bias`, plus a term of that form that all share.
_LDA = {
    "classes": Quantity(LABELS, "classes", "classes_"),
    "class_means": Quantity(FLOATS, "classes features", "means_"),
    "priors": Quantity(FLOATS, "classes", "priors_"),
    "centre": Quantity(DOUBLES, "features", "_centre"),
    "class_weights": Quantity(DOUBLES, "features classes"),
    "class_biases": Quantity(UNBOUNDED, "classes"),
    "shared_weights": Quantity(DOUBLES, "features"),
    "shared_bias": Quantity(NUMBER),
    "coefficients": Quantity(UNBOUNDED, "functions features", "coef_"),
    "intercepts": Quantity(UNBOUNDED, "functions", "intercept_"),
    "axes": Quantity(FLOATS, "features directions", "scalings_", optional=True),
    "n_axes_kept": Quantity(COUNT, "", "_n_features_out"),
    "variance_shares": Quantity(FLOATS, "shares", "explained_variance_ratio_", optional=True),
    "covariance": Quantity(UNBOUNDED, "features features", optional=True),
}


def _derive_lda(lda: Any) -> Quantities:
    # Of very wide data it is held as the training rows, and as a matrix would dwarf all the rest.
    is_matrix = isinstance(lda._covariance, np.ndarray)
    return {
        "class_weights": lda._weights[:, :-1],
        "class_biases": lda._biases[:-1],
        "shared_weights": lda._weights[:, -1],
        "shared_bias": float(lda._biases[-1]),
        "covariance": lda.covariance_ if is_matrix else None,
        # An earlier fit may have left some behind.
        **dict.fromkeys(["axes", "variance_shares"] if lda.solver == "lsqr" else []),
    }


def _complete_lda(lda: Any, found: Quantities, sizes: Sizes) -> None:
    require_present(found, lda.solver != "lsqr", "axes", "variance_shares")
    require(
        found["n_axes_kept"] <= sizes.get("directions", sizes["features"]),
        "it keeps more axes than it has",
    )
    lda._weights = np.column_stack([found["class_weights"], found["shared_weights"]])
    lda._biases = np.append(found["class_biases"], found["shared_bias"])
    lda._covariance, lda._unit = found["covariance"], 1.0
    if lda.solver == "svd":
        lda.xbar_ = found["centre"].astype(found["coefficients"].dtype)


_METRIC = {
    "map": Quantity(FLOATS, "axes features", "components_"),
    "n_iterations": Quantity(COUNT, "", "n_iter_"),
}


def _complete_nca(nca: Any, found: Quantities, sizes: Sizes) -> None:
    nca.random_state_ = check_random_state(nca.random_state)


FORMS = (
    Form(PCA, _PCA, lambda pca: {"centre": pca._centre()}, _complete_pca),
    Form(LinearDiscriminantAnalysis, _LDA, _derive_lda, _complete_lda),
    Form(NeighborhoodComponentsAnalysis, _METRIC, complete=_complete_nca),
    Form(LMNN, _METRIC),
    Form(ITML, {**_METRIC, "bounds": Quantity(FLOATS, "2", "bounds_")}),
)
