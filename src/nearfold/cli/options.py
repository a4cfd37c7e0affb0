"""Flags, declared apart from the commands so that each command spells them the same way."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from nearfold.errors import InputError

if TYPE_CHECKING:
    from nearfold.reference.reference import Reference

# Named here as well as in the table of methods, which is too slow to import for `--help`.
_METHODS = ["pca", "lda", "kpca", "cmds", "mds", "nmds", "isomap", "lle", "nca", "lmnn"]
Method = StrEnum("Method", _METHODS)  # type: ignore[misc]
Space = StrEnum("Space", ["auto", "none", "ridge", *_METHODS])  # type: ignore[misc]


class Prepare(StrEnum):
    auto = "auto"
    none = "none"
    standardize = "standardize"
    expression = "expression"


class Weights(StrEnum):
    auto = "auto"
    uniform = "uniform"
    distance = "distance"


LabelFlag = Annotated[
    str | None, Option("--label", metavar="COLUMN", help="The reference's column of classes.")
]
TargetFlag = Annotated[
    str | None, Option("--target", metavar="COLUMN", help="The reference's column of numbers.")
]
SpaceFlag = Annotated[Space, Option(case_sensitive=False, help="Where to look for neighbours.")]
DimsFlag = Annotated[int | None, Option(min=1, metavar="N", help="Dimensions of that space.")]
PenaltyFlag = Annotated[float | None, Option(metavar="X", help="Penalty of the ridge space.")]
PrepareFlag = Annotated[Prepare, Option(case_sensitive=False, help="How to scale the features.")]
KFlag = Annotated[int | None, Option("--k", "-k", min=1, metavar="N", help="Neighbours to ask.")]
MetricFlag = Annotated[
    str, Option(metavar="NAME", help="The distance: euclidean, manhattan, cosine and others.")
]
WeightsFlag = Annotated[
    Weights, Option(case_sensitive=False, help="Whether nearer neighbours count for more.")
]
BalanceFlag = Annotated[
    bool | None,
    Option(
        "--balance/--no-balance",
        show_default=False,
        help="Whether rare classes count as much as common ones.",
    ),
]
ApproximateFlag = Annotated[
    bool, Option("--approximate", help="Find most neighbours, faster on large data.")
]
RecallFlag = Annotated[
    float | None,
    Option(
        metavar="X", help="The share of the true neighbours that it must find.  [default: 0.95]"
    ),
]
GroupFlag = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="Donors or batches, each kept within a fold in cross-validation."
    ),
]
UnlabelledFlag = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="An answer that means 'not known'. Repeat it for others."),
]
OutputFlag = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A .csv, .tsv, .xlsx, .parquet or .h5ad file.  [default: standard output]",
    ),
]


@dataclass(frozen=True)
class AnswerFlags:
    """The arguments of `Reference.fit`."""

    label: LabelFlag = None
    target: TargetFlag = None
    group: GroupFlag = None
    unlabelled: UnlabelledFlag = None

    def column(self) -> str:
        """The one column that holds the answers."""
        column = self.target if self.label is None else self.label
        if column is None or None not in (self.label, self.target):
            raise InputError(
                "Give either --label COLUMN for classes or --target COLUMN for numbers."
            )
        return column

    def has_classes(self) -> bool:
        return self.column() == self.label


@dataclass(frozen=True)
class ModelFlags:
    """The arguments of `Reference`."""

    space: SpaceFlag = Space["auto"]
    dims: DimsFlag = None
    penalty: PenaltyFlag = None
    prepare: PrepareFlag = Prepare.auto
    k: KFlag = None
    metric: MetricFlag = "euclidean"
    weights: WeightsFlag = Weights.auto
    balance: BalanceFlag = None
    approximate: ApproximateFlag = False
    recall: RecallFlag = None

    def reference(self) -> "Reference":
        from nearfold.reference.reference import Reference

        words: dict[str, Any] = {
            name: str(flag) for name, flag in vars(self).items() if isinstance(flag, StrEnum)
        }
        return Reference(**vars(self) | words)
