"""Cross-validation scores, laid out as `GridSearchCV.cv_results_` is."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from nearfold.runtime import Array


def tabulate(
    candidates: list[dict[str, Any]], scores: dict[str, Array], seconds: dict[str, Array]
) -> dict[str, Any]:
    """Each array in `scores` and `seconds` has a row per candidate and a column per split."""
    results: dict[str, Any] = {}
    for step, times in seconds.items():
        results[f"mean_{step}_time"] = times.mean(axis=1)
        results[f"std_{step}_time"] = times.std(axis=1)
    for name in candidates[0]:
        values = [candidate[name] for candidate in candidates]
        column = np.fromiter(values, dtype=int if name == "n_neighbors" else object)
        results[f"param_{name}"] = np.ma.MaskedArray(column, mask=False)
    results["params"] = candidates
    for name, table in scores.items():
        for split, column in enumerate(table.T):
            results[f"split{split}_test_{name}"] = column
        means = table.mean(axis=1)
        results[f"mean_test_{name}"] = means
        results[f"std_test_{name}"] = table.std(axis=1)
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
        results[f"rank_test_{name}"] = ranks.astype(np.int32)
    return results
