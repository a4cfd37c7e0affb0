"""Each method's estimator, set up for a job and a number of dimensions."""

import math
from typing import Any

import nearfold  # Its classes load on first use, so a command waits only for its own method.
from nearfold.reference.distance import metric_parameters
from nearfold.reference.examples import count_distinct
from nearfold.reference.job import Job

# scikit-learn's 5 leaves most real data in pieces.
_NEIGHBORS, _FEWEST_LINKS = 12, 7
# NCA is fitted in every fold, so it leaves the exact loss sooner than it does by itself.
_MOST_EXACT_ROWS, _BATCH = 500, 256
_PRECOMPUTED = {"distances": "precomputed", "similarities": "precomputed_similarity"}


def pca(job: Job, dims: int) -> Any:
    return nearfold.PCA(dims)


def lda(job: Job, dims: int) -> Any:
    shrinkage = "auto" if job.settings.shrinkage is None else job.settings.shrinkage
    return nearfold.LinearDiscriminantAnalysis(
        solver="eigen", shrinkage=shrinkage, n_components=dims
    )


def kpca(job: Job, dims: int) -> Any:
    given = job.settings
    kernel = (given.kernel or "rbf") if job.holds == "features" else "precomputed"
    return nearfold.KernelPCA(
        dims,
        kernel=kernel,
        gamma=given.gamma or ("median" if kernel == "rbf" else None),
        degree=given.degree or 3,
        coef0=1 if given.coef0 is None else given.coef0,
        n_landmarks=_landmarks(job),
    )


def cmds(job: Job, dims: int) -> Any:
    return nearfold.ClassicalMDS(
        dims,
        additive_constant=bool(job.settings.add_constant),
        **_metric(job),
        n_landmarks=_landmarks(job),
    )


def mds(job: Job, dims: int, metric_mds: bool = True) -> Any:
    return nearfold.MDS(
        dims,
        metric_mds=metric_mds,
        max_iter=job.settings.max_iter or 300,
        ties=job.settings.ties or "secondary",
        **_metric(job),
        n_landmarks=_landmarks(job),
    )


def isomap(job: Job, dims: int) -> Any:
    radius = job.settings.radius
    # Enough to connect a graph grows as the log of the rows. More cut across folds.
    enough = min(_NEIGHBORS, max(_FEWEST_LINKS, round(math.log(job.n_rows)) + 1))
    k = None if radius else job.settings.k or _usual_k(job, enough)
    return nearfold.Isomap(
        n_components=dims,
        n_neighbors=k,
        radius=radius,
        **_metric(job),
        **_search(job),
        n_landmarks=_landmarks(job),
    )


def lle(job: Job, dims: int) -> Any:
    variant = job.settings.variant or "standard"
    # A patch needs more rows than the terms that are fitted to it.
    terms = dims * (dims + 3) // 2 if variant == "hessian" else dims
    k = job.settings.k or _usual_k(job, max(_NEIGHBORS, 2 * terms))
    return nearfold.LocallyLinearEmbedding(
        n_components=dims, n_neighbors=k, method=variant, **_search(job)
    )


def nca(job: Job, dims: int) -> Any:
    return nearfold.NeighborhoodComponentsAnalysis(
        dims,
        max_iter=job.settings.max_iter or 50,
        batch_size=_BATCH if job.n_rows > _MOST_EXACT_ROWS else None,
        random_state=0,
    )


def lmnn(job: Job, dims: int) -> Any:
    rounds = job.settings.max_iter or 10
    return nearfold.LMNN(job.settings.k or 3, n_components=dims, max_iter=rounds, random_state=0)


def _usual_k(job: Job, usual: int) -> int:
    """Fewer for a small table, where each row would be a neighbour of most others."""
    n_distinct = count_distinct(job.values)
    return max(1, min(usual, n_distinct - 1, max(usual // 2 + 1, n_distinct // 4)))


def _metric(job: Job) -> dict[str, Any]:
    metric = _PRECOMPUTED.get(job.holds) or job.settings.metric or "euclidean"
    return {"metric": metric, "metric_params": metric_parameters(metric, job.values) or None}


def _search(job: Job) -> dict[str, Any]:
    if not job.settings.approximate:
        return {}
    return {"neighbors_algorithm": "approximate", "recall": job.settings.recall or 0.95}


def _landmarks(job: Job) -> Any:
    return None if job.settings.landmarks == "none" else job.settings.landmarks or "auto"
