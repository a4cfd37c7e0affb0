"""A query from another tissue is all novel, and one from another platform is not."""

import anndata
import numpy as np
import pytest
from scipy import sparse
from simulated_cells import study

from nearfold import Reference
from nearfold.labelling.cells.groups import Groups
from nearfold.labelling.cells.sketch import CellSketch
from nearfold.labelling.cells.tissue import TISSUE_SIGNS, tissue_signs

pytestmark = pytest.mark.filterwarnings("ignore::nearfold.errors.NearfoldWarning")


def novel_share(reference, query, label="kind"):
    return np.mean(Reference().fit(reference, label).predict(query)["status"] == "novel")


@pytest.mark.parametrize("seed", range(3))
def test_a_platform_that_scales_each_gene_is_not_another_tissue(seed):
    reference, query = study([60] * 4, seed), study([80] * 4, 9 + seed, distortion=1.2)
    assert novel_share(reference, query) < 0.15
    query.var_names = np.random.default_rng(seed).permutation(query.var_names)
    assert novel_share(reference, query) == 1


@pytest.mark.parametrize(
    ("reference", "query", "is_foreign"),
    [
        ("pbmc_zheng_sorted", "ifnb_kang_stimulated", False),
        ("lung_tumour_immune_ref", "pbmc_10x_5p", False),
        ("breast_nuclei", "breast_cells", False),
        ("islet_baron_mouse", "pancreas_baron", False),
        ("preoptic_scrna", "mop_fine_query", False),
        ("pbmc3k", "oligo_regions_ref", True),
        ("pancreas_segerstolpe", "pbmc3k", True),
    ],
)
def test_real_studies_are_told_apart_by_tissue(real_data, reference, query, is_foreign):
    files = (anndata.read_h5ad(real_data / "cells" / f"{x}.h5ad") for x in (reference, query))
    share = novel_share(*files, "cell_type")
    assert share == 1 if is_foreign else share < 0.45


def test_t_cells_that_lie_between_two_classes_are_not_carried_into_one(real_data):
    known, query = (
        anndata.read_h5ad(real_data / "cells" / f"{name}.h5ad")
        for name in ("human_lymphoid", "melanoma_t_ref")
    )
    reference = Reference().fit(known, "cell_type")
    alone, together = (
        reference.predict(query, adapt=x)["best_label"] == "T" for x in (False, True)
    )
    assert together.mean() > alone.mean() - 0.1


def signs_for(query, kinds):
    known = study([60] * 3, 0)
    sketch = CellSketch.fit(known.X.sqrt(), known.obs["kind"].to_numpy(), 3)[0]
    cells, is_even = sparse.csr_matrix(query, dtype=np.float32), np.arange(400) % 2 == 0
    groups, halves = Groups.of(sketch, cells, kinds, kinds), [(is_even, kinds), (~is_even, kinds)]
    return dict(zip(TISSUE_SIGNS, tissue_signs(groups, cells, halves), strict=True)), groups


def test_the_profiles_themselves_correlate_fully_and_vary_only_between_groups():
    profiles, kinds = signs_for(np.ones((3, 400)), np.arange(3))[1].profiles, np.arange(30) % 3
    signs = signs_for(profiles[kinds], kinds)[0]
    found = [signs[name] for name in ("correlation", "resemblance", "variety")]
    np.testing.assert_allclose(found, [1, 1, np.log(1.01)], atol=1e-3)


def test_markers_confirm_only_the_right_classes():
    query = study([50] * 3, 1)
    kinds, cells = query.obs["kind"].to_numpy(), query.X.sqrt()
    right, wrong, lone = (signs_for(cells, x)[0] for x in (kinds, (kinds + 1) % 3, 0 * kinds))
    assert right["confirmation"] > 0.8 > -0.5 > wrong["confirmation"]
    assert lone["confirmation"] == 0
