"""A fitted estimator as a record, and back. Only the classes that have a form are ever built."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nearfold.errors import InputError
from nearfold.runtime import COUNT, NAMES, Damage, Quantity, check, default_jobs, one_of
from nearfold.storage import graphs, linear, pairwise
from nearfold.storage.record import Record, parts_of, record_of

FORMS = {form.cls.__name__: form for form in (*linear.FORMS, *pairwise.FORMS, *graphs.FORMS)}

_COMMON = {
    "n_features": Quantity(COUNT, "", "n_features_in_", counts="features"),
    "feature_names": Quantity(NAMES, "features", "feature_names_in_", optional=True),
    # The choice made with `set_output`.
    "output": Quantity(one_of("default", "pandas", "polars"), optional=True),
}


def record_of_estimator(estimator: Any) -> Record:
    cls, name = type(estimator), type(estimator).__name__
    if name not in FORMS or FORMS[name].cls is not cls:
        raise InputError(
            f"A model file cannot hold a {cls.__module__}.{name}. It holds one of "
            f"nearfold's own: Reference, {', '.join(FORMS)}."
        )
    check_is_fitted(estimator)
    form, arguments = FORMS[name], estimator.get_params(deep=False)
    # A generator has moved on since the fit, and placing rows draws nothing from it.
    if isinstance(arguments.get("random_state"), np.random.RandomState):
        arguments["random_state"] = None
    layout = {**_COMMON, **form.layout}
    found = {key: getattr(estimator, q.attribute, None) for key, q in layout.items() if q.attribute}
    found["output"] = getattr(estimator, "_sklearn_output_config", {}).get("transform")
    found |= form.derive(estimator)
    try:
        check(found, layout)
    except Damage as error:
        raise InputError(f"This {name} cannot be saved: {error}. Fit it again.") from None
    return record_of(name, arguments, found)


def estimator_of(record: Record) -> Any:
    name, arguments, found = parts_of(record)
    if name not in FORMS:
        raise Damage(f"it holds a {name!r}, which is none of nearfold's models")
    form = FORMS[name]
    estimator, layout = form.cls(**arguments), {**_COMMON, **form.layout}
    estimator._validate_params()
    sizes = check(found, layout)
    for key, quantity in layout.items():
        if quantity.attribute and found[key] is not None:
            setattr(estimator, quantity.attribute, found[key])
    with default_jobs(arguments.get("n_jobs")):
        form.complete(estimator, found, sizes)
    return estimator.set_output(transform=found["output"])
