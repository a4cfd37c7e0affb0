"""The methods. Adding one takes its own file and one entry here."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearfold.catalogue.groups import Hyperparameters
    from nearfold.prepare import Rows

# Distances over thousands of genes are mostly noise, so cells start from principal components.
USUAL_PCS = 50
# Learning the kriging metric takes time as the cube of the columns.
WIDEST_FOR_KRIGING = 2_000
_ANY_INPUT = ("features", "distances", "similarities")
_LANDMARKS = {"landmarks": "n_landmarks", "seed": None}
_SEARCH = {"approximate": None, "recall": "recall"}


def _pcs_for_kriging(rows: "Rows") -> int | None:
    return 100 if rows.width > WIDEST_FOR_KRIGING else _pcs_for_cells(rows)


def _pcs_for_cells(rows: "Rows") -> int | None:
    return USUAL_PCS if rows.is_expression and rows.width > USUAL_PCS else None


@dataclass(frozen=True, kw_only=True)
class Method:
    """A `--method`, a `--space`, a row of `compare`, a report, and a class in a model file."""

    title: str
    aim: str
    # "module.Class" within `nearfold.methods`.
    estimator: str
    # Each `Hyperparameters` option that applies, and the estimator's argument that takes it.
    options: Mapping[str, str | None] = field(default_factory=dict)
    # The estimator's other arguments, and those whose default depends on the rows.
    defaults: Callable[["Rows", int, "Hyperparameters"], dict[str, Any]] = lambda *_: {}
    # The estimator's argument that takes its metric's own.
    metric_arguments: str = "metric_params"
    # By their names in `diagnostics` and `report`: its measure of fit, its rule for
    # `--dims auto`, and its charts.
    measure: str
    dims_rule: str
    charts: tuple[str, ...]
    accepts: tuple[str, ...] = ("features",)
    accepts_gaps: bool = False
    needs_classes: bool = False
    # Whether, in labelling, numbers serve it as well as classes.
    takes_numbers: bool = False
    needs_dense: Callable[["Hyperparameters"], bool] = lambda given: False
    is_linear: bool = False
    learns_metric: bool = False
    most_dims: Callable[["Rows"], int] = lambda rows: max(1, rows.n_rows - 1)
    # How many principal components it starts from, if any.
    usual_pcs: Callable[["Rows"], int | None] = _pcs_for_cells

    @property
    def cls(self) -> Any:
        module, name = self.estimator.split(".")
        return getattr(import_module(f"nearfold.methods.{module}"), name)


def _usual_k(rows: "Rows", usual: int) -> int:
    """Fewer for a small table, where each row would be a neighbour of most others."""
    return max(1, min(usual, rows.n_distinct - 1, max(usual // 2 + 1, rows.n_distinct // 4)))


def _kernel(rows: "Rows", dims: int, given: "Hyperparameters") -> dict[str, Any]:
    kernel = (given.kernel or "rbf") if rows.holds == "features" else "precomputed"
    return {"kernel": kernel, "gamma": "median" if kernel == "rbf" else None}


def _graph(rows: "Rows", dims: int, given: "Hyperparameters") -> dict[str, Any]:
    # Enough to connect a graph grows as the log of the rows. More cut across folds.
    enough = min(12, max(7, round(math.log(rows.n_rows)) + 1))
    return {"n_neighbors": None if given.radius else _usual_k(rows, enough)}


def _patches(rows: "Rows", dims: int, given: "Hyperparameters") -> dict[str, Any]:
    # A patch needs more rows than the terms that are fitted to it.
    terms = dims * (dims + 3) // 2 if given.variant == "hessian" else dims
    return {"n_neighbors": _usual_k(rows, max(12, 2 * terms))}


_STRESS: dict[str, Any] = {
    "estimator": "mds.MDS",
    "measure": "stress",
    "dims_rule": "stress",
    "charts": ("shepard", "neighbors"),
    "accepts": ("features", "distances"),
    "accepts_gaps": True,
    "needs_dense": lambda given: True,
}
_LEARNED_METRIC: dict[str, Any] = {
    "measure": "accuracy",
    "dims_rule": "accuracy",
    "charts": ("weights",),
    "needs_classes": True,
    "is_linear": True,
    "learns_metric": True,
    "most_dims": lambda rows: min(rows.n_rows, rows.width),
    # Each step of learning a metric takes time in proportion to the features.
    "usual_pcs": lambda rows: USUAL_PCS if rows.width > 1_000 else _pcs_for_cells(rows),
}

# Simplest first, which is the order that near-ties are settled in.
METHODS = {
    "pca": Method(
        title="PCA",
        aim="The axes are the directions in which the rows vary most.",
        estimator="pca.PCA",
        measure="variance",
        dims_rule="variance",
        charts=("variance", "neighbors", "loadings"),
        is_linear=True,
        most_dims=lambda rows: min(rows.n_rows, rows.width),
        usual_pcs=lambda rows: None,
    ),
    "lda": Method(
        title="LDA",
        aim="The axes are the directions that best tell the classes apart.",
        estimator="lda.LinearDiscriminantAnalysis",
        options={"shrinkage": "shrinkage", "pcs": None},
        defaults=lambda *_: {"solver": "means", "shrinkage": "auto"},
        measure="separation",
        dims_rule="separation",
        charts=("separation", "loadings"),
        needs_classes=True,
        is_linear=True,
        most_dims=lambda rows: max(1, min(rows.n_classes - 1, rows.width)),
        # Past this many features a covariance matrix is slow.
        usual_pcs=lambda rows: 100 if rows.width > 2_000 else None,
    ),
    "kpca": Method(
        title="kernel PCA",
        aim="The axes are the main patterns in how alike the rows are.",
        estimator="kernel_pca.KernelPCA",
        options={name: name for name in ("kernel", "gamma", "degree", "coef0")}
        | {**_LANDMARKS, "pcs": None},
        defaults=_kernel,
        measure="kernel_variance",
        dims_rule="eigenvalues",
        charts=("eigenvalues", "neighbors"),
        accepts=("features", "similarities"),
    ),
    "cmds": Method(
        title="classical MDS",
        aim="Distances on the map stand for the distances between the rows.",
        estimator="classical_mds.ClassicalMDS",
        options={
            "metric": "metric",
            "add_constant": "additive_constant",
            **_LANDMARKS,
            "pcs": None,
        },
        measure="goodness_of_fit",
        dims_rule="eigenvalues",
        charts=("shepard", "eigenvalues"),
        accepts=_ANY_INPUT,
        needs_dense=lambda given: given.metric not in (None, "euclidean", "l2"),
    ),
    "mds": Method(
        title="metric MDS",
        aim="Distances on the map are fitted to the distances between the rows.",
        options={"metric": "metric", "max_iter": "max_iter", **_LANDMARKS, "pcs": None},
        defaults=lambda *_: {"metric_mds": True},
        **_STRESS,
    ),
    "nmds": Method(
        title="non-metric MDS",
        aim="Distances on the map are fitted to the order of those between the rows.",
        options={"metric": "metric", "max_iter": "max_iter", "ties": "ties"}
        | {**_LANDMARKS, "pcs": None},
        defaults=lambda *_: {"metric_mds": False},
        **_STRESS,
    ),
    "isomap": Method(
        title="Isomap",
        aim="Distances on the map stand for distances along the data, from neighbour to neighbour.",
        estimator="isomap.Isomap",
        options={"k": "n_neighbors", "radius": "radius", "metric": "metric"}
        | {**_SEARCH, **_LANDMARKS, "pcs": None},
        defaults=_graph,
        measure="residual_variance",
        dims_rule="residual_variance",
        charts=("residual_variance", "neighbors"),
        accepts=("features", "distances"),
    ),
    "lle": Method(
        title="LLE",
        aim="Each row keeps its place among its neighbours. Long distances mean little.",
        estimator="lle.LocallyLinearEmbedding",
        options={"k": "n_neighbors", "variant": "method", **_SEARCH, "pcs": None},
        defaults=_patches,
        measure="reconstruction",
        dims_rule="residual_variance",
        charts=("neighbors",),
        most_dims=lambda rows: max(1, min(rows.n_rows - 2, rows.width)),
    ),
    "umap": Method(
        title="UMAP",
        aim="Neighbours are drawn together. The sizes of clusters, and their gaps, mean little.",
        estimator="umap.UMAP",
        options={"k": "n_neighbors", "metric": "metric", "min_dist": "min_dist"}
        | {"max_iter": "n_epochs", "seed": None, "pcs": None},
        defaults=lambda rows, *_: {"n_neighbors": max(2, _usual_k(rows, 15)), "random_state": 0},
        metric_arguments="metric_kwds",
        measure="trustworthiness",
        dims_rule="residual_variance",
        charts=("neighbors",),
        accepts=("features", "distances"),
    ),
    "nca": Method(
        title="NCA",
        aim="The axes are learned so that a row's neighbours share its class.",
        estimator="nca.NeighborhoodComponentsAnalysis",
        options={"max_iter": "max_iter", "pcs": None},
        # It is fitted in every fold, so it leaves the exact loss sooner than it does by itself.
        defaults=lambda rows, *_: {
            "batch_size": 256 if rows.n_rows > 500 else None,
            "random_state": 0,
        },
        **_LEARNED_METRIC,
    ),
    "lmnn": Method(
        title="LMNN",
        aim="The axes are learned so that other classes keep clear of a row's neighbours.",
        estimator="lmnn.LMNN",
        options={"k": "n_neighbors", "max_iter": "max_iter", "pcs": None},
        defaults=lambda *_: {"max_iter": 10, "random_state": 0},
        **_LEARNED_METRIC,
    ),
    "itml": Method(
        title="ITML",
        aim="The axes are learned so that rows of one class are near, and others far.",
        estimator="itml.ITML",
        options={"max_iter": "max_iter", "pcs": None},
        defaults=lambda *_: {"random_state": 0},
        **_LEARNED_METRIC,
    ),
    "kriging": Method(
        title="kriging metric",
        aim="The axes are learned so that a row's neighbours, well weighted, give its answer.",
        estimator="kriging_metric.KrigingMetric",
        options={"max_iter": "max_iter", "pcs": None},
        defaults=lambda *_: {"random_state": 0},
        takes_numbers=True,
        **dict(_LEARNED_METRIC, is_linear=False, usual_pcs=_pcs_for_kriging),
    ),
}


def methods_that(test: Callable[[Method], object]) -> str:
    """Their names, as words."""
    *names, last = (name for name, method in METHODS.items() if test(method))
    return f"{', '.join(names)} or {last}" if names else last
