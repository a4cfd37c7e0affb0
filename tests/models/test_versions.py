"""Files written by earlier releases still open, and give the answers that they gave then."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
import version_1
import version_2
from recorded import assert_recorded, cells

import nearfold as nf

pytestmark = pytest.mark.filterwarnings("error::nearfold.NearfoldWarning")


@pytest.mark.parametrize("name", version_1.CASES)
def test_a_version_1_file_gives_its_answers(name):
    assert_recorded(version_1.FOLDER, name, version_1.answer)


@pytest.mark.parametrize("name", version_1.REFERENCES)
def test_a_version_1_reference_can_be_saved_anew(name, tmp_path):
    model = nf.load(version_1.FOLDER / f"{name}.nearfold")
    model.save(tmp_path / "m.nearfold")
    again = nf.load(tmp_path / "m.nearfold")
    pd.testing.assert_frame_equal(version_1.answer(name, again), version_1.answer(name, model))
    assert again.summary() == model.summary()


def test_a_version_1_reference_keeps_its_groups_its_maps_and_what_it_left_out():
    groups, unlabelled, mapped = (
        nf.load(version_1.FOLDER / f"reference-{name}.nearfold")
        for name in ("groups", "unlabelled", "cells-pca")
    )
    assert "keep each 'plot' whole" in groups.summary()
    assert "51 rows, 3 classes" in unlabelled.summary()
    assert "Left out: 9 rows" in unlabelled.summary()
    facts = mapped.model.provenance
    expected = cells(slice(60))[facts.ids].obsm["X_umap"]
    assert facts.maps["obsm/X_umap"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", version_2.CASES)
def test_a_version_2_file_gives_its_answers(name):
    # Kriging magnifies the rounding of single precision, which differs between processors.
    tolerance = 1e-3 if name in ("sales", "classes-kriged") else 1e-5
    assert_recorded(version_2.FOLDER, name, version_2.answer, tolerance)


@pytest.mark.parametrize(
    ("adapt", "is_foreign", "recorded"),
    [(False, False, [0.637, 0.679]), (True, False, [0.545, 2.819]), (True, True, [3.93, 3.93])],
)
def test_novelty_on_another_platform_is_weighed_as_in_version_2(adapt, is_foreign, recorded):
    """The weights are in the code, so a change of them would change every saved model."""
    random, query = np.random.RandomState(3), cells(slice(60))
    rates, is_new = (
        np.tile(query.X.toarray(), (4, 1)) * random.lognormal(0, 0.6, 60),
        np.arange(240) >= 200,
    )
    rates[is_new] = random.gamma(0.5, 6, 60)
    counts = random.poisson(rates[:, ::-1] if is_foreign else rates).astype(np.float32)
    query = anndata.AnnData(counts, var=query.var)
    with warnings.catch_warnings(action="ignore"):
        result = nf.load(version_2.FOLDER / "cells.nearfold").predict(query, adapt=adapt)
    np.testing.assert_allclose(result["novelty"].groupby(is_new).median(), recorded, rtol=0.01)
