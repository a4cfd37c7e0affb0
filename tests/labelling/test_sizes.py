"""Many categories or classes take room in proportion, up to a stated limit."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from nearfold import InputError, Reference

# What is left of a gigabyte once the libraries are loaded.
ROOM = 600e6


def accuracy_and_peak(table):
    tracemalloc.start()
    try:
        result = Reference().fit(table[500:], label="y").predict(table[:500])
        return np.mean(result["best_label"] == table["y"][:500]), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_ten_thousand_towns():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(30_000, 4))).add_prefix("x")
    table["town"] = [f"town {at}" for at in rng.integers(10_000, size=30_000)]
    accuracy, peak = accuracy_and_peak(table.assign(y=table["x0"] > 0))
    assert accuracy > 0.95
    assert peak < ROOM


def test_two_thousand_classes():
    rng, y = np.random.default_rng(0), np.arange(10_000) % 2_000
    values = 3 * rng.normal(size=(2_000, 16))[y] + rng.normal(size=(10_000, 16))
    accuracy, peak = accuracy_and_peak(pd.DataFrame(values).add_prefix("x").assign(y=y))
    assert accuracy > 0.97
    assert peak < ROOM


def test_more_classes_than_the_limit_are_refused():
    table = pd.DataFrame({"x": np.linspace(0, 1, 100_000), "y": np.arange(100_000)})
    with pytest.raises(InputError, match="100,000 classes, and the limit is 20,000"):
        Reference().fit(table, label="y")
