"""One table embedded: prepare its rows, settle the dimensions, fit, and say what was done."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearfold.data.names import fold
from nearfold.data.table import Table
from nearfold.errors import InputError
from nearfold.reference.job import Job
from nearfold.reference.learned import describe_weights, weight_shares
from nearfold.reference.methods import METHODS, Method
from nearfold.reference.preparation import prepare_job
from nearfold.reference.quiet import trial_fits
from nearfold.reference.request import Request
from nearfold.reference.summary import counted, describe_choice
from nearfold.runtime.arrays import Array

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
    """The output, and the summary's lines."""

    table: pd.DataFrame
    summary: list[str]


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
    return Embedded(_output(table, coordinates, dims, request.label), summary)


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
    return lines


def _output(table: Table, coordinates: Array, dims: int, label: str | None) -> pd.DataFrame:
    # Classes in a line give LDA fewer axes than were asked for. Adding 0 clears the sign of -0.
    padded = np.pad(coordinates, ((0, 0), (0, dims - coordinates.shape[1]))) + 0.0
    output = pd.DataFrame(padded, columns=[f"dim{at + 1}" for at in range(dims)])
    output.insert(0, "id", table.ids)
    if label is not None:
        output["label" if fold(label) in output else label] = table.column(label).to_numpy()
    return output
