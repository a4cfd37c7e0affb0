"""`nearfold demo`: the main job, on handwritten digits that scikit-learn ships."""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from nearfold.cli.console import reporting, say
from nearfold.cli.label import label

_REFERENCE_ROWS = 1200
_LEFT_OUT = 4
_ROWS_SHOWN = 10


def demo() -> None:
    """Label handwritten digits, one of which the reference lacks, and check the answers."""
    with reporting(), TemporaryDirectory(prefix="nearfold-") as folder, chdir(folder):
        import pandas as pd
        from sklearn.datasets import load_digits

        from nearfold.data.write import write_table

        reference, query, output = Path("reference.csv"), Path("query.csv"), Path("labels.csv")
        digits = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
        known, new = digits[:_REFERENCE_ROWS], digits[_REFERENCE_ROWS:]
        known = known[known["digit"] != _LEFT_OUT]
        write_table(known, reference)
        write_table(new.drop(columns="digit"), query)

        say(f"Labelling {len(new):,} images of handwritten digits from {len(known):,} others.")
        say(f"The reference has no {_LEFT_OUT}s, so those should not come back as ok.\n")
        say("    nearfold label reference.csv query.csv --label digit -o labels.csv\n")
        label(reference=reference, query=query, label="digit", output=output)

        result = pd.read_csv(output)
        result["truth"] = new["digit"].to_numpy()
        is_known, is_ok = result["truth"] != _LEFT_OUT, result["status"] == "ok"
        is_right = (result["best_label"] == result["truth"])[is_known]
        print(f"\n{result.head(_ROWS_SHOWN).round(3).to_string(index=False)}\n")
        print(
            f"Digits that the reference has: {is_right.sum()} of {len(is_right)} best labels agree "
            f"with the truth ({is_right.mean():.1%}), and {is_ok[is_known].sum()} are ok."
        )
        statuses = result["status"][~is_known]
        print(
            f"The digit that it lacks: of {len(statuses)}, {statuses.eq('novel').sum()} are novel, "
            f"{statuses.eq('ambiguous').sum()} ambiguous and {statuses.eq('ok').sum()} ok."
        )
