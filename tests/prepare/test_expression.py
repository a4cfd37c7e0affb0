"""Label transfer between sets of cells."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from nearfold import InputError, NearfoldWarning, Reference

pytestmark = pytest.mark.filterwarnings("error::nearfold.errors.NearfoldWarning")

GENES = ["CD3E", "MS4A1", "LYZ", "ACTB"]
TYPES = np.repeat(["T", "B", "M"], 10)
RATES = np.repeat([[90, 10, 10, 200], [10, 90, 10, 200], [10, 10, 900, 200]], 10, 0)
KNOWN, COUNTS = (
    pd.DataFrame(np.random.default_rng(seed).poisson(RATES), columns=GENES) for seed in (0, 1)
)


def normalise(counts, total=1e4):
    return np.log1p(counts.div(counts.sum(axis=1), axis=0) * total)


QUERY = normalise(COUNTS)


def fit(values=None, **options):
    values = normalise(KNOWN) if values is None else values
    return Reference(prepare="expression", **options).fit(values.assign(ct=TYPES), label="ct")


def cells(counts, genes, types=None):
    obs = pd.DataFrame(index=[f"cell{at}" for at in range(counts.shape[0])])
    made = anndata.AnnData(counts, obs if types is None else obs.assign(ct=types))
    made.var_names = genes
    return made


def frame(cells):
    return pd.DataFrame(cells.X.toarray(), columns=cells.var_names)


def simulate(n_cells, n_genes, seed):
    """Five types that differ a little, so that the votes are split."""
    rates = np.random.default_rng(0).gamma(0.3, 1, n_genes)
    rates = rates * np.random.default_rng(1).lognormal(0, 0.25, (5, n_genes))
    types = np.arange(n_cells) % 5
    counts = sparse.csr_matrix(np.random.default_rng(seed).poisson(rates[types]), dtype=float)
    return cells(counts, [f"G{at}" for at in range(n_genes)], types.astype(str))


@pytest.mark.parametrize("options", [{}, {"space": "pca", "dims": 2, "k": 3}, {"space": "lda"}])
@pytest.mark.parametrize("genes", [GENES, GENES[::-1], GENES[:3]])
def test_genes_are_matched_by_name(genes, options):
    assert list(fit(**options).predict(QUERY[genes])["best_label"]) == list(TYPES)


def test_an_absent_gene_is_reported():
    summary = fit().summary(QUERY[GENES[:3]])
    assert "Shared features: 3 of the reference's 4" in summary
    assert "'ACTB'" in summary


def test_another_letter_case_matches_with_a_note():
    query = QUERY.rename(columns=str.capitalize)
    assert list(fit().predict(query)["best_label"]) == list(TYPES)
    assert "spelled differently" in fit().summary(query)


def test_other_names_are_refused():
    with pytest.raises(InputError, match="0 of 4"):
        fit().predict(QUERY.set_axis(list("abcd"), axis=1))


def test_raw_counts_are_normalised():
    assert list(fit().predict(COUNTS)["best_label"]) == list(TYPES)
    assert "the query: counts" in fit().summary(COUNTS)


def warnings_of(model, query):
    with pytest.warns(NearfoldWarning) as caught:
        model.predict(query)
    return "\n".join(str(each.message) for each in caught)


def test_values_normalised_twice_get_a_warning():
    assert "of the query are much flatter" in warnings_of(fit(), normalise(QUERY))
    twice = fit(normalise(normalise(KNOWN)))
    assert "of the reference are much flatter" in warnings_of(twice, COUNTS)


def test_scaled_values_meet_only_scaled_values():
    def scale(values):
        return (values - values.mean()) / values.std()

    with pytest.raises(InputError, match="the query has negative values"):
        fit().predict(scale(QUERY))
    with pytest.raises(InputError, match="the reference has negative values"):
        fit(scale(normalise(KNOWN))).predict(COUNTS)
    with pytest.warns(NearfoldWarning, match="scaled together"):
        assert list(fit(scale(normalise(KNOWN))).predict(scale(QUERY))["best_label"]) == list(TYPES)


@pytest.mark.parametrize("count", [10, 1])
def test_a_cell_does_not_depend_on_the_other_query_cells(count):
    result = fit().predict(QUERY[:count])
    assert list(result["best_label"]) == ["T"] * count
    np.testing.assert_allclose(result["confidence"], fit().predict(QUERY)["confidence"][:count])


@pytest.mark.parametrize(
    "process",
    [
        normalise,
        lambda counts: normalise(counts, 537),
        lambda counts: normalise(counts, 1e6) / np.log(2),
        lambda counts: normalise(counts) / np.log(10),
        lambda counts: np.expm1(normalise(counts, 1e6)),
        lambda counts: counts.div(counts.sum(axis=1), axis=0),
        np.log1p,
        lambda counts: normalise(counts) / np.log(5),
        # Size factors leave the totals unequal, as does dropping genes.
        lambda counts: np.log2(1 + counts.mul(np.linspace(0.5, 3, len(counts)), axis=0)),
        lambda counts: np.log1p(counts.mul(np.linspace(0.5, 3, len(counts)), axis=0)) / np.log(3),
        lambda counts: normalise(counts).iloc[:, :150] / np.log(10),
        lambda counts: counts.mul(np.linspace(0.01, 0.9, len(counts)), axis=0),
    ],
)
def test_processed_values_give_what_their_counts_give(process):
    reference, query = simulate(150, 200, 2), frame(simulate(60, 200, 3))
    model = Reference().fit(reference[:, :150], label="ct")
    expected = model.predict(query.iloc[:, :150])
    result = model.predict(process(query))
    assert expected["confidence"].min() < 0.9
    pd.testing.assert_frame_equal(result, expected, atol=1e-3)


def test_logarithms_of_unknown_base_get_a_warning():
    blurred = QUERY * np.random.default_rng(0).uniform(0.9, 1.1, QUERY.shape)
    with pytest.warns(NearfoldWarning, match="the query logarithms whose base cannot be told"):
        assert list(fit(KNOWN).predict(blurred)["best_label"]) == list(TYPES)


@pytest.mark.parametrize(("known", "new"), [(KNOWN, QUERY), (normalise(KNOWN), COUNTS)])
def test_plain_tables_of_counts_and_of_logarithms_get_a_warning(known, new):
    model = Reference(space="none", k=3).fit(known.assign(ct=TYPES), label="ct")
    assert "logarithms. If these are expression data, use prepare=" in warnings_of(model, new)


def test_the_querys_own_labels_are_kept_and_only_compared():
    query = cells(QUERY.to_numpy(), GENES, "mine")
    assert list(fit().predict(query)["label"]) == list(TYPES)
    assert list(query.obs) == ["ct"]
    assert list(query.obs["ct"]) == ["mine"] * 30
    assert "that the reference lacks: 'mine'" in fit().summary(query)


def test_a_few_genes_of_a_wide_reference_get_a_warning():
    model = Reference().fit(simulate(50, 200, 2), label="ct")
    assert "Only 40 features are shared" in warnings_of(model, simulate(20, 200, 3)[:, :40])


def test_text_among_expression_data_is_refused():
    batches = ["a", "b"] * 15
    with pytest.raises(InputError, match=r"has text in 'batch'. Leave that out with ignore"):
        fit(KNOWN.assign(batch=batches)).predict(COUNTS.assign(batch=batches))


def test_counts_under_a_repeated_name_are_summed():
    reference, query = simulate(150, 200, 2), simulate(60, 200, 3)
    counts = query.X.toarray()
    moved = counts[:, :50] // 2
    counts[:, :50] -= moved
    split = cells(np.hstack([counts, moved]), [*query.var_names, *query.var_names[:50]])
    model = Reference().fit(reference, label="ct")
    pd.testing.assert_frame_equal(model.predict(split), model.predict(query))
    assert "Summed under a repeated name" in model.summary(split)


def test_the_classic_recipe_is_the_plain_pipeline():
    reference, query = simulate(150, 80, 2), simulate(100, 80, 3)
    peer = make_pipeline(PCA(2, svd_solver="full"), KNeighborsClassifier(1))
    peer.fit(normalise(frame(reference)), reference.obs["ct"])
    result = Reference(space="pca", dims=2, k=1).fit(reference, label="ct").predict(query)
    assert list(result["best_label"]) == list(peer.predict(normalise(frame(query))))


def test_order_of_cells_and_genes_does_not_matter_and_inputs_are_kept():
    reference, query = simulate(150, 200, 2), simulate(60, 200, 3)
    before = reference.X.copy(), query.X.copy()
    rng = np.random.default_rng(0)
    shuffled = reference[rng.permutation(150), rng.permutation(200)].copy()
    first, second = (Reference().fit(rows, label="ct") for rows in (reference, shuffled))
    pd.testing.assert_frame_equal(first.predict(query), second.predict(query))
    assert first.summary(query) == second.summary(query)
    assert (before[0] != reference.X).nnz == (before[1] != query.X).nnz == 0


def test_an_empty_cell_gets_a_warning():
    query = COUNTS.copy()
    query.iloc[3] = 0
    with pytest.warns(NearfoldWarning, match="nothing in any shared feature: 1"):
        assert fit().predict(query)["confidence"].notna().all()


def test_a_number_is_learned_from_cells():
    def ageing(seed):
        ages = np.random.default_rng(seed).random(300)
        rates = 3 * np.exp(np.outer(ages, np.linspace(-2, 2, 100)))
        counts = np.random.default_rng(seed).poisson(rates).astype(float)
        return cells(counts, [f"G{at}" for at in range(100)], ages)

    query = ageing(1)
    found = Reference().fit(ageing(0), target="ct").predict(query)["prediction"]
    assert np.corrcoef(found, query.obs["ct"])[0, 1] > 0.95


def test_sparse_cells_are_never_dense_whole():
    n_cells, n_genes, per_cell = 9_000, 10_000, 20
    types = np.arange(n_cells) % 4
    genes = np.random.default_rng(0).integers(4, n_genes, size=(n_cells, per_cell))
    genes[:, 0] = types
    starts = np.arange(n_cells + 1) * per_cell
    counts = sparse.csr_matrix((np.ones(genes.size), genes.ravel(), starts), (n_cells, n_genes))
    reference = cells(counts, [f"G{at}" for at in range(n_genes)], types)
    tracemalloc.start()
    try:
        result = Reference().fit(reference, label="ct").predict(reference[:200])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert list(result["best_label"]) == list(types[:200])
    assert peak < n_cells * n_genes * 2


@pytest.mark.parametrize(
    ("reference", "query", "least"),
    [
        ("pancreas_segerstolpe", "pancreas_baron", 0.98),
        ("islet_baron_human", "islet_baron_mouse", 0.97),
        ("cell_lines_celseq2", "cell_lines_dropseq", 0.99),
    ],
)
def test_labels_carry_over_between_real_studies(real_data, reference, query, least):
    query = anndata.read_h5ad(real_data / "cells" / f"{query}.h5ad")
    model = Reference().fit(real_data / "cells" / f"{reference}.h5ad", label="cell_type")
    result = model.predict(query)
    assert list(result["id"]) == list(query.obs_names)
    assert np.mean(result["best_label"].to_numpy() == query.obs["cell_type"].to_numpy()) >= least
    query.X = query.X.log1p()
    assert np.mean(model.predict(query)["best_label"] == result["best_label"]) > 0.995
