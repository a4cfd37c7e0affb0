"""The `n_landmarks` argument: how many rows stand in for all of them, and which."""

import warnings

import numpy as np

from nearfold.errors import InputError, NearfoldWarning, argument, argument_name
from nearfold.runtime import Array, require_memory


def count_landmarks(
    n_landmarks: int | str | None,
    n_rows: int,
    n_components: int,
    method: str,
    *,
    exact_up_to: int = 5_000,
    usual: int = 1_000,
    exact_bytes: float = 8,
    landmark_bytes: float = 0,
) -> int | None:
    """The value for `n_landmarks_`: how many landmarks to use, or None for the exact method.

    None is exact, and so is a count that covers every row. "auto" is exact for `exact_up_to` rows;
    beyond that it takes `usual` landmarks (more for many components) and warns.

    Raises MemoryError if the method cannot fit: it holds `exact_bytes` for each pair of rows, or
    `landmark_bytes` for each row and landmark. `method` names it in messages.
    """
    if isinstance(n_landmarks, str):
        count = n_rows if n_rows <= exact_up_to else max(usual, 4 * n_components)
    else:
        count = n_rows if n_landmarks is None else int(n_landmarks)
    if count >= n_rows:
        option = min(usual, n_rows // 4) if n_rows <= exact_up_to else "auto"
        require_memory(
            exact_bytes * n_rows**2,
            f"Exact {method} on {n_rows:,} rows",
            f"Pass {argument('n_landmarks', option)} to approximate it, or use fewer rows.",
        )
        return None

    if count <= n_components:
        raise InputError(
            f"{argument('n_landmarks', count)} is too few for "
            f"{argument('n_components', n_components)}. Pass more landmarks than axes."
        )
    require_memory(
        count * (landmark_bytes * n_rows + 40 * count),
        f"Running {method} on {n_rows:,} rows with {count:,} landmarks",
        f"Pass a smaller {argument_name('n_landmarks')}, or use fewer rows.",
    )
    if n_landmarks == "auto":
        warnings.warn(
            f"By default {method} is exact up to {exact_up_to:,} rows, so these {n_rows:,} are "
            f"approximated from {count:,} landmarks. Pass {argument('n_landmarks', None)} for the "
            f"exact answer, or {argument('n_landmarks', count)} to silence this warning.",
            NearfoldWarning,
            stacklevel=4,
        )
    return count


def choose_landmarks(n_rows: int, count: int, seed: int = 0) -> Array:
    """`count` different row numbers, ascending: an even sample, the same on every call.

    One row is drawn from each of `count` equal stretches, so sorted data is covered in proportion
    and periodic data is not met in step.
    """
    edges = np.arange(count + 1) * n_rows // count
    # NumPy keeps this generator's stream fixed across releases.
    return np.asarray(np.random.RandomState(seed).randint(edges[:-1], edges[1:]), np.intp)
