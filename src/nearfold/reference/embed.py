"""One table embedded: prepare its rows, settle the dimensions, fit, and say what was done."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearfold.errors import InputError
from nearfold.methods import PCA
from nearfold.reference.completion import Completion
from nearfold.reference.expression import SCALED
from nearfold.reference.job import Job
from nearfold.reference.learned import describe_weights, weight_shares
from nearfold.reference.matrices import column_means, stored, with_entries
from nearfold.reference.methods import METHODS, Method
from nearfold.reference.placing import TableEmbedding, output_table
from nearfold.reference.preparation import prepare_job
from nearfold.reference.quiet import noting_warnings, trial_fits
from nearfold.reference.request import Request
from nearfold.reference.summary import counted, describe_choice
from nearfold.runtime import Array, Matrix
from nearfold.tables import Table

# For each option that the summary shows, the estimator's attribute that holds the value used.
_USED = {
    "k": "n_neighbors",
    "radius": "radius",
    "metric": "metric",
    "kernel": "kernel",
    "gamma": "gamma_",
    "degree": "degree",
    "coef0": "coef0",
    "variant": "method",
    "ties": "ties",
    "shrinkage": "shrinkage",
    "landmarks": "n_landmarks_",
}


class Embedded(NamedTuple):
    """The output, the summary's lines, and the fit that they came from."""

    table: pd.DataFrame
    summary: list[str]
    method: str
    label: str | None
    # In the table's order.
    coordinates: Array
    estimator: Any
    # What the estimator was fitted to. `order`, if the rows were shuffled, is each one's place
    # in the table, and `features` are their values before any `pca`.
    job: Job
    order: Array | None
    features: Matrix
    pca: PCA | None
    # The fit's warnings.
    doubts: list[str]


def embed_table(table: Table, request: Request) -> Embedded:
    """`request` has been checked."""
    method = METHODS[request.method]
    job, summary = prepare_job(table, request)
    if (k := request.settings.k or 0) >= job.n_rows:
        raise InputError(
            f"--k is {k:,}, and {table.source} has {job.n_rows:,} rows. Use a smaller --k."
        )
    # Landmarks are taken at fixed places among the rows, so a seed shuffles the rows.
    seed = request.settings.seed
    order = None if seed is None else np.random.default_rng(seed).permutation(job.n_rows)
    job = job if order is None else job.take(order)
    features = job.values
    try:
        job, pca = method.start(job, request.dims if isinstance(request.dims, int) else 1)
        dims, why = _settle_dims(method, job, request, table.source)
        with noting_warnings() as doubts:
            estimator = method.fit(job, dims)
        own = getattr(estimator, "embedding_", None)
        coordinates = estimator.transform(job.values) if own is None else own
        measures = method.measure(estimator, job)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"--method {request.method} cannot embed {table.source}: {error}"
        ) from None
    coordinates = coordinates if order is None else coordinates[np.argsort(order)]

    if pca is not None:
        summary.append(
            f"Started from {counted(pca.n_components_, 'principal component')}, with "
            f"{pca.explained_variance_ratio_.sum():.1%} of the variance (see --pcs)."
        )
    summary += [
        f"Method: {request.method}.",
        f"Dims: {dims} ({why}).",
        *_describe_settings(method, estimator, job),
        *measures,
    ]
    if method.learns_metric:
        summary += describe_weights(weight_shares(estimator, pca, features), job.names)
    output = output_table(table, coordinates, dims, request.label)
    fit = (coordinates, estimator, job, order, features, pca)
    return Embedded(output, summary, request.method, request.label, *fit, doubts)


def model_of(table: Table, embedded: Embedded) -> TableEmbedding:
    """What it takes to place new rows among those of `table`."""
    job, features, pca = embedded.job, embedded.features, embedded.pca
    # Between `id` and the label.
    dims = embedded.table.shape[1] - 1 - (embedded.label is not None)
    model = TableEmbedding(table.take(np.arange(0)), embedded.estimator, dims, pca)
    if job.holds != "features":
        return replace(model, order=embedded.order)
    count_shares = None
    if job.scale not in (None, SCALED):
        counts = column_means(with_entries(features, np.expm1(stored(features))))
        count_shares = counts / counts.sum()
    return replace(
        model,
        is_expression=job.is_expression,
        is_scaled=job.scale == SCALED,
        count_shares=count_shares,
        scaling=job.scaling,
        completion=Completion.fit(features),
    )


def _settle_dims(method: Method, job: Job, request: Request, source: str) -> tuple[int, str]:
    most = method.most_dims(job)
    if isinstance(request.dims, str):
        with trial_fits():
            dims, reason = method.choose_dims(method.fit, job, most)
        return dims, f"automatic: {reason}"
    if request.dims is None:
        return min(2, most), "the default" if most >= 2 else "the most that these data allow"
    if request.dims > most:
        sizes = [counted(job.n_rows, "row")]
        sizes += [counted(job.width, "feature")] * (job.holds == "features")
        sizes += [counted(job.n_classes, "class", "classes")] * method.needs_classes
        raise InputError(
            f"--dims is {request.dims:,}, and {source} ({', '.join(sizes)}) allows "
            f"{request.method} at most {most:,}. Use a smaller --dims."
        )
    return request.dims, "as given"


def _describe_settings(method: Method, estimator: Any, job: Job) -> list[str]:
    given, lines = job.settings.chosen(), []
    for option in method.options:
        if option not in _USED or not job.settings.applies(option, job.holds):
            continue
        value = getattr(estimator, _USED[option])
        if option == "landmarks" and value is None:
            lines.append("Landmarks: none, so the fit is exact.")
        if value is not None:
            text = f"{value:.6g}" if isinstance(value, float) else value
            lines.append(describe_choice(option, text, given.get(option)))
    if job.settings.approximate:
        lines.append(
            f"Search: approximate, finding {estimator.recall_:.1%} of the true neighbours of a "
            "sample of the rows."
        )
    return lines
