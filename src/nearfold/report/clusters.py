"""A query's clusters as a table."""

import re
from collections.abc import Iterable

import pandas as pd

from nearfold.labelling import UNASSIGNED, Cluster, Marker

_WORDS = {None: "", True: " (high)", False: " (low)"}


def cluster_table(clusters: Iterable[Cluster], are_given: bool) -> pd.DataFrame:
    """The user's go by name, with 2 before 10. Others go by size, the novel last."""
    rows = sorted(clusters, key=lambda each: _naturally(each.name))
    if not are_given:
        rows.sort(key=lambda each: (each.novel_share, each.name == UNASSIGNED, -each.size))
    frame = pd.DataFrame(rows, columns=Cluster._fields)
    for column in ("markers", "novel_markers"):
        frame[column] = frame[column].map(_in_words)
    return frame.rename(columns={"name": "cluster", "is_partly_novel": "partly_novel"})


def _in_words(markers: list[Marker]) -> str:
    return "; ".join(name + _WORDS[is_high] for name, is_high in markers)


def _naturally(name: str) -> list[tuple[int, str]]:
    """Longer runs of digits are larger numbers."""
    return [(len(part) * (at % 2), part) for at, part in enumerate(re.split(r"(\d+)", name))]
