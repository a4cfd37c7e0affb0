"""Moments of chunks of rows, which merge into those of the whole at any offset and scale."""

from dataclasses import dataclass, replace

import numpy as np

from nearfold.linalg.deviations import Deviations, add_up
from nearfold.linalg.moments import group_means_and_residues, in_safe_units
from nearfold.runtime import Array, Matrix, require_memory

# Square arrays alive at once: for each one kept, and then to solve without groups or with them.
_COPIES_TO_MERGE, _COPIES_TO_SOLVE = 8, (8, 20)


@dataclass(frozen=True)
class Moments:
    """Sums of powers of u = row / unit - anchors[the row's group], in float64.

    The anchors are the means but for rounding, and `sums` keeps what that rounding left.
    """

    counts: Array  # (groups,)
    anchors: Array  # (groups, features)
    sums: Array  # (groups, features): of u
    # (1 or 3, 1 or groups, features, features): the sums of u[j] * u[k] and, if there are three,
    # of u[j]**2 * u[k] and u[j]**2 * u[k]**2, either over all groups or for each.
    products: Array
    unit: float
    dtype: np.dtype  # of the rows

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def residues(self) -> Array:
        """The means less the anchors."""
        return np.asarray(self.sums / np.maximum(self.counts, 1)[:, None])

    def central_products(self) -> Array:
        """`products`, about the means themselves."""
        return self._moved(-self.residues).products

    def as_one_group(self) -> "Moments":
        anchor = self.anchors[self.counts.argmax()]
        anchor = anchor + self.counts @ (self.anchors - anchor) / self.n_rows
        moved = self._moved(self.anchors - anchor)
        return replace(
            self,
            counts=self.counts.sum(keepdims=True),
            anchors=anchor[None],
            sums=moved.sums.sum(axis=0, keepdims=True),
            products=moved.products.sum(axis=1, keepdims=True),
        )

    def among(self, places: Array, n_groups: int, apart: bool) -> "Moments":
        """With the groups at `places` among `n_groups`, of which the others are empty."""

        def spread(values: Array) -> Array:
            result = np.zeros((n_groups, *values.shape[1:]), values.dtype)
            result[places] = values
            return result

        products = self.products
        if apart:
            _require_room(len(products) * n_groups, products.shape[-1], True)
            products = spread(products.swapaxes(0, 1)).swapaxes(0, 1)
        by_group = spread(self.counts), spread(self.anchors), spread(self.sums)
        return Moments(*by_group, products, self.unit, self.dtype)

    def _moved(self, shifts: Array) -> "Moments":
        """The sums for `u + shifts`, by the binomial theorem. The anchors are left as they were."""
        sums = self.sums + self.counts[:, None] * shifts
        products, shape = self.products.copy(), (self.products.shape[1], -1, shifts.shape[1])
        across = shifts.reshape(shape)
        down = across.swapaxes(1, 2)
        cross = down @ ((self.sums + sums) / 2).reshape(shape)
        products[0] += cross + cross.swapaxes(1, 2)
        if len(products) == 3:
            seconds, thirds, fourths = self.products
            squares = np.einsum("gjj->gj", products[0])[:, :, None]
            old_squares = np.einsum("gjj->gj", seconds)[:, None]
            # First the factor in j is moved, and then the one in k.
            thirds_in_j = thirds + 2 * down * seconds + down**2 * self.sums[:, None]
            fourths_in_j = fourths + 2 * down * thirds.swapaxes(1, 2) + down**2 * old_squares
            products[1] = thirds_in_j + squares * across
            products[2] = fourths_in_j + 2 * thirds_in_j * across + squares * across**2
        return replace(self, sums=sums, products=products)

    def _in_unit(self, unit: float) -> "Moments":
        # Only moments that are all 0 go to a smaller unit.
        if unit <= self.unit:
            return replace(self, unit=unit)
        ratio = self.unit / unit
        powers = ratio ** np.arange(2, 2 + len(self.products))[:, None, None, None]
        anchors, sums = self.anchors * ratio, self.sums * ratio
        return Moments(self.counts, anchors, sums, self.products * powers, unit, self.dtype)


def moments_of(
    X: Matrix,
    estimator_name: str,
    groups: Array | None = None,
    *,
    apart: bool = False,
    fourths: bool = False,
) -> Moments:
    """The moments of dense or CSR rows, in `groups` that are numbered from 0 without gaps.

    `apart` keeps each group's products, and `fourths`, which needs it, the higher ones too.
    """
    has_groups = groups is not None
    groups = np.zeros(X.shape[0], np.intp) if groups is None else groups
    counts, width = np.bincount(groups), X.shape[1]
    _require_room((3 if fourths else 1) * (len(counts) if apart else 1), width, has_groups)
    scaled, unit = in_safe_units(X, estimator_name)
    anchors, residues = group_means_and_residues(scaled, groups)

    def of_block(block: Array, _: slice) -> Array:
        if not fourths:
            return np.asarray(block.T @ block)[None]
        squares = block**2
        return np.stack([block.T @ block, squares.T @ block, squares.T @ squares])

    parts = (
        (Deviations(scaled[groups == group], anchor) for group, anchor in enumerate(anchors))
        if apart
        else [Deviations(scaled, anchors, groups)]
    )
    products = np.stack([add_up(part.each_square(of_block)) for part in parts], axis=1)
    return Moments(counts, anchors, residues * counts[:, None], products, unit, X.dtype)


def merge_moments(first: Moments, second: Moments) -> Moments:
    """The moments of both sets of rows, which must have the same groups."""
    # Rows of zeros have no unit of their own.
    units = [each.unit for each in (first, second) if each.anchors.any() or each.products.any()]
    first, second = (each._in_unit(max(units, default=1.0)) for each in (first, second))
    counts = first.counts + second.counts
    shares = second.counts / np.maximum(counts, 1)
    anchors = first.anchors + shares[:, None] * (second.anchors - first.anchors)
    a, b = (each._moved(each.anchors - anchors) for each in (first, second))
    dtype = np.result_type(a.dtype, b.dtype)
    return Moments(counts, anchors, a.sums + b.sums, a.products + b.products, a.unit, dtype)


def _require_room(n_squares: int, width: int, has_groups: bool) -> None:
    require_memory(
        8 * (_COPIES_TO_MERGE * n_squares + _COPIES_TO_SOLVE[has_groups]) * width**2,
        f"Fitting {width:,} features in chunks",
        "Use fewer features, or fit all the rows in memory, which needs less for wide data.",
    )
