"""What each cluster of a query holds, added up a chunk at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearfold.errors import argument
from nearfold.labelling.clusters.grouping import FEWEST_ROWS
from nearfold.labelling.clusters.markers import Marker, markers_of
from nearfold.labelling.clusters.profiles import Profiles, Sums
from nearfold.labelling.heads import UNASSIGNED, Answers, ClassHead
from nearfold.runtime import Array, Matrix, require_memory

# A cluster is partly novel if its novel rows and its others each make up this share.
_LEAST_PART = 0.1
# With fewer rows or a smaller share in other clusters, a cluster is compared with the reference.
_FEWEST_OTHERS, _LEAST_OTHERS = 10, 0.05
_CHOICES = ("label", "best_label", "runner_up")


class Cluster(NamedTuple):
    name: str
    size: int
    label: Any
    label_share: float
    runner_up: Any
    novel_share: float
    is_partly_novel: bool
    markers: list[Marker]
    # Those of its novel rows, if it is partly novel.
    novel_markers: list[Marker]


class Census:
    """The cluster "" is none. `labels` is each one's consensus; without it, its rows have one."""

    def __init__(self, head: ClassHead, profiles: Profiles, labels: dict[str, Any] | None) -> None:
        self._head, self._profiles, self._labels = head, profiles, labels
        # By cluster: its known rows and its novel ones; and the counts in each of `_CHOICES`.
        self._sums: dict[str, Sums] = {}
        self._choices = {column: defaultdict[str, Counter[Any]](Counter) for column in _CHOICES}

    def add(self, rows: Matrix, answers: Answers, clusters: Array) -> None:
        codes, names = pd.factorize(clusters)
        count = len(self._sums.keys() | set(names))
        remedy = f"Give {argument('clusters')} a column that has fewer."
        require_memory(100 * count * rows.shape[1], f"Describing {count:,} clusters", remedy)
        sums = Sums.of(rows, 2 * codes + answers.is_novel, 2 * len(names))
        for at, name in enumerate(names):
            pairs = zip(self._sums.get(name, (0, 0)), sums, strict=True)
            self._sums[name] = Sums(*(ours + theirs[2 * at : 2 * at + 2] for ours, theirs in pairs))
        columns = self._head.columns(answers)
        if self._labels is not None:
            # A consensus is at the finest level, so a row that fell back still counts for it.
            columns["label"] = self._head.labels(answers.best, answers.is_novel)
        for column, counts in self._choices.items():
            if (choices := columns[column]) is not None:
                for (name, choice), n_rows in Counter(zip(clusters, choices, strict=True)).items():
                    counts[name][choice] += n_rows

    def clusters(self) -> Iterator[Cluster]:
        names, labels = sorted(self._sums), self._labels
        sizes, moments = (np.array([self._sums[name][at] for name in names]) for at in range(2))
        whole = Sums(sizes.sum()[None], moments.sum(axis=(0, 1))[None])
        # Shrunk, so that a stray cell or two do not rob a cluster of its marker.
        levels = moments[:, :, 0].sum(axis=1) / (sizes.sum(axis=1)[:, None] + FEWEST_ROWS)
        is_cluster = ~np.isin(names, ["", UNASSIGNED if labels is None else ""])
        ranked = np.sort(np.vstack([levels[is_cluster], np.zeros((2, levels.shape[1]))]), axis=0)
        second, top = ranked[-2:]
        for name, level, is_one in zip(names, levels, is_cluster, strict=True):
            if not name:
                continue
            own, given = self._sums[name], self._choices["label"][name]
            label = next(iter(given)) if labels is None else labels[name]
            size = int(own.sizes.sum())
            rival = np.asarray(np.where(level < top, top, second))
            others = sizes[is_cluster].sum() - size
            if not is_one:
                markers = []
            elif others < max(_FEWEST_OTHERS, _LEAST_OTHERS * size):
                markers = self._beside_reference(own, label)
            else:
                markers = markers_of(self._profiles, own, _less(whole, own), rival)
            is_mixed, novel_markers = own.sizes.min() >= max(FEWEST_ROWS, _LEAST_PART * size), []
            if is_mixed:
                novel = Sums(own.sizes[1:], own.moments[1:])
                rival = np.maximum(rival, own.moments[0, 0] / own.sizes[0])
                novel_markers = markers_of(self._profiles, novel, _less(whole, novel), rival)
            yield Cluster(
                *(name, size, label, given[label] / size, self._runner_up(name, label)),
                *(own.sizes[1] / size, bool(is_mixed), markers, novel_markers),
            )

    def _runner_up(self, name: str, label: Any) -> Any:
        """The commonest other label. Best labels and then rows' own runners-up settle a tie."""
        counts = [self._choices[column][name] for column in _CHOICES]
        others = sorted({each for one in counts for each in one} - {label, UNASSIGNED}, key=str)
        return max(others, key=lambda each: [one[each] for one in counts], default=None)

    def _beside_reference(self, own: Sums, label: Any) -> list[Marker]:
        """Against its other classes."""
        sizes, moments = self._profiles.reference(own.moments[:, 1].sum(axis=0) / own.sizes.sum())
        others = [at for at, size in enumerate(sizes) if size and self._head.classes[at] != label]
        rival = (moments[others, 0] / sizes[others, None]).max(axis=0, initial=0)
        return markers_of(self._profiles, own, Sums(sizes[others], moments[others]), rival)


def _less(whole: Sums, part: Sums) -> Sums:
    return Sums(*(ours - theirs.sum(axis=0) for ours, theirs in zip(whole, part, strict=True)))
