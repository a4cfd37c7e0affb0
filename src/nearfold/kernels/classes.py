"""What a row's neighbours show besides their vote."""

import numpy as np

from nearfold.runtime import Array, kernel


@kernel
def class_closeness(
    distances: Array, codes: Array, centre_distances: Array, centre_codes: Array, n_classes: int
) -> Array:
    """For each row and class, the distance to the nearest class over the distance to that one.

    A class's distance is the mean of its two nearest rows in the row's list. For any that the list
    lacks, its centre stands in, if it is among those given and no nearer than the list's end.
    """
    closeness = np.zeros((len(distances), n_classes))
    spans, counts = np.empty(n_classes), np.empty(n_classes, np.intp)
    for row in range(len(distances)):
        spans[:], counts[:], last = 0, 0, distances[row, -1]
        for place in range(distances.shape[1]):
            if counts[codes[row, place]] < 2:
                counts[codes[row, place]] += 1
                spans[codes[row, place]] += distances[row, place]
        for code in range(n_classes):
            spans[code] = spans[code] + (2 - counts[code]) * last if counts[code] else np.inf
        for place in range(centre_codes.shape[1]):
            if counts[centre_codes[row, place]] == 0:
                spans[centre_codes[row, place]] = 2 * max(last, centre_distances[row, place])
        nearest = spans.min()
        for code in range(n_classes):
            closeness[row, code] = nearest / spans[code] if spans[code] > nearest else 1.0
    return closeness


@kernel
def nearest_donors(rows: Array, donors: Array, weights: Array, units: Array, count: int) -> Array:
    """For each row, the donors most like it in what it has.

    A donor may have the same gaps, and then fills nothing: where gaps go with the answer, any other
    donor would make an ordinary row strange.
    A feature whose unit is 0 is a category. Equal donors come in their own order.
    """
    found = np.zeros((len(rows), count), np.intp)
    costs = np.empty(count)
    for row in range(len(rows)):
        costs[:] = np.inf
        for donor in range(len(donors)):
            cost = 0.0
            for feature in range(len(weights)):
                ours, theirs = rows[row, feature], donors[donor, feature]
                if np.isnan(ours):
                    continue
                if np.isnan(theirs) or units[feature] == 0:
                    cost += 2 * weights[feature] * (ours != theirs)
                else:
                    cost += weights[feature] * min(((ours - theirs) / units[feature]) ** 2, 1e3)
            place = count
            while place > 0 and costs[place - 1] > cost:
                place -= 1
                if place + 1 < count:
                    costs[place + 1], found[row, place + 1] = costs[place], found[row, place]
            if place < count:
                costs[place], found[row, place] = cost, donor
    return found
