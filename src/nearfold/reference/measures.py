"""Each method's own measure of fit, as lines of the summary."""

from typing import Any

import numpy as np
from scipy import linalg
from sklearn.base import clone

from nearfold.methods import Kernel
from nearfold.reference.dimension import separations, series
from nearfold.reference.job import Job
from nearfold.reference.matrices import column_spreads
from nearfold.reference.quiet import trial_fits

_AXES_LISTED = 10
# Some measures take every pair of rows, or every eigenvalue.
_ROWS_MEASURED = 2_000


def variance_kept(pca: Any, job: Job) -> list[str]:
    shares = pca.explained_variance_ratio_.astype(np.float64)
    lost = max(0.0, 1 - shares.sum()) if len(shares) < min(job.n_rows - 1, job.width) else 0.0
    error = linalg.norm(column_spreads(job.values)) * np.sqrt(lost / job.width)
    return [
        f"Variance kept: {_shares(shares)}.",
        f"Reconstruction error: {error:.4g} (root mean square, over all the prepared values).",
    ]


def separation_kept(lda: Any, job: Job) -> list[str]:
    return [f"Variance between classes kept: {_shares(separations(lda)[: lda.n_components])}."]


def kernel_variance_kept(kpca: Any, job: Job) -> list[str]:
    values = kpca.eigenvalues_.astype(np.float64)
    lines = [f"Eigenvalues: {series(values[:_AXES_LISTED])}."]
    trial = job.sample(_ROWS_MEASURED)
    gram = trial.values
    if job.holds == "features":
        kernel = Kernel(kpca.kernel, kpca.gamma_**0.5, kpca.degree, kpca.coef0)
        gram = kernel.against(trial.values)(trial.values)
    total = (gram.diagonal().mean() - gram.mean()) * job.n_rows
    # A kernel with negative eigenvalues, as the sigmoid has, has no variance to take a share of.
    if kpca.kernel != "sigmoid" and 0 < values.sum() <= 1.1 * total:
        shares = _shares(values / max(total, values.sum()))
        lines.append(f"Variance kept in the kernel's space{_on_sample(trial, job)}: {shares}.")
    return lines


def goodness_of_fit(cmds: Any, job: Job) -> list[str]:
    lines = [f"Eigenvalues: {series(cmds.eigenvalues_[:_AXES_LISTED])}."]
    if cmds.additive_constant:
        lines.append(f"Added to every distance: {cmds.additive_constant_:.6g}.")
    if cmds.metric == "euclidean":
        kept, total = column_spreads(cmds.embedding_), column_spreads(job.values)
        share = (linalg.norm(kept) / linalg.norm(total)) ** 2
        return [*lines, f"Goodness of fit: {share:.1%} of the eigenvalues' sum; none is negative."]
    trial = job.sample(_ROWS_MEASURED)
    with trial_fits():
        cmds = cmds if trial is job else clone(cmds).fit(trial.values)
    of_all, of_positive = cmds.goodness_of_fit_
    negative, where = cmds.negative_eigenvalues_, _on_sample(trial, job)
    worst = f", down to {negative.min():.3g}, so no map is exact" if len(negative) else ""
    return [
        *lines,
        f"Goodness of fit{where}: {of_all:.1%} of the absolute eigenvalues' sum, "
        f"and {of_positive:.1%} of the positive ones'.",
        f"Negative eigenvalues{where}: {len(negative):,}{worst}.",
    ]


def stress(mds: Any, job: Job) -> list[str]:
    steps = f"{mds.n_iter_:,} iteration{'s' * (mds.n_iter_ != 1)}"
    line = f"Stress: {mds.stress1_:.4f} (Kruskal's stress-1), after {steps}."
    is_cut_short = mds.n_iter_ >= mds.max_iter
    return [line + " That is the limit: a larger --max-iter may lower it." * is_cut_short]


def residual_variance(isomap: Any, job: Job) -> list[str]:
    residuals = isomap.residual_variances_
    return [
        f"Residual variance: {residuals[-1]:.3g} "
        f"(from 1 dimension up: {series(residuals[:_AXES_LISTED])})."
    ]


def reconstruction_error(lle: Any, job: Job) -> list[str]:
    return [f"Reconstruction error: {lle.reconstruction_error_:.3g} (of rows from neighbours)."]


def _on_sample(trial: Job, job: Job) -> str:
    return "" if trial is job else f", on a sample of {trial.n_rows:,} rows"


def _shares(shares: Any) -> str:
    each = ", ".join(f"{share:.1%}" for share in shares[:_AXES_LISTED])
    return f"{shares.sum():.1%} (by axis: {each}{', …' * (len(shares) > _AXES_LISTED)})"
