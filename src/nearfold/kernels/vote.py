"""Turn lists of neighbours, nearest first, into weights, class probabilities and means."""

import numpy as np

from nearfold.runtime import Array, helper, kernel

# Distances or votes this close, relative to their size, are tied. Summing 100,000 columns in
# another order moves a float64 distance by less.
TIE_TOLERANCE = 1e-10


@helper
def _exceeds(value: float, other: float) -> bool:
    return value > other + TIE_TOLERANCE * abs(other)


@helper
def _tied_span(distances: Array, query: int, place: int) -> tuple[int, int]:
    """Where the rows tied with the one at `place` start and stop."""
    distance = distances[query, place]
    start, stop = place, place + 1
    while start > 0 and not _exceeds(distance, distances[query, start - 1]):
        start -= 1
    while stop < distances.shape[1] and not _exceeds(distances[query, stop], distance):
        stop += 1
    return start, stop


@kernel
def ties_are_listed(distances: Array, k: int) -> Array:
    """Whether each list goes on past the last row tied at the k-th distance."""
    listed = np.empty(len(distances), np.bool_)
    for query in range(len(distances)):
        listed[query] = _exceeds(distances[query, -1], distances[query, k - 1])
    return listed


@kernel
def weigh_places(distances: Array, k: int, by_distance: bool) -> tuple[Array, Array]:
    """Each row's weight, and how many rows of each list vote."""
    weights = np.zeros(distances.shape)
    counts = np.empty(len(distances), np.intp)
    for query in range(len(distances)):
        start, stop = _tied_span(distances, query, k - 1)
        counts[query] = stop
        for place in range(stop):
            weights[query, place] = 1.0 if place < start else (k - start) / (stop - start)
        if by_distance:
            # Relative to the nearest row, so that tiny distances cannot overflow, and rows at
            # distance 0 leave nothing for the others.
            nearest = distances[query, 0]
            for place in range(stop):
                if distances[query, place] != nearest:
                    weights[query, place] *= nearest / distances[query, place]
    return weights, counts


@kernel
def share_places(distances: Array, worth: Array) -> tuple[Array, Array]:
    """As `weigh_places`, given each place's worth. Tied rows pool the places that they hold."""
    k = worth.shape[1]
    weights = np.zeros(distances.shape)
    counts = np.empty(len(distances), np.intp)
    for query in range(len(distances)):
        start, stop = _tied_span(distances, query, k - 1)
        counts[query] = stop
        while stop > 0:
            pooled = 0.0
            for place in range(start, min(stop, k)):
                pooled += worth[query, place]
            for place in range(start, stop):
                weights[query, place] = pooled / (stop - start)
            stop = start
            if stop > 0:
                start = _tied_span(distances, query, stop - 1)[0]
    return weights, counts


@kernel
def weighted_means(rows: Array, weights: Array, counts: Array, targets: Array) -> Array:
    """The weighted mean of each column of `targets` over each query's voters."""
    means = np.zeros((len(rows), targets.shape[1]))
    for query in range(len(rows)):
        total = 0.0
        for place in range(counts[query]):
            weight = weights[query, place]
            total += weight
            for column in range(targets.shape[1]):
                means[query, column] += weight * targets[rows[query, place], column]
        for column in range(targets.shape[1]):
            means[query, column] /= total
    return means


@helper
def _keep_best(leaders: Array, n_leaders: int, merit: Array) -> int:
    """Move the leaders tied for the highest merit to the front, and count them."""
    best = -np.inf
    for position in range(n_leaders):
        best = max(best, merit[leaders[position]])
    kept = 0
    for position in range(n_leaders):
        leader = leaders[position]
        if not _exceeds(best, merit[leader]):
            leaders[position], leaders[kept] = leaders[kept], leader
            kept += 1
    return kept


@kernel
def class_probabilities(
    distances: Array,
    rows: Array,
    weights: Array,
    counts: Array,
    codes: Array,
    sizes: Array,
    own_codes: Array,
) -> Array:
    """Each class's part of each vote, the winner of a tie being one rounding step ahead.

    `codes` numbers each row's class and `sizes` counts each class's rows. `own_codes` is the
    class of each query that was left out of its own list, and -1 for the others.
    """
    n_classes = len(sizes)
    votes = np.zeros((len(rows), n_classes))
    leaders = np.empty(n_classes, np.intp)
    merit = np.zeros(n_classes)
    for query in range(len(rows)):
        count = counts[query]
        total, most = 0.0, -np.inf
        for place in range(count):
            votes[query, codes[rows[query, place]]] += weights[query, place]
            total += weights[query, place]
        for code in range(n_classes):
            votes[query, code] /= total
            most = max(most, votes[query, code])
        n_tied = 0
        for code in range(n_classes):
            if not _exceeds(most, votes[query, code]):
                leaders[n_tied] = code
                merit[code] = 0.0
                n_tied += 1
        if n_tied == 1:
            continue
        for position in range(n_tied):
            votes[query, leaders[position]] = most

        # The votes being equal, the least weighted sum of distances is the least mean.
        for place in range(count):
            if weights[query, place] != 0:
                merit[codes[rows[query, place]]] -= weights[query, place] * distances[query, place]
        n_leaders = _keep_best(leaders, n_tied, merit)

        for position in range(n_leaders):
            code = leaders[position]
            merit[code] = sizes[code] - (code == own_codes[query])
        n_leaders = _keep_best(leaders, n_leaders, merit)

        # Equal means can still hide a nearer voter: compare ring by ring, from the inside.
        start = 0
        while n_leaders > 1 and start < count:
            stop = min(count, _tied_span(distances, query, start)[1])
            for position in range(n_leaders):
                merit[leaders[position]] = 0.0
            for place in range(start, stop):
                merit[codes[rows[query, place]]] += weights[query, place]
            n_leaders = _keep_best(leaders, n_leaders, merit)
            start = stop

        if n_leaders < n_tied:
            for position in range(n_leaders):
                votes[query, leaders[position]] = np.nextafter(most, np.inf)
    return votes
