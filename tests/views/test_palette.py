"""Colours, thinning and the rounding of numbers."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from nearfold.report.page import compact
from nearfold.views import looks_of, percent, thin

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
SIGHTS = {
    "normal": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def lab(colors, sight):
    rgb = np.array([list(bytes.fromhex(color[1:])) for color in colors]) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = np.clip(linear @ np.transpose(sight), 0, 1) @ TO_XYZ.T / TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("sight", SIGHTS)
def test_thirty_classes_are_distinct_to_every_eye(sight):
    levels = looks_of(range(30))[0]
    colors = lab([level["color"] for level in levels], SIGHTS[sight])
    # About 2.3 is just noticeable.
    assert pdist(colors).min() > 10
    assert pdist(colors[:10]).min() > 15
    assert len({level["symbol"] for level in levels}) == 3


def test_classes_are_listed_as_people_count():
    levels, places = looks_of(["Type 10", "type 2", "B", "a", 7])
    assert [level["name"] for level in levels] == ["7", "a", "B", "type 2", "Type 10"]
    assert places.tolist() == [4, 3, 2, 1, 0]


def test_thinning_keeps_rare_kinds_needed_rows_and_proportions():
    kinds = np.repeat([0, 1, 2], [60_000, 7, 30_000])
    rows = thin(kinds, 3_000, needed=np.array([5, 80_000]))
    first, rare, last = np.bincount(kinds[rows])
    assert (len(set(rows)), rare) == (3_000, 7)
    assert {5, 80_000} <= set(rows)
    assert first / last == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-200), (0, 1e300)])
def test_rounding_resolves_the_range_at_any_offset_and_scale(offset, scale):
    numbers = offset + scale * np.random.default_rng(0).uniform(-1, 1, 50)
    *rounded, gap = compact(np.append(numbers, np.nan))
    np.testing.assert_allclose(rounded, numbers, rtol=0, atol=2e-3 * scale)
    assert gap is None


def test_a_percentage_never_rounds_to_none_or_all():
    assert list(map(percent, [0, 1e-6, 0.25, 0.99999, 1])) == [
        "0%",
        "<0.1%",
        "25%",
        ">99.9%",
        "100%",
    ]
