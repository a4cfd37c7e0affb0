"""What every method shares: checking its input, naming its output, and saving its fit."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from nearfold.errors import InputError
from nearfold.linalg import observed_means, project
from nearfold.methods.routines import RowLookup, choose_landmarks, landmarks
from nearfold.runtime import (
    COUNT,
    NAMES,
    Array,
    Damage,
    Layout,
    Matrix,
    Quantities,
    Quantity,
    Sizes,
    check,
    default_jobs,
    lazy_on_dask,
    one_of,
    require_ascending,
    require_size,
)
from nearfold.sklearn_private import check_parameters, chosen_output

_COMMON = {
    "n_features": Quantity(COUNT, "", "n_features_in_", counts="features"),
    "feature_names": Quantity(NAMES, "features", "feature_names_in_", optional=True),
    # The choice made with `set_output`.
    "output": Quantity(one_of("default", "pandas", "polars"), optional=True),
}
FLOAT_TYPES = [np.float64, np.float32]
# Below this many entries, scikit-learn's search for other kinds of input costs more than a map.
_SMALL = 50_000


class Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A fitted space, in which new rows can be placed.

    A method derives from `LinearMap` or `RowEmbedding`. It declares its parameters, a `fit` that
    begins with `_start_fit`, and in `_layout` the quantities that make up a fit. Those that name an
    attribute are copied from it and to it; `_derive` and `_restore` see to the rest.
    """

    _layout: ClassVar[Layout] = {}
    # The attribute that every fit sets: its map, or its coordinates.
    _result: ClassVar[str]
    _keeps_float32: ClassVar[bool] = False
    _attributes: ClassVar[dict[str, str]]
    _caches: ClassVar[list[str]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        layout = cls._layout = {**_COMMON, **cls._layout}
        cls._attributes = {key: q.attribute for key, q in layout.items() if q.attribute}
        members = (member for base in cls.__mro__ for member in vars(base).items())
        cls._caches = [name for name, member in members if isinstance(member, cached_property)]

    @lazy_on_dask
    def transform(self, X: Matrix) -> Array:
        """Place X, of shape (n_queries, n_features), giving (n_queries, n_components).

        The fit is held fixed, and a row identical to a training row gets that row's coordinates.
        With a precomputed metric or kernel, X has a column for each training row.
        """
        rows = self._check_query(X)
        with self._threads():
            return self._transform(rows)

    def n_axes(self) -> int:
        """The number of columns that `transform` gives."""
        raise NotImplementedError

    def training_rows(self) -> Matrix | None:
        """The rows that were fitted, as floats; do not change them. A learned map keeps none."""
        self._check_fitted()
        return None

    def central_row(self) -> Array:
        """What stands in for features that a row lacks."""
        return observed_means(self.training_rows())

    def state(self) -> dict[str, Any]:
        """The fit as a record of its "class", "arguments" and "quantities", which shares arrays."""
        self._check_fitted()
        name, arguments = type(self).__name__, self.get_params(deep=False)
        # A generator has moved on since the fit, and placing rows draws nothing from it.
        if isinstance(arguments.get("random_state"), np.random.RandomState):
            arguments["random_state"] = None
        found = {key: getattr(self, kept, None) for key, kept in self._attributes.items()}
        found |= {"output": chosen_output(self), **self._derive()}
        try:
            check(found, self._layout)
        except Damage as error:
            raise InputError(f"This {name} cannot be saved: {error}. Fit it again.") from None
        return {"class": name, "arguments": arguments, "quantities": found}

    @classmethod
    def from_state(cls, arguments: dict[str, Any], quantities: Quantities) -> Self:
        """The fitted estimator whose `state` had these parts.

        Raises ValueError if they do not fit together, and TypeError for an unknown argument.
        """
        estimator = cls(**arguments)
        check_parameters(estimator)
        sizes = check(quantities, cls._layout)
        for key, attribute in cls._attributes.items():
            # A public attribute that does not apply is absent, as in scikit-learn.
            if quantities[key] is not None or attribute.startswith("_"):
                setattr(estimator, attribute, quantities[key])
        with estimator._threads():
            estimator._restore(quantities, sizes)
        estimator.set_output(transform=quantities["output"])
        return estimator

    def _transform(self, rows: Matrix) -> Array:
        raise NotImplementedError

    def _derive(self) -> Quantities:
        """The quantities that no attribute holds as they are saved."""
        return {}

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        """Check what the layout cannot say, and rebuild whatever follows from the quantities."""

    def _start_fit(self) -> None:
        """Check the arguments, and drop the last fit so that none of it passes for this one's."""
        check_parameters(self)
        for name in (*self._attributes.values(), *self._caches):
            self.__dict__.pop(name, None)

    def _check_rows(self, X: Matrix, reset: bool, check_finite: bool = True) -> Matrix:
        """`validate_data`, for dense or CSR floats."""
        is_small_array = type(X) is np.ndarray and X.ndim == 2 and 0 < X.size < _SMALL
        if (
            is_small_array
            and X.dtype in FLOAT_TYPES
            and not hasattr(self, "feature_names_in_")
            and (reset or X.shape[1] == getattr(self, "n_features_in_", None))
            and np.isfinite(X).all()
        ):
            self.n_features_in_: int = X.shape[1]
            return X
        checks = {"dtype": FLOAT_TYPES, "accept_sparse": "csr", "ensure_all_finite": check_finite}
        return validate_data(self, X, reset=reset, **checks)

    def _check_fitted(self) -> None:
        # scikit-learn's check builds the tags first, which would slow each small call.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_query(self, X: Matrix) -> Matrix:
        self._check_fitted()
        return self._check_rows(X, reset=False)

    def _threads(self) -> AbstractContextManager[None]:
        return default_jobs(self.n_jobs) if hasattr(self, "n_jobs") else nullcontext()

    @property
    def _n_features_out(self) -> int:
        return self.n_axes()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._result)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if self._keeps_float32:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in self._caches}

    def __dir__(self) -> list[str]:
        """Without what is computed on access, as a notebook's display reads all that is listed."""

        def is_costly(name: str) -> bool:
            is_computed = isinstance(getattr(type(self), name, None), property)
            return name in self._caches or (is_computed and name.endswith("_"))

        return [
            name for name in object.__dir__(self) if not is_costly(name) and hasattr(self, name)
        ]


