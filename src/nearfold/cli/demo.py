"""`nearfold demo`: the main job, on handwritten digits that scikit-learn ships."""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nearfold.cli.console import reporting, say
from nearfold.cli.label import label

if TYPE_CHECKING:
    import pandas as pd

_REFERENCE_ROWS = 1200
_LEFT_OUT = 4
# Images by one hand lie together in the data, which do not say whose they are. Equal stretches
# stand in for the writers, so that the folds, like the query, hold unfamiliar handwriting.
_WRITERS = 13
# One neighbour does as well here, but leaves the report no vote to show.
_K = 7
_ROWS_SHOWN = 10


def demo(
    report: Annotated[Path, Option(metavar="FILE.html", help="Where to write the report.")] = Path(
        "nearfold-demo.html"
    ),
) -> None:
    """Label handwritten digits, one of which the reference lacks, and check the answers."""
    report = report.expanduser().resolve()
    with reporting(), TemporaryDirectory(prefix="nearfold-") as folder, chdir(folder):
        import pandas as pd
        from sklearn.datasets import load_digits

        from nearfold.tables import write_table

        reference, query, output = Path("reference.csv"), Path("query.csv"), Path("labels.csv")
        digits = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
        known, new = digits[:_REFERENCE_ROWS], digits[_REFERENCE_ROWS:]
        known = known[known["digit"] != _LEFT_OUT]
        write_table(known.assign(batch=known.index * _WRITERS // len(digits)), reference)
        write_table(new.drop(columns="digit"), query)

        say(f"Labelling {len(new):,} images of handwritten digits from {len(known):,} others.")
        say(f"The reference has no {_LEFT_OUT}s, to show what becomes of a class that it lacks.")
        say("The query is in other handwriting, so --group holds out whole batches of images.\n")
        command = f"nearfold label {reference} {query} --label digit --group batch --k {_K}"
        say(f"    {command} -o {output} --report {report.name}\n")
        files = {"reference": reference, "query": [query], "output": str(output), "report": report}
        label(**files, label="digit", group="batch", k=_K)

        _print_outcome(pd.read_csv(output).assign(truth=new["digit"].to_numpy()))
        print(f"\nOpen the report in a browser:\n{report}")


def _print_outcome(result: "pd.DataFrame") -> None:
    is_known = result["truth"] != _LEFT_OUT
    known, unknown = result[is_known], result[~is_known]
    shown = result.loc[[*known.index[: _ROWS_SHOWN - 3], *unknown.index[:3]]]
    print(f"\n{shown.round(3).to_string(index=False)}\n")
    is_right = known["best_label"] == known["truth"]
    print(f"Digits that the reference has: {_tally(known)}.")
    print(f"{is_right.sum()} of {len(known)} best labels are right ({is_right.mean():.1%}).")
    print(f"The digit that it lacks: {_tally(unknown)}.")


def _tally(rows: "pd.DataFrame") -> str:
    statuses = ("ok", "ambiguous", "novel")
    return ", ".join(f"{rows['status'].eq(status).sum()} {status}" for status in statuses)
