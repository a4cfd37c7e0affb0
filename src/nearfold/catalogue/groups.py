"""The options, in the groups that commands and functions take."""

# `option` makes a dataclass's field, as `field` does.
# ruff: noqa: RUF009

import math
from dataclasses import dataclass
from typing import Any

from nearfold.catalogue.methods import METHODS
from nearfold.catalogue.option import Span, given_in, option
from nearfold.errors import InputError, argument

_COUNT = Span(int, "a whole number from 1 up", lambda value: value >= 1)
_FINITE = Span(float, "a finite number", math.isfinite)
_POSITIVE = Span(float, "a number above 0", lambda value: 0 < value < math.inf)
_SHARE = Span(float, "a number from 0 to 1", lambda value: 0 <= value <= 1)
_RECALL = Span(float, "a number above 0 and at most 1", lambda value: 0 < value <= 1)
_KERNELS_OF = {
    "gamma": ("rbf", "poly", "sigmoid"),
    "degree": ("poly",),
    "coef0": ("poly", "sigmoid"),
}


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
    dims: int | None = option("Dimensions of that space.", "N", span=_COUNT)
    penalty: float | None = option("Penalty of the ridge space.", "X", span=_POSITIVE)
    prepare: str = _prepare()
    k: int | None = option("Neighbours to ask.", "N", span=_COUNT, short="-k")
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
        span=_COUNT,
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
        "How many coordinates.  [default: 2]", "N", span=_COUNT, words=("auto",)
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

    dims: int = option("Dimensions of each space.", "N", 2, span=_COUNT)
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

    k: int | None = option("Neighbours of a row.", "N", span=_COUNT, short="-k")
    radius: float | None = option("Neighbours lie within this distance.", "X", span=_POSITIVE)
    metric: str | None = option("The distance between rows.", "NAME")
    approximate: bool = _approximate()
    recall: float | None = _recall()
    kernel: str | None = option("The kernel.", words=("rbf", "linear", "poly", "sigmoid", "cosine"))
    gamma: float | str | None = option(
        "The kernel's scale.", "X", span=_POSITIVE, words=("median",)
    )
    degree: int | None = option("The polynomial's degree.", "N", span=_COUNT)
    coef0: float | None = option("The constant in poly and sigmoid.", "X", span=_FINITE)
    variant: str | None = option("The variant.", words=("standard", "modified", "hessian", "ltsa"))
    min_dist: float | None = option("How closely the map packs rows.", "X", span=_SHARE)
    shrinkage: float | str | None = option(
        "Shrinkage of the covariance.", "X", span=_SHARE, words=("auto",)
    )
    add_constant: bool = option("Add what makes the distances Euclidean.", default=False, kind=bool)
    ties: str | None = option("Keep ties, or free them.", words=("secondary", "primary"))
    max_iter: int | None = option("The most iterations.", "N", span=_COUNT)
    landmarks: int | str | None = option(
        "Fit on this many rows and place the rest; none is exact.",
        "N",
        span=Span(int, "a whole number from 2 up", lambda value: value >= 2),
        words=("auto", "none"),
    )
    pcs: int | str | None = option(
        "Start from this many principal components.", "N", span=_COUNT, words=("auto", "none")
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
