"""How the signs of a new type add up to a cell's novelty, and to doubt of its label.

No fold of one study can show how far known types stray in another, so these weights are logistic
regressions over public studies, with each type left out in turn and with each study put to every
other. `python -m benchmarks.novelty_weights` fits them, and scores each study without it.
"""

import numpy as np
from scipy import special

from nearfold.labelling.cells.groups import GROUP_SIGNS
from nearfold.labelling.cells.markers import SIGNS
from nearfold.labelling.cells.tissue import TISSUE_SIGNS
from nearfold.runtime import Array

# The signs of each cell of a query's sample: its own, its contrast in the space, and its group's.
CELL_SIGNS = (*SIGNS, "contrast", *GROUP_SIGNS)
# The signs of a query as a whole, after the typical value of each of those above.
QUERY_SIGNS = (*CELL_SIGNS, *TISSUE_SIGNS)

# Each gives log-odds, which are 0 at the threshold.
ALONE = {"strength": -1.62, "pattern": -1.53, "likeness": 0.97, "depth": 0.24, "": -1.79}
BESIDE_PEERS = {
    "contrast": -1.58,
    "residue": 0.28,
    "own markers": 1.91,
    "lost markers": 1.81,
    "strength": -1.48,
    "": -2.41,
}
FOREIGN = {
    "resemblance": -9.02,
    "correlation": -3.61,
    "confirmation": -4.03,
    "variety": 0.74,
    "own markers": 0.99,
    "": 7.61,
}
# From about these log-odds a cell is too like a new type for its label to be sure.
SUSPECT = -1.29

# Novelty grows e-fold with this much of log-odds.
_ODDS_PER_FOLD = 4.0
_LEAST_MATCH = 0.82
# Of a class's cells, this share is taken to be truly of that class, whatever joins them.
_TRUE_SHARE = 0.15


def weighed(weights: dict[str, float], names: tuple[str, ...], signs: Array) -> Array:
    """The weighted sum of `signs`, whose last axis goes by `names`. The weight of "" is added."""
    return np.asarray((signs * [weights.get(name, 0) for name in names]).sum(axis=-1) + weights[""])


def by_itself(signs: Array, weights: dict[str, float] = ALONE) -> Array:
    """The log-odds of cells with these `SIGNS`, each judged without the others."""
    strength, pattern, likeness, _ = signs.T
    # Whatever the platform, a known type's markers fade little more than its other genes do.
    fading = np.minimum(likeness, 0) - (strength + pattern) / 2 + np.log(_LEAST_MATCH)
    # Short of that, fading says little, and must not hide the order that the weights give.
    fading = _ODDS_PER_FOLD * np.minimum(fading, 4 * fading)
    return np.asarray(np.maximum(weighed(weights, SIGNS, signs), fading))


def novelty_of(log_odds: Array) -> Array:
    return np.asarray(np.exp(np.clip(log_odds / _ODDS_PER_FOLD, -20, 20)))


def log_odds_of(novelty: Array) -> Array:
    return np.asarray(_ODDS_PER_FOLD * np.log(novelty))


def ceiling_of(log_odds: Array, suspect: float) -> Array:
    """The most confidence that each cell may have: two thirds, for one that is suspect."""
    return np.asarray(1 - special.expit(8 * (log_odds - suspect)) / 3)


def beside_the_rest(signs: Array, nearby: Array, classes: Array) -> tuple[Array, Array]:
    """A sample's `CELL_SIGNS` less what is typical of its platform, and those typical values.

    `nearby` is each cell's signs averaged over its peers. Large classes do not set the standard
    alone, since a new type may be most of one.
    """
    present, codes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    by_class = [
        np.quantile(nearby[classes == code], [_TRUE_SHARE, 0.5], axis=0) for code in present
    ]
    best, medians = np.transpose(by_class, (1, 0, 2))
    typical = np.average(medians, axis=0, weights=np.sqrt(sizes))
    # A platform may lose some classes' markers and not others', so each class is its own standard.
    is_by_class = np.array(CELL_SIGNS) == "lost markers"
    return signs - np.where(is_by_class, best[codes], typical), typical


def with_foreign(own: Array, foreign: Array | float) -> Array:
    """In a query from another tissue every cell is novel, and they keep their order."""
    return np.where(foreign > 0, np.logaddexp(own, foreign), own)
