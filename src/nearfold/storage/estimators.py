"""A fitted estimator as a record, and back. Only nearfold's own classes are ever built."""

from typing import Any

import numpy as np

from nearfold import methods
from nearfold.errors import InputError
from nearfold.runtime import Damage
from nearfold.storage.record import Record, parts_of

CLASSES: dict[str, type[methods.Embedding]] = {
    cls.__name__: cls
    for cls in (
        methods.PCA,
        methods.LinearDiscriminantAnalysis,
        methods.NeighborhoodComponentsAnalysis,
        methods.LMNN,
        methods.ITML,
        methods.KernelPCA,
        methods.ClassicalMDS,
        methods.MDS,
        methods.Isomap,
        methods.LocallyLinearEmbedding,
    )
}


def record_of_estimator(estimator: Any) -> Record:
    cls = type(estimator)
    if CLASSES.get(cls.__name__) is not cls:
        raise InputError(
            f"A model file cannot hold a {cls.__module__}.{cls.__name__}. It holds one of "
            f"nearfold's own: Reference, {', '.join(CLASSES)}."
        )
    record: Record = estimator.state()
    return record


def estimator_of(record: Record) -> methods.Embedding:
    name, arguments, quantities = parts_of(record)
    if name not in CLASSES:
        raise Damage(f"it holds a {name!r}, which is none of nearfold's models")
    if name == "MDS":
        arguments = upgraded_mds_arguments(arguments)
    return CLASSES[name].from_state(arguments, quantities)


def upgraded_mds_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has `dissimilarity` for `metric`, and may have a bool `metric` for `metric_mds`."""
    upgraded = dict(arguments)
    if isinstance(is_metric := upgraded.get("metric"), bool | np.bool_):
        upgraded["metric"] = "euclidean"
        if not is_metric:
            upgraded["metric_mds"] = False
    if (named := upgraded.pop("dissimilarity", None)) is not None:
        upgraded["metric"] = named
    return upgraded
