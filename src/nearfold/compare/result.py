"""What comparing the methods gives."""

from typing import NamedTuple

import pandas as pd

from nearfold.runtime import Array


class Comparison(NamedTuple):
    """`rows`, `ids`, `labels` and `maps` describe the same rows: all of them, or a sample."""

    source: str
    # A row to each method: method, dims, accuracy (given labels), trustworthiness, continuity,
    # neighbors_kept, stress, seconds, note. A method that failed has gaps, and the cause as note.
    table: pd.DataFrame
    # Positions in the input, ascending.
    rows: Array
    ids: Array
    label: str | None
    # Each row's class as text, "" where it has none; None without a column of classes.
    labels: Array | None
    # For each method that did not fail, coordinates of shape (n_rows, 2).
    maps: dict[str, Array]
    # Plain lines: what was done, and what was found of the data themselves.
    summary: list[str]
    diagnostics: list[str]
    recommendation: str

    def aligned(self) -> list[str]:
        """The table in columns, with the notes below it."""
        numbers = self.table.drop(columns="note").astype({"dims": float})
        text = numbers.to_string(
            index=False,
            na_rep="",
            float_format="{:.4f}".format,
            formatters={"dims": "{:.0f}".format},
        )
        notes = zip(self.table["method"], self.table["note"], strict=True)
        return [*text.splitlines(), *(f"{method}: {note}" for method, note in notes if note)]
