"""Where in the first reference's tree a later reference's new class belongs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from nearfold.labelling.correspondence import namesakes_of
from nearfold.labelling.levels import LevelHead
from nearfold.runtime import Array


def ancestors_of(
    code: int,
    name: Any,
    own: LevelHead,
    renamed: Array,
    known: Sequence[Array],
    levels: Sequence[str],
) -> list[Any]:
    """Coarse to fine, for the new class `name`, whose place among all the classes is `code`.

    `own` is its reference's tree, and `renamed` has the place of each of that one's rows. `known`
    has what the earlier references' classes are called at each of the coarser `levels`.
    """
    path: list[Any] = []
    for at in reversed(range(len(levels))):
        kin = renamed[:0]
        if (parents := own.ancestors.get(levels[at])) is not None:
            name = parents[own.answers[renamed == code][0]]
            kin = renamed[(parents[own.answers] == name) & (renamed < len(known[at]))]
        (twin,) = namesakes_of([name], known[at])
        if twin < 0 and len(kin):
            # A parent of another name is the one that has most of its other rows.
            ((usual, count),) = Counter(known[at][kin]).most_common(1)
            twin = known[at].tolist().index(usual) if 2 * count > len(kin) else -1
        if twin >= 0:
            return [*(names[twin] for names in known[: at + 1]), *path]
        path.insert(0, name)
    return path
