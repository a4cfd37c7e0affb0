"""The vote written out slowly, in fractions, for distances whose ties are exact."""

from fractions import Fraction

import numpy as np


def shares(distances, k, weights):
    """Each row's share of one query's vote. A left-out row is at infinity."""
    kth = np.sort(distances)[k - 1]
    part = Fraction(k - int((distances < kth).sum()), int((distances == kth).sum()))
    held = [Fraction(1) if d < kth else part if d == kth else Fraction(0) for d in distances]
    if weights == "distance" and distances.min() == 0:
        held = [h * int(d == 0) for h, d in zip(held, distances, strict=True)]
    elif weights == "distance":
        held = [h and h / Fraction(d) for h, d in zip(held, distances, strict=True)]
    total = sum(held)
    return np.array([h / total for h in held])


def election(distances, codes, k, weights):
    """The probabilities of the classes, and the winning class."""
    share = shares(distances, k, weights)
    voters = np.flatnonzero(share)
    rings = np.unique(distances[voters])

    def merit(code):
        mine = voters[codes[voters] == code]
        return (
            share[mine].sum(),
            -sum(share[row] * Fraction(distances[row]) for row in mine),
            ((codes == code) & np.isfinite(distances)).sum(),
            *(share[mine[distances[mine] == ring]].sum() for ring in rings),
        )

    merits = [merit(code) for code in range(codes.max() + 1)]
    return [float(m[0]) for m in merits], merits.index(max(merits))
