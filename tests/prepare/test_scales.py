"""The values decide whether rows are expression data, and the container does not."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from simulated_cells import study
from sklearn.datasets import load_digits

from nearfold import Reference
from nearfold.prepare.scales import expression_scale
from nearfold.tables import read_table


def cytof(rng):
    """Ion counts of 40 markers, many of them 0."""
    return rng.poisson(rng.lognormal(1, 2, (300, 40)))


def genes(rng, width, level=0.5):
    rates = level * rng.lognormal(-0.5, 1.2, width) * rng.lognormal(0, 0.4, (300, 1))
    return rng.poisson(rates * rng.gamma(2, 0.5, (300, width)))


def logs(counts):
    return np.log1p(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) * 1e4)


def pixels(rng):
    return np.kron(load_digits().images[:300], np.ones((3, 3))).reshape(300, -1) * 15


MEASUREMENTS = {
    "markers": lambda rng: rng.normal(rng.choice([1.5, 3], (300, 4)), 0.2),
    "compensated": lambda rng: rng.normal(500, 900, (300, 30)),
    "cytof, transformed": lambda rng: np.arcsinh(cytof(rng) * rng.uniform(0.9, 1.1, (300, 40)) / 5),
    "imaging intensities": lambda rng: rng.lognormal(3, 1, (300, 50)),
    "pixels": pixels,
    "pixels from 0 to 1": lambda rng: pixels(rng) / 255,
    "ratings": lambda rng: rng.integers(1, 6, (300, 150)),
    "genotypes": lambda rng: rng.binomial(2, 0.3, (300, 600)),
    "flags": lambda rng: rng.binomial(1, 0.05, (300, 200)),
    "spectra": lambda rng: rng.normal(size=(300, 400)).cumsum(axis=1) / 100 + 5,
}
EXPRESSION = {
    "counts": lambda rng: genes(rng, 2000),
    "logarithms": lambda rng: logs(genes(rng, 2000)),
    "a spatial panel": lambda rng: genes(rng, 150),
    "a spatial panel's logarithms": lambda rng: logs(genes(rng, 150)),
}


def as_cells(values, **obs):
    frame = pd.DataFrame(obs, range(len(values))).rename(str)
    made = anndata.AnnData(sparse.csr_matrix(values, dtype=np.float32), frame)
    made.var_names = [f"f{at}" for at in range(values.shape[1])]
    return made


@pytest.mark.parametrize("form", [as_cells, lambda values: pd.DataFrame(values).add_prefix("f")])
@pytest.mark.parametrize("name", [*MEASUREMENTS, *EXPRESSION])
def test_the_values_decide(name, form):
    values = (MEASUREMENTS | EXPRESSION)[name](np.random.default_rng(0))
    assert (expression_scale(read_table(form(values))) is not None) == (name in EXPRESSION)


@pytest.mark.parametrize(("width", "level"), [(30, 2), (120, 80)])
def test_a_small_panel_or_antibody_counts_in_anndata_are_normalised(width, level):
    assert expression_scale(read_table(as_cells(genes(np.random.default_rng(0), width, level))))


def test_four_markers_in_anndata_are_a_table():
    rng = np.random.default_rng(0)
    is_bright = np.arange(400) % 2 == 0
    values = rng.normal(np.where(is_bright, 3, 1.5)[:, None], 0.2, (400, 4))
    cells = as_cells(values, kind=is_bright)
    result = Reference().fit(cells[:200], label="kind").predict(cells[200:])
    assert list(result["best_label"]) == list(is_bright[200:])


def test_counts_in_a_frame_give_what_they_give_in_anndata():
    known, query = study([30] * 3, 0, depth=0.5), study([10] * 3, 1, depth=0.5)
    expected = Reference().fit(known, label="kind").predict(query)
    model = Reference().fit(known.to_df().join(known.obs), label="kind")
    pd.testing.assert_frame_equal(model.predict(query.to_df()), expected)


def test_flow_cytometry_carries_over(real_data):
    names = "flow_1228", "flow_1369"
    known, query = (anndata.read_h5ad(real_data / f"cells/{name}.h5ad")[::6] for name in names)
    result = Reference().fit(known, label="cell_type").predict(query)
    assert np.mean(result["best_label"] == query.obs["cell_type"].astype(str)) >= 0.925
