"""Every method and every option, declared once.

Flags, Python arguments, `compare`, the report and the model file all derive from these. Nothing
heavy is imported here, because `nearfold --help` reads it.
"""

# `option` makes a dataclass's field, as `field` does.
# ruff: noqa: RUF009

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from importlib import import_module
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

from nearfold.errors import InputError, argument, argument_name

if TYPE_CHECKING:
    from nearfold.prepare import Rows

# Distances over thousands of genes are mostly noise, so cells start from principal components.
USUAL_PCS = 50
# Learning the kriging metric takes time as the cube of the columns.
WIDEST_FOR_KRIGING = 2_000
_ANY_INPUT = ("features", "distances", "similarities")
_LANDMARKS = {"landmarks": "n_landmarks", "seed": None}
_SEARCH = {"approximate": None, "recall": "recall"}
_KERNELS_OF = {
    "gamma": ("rbf", "poly", "sigmoid"),
    "degree": ("poly",),
    "coef0": ("poly", "sigmoid"),
}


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


class Span(NamedTuple):
    """The numbers that an option allows."""

    kind: type[int] | type[float]
    words: str
    has: Callable[[Any], bool]


COUNT = Span(int, "a whole number from 1 up", lambda value: value >= 1)
_FINITE = Span(float, "a finite number", math.isfinite)
_POSITIVE = Span(float, "a number above 0", lambda value: 0 < value < math.inf)
_SHARE = Span(float, "a number from 0 to 1", lambda value: 0 <= value <= 1)
_RECALL = Span(float, "a number above 0 and at most 1", lambda value: 0 < value <= 1)


@dataclass(frozen=True)
class Option:
    """A flag, and the Python argument of its name. It takes a number in `span` or one of `words`.

    With neither it takes what `kind` says: text, a path, a list of either, or True and False.
    """

    help: str
    metavar: str | None = None
    span: Span | None = None
    words: tuple[str, ...] = ()
    kind: Any = str
    short: str | None = None
    is_flag: bool = True

    def check(self, name: str, value: object) -> None:
        """Refuse a value that no data could make right."""
        if self.kind is bool and value not in (True, False):
            raise InputError(f"{argument_name(name)} must be True or False, not {value!r}.")
        if (not self.span and not self.words) or (isinstance(value, str) and value in self.words):
            return
        if self.span is None:
            words = ", ".join(self.words)
            raise InputError(f"{argument_name(name)} cannot be {value!r}. Choose from {words}.")
        is_number = isinstance(value, Integral if self.span.kind is int else Real)
        if isinstance(value, bool) or not is_number or not self.span.has(value):
            allowed = ", or ".join(filter(None, [self.span.words, " or ".join(self.words)]))
            raise InputError(f"{argument_name(name)} must be {allowed}, not {value!r}.")


def option(help: str, metavar: str | None = None, default: Any = None, **rest: Any) -> Any:
    """A dataclass's field that is an `Option`."""
    return field(default=default, metadata={"option": Option(help, metavar, **rest)})


def options_of(group: Any) -> dict[str, Option]:
    """Those of one of the dataclasses below."""
    return {each.name: each.metadata["option"] for each in fields(group)}


def given_in(group: Any) -> dict[str, Any]:
    """The options that are not at their defaults, each checked."""
    given = {}
    for each in fields(group):
        value = getattr(group, each.name)
        if not (type(value) is type(each.default) and value == each.default):
            each.metadata["option"].check(each.name, value)
            given[each.name] = value
    return given


def _prepare() -> Any:
    words = ("auto", "none", "standardize", "enrich", "range", "expression")
    return option("How to scale the features.", default="auto", words=words)


def _approximate() -> Any:
    return option("Find most neighbours, faster on large data.", default=False, kind=bool)


def _recall() -> Any:
    return option("The share of true neighbours to find.  [default: 0.95]", "X", span=_RECALL)


SPACES = ("none", "ridge", *METHODS)


