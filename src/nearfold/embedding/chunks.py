"""The start of a series of calls to `partial_fit`."""

import warnings
from typing import Any

from nearfold.errors import NearfoldWarning


def forget_fit(estimator: Any, fitted_attribute: str) -> None:
    """Drop what `fit` found, which keeps no sums that more rows could be added to."""
    if hasattr(estimator, fitted_attribute):
        warnings.warn(
            "partial_fit cannot add to what fit found or a model file held, so it starts again "
            "from this chunk. Call partial_fit for every chunk, the first included.",
            NearfoldWarning,
            stacklevel=3,
        )
        for name in [name for name in vars(estimator) if name.endswith("_")]:
            delattr(estimator, name)
