"""`--dims auto`: each rule returns a number of dimensions, and the reason in words."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearfold.reference import estimators
from nearfold.reference.job import Job
from nearfold.reference.matrices import column_spreads, count_missing
from nearfold.runtime import Array

# Gives the method's estimator, fitted to a job in some dimensions.
Fitter = Callable[[Job, int], Any]
Choice = tuple[int, str]

_MOST_AXES, _MOST_BEFORE_A_FALL, _MOST_CURVED = 50, 20, 10
_SHARP_FALL, _NEGLIGIBLE, _ENOUGH_SHARE = 5, 1e-3, 0.9
# Kruskal calls a stress of 5% good.
_GOOD_STRESS, _LEAST_GAIN = 0.05, 0.01
_ROWS_FOR_STRESS = 500
_SLIGHT_RESIDUAL = 0.003


def by_shares(fit: Fitter, job: Job, most: int) -> Choice:
    shares = fit(job, min(most, _MOST_AXES)).explained_variance_ratio_
    return of_spectrum(shares, "the variance", job.n_rows)


def by_separation(fit: Fitter, job: Job, most: int) -> Choice:
    return of_spectrum(separations(fit(job, most)), "the variance between classes", job.n_rows)


def separations(lda: Any) -> Array:
    """Each axis's share of the class means' variance, unlike the shrunk fit's own ratios."""
    means = (lda.means_ - lda.priors_ @ lda.means_) @ lda.scalings_[:, : len(lda.means_) - 1]
    variances = lda.priors_ @ means.astype(np.float64) ** 2
    return np.asarray(variances / (variances.sum() or 1))


def by_eigenvalues(fit: Fitter, job: Job, most: int) -> Choice:
    # From the coordinates, since the eigenvalues themselves may overflow.
    spreads = column_spreads(fit(job, min(most, _MOST_AXES)).transform(job.values))
    values = (spreads / (spreads.max() or 1)) ** 2
    whole = f"the variance of the first {np.count_nonzero(values)} axes"
    return of_spectrum(values / (values.sum() or 1), whole, job.n_rows)


def of_spectrum(shares: Array, whole: str, n_rows: int) -> Choice:
    """Stop where the axes' shares of `whole` fall sharply, or hold most of it, or level off."""
    if np.count_nonzero(shares) < 2:
        return 1, "no second axis has any variance"
    # Falls among axes that hold next to nothing say nothing about the data.
    # Nor does the last: n rows span n - 1 axes, and n - 2 once a constant makes them Euclidean.
    floored = np.maximum(
        shares[: min(_MOST_BEFORE_A_FALL + 1, n_rows - 2)], _NEGLIGIBLE * shares[0]
    )
    falls, held = floored[:-1] / floored[1:], np.cumsum(shares)
    if falls.max(initial=0) >= _SHARP_FALL:
        dims = int(falls.argmax()) + 1
        return dims, (
            f"the sharpest fall is from axis {dims}, with {shares[dims - 1]:.1%} of {whole}, "
            f"to axis {dims + 1}, with {shares[dims]:.1%}"
        )
    if held[-1] < _ENOUGH_SHARE:
        dims = max(2, int(np.sum(shares >= 2 * shares[-1])))
        return dims, (
            f"later axes level off, each with under twice the {shares[-1]:.2%} of {whole} "
            f"that axis {len(shares)} has"
        )
    dims = int(np.argmax(held >= _ENOUGH_SHARE)) + 1
    return dims, f"the fewest axes that hold {_ENOUGH_SHARE:.0%} of {whole}"


def by_stress(fit: Fitter, job: Job, most: int) -> Choice:
    # A sample of a matrix with gaps might leave a row with no pair.
    trial = job if count_missing(job.values) else job.sample(_ROWS_FOR_STRESS)
    most = min(most, _MOST_CURVED)
    stresses: list[float] = []
    dims, reason = most, "the most tried"
    for count in range(1, most + 1):
        stresses.append(float(fit(trial, count).stress1_))
        if stresses[-1] <= _GOOD_STRESS:
            dims, reason = count, f"the fewest with a stress of at most {_GOOD_STRESS}"
            break
        if count > 1 and stresses[-2] - stresses[-1] < _LEAST_GAIN:
            dims, reason = count - 1, f"another lowers the stress by less than {_LEAST_GAIN}"
            break
    rows = f" on {trial.n_rows:,} rows" if trial.n_rows < job.n_rows else ""
    return dims, f"{reason}; from 1 dimension up, stress-1{rows} is {series(stresses)}"


def by_residual_variance(_: Fitter, job: Job, most: int) -> Choice:
    """The elbow of Isomap's curve. It serves LLE too, whose own error grows with each axis."""
    residuals = estimators.isomap(job, min(most, _MOST_CURVED)).fit(job.values).residual_variances_
    excess = residuals - residuals.min()
    dims = int(np.argmax(excess <= excess[0] / 10 + _SLIGHT_RESIDUAL)) + 1
    return dims, (
        "Isomap's residual variance levels off there; from 1 dimension up it is "
        f"{series(residuals[: dims + 2])}"
    )


def series(numbers: Array | list[float]) -> str:
    return ", ".join(f"{number:.3g}" for number in numbers)