@dataclass(kw_only=True, eq=False, repr=False)
class Choices:
    """What decides a model for labelling. None and "auto" leave a choice open."""

    space: str = option("Where to look for neighbours.", default="auto", words=("auto", *SPACES))
    dims: int | None = option("Dimensions of that space.", "N", span=COUNT)
    penalty: float | None = option("Penalty of the ridge space.", "X", span=_POSITIVE)
    prepare: str = _prepare()
    k: int | None = option("Neighbours to ask.", "N", span=COUNT, short="-k")
    metric: str = option(
        "The distance: euclidean, manhattan, cosine, gower and others.", "NAME", "euclidean"
    )
    weights: str = option(
        "How the neighbours are weighted.",
        default="auto",
        words=("auto", "uniform", "distance", "kriging"),
    )
    balance: bool | None = option("Whether rare classes count as much as common ones.", kind=bool)
    approximate: bool = _approximate()
    recall: float | None = _recall()
    voters: int | None = option(
        "The rows to keep of each reference, with one of each class at least.  "
        "[default: all, unless it is very large]",
        "N",
        span=COUNT,
    )
    n_jobs: int | None = option(
        "Threads to use.", span=Span(int, "a count, or None for all cores", bool), is_flag=False
    )


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Where a reference keeps its answers."""

    label: Any = option(
        "The column of classes. In labelling, repeat it for levels, coarse to fine.",
        "COLUMN",
        kind=list[str],
    )
    target: str | None = option("The column of numbers.", "COLUMN")
    group: str | None = option(
        "Donors or batches, each kept within a fold, or none.  [default: an id that repeats]",
        "COLUMN",
    )
    unlabelled: Any = option(
        "An answer that means 'not known'. Repeat it for others.  [default: NA, unknown, …]",
        "TEXT",
        kind=list[str],
    )

    def __post_init__(self) -> None:
        # A list of one name is the plain case.
        if isinstance(names := self.label, list | tuple):
            object.__setattr__(self, "label", names[0] if len(names) == 1 else tuple(names))

    @property
    def labels(self) -> tuple[Any, ...]:
        """The columns of classes, coarse to fine."""
        if isinstance(self.label, tuple):
            return self.label
        return () if self.label is None else (self.label,)

    @property
    def answers(self) -> tuple[str, ...]:
        """The columns of classes, or that of numbers."""
        return tuple(map(str, self.labels if self.target is None else [self.target]))


@dataclass(frozen=True, kw_only=True)
class Merging:
    """What the user knows of several references."""

    class_map: Any = option("Two columns: a later reference's class, and the name to use.", "FILE")


@dataclass(frozen=True, kw_only=True)
class Trust:
    """What is asked of one query's answers."""

    adapt: bool | None = option("Learn from the query as a whole.  [default: for cells]", kind=bool)
    novel_above: float = option(
        "A row is novel if its novelty is above this.",
        "X",
        1.0,
        span=Span(float, "a number from 0 up", lambda value: value >= 0),
    )
    ambiguous_below: float = option(
        "A row is ambiguous if its confidence is below this.", "P", 0.7, span=_SHARE
    )
    clusters: str | None = option(
        "The query's column of clusters. Adds each one's consensus.", "COLUMN"
    )
    find_clusters: bool = option(
        "Add each row's cluster: its label, or its group of novel rows.", default=False, kind=bool
    )
    coverage: float = option(
        "How often an interval should hold the truth.",
        "P",
        0.9,
        span=Span(float, "a number between 0 and 1, such as 0.9", lambda value: 0 < value < 1),
    )


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What `embed` is to make of a table."""

    method: str | None = option(
        "The method.  [default: pca; cmds for a matrix]", words=tuple(METHODS)
    )
    dims: int | str | None = option(
        "How many coordinates.  [default: 2]", "N", span=COUNT, words=("auto",)
    )
    prepare: str = _prepare()
    distances: bool = option("The data are a matrix of distances.", default=False, kind=bool)
    similarities: bool = option("The data are a matrix of similarities.", default=False, kind=bool)

    @property
    def holds(self) -> str:
        if self.distances and self.similarities:
            raise InputError(f"Give either {argument('distances')} or {argument('similarities')}.")
        return (
            "distances" if self.distances else "similarities" if self.similarities else "features"
        )

    @property
    def name(self) -> str:
        return self.method or ("pca" if self.holds == "features" else "cmds")


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """How `compare` tries the methods."""

    dims: int = option("Dimensions of each space.", "N", 2, span=COUNT)
    prepare: str = _prepare()
    sample: int = option(
        "Run the methods on at most this many rows.",
        "N",
        2_000,
        span=Span(int, "a whole number from 10 up", lambda value: value >= 10),
    )


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    """The options of the methods. None leaves one to the method."""

    k: int | None = option("Neighbours of a row.", "N", span=COUNT, short="-k")
    radius: float | None = option("Neighbours lie within this distance.", "X", span=_POSITIVE)
    metric: str | None = option("The distance between rows.", "NAME")
    approximate: bool = _approximate()
    recall: float | None = _recall()
    kernel: str | None = option("The kernel.", words=("rbf", "linear", "poly", "sigmoid", "cosine"))
    gamma: float | str | None = option(
        "The kernel's scale.", "X", span=_POSITIVE, words=("median",)
    )
    degree: int | None = option("The polynomial's degree.", "N", span=COUNT)
    coef0: float | None = option("The constant in poly and sigmoid.", "X", span=_FINITE)
    variant: str | None = option("The variant.", words=("standard", "modified", "hessian", "ltsa"))
    min_dist: float | None = option("How closely the map packs rows.", "X", span=_SHARE)
    shrinkage: float | str | None = option(
        "Shrinkage of the covariance.", "X", span=_SHARE, words=("auto",)
    )
    add_constant: bool = option("Add what makes the distances Euclidean.", default=False, kind=bool)
    ties: str | None = option("Keep ties, or free them.", words=("secondary", "primary"))
    max_iter: int | None = option("The most iterations.", "N", span=COUNT)
    landmarks: int | str | None = option(
        "Fit on this many rows and place the rest; none is exact.",
        "N",
        span=Span(int, "a whole number from 2 up", lambda value: value >= 2),
        words=("auto", "none"),
    )
    pcs: int | str | None = option(
        "Start from this many principal components.", "N", span=COUNT, words=("auto", "none")
    )
    seed: int | None = option(
        "Draw other landmarks, or another map, by this seed.",
        "N",
        span=Span(int, "a whole number from 0 to 4,294,967,295", lambda value: 0 <= value < 2**32),
    )

    def applies(self, name: str, holds: str = "features") -> bool:
        """Whether one of a method's options has any effect, with this input and this kernel."""
        if holds != "features":
            return name not in ("metric", "kernel", "pcs", "approximate", *_KERNELS_OF)
        return name not in _KERNELS_OF or (self.kernel or "rbf") in _KERNELS_OF[name]

    def check(self) -> None:
        """Refuse options that do not go together."""
        k, radius, approximate = argument("k"), argument("radius"), argument("approximate", True)
        for name in given_in(self):
            if not self.applies(name):
                kernels = " or ".join(argument("kernel", each) for each in _KERNELS_OF[name])
                raise InputError(f"{argument(name)} goes with {kernels}.")
        if self.gamma == "median" and self.kernel not in (None, "rbf"):
            median, rbf = argument("gamma", "median"), argument("kernel", "rbf")
            raise InputError(f"{median} goes with {rbf}. Give a number.")
        if self.recall is not None and not self.approximate:
            raise InputError(
                f"{argument('recall')} is for an approximate search. Add {approximate}."
            )
        if self.radius is not None and self.approximate:
            raise InputError(f"{approximate} goes with {k}: a search by {radius} is always exact.")
        if self.radius is not None and self.k is not None:
            raise InputError(f"Give either {k} or {radius}: each defines the neighbours.")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read an input. From `labels` on, a flag may be given again for the query."""

    id: Any = option("The column of row names.", "COLUMN")
    features: Any = option(
        "Use only these features, or those listed in a file.", "A,B|FILE", kind=list[str]
    )
    ignore: Any = option("Columns that are not features.", "A,B", kind=list[str])
    categorical: Any = option("Features whose numbers stand for categories.", "A,B", kind=list[str])
    transpose: bool = option("A table has its features in rows.", default=False, kind=bool)
    gene_map: Any = option("Two columns of orthologs, to match another species' genes.", "FILE")
    labels: Any = option(
        "A second table that holds the labels, joined by id.", "FILE", kind=list[str]
    )
    sheet: Any = option("Excel: the sheet, or its number.", "NAME", kind=list[str])
    layer: Any = option(".h5ad: a layer in place of X.", "NAME", kind=list[str])
    use: Any = option(
        ".h5ad: .raw, or an embedding, in place of X.", "raw|obsm/KEY", kind=list[str]
    )
    genome: Any = option("10x or .h5ad: one of its genomes.", "NAME", kind=list[str])
    gene_names: Any = option(
        ".h5ad: the column of var that names the genes.", "COLUMN", kind=list[str]
    )
    encoding: Any = option("The encoding of text files.  [default: utf-8]", "NAME", kind=list[str])
    decimal: Any = option("The decimal mark, where a file does not show it.", ".|,", kind=list[str])


def sort_arguments(arguments: Mapping[str, Any], *groups: Any) -> list[Any]:
    """Python's keyword arguments as one of each of `groups`, checked. None leaves a default."""
    if unknown := arguments.keys() - {name for group in groups for name in options_of(group)}:
        raise TypeError(f"Unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in arguments.items() if value is not None}
    made = [
        group(**{name: given[name] for name in given if name in options_of(group)})
        for group in groups
    ]
    for group in made:
        given_in(group)
    return made
