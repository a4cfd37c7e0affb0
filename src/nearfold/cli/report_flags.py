"""The flags that ask for a report, and their check."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from nearfold.errors import InputError

ReportFlag = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write a report: one page, for any browser.")
]
MapFlag = Annotated[
    str | None,
    Option(
        metavar="obsm/KEY|X,Y",
        help="Coordinates that the reference has, such as obsm/X_umap, for the report's map.",
    ),
]


def check_report(report: Path | None, inputs: Iterable[Path], map: str | None = None) -> None:
    """Refuse, before the long work, a report that could not be written."""
    if report is None and map is not None:
        raise InputError("--map chooses the report's map. Add --report FILE.html, or drop it.")
    if report is not None:
        from nearfold.tables import check_destination

        check_destination(report, inputs, (".html", ".htm"))
