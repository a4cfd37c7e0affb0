"""Which of a later reference's classes are known ones, from how the two label each other."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nearfold.labelling.answers import spelling
from nearfold.labelling.heads import Answers
from nearfold.runtime import Array
from nearfold.tables import fold

# Two classes are linked if this share of each one's rows get the other's name, and are not novel.
_SOME = 0.05
# A known class is part of a later one if that returns this much of its due.
_OF_DUE = 0.2
# With fewer rows than this, the data cannot overrule a name.
_FEWEST_TO_OVERRULE = 10


class Naming(NamedTuple):
    """Own classes by the other reference's: the share of rows so labelled, and so and not novel."""

    best: Array
    familiar: Array
    sizes: Array

    @classmethod
    def of(cls, codes: Array, answers: Answers, shape: tuple[int, int]) -> Self:
        """A code of -1 is a row with no class."""
        counts = np.zeros((2, shape[0] + 1, shape[1]))
        np.add.at(counts, (answers.is_novel.astype(np.intp), codes, answers.best), 1)
        sizes = counts.sum(axis=(0, 2))[:-1]
        shares = counts[:, :-1] / sizes.clip(1)[:, None]
        return cls(shares.sum(axis=0), shares[0], sizes)


def class_key(name: object) -> str:
    return fold(spelling(name))


def namesakes_of(names: Sequence[object] | Array, known: Sequence[object] | Array) -> list[int]:
    """Each name's position in `known`, or -1. Case counts only where it tells two apart."""
    places = {spell(name): at for spell in (class_key, spelling) for at, name in enumerate(known)}
    return [places.get(spelling(name), places.get(class_key(name), -1)) for name in names]


def correspond(forth: Naming, back: Naming, namesakes: list[int]) -> list[list[int]]:
    """For each later class, the known classes that it stands for: none, one or several.

    `forth` is what the later rows were called, and `back` what the known rows were.
    """
    namesakes = [
        -1 if at < 0 or _is_homonym(forth, back, own, at) else at
        for own, at in enumerate(namesakes)
    ]
    # A close relative that one reference lacks is often not novel there. What gives it away is
    # that none of that reference's rows get its name in return.
    is_linked = (forth.familiar >= _SOME) & (back.familiar.T >= _SOME)
    is_free = ~np.isin(np.arange(len(back.sizes)), namesakes)
    found = []
    for own, namesake in enumerate(namesakes):
        # A class of many parts has few rows of each, so a part goes by the share that it is due.
        due = back.sizes * back.best[:, own]
        is_met = forth.familiar[own] > np.minimum(_SOME, _OF_DUE * due / (due.sum() or 1))
        is_within = is_met & is_free & (back.best[:, own] > 0.5) & (back.familiar[:, own] >= _SOME)
        links = is_linked[own] | is_within
        shares = forth.best[own] * links
        main = namesake if namesake >= 0 else int(shares.argmax())
        is_known = namesake >= 0 or (
            shares.sum() > 0.5 and forth.familiar[own] @ links + back.familiar[main, own] > 0.5
        )
        found.append(sorted({main, *np.flatnonzero(is_within).tolist()}) if is_known else [])
    return found


def _is_homonym(forth: Naming, back: Naming, own: int, at: int) -> bool:
    """Whether one name is on two types, as the number of a cluster would be."""
    is_tested = min(forth.sizes[own], back.sizes[at]) >= _FEWEST_TO_OVERRULE
    are_apart = max(forth.best[own, at], back.best[at, own]) < _SOME
    # Novel rows get some name, which may be their own by chance. Novelty alone shows no homonym,
    # as another platform causes it too, but it does if either class is known under another name.
    is_strange = max(forth.familiar[own, at], back.familiar[at, own]) < _SOME
    has_other = max(forth.familiar[own].max(), back.familiar[at].max()) > 0.5
    return bool(is_tested and (are_apart or (is_strange and has_other)))
