"""Fitted attributes that are computed when they are read."""

from functools import cached_property


class OnAccessMixin:
    """Leaves them out of `dir`, as a notebook's display reads all that it lists.

    It must come before `BaseEstimator`, whose own `__dir__` reads them too.
    """

    def __dir__(self) -> list[str]:
        def is_costly(name: str) -> bool:
            is_computed = isinstance(getattr(type(self), name, None), property | cached_property)
            return is_computed and name.endswith("_") and not name.startswith("_")

        return [
            name for name in object.__dir__(self) if not is_costly(name) and hasattr(self, name)
        ]
