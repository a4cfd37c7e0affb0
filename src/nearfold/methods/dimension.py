"""How many principal components to keep: a number, or a rule that reads the whole spectrum."""

from functools import partial

import numpy as np
from scipy.special import gammaln

from nearfold.errors import InputError
from nearfold.linalg import Count
from nearfold.runtime import Array


def checked_count(
    wanted: float | str | None, solver: str, shape: tuple[int, int], sparse_rows: bool
) -> Count:
    """Check `n_components` against the limits that scikit-learn sets for each solver."""
    most = min(shape)
    if wanted is None:
        one_fewer = solver == "arpack" or (solver == "auto" and sparse_rows)
        wanted = max(1, most - 1) if one_fewer else most
    least = int(solver in ("arpack", "randomized"))
    if isinstance(wanted, str):
        if least:
            raise InputError(f"n_components='mle' cannot be a string with svd_solver={solver!r}")
        if shape[0] < shape[1]:
            raise InputError("n_components='mle' is only supported if n_samples >= n_features")
        return partial(_most_likely_count, n_rows=shape[0])

    limit = f"min(n_samples, n_features)={most} with svd_solver="
    limit += repr("full" if solver == "auto" else solver)
    if not least <= wanted <= most:
        raise InputError(f"n_components={wanted} must be between {least} and {limit}")
    if solver == "arpack" and wanted == most:
        raise InputError(f"n_components={wanted} must be strictly less than {limit}")
    return partial(_count_for_share, share=wanted) if 0 < wanted < 1 else int(wanted)


def _count_for_share(squares: Array, share: float) -> int:
    """The fewest components that hold more than `share` of the variance."""
    if not squares.any():
        return 1
    held = np.cumsum(squares / squares.sum())
    # A share that is met only to rounding is not exceeded.
    count = np.searchsorted(held, share * (1 + 1e-14), side="right") + 1
    return int(min(count, np.count_nonzero(squares)))


def _most_likely_count(squares: Array, n_rows: int) -> int:
    """The count with the greatest evidence, by equation 30 of Minka's "Automatic choice of
    dimensionality for PCA" (2000)."""
    size = len(squares)
    if size == 1 or not squares.any():
        return 1
    floor = 1e-15
    values = squares / squares[0]
    ranks = np.arange(1, min(size - 1, int(np.sum(values >= floor))) + 1)
    kept = values[: len(ranks)]
    noise = np.maximum(floor, np.cumsum(values[::-1])[::-1][ranks] / (size - ranks))

    halves = (size - ranks + 1) / 2
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    likelihood = -n_rows / 2 * (np.cumsum(np.log(kept)) + (size - ranks) * np.log(noise))
    n_angles = size * ranks - ranks * (ranks + 1) / 2
    volume = (n_angles + ranks) / 2 * np.log(2 * np.pi / n_rows)

    # The log determinant of the Hessian has a term for each kept axis and each axis after it.
    def log_sum(gaps: Array) -> float:
        return float(np.log(np.maximum(gaps, floor**2)).sum())

    gaps = np.cumsum(
        [log_sum(v - values[i + 1 :]) + log_sum(1 / v - 1 / kept[:i]) for i, v in enumerate(kept)]
    )
    to_noise = [(size - r) * log_sum(1 / noise[r - 1] - 1 / kept[:r]) for r in ranks]
    return int(ranks[np.argmax(prior + likelihood + volume - (gaps + to_noise) / 2)])
