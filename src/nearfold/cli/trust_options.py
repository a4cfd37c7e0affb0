"""The flags of `nearfold label` alone: how far to believe an answer, why, and where to work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

AdaptFlag = Annotated[
    bool, Option("--adapt", help="Correct a shift between the query and the reference.")
]
NovelAboveFlag = Annotated[
    float | None, Option(metavar="X", help="A row is novel if its novelty is above this.")
]
AmbiguousBelowFlag = Annotated[
    float | None, Option(metavar="P", help="A row is ambiguous if its confidence is below this.")
]
CoverageFlag = Annotated[
    float | None,
    Option(metavar="P", help="How often an interval should hold the truth.  [default: 0.9]"),
]
ClustersFlag = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The query's column of clusters. Adds each one's consensus."),
]
ProbabilitiesFlag = Annotated[
    bool, Option("--probabilities", help="Add a column with each class's probability.")
]
ExplainFlag = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write each row's voters and telling features to a table."),
]
SchedulerFlag = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Spread the query over the Dask cluster with this scheduler."),
]


@dataclass(frozen=True)
class PolicyFlags:
    """The keyword arguments of `Reference.predict`."""

    adapt: AdaptFlag = False
    novel_above: NovelAboveFlag = None
    ambiguous_below: AmbiguousBelowFlag = None
    clusters: ClustersFlag = None
    coverage: CoverageFlag = None
