"""Rows, centred and scaled, laid out for the scan: a panel holds a few, feature by feature."""

import numpy as np

from nearfold.runtime import Array, kernel


@kernel
def measure_rows(points: Array, centre: Array, factors: Array, squares: Array) -> float:
    """Write each centred and scaled row's sum of squares, and return the largest value's size."""
    largest = 0.0
    for row in range(len(points)):
        total = reach = 0.0
        for feature in range(points.shape[1]):
            value = (points[row, feature] - centre[feature]) * factors[feature]
            total, reach = total + value * value, max(reach, abs(value))
        squares[row], largest = total, max(largest, reach)
    return largest


@kernel
def pack_floats(
    points: Array, order: Array, centre: Array, factors: Array, panels: Array, sums: Array
) -> None:
    """Fill zeroed panels from `points[order]`, and sum each row's values and their squares."""
    height = panels.shape[2]
    for panel in range(len(panels)):
        for lane in range(min(height, len(order) - panel * height)):
            row = order[panel * height + lane]
            for feature in range(points.shape[1]):
                value = (points[row, feature] - centre[feature]) * factors[feature]
                panels[panel, feature, lane] = value
        for feature in range(points.shape[1]):
            for lane in range(height):
                value = np.float64(panels[panel, feature, lane])
                sums[panel, 0, lane] += value
                sums[panel, 1, lane] += value * value


@kernel
def pack_integers(
    points: Array, order: Array, centre: Array, factors: Array, panels: Array, sums: Array
) -> None:
    """The same for values that round into 16 bits, two to a lane. Only squares are summed."""
    pairs, height = panels.shape[1:]
    rounded = np.zeros(2 * pairs, np.int32)
    for panel in range(len(panels)):
        for lane in range(min(height, len(order) - panel * height)):
            row, total = order[panel * height + lane], np.int64(0)
            for feature in range(points.shape[1]):
                value = np.int32(
                    np.rint((points[row, feature] - centre[feature]) * factors[feature])
                )
                rounded[feature], total = value, total + value * value
            for pair in range(pairs):
                panels[panel, pair, lane] = rounded[2 * pair] & 0xFFFF | rounded[2 * pair + 1] << 16
            sums[panel, 1, lane] = total
