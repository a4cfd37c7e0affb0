"""`nearfold demo`: the main job, on handwritten digits that scikit-learn ships."""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from nearfold.cli.console import reporting, say
from nearfold.cli.label import label

_REFERENCE_ROWS = 1200
_ROWS_SHOWN = 10


def demo() -> None:
    """Label handwritten digits, and check the answers."""
    with reporting(), TemporaryDirectory(prefix="nearfold-") as folder, chdir(folder):
        import pandas as pd
        from sklearn.datasets import load_digits

        from nearfold.data.write import write_table

        reference, query, output = Path("reference.csv"), Path("query.csv"), Path("labels.csv")
        digits = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
        known, new = digits[:_REFERENCE_ROWS], digits[_REFERENCE_ROWS:]
        write_table(known, reference)
        write_table(new.drop(columns="digit"), query)

        say(f"Labelling {len(new):,} images of handwritten digits from {len(known):,} others:\n")
        say("    nearfold label reference.csv query.csv --label digit -o labels.csv\n")
        label(reference, query, label="digit", output=output)

        result = pd.read_csv(output)
        result["truth"] = new["digit"].to_numpy()
        is_right = result["label"] == result["truth"]
        print(f"\n{result.head(_ROWS_SHOWN).to_string(index=False)}\n")
        print(
            f"{is_right.sum()} of {len(new)} labels agree with the truth ({is_right.mean():.1%})."
        )