class LinearMap(Embedding):
    """A space that is a linear function of the features. A subclass gives `linear_map`."""

    _result = "components_"

    def linear_map(self) -> tuple[Array, Array]:
        """`centre` and `axes` in float64, such that `transform(X)` is `(X - centre) @ axes`.

        They have the shapes (n_features,) and (n_features, n_components).
        """
        raise NotImplementedError

    def central_row(self) -> Array:
        return self.linear_map()[0]

    def n_axes(self) -> int:
        self._check_fitted()
        return len(self.components_)

    def _transform(self, rows: Matrix) -> Array:
        return project(rows, *self.linear_map(), self._output_type(rows))

    def _output_type(self, rows: Matrix) -> np.dtype:
        return np.result_type(rows.dtype, getattr(self, self._result).dtype)


class RowEmbedding(Embedding):
    """A space that keeps its training rows. A subclass gives `_place`, which places the others."""

    _result = "embedding_"
    embedding_: Array
    n_landmarks_: int | None

    def fit_transform(self, X: Matrix, y: object = None) -> Array:
        """Fit to X as `fit` does, and give its coordinates, of shape (n_samples, n_components)."""
        return np.array(self.fit(X).embedding_)

    def n_axes(self) -> int:
        self._check_fitted()
        return int(getattr(self, self._result).shape[1])

    def training_rows(self) -> Matrix:
        self._check_fitted()
        return self._lookup.X

    def _place(self, rows: Matrix) -> Array:
        raise NotImplementedError

    def _transform(self, rows: Matrix) -> Array:
        return self._lookup.place(rows, getattr(self, self._result), self._place)

    def _recognise(self, rows: Matrix) -> Array:
        """Know these rows from now on. Gives, for each, the first that is identical to it."""
        self._lookup = RowLookup(rows)
        return self._lookup.originals

    def _choose_landmarks(self, n_rows: int, n_axes: int, method: str, **costs: Any) -> None:
        """Follow `n_landmarks`, as `count_landmarks` does. An exact fit has every row for one."""
        count = self.n_landmarks_ = landmarks.count_landmarks(
            self.n_landmarks, n_rows, n_axes, method, **costs
        )
        self._landmarks = choose_landmarks(n_rows, count) if count else np.arange(n_rows)

    def _columns(self) -> Array | slice:
        """The landmarks, as an index that copies nothing if they are all the rows."""
        return self._landmarks if self.n_landmarks_ else slice(None)

    def _restore(self, found: Quantities, sizes: Sizes) -> None:
        if self.__sklearn_tags__().input_tags.pairwise:
            require_size(sizes, "features", like="rows")
        require_ascending(found, "landmarks")
        self.n_landmarks_ = found["n_landmarks"]
        self._recognise(found["rows"])
