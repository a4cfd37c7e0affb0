"""The embedding methods. An entry in `METHODS` is both a `--method` and a `--space`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearfold.errors import InputError
from nearfold.methods import PCA
from nearfold.reference import dimension, estimators, learned, measures
from nearfold.reference.distance import DISCRETE
from nearfold.reference.job import Job
from nearfold.runtime import block_rows

# Distances over thousands of genes are mostly noise, so cells start from principal components.
_COMPONENTS_FOR_CELLS = 50
# Past this many features a covariance matrix is slow, and LDA does so too.
_WIDEST_FOR_LDA, _COMPONENTS_FOR_LDA = 2_000, 100
# Each step of learning a metric takes time in proportion to the features.
_WIDEST_FOR_METRICS = 1_000


def _for_cells(job: Job) -> int | None:
    is_wide = job.is_expression and job.width > _COMPONENTS_FOR_CELLS
    return _COMPONENTS_FOR_CELLS if is_wide and job.settings.metric not in DISCRETE else None


def _filled(job: Job) -> Job:
    """Sparse rows made dense, if they are narrow or no more than one block."""
    if job.width > _COMPONENTS_FOR_CELLS and job.n_rows > block_rows(8 * job.width):
        raise InputError(
            f"This method and metric need dense rows, and these {job.n_rows:,} rows of "
            f"{job.width:,} features are sparse. Start from principal components with --pcs N "
            "and a metric of measurements, or use isomap, which keeps them sparse."
        )
    return job._replace(values=job.values.toarray())


class Method(NamedTuple):
    """`build(job, dims)` gives an estimator, and `measure(estimator, job)` says how well it fits.

    `options` names the settings that apply, and `takes` what the values may hold.
    `usual_pcs(job)` is how many principal components to start from, if any. Sparse rows that
    the estimator would need dense start from components too, as cells do.
    """

    build: Callable[[Job, int], Any]
    measure: Callable[[Any, Job], list[str]]
    choose_dims: Callable[[dimension.Fitter, Job, int], dimension.Choice]
    options: tuple[str, ...] = ()
    takes: tuple[str, ...] = ("features",)
    most_dims: Callable[[Job], int] = lambda job: max(1, job.n_rows - 1)
    usual_pcs: Callable[[Job], int | None] = _for_cells
    needs_dense: Callable[[Job], bool] = lambda job: False
    needs_classes: bool = False
    takes_gaps: bool = False
    is_linear: bool = False
    learns_metric: bool = False

    def fit(self, job: Job, dims: int) -> Any:
        """The fitted estimator."""
        estimator = self.build(job, dims)
        if job.classes is None or not self.needs_classes:
            # A variance beyond 1e308 is reported as infinite, and spoils no coordinate.
            with np.errstate(over="ignore"):
                return estimator.fit(job.values)
        known = job.take(np.flatnonzero(job.classes >= 0)) if job.classes.min() < 0 else job
        return estimator.fit(known.values, known.classes)

    def start(self, job: Job, dims: int) -> tuple[Job, PCA | None]:
        """The job on principal components, with their PCA, if it is to start from them."""
        count = job.settings.pcs
        must_fill = sparse.issparse(job.values) and self.needs_dense(job)
        if count in (None, "auto"):
            usual = self.usual_pcs(job._replace(is_expression=True) if must_fill else job)
            count = usual and min(max(usual, dims), job.n_rows, job.width)
        if not isinstance(count, int):
            return (_filled(job) if must_fill else job), None
        if count > min(job.n_rows, job.width):
            raise InputError(
                f"--pcs is {count:,}, and there are {job.n_rows:,} rows of {job.width:,} features. "
                "Use a smaller --pcs."
            )
        pca = PCA(count)
        return job._replace(values=pca.fit_transform(job.values)), pca


_SAMPLING = ("landmarks", "pcs", "seed")
_SEARCH = ("approximate", "recall")
_ANY_INPUT = ("features", "distances", "similarities")
_METRIC_MDS = Method(
    estimators.mds,
    measures.stress,
    dimension.by_stress,
    ("metric", "max_iter", *_SAMPLING),
    takes=("features", "distances"),
    needs_dense=lambda job: True,
    takes_gaps=True,
)
_NCA = Method(
    estimators.nca,
    learned.neighbor_accuracy,
    learned.by_accuracy,
    ("max_iter", "pcs"),
    most_dims=lambda job: min(job.n_rows, job.width),
    usual_pcs=lambda job: (
        _COMPONENTS_FOR_CELLS if job.width > _WIDEST_FOR_METRICS else _for_cells(job)
    ),
    needs_classes=True,
    is_linear=True,
    learns_metric=True,
)

METHODS = {
    "pca": Method(
        estimators.pca,
        measures.variance_kept,
        dimension.by_shares,
        most_dims=lambda job: min(job.n_rows, job.width),
        usual_pcs=lambda job: None,
        is_linear=True,
    ),
    "lda": Method(
        estimators.lda,
        measures.separation_kept,
        dimension.by_separation,
        ("shrinkage", "pcs"),
        most_dims=lambda job: max(1, min(job.n_classes - 1, job.width)),
        usual_pcs=lambda job: _COMPONENTS_FOR_LDA if job.width > _WIDEST_FOR_LDA else None,
        needs_classes=True,
        is_linear=True,
    ),
    "kpca": Method(
        estimators.kpca,
        measures.kernel_variance_kept,
        dimension.by_eigenvalues,
        ("kernel", "gamma", "degree", "coef0", *_SAMPLING),
        takes=("features", "similarities"),
    ),
    "cmds": Method(
        estimators.cmds,
        measures.goodness_of_fit,
        dimension.by_eigenvalues,
        ("metric", "add_constant", *_SAMPLING),
        takes=_ANY_INPUT,
        needs_dense=lambda job: job.settings.metric not in (None, "euclidean", "l2"),
    ),
    "mds": _METRIC_MDS,
    "nmds": _METRIC_MDS._replace(
        build=partial(estimators.mds, metric_mds=False), options=(*_METRIC_MDS.options, "ties")
    ),
    "isomap": Method(
        estimators.isomap,
        measures.residual_variance,
        dimension.by_residual_variance,
        ("k", "radius", "metric", *_SEARCH, *_SAMPLING),
        takes=("features", "distances"),
    ),
    "lle": Method(
        estimators.lle,
        measures.reconstruction_error,
        dimension.by_residual_variance,
        ("k", "variant", "pcs", *_SEARCH),
        most_dims=lambda job: max(1, min(job.n_rows - 2, job.width)),
    ),
    "nca": _NCA,
    "lmnn": _NCA._replace(build=estimators.lmnn, options=("k", *_NCA.options)),
}
