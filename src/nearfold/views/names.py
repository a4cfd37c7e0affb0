"""Where on a map each class's name belongs."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nearfold.runtime import Array
from nearfold.views.thinning import thin

_MOST_NAMES, _AROUND, _CANDIDATES = 60, 20, 2_000
# A name needs this share of what is seen around it to be of its class.
_LEAST_SHARE, _NEARLY_BEST = 0.4, 0.9


class Name(NamedTuple):
    code: int
    x: float
    y: float


def name_places(points: Array, codes: Array, weights: Array) -> list[Name]:
    """For each code from 0, largest class first: the middle of where it is most on its own.

    A class's median may lie among another's rows, if it is in two parts or hidden. A point is
    seen in proportion to its weight. A class that stands out nowhere gets no name.
    """
    points = np.asarray(points, np.float64)
    scaled = (points - points.min(axis=0)) / np.where(span := np.ptp(points, axis=0), span, 1)
    rows, sizes = thin(codes, _CANDIDATES), np.bincount(codes + 1)[1:]
    around = KDTree(scaled).query(scaled[rows], np.arange(min(_AROUND, len(points))) + 1)[1]
    names = []
    for code in np.argsort(-sizes, kind="stable")[:_MOST_NAMES]:
        if not (is_own := codes[rows] == code).any():
            continue
        near = around[is_own, : sizes[code]]
        seen = (weights[near] * (codes[near] == code)).sum(axis=1)
        if (shares := seen / weights[near].sum(axis=1)).max() < _LEAST_SHARE:
            continue
        best = rows[is_own][shares >= _NEARLY_BEST * shares.max()]
        spots = scaled[best]
        # The medoid, by weight, which lies in the largest part.
        at = best[(np.linalg.norm(spots[:, None] - spots, axis=2) @ weights[best]).argmin()]
        names.append(Name(int(code), *points[at].tolist()))
    return names
