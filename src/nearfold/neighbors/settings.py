"""Read the metric and algorithm arguments the way scikit-learn's estimators do."""

import warnings
from typing import Any

import numpy as np

_NAMED_POWERS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}

# scikit-learn refuses other pairs of tree and metric, and parameter searches rely on that.
_MINKOWSKI_NAMES = {*_NAMED_POWERS.values(), "cityblock", "infinity", "l1", "l2", "minkowski", "p"}
_TREE_METRICS = {
    "kd_tree": _MINKOWSKI_NAMES,
    "ball_tree": _MINKOWSKI_NAMES
    | {"braycurtis", "canberra", "dice", "hamming", "haversine", "jaccard", "mahalanobis"}
    | {"pyfunc", "rogerstanimoto", "russellrao", "seuclidean", "sokalmichener", "sokalsneath"},
}


def effective_metric(
    metric: Any, p: float | None, metric_params: dict[str, Any] | None
) -> tuple[Any, dict[str, Any]]:
    """The metric and its parameters, with Minkowski's special cases under their own names."""
    params = dict(metric_params or {})
    if "p" in params and p is not None:
        warnings.warn(
            "Parameter p is found in metric_params. The corresponding parameter from __init__ "
            "is ignored. Pass p=None to silence this warning.",
            SyntaxWarning,
            stacklevel=4,
        )
    if metric != "minkowski":
        return metric, params
    power, feature_weights = params.pop("p", p), params.pop("w", None)
    if power is None:
        raise ValueError("metric='minkowski' needs a power. Pass p, or put it in metric_params.")
    if feature_weights is None and power in _NAMED_POWERS:
        return _NAMED_POWERS[power], params
    return metric, {**params, "p": power, "w": feature_weights}


def check_algorithm(algorithm: str, metric: Any, params: dict[str, Any], sparse: bool) -> None:
    """Refuse a tree for a metric that it cannot serve."""
    semimetric = metric == "minkowski" and params["p"] < 1
    if algorithm not in _TREE_METRICS:
        if semimetric:
            warnings.warn(
                "Mind that for 0 < p < 1, Minkowski metrics are not distance metrics. "
                "Continuing the execution with `algorithm='brute'`.",
                stacklevel=4,
            )
        return
    if callable(metric) and algorithm == "kd_tree":
        raise ValueError("kd_tree does not support callable metric. Pass algorithm='auto'.")
    if isinstance(metric, str) and metric not in _TREE_METRICS[algorithm]:
        raise ValueError(
            f"Metric '{metric}' not valid for algorithm='{algorithm}'. Pass algorithm='auto'."
        )
    if algorithm == "kd_tree" and params.get("w") is not None:
        raise ValueError("algorithm='kd_tree' takes no feature weights. Pass algorithm='auto'.")
    if semimetric:
        raise ValueError(
            f'algorithm="{algorithm}" does not support 0 < p < 1 for the Minkowski metric. '
            'To resolve this problem either set p >= 1 or algorithm="brute".'
        )
    if sparse:
        warnings.warn("cannot use tree with sparse input: using brute force", stacklevel=4)
