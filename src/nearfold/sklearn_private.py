"""Everything that nearfold takes from scikit-learn's private modules, which a release may move."""

from typing import Any

from sklearn.neighbors._base import KNeighborsMixin
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    RealNotInt,
    StrOptions,
    validate_parameter_constraints,
)
from sklearn.utils._set_output import _get_output_config

__all__ = [
    "HasMethods",
    "Interval",
    "KNeighborsMixin",
    "RealNotInt",
    "StrOptions",
    "check_parameters",
    "chosen_output",
    "effective_output",
    "safe_indexing",
]


def check_parameters(estimator: Any) -> None:
    """Refuse an argument that the estimator's constraints rule out."""
    # `_validate_params` inspects the constructor first, which takes as long as a small fit.
    name = type(estimator).__name__
    validate_parameter_constraints(estimator._parameter_constraints, vars(estimator), name)


def chosen_output(transformer: Any) -> Any:
    """What was passed to its `set_output`, or None."""
    return getattr(transformer, "_sklearn_output_config", {}).get("transform")


def effective_output(transformer: Any) -> Any:
    """That, or else what scikit-learn is set to return."""
    return _get_output_config("transform", transformer)["dense"]
