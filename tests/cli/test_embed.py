"""`nearfold embed`, from files to files."""

import io
import re
import tracemalloc
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr
from sklearn import datasets, decomposition, discriminant_analysis, manifold
from typer.testing import CliRunner

from nearfold.catalogue import METHODS, SPACES
from nearfold.cli.main import app

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(arguments):
    return CliRunner().invoke(app, ["embed", *arguments.split()])


def embed(arguments):
    """The table, its coordinates and the summary."""
    result = run(arguments)
    assert result.exit_code == 0, result.output or result.exception
    table = pd.read_csv(io.StringIO(result.stdout), dtype={"id": str, "kind": str})
    return table, table.filter(regex=r"^dim\d").to_numpy(), result.stderr


def figure(summary, words):
    return float(re.search(rf"{words}: ([\d.e-]*\d)", summary)[1])


def save(points, **columns):
    pd.DataFrame(points).add_prefix("f").assign(**columns).to_csv("t.csv", index=False)
    return points


def save_pairs(matrix):
    names = [f"r{at}" for at in range(len(matrix))]
    pd.DataFrame(matrix, names, names).to_csv("m.csv")


def assert_same_axes(found, expected, tolerance=1e-6):
    signs = np.sign(np.sum(found * expected, axis=0))
    np.testing.assert_allclose(found * signs, expected, atol=tolerance)


@pytest.fixture
def points(in_tmp_path):
    values = np.random.default_rng(0).normal(size=(60, 4)) * [4, 3, 2, 1]
    return save(values, kind=["007", "1.10", "c"] * 20)


def test_the_flags_name_every_method_and_space():
    assert f"--method {'|'.join(METHODS)}" in run("--help").stdout
    assert f"--space auto|{'|'.join(SPACES)}" in CliRunner().invoke(app, ["label", "-h"]).stdout


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dims", ["2", "auto"])
def test_each_method_carries_the_label_and_repeats(points, method, dims):
    arguments = f"t.csv --method {method} --dims {dims} --label kind"
    table, found, summary = embed(arguments)
    count = int(figure(summary, "Dims"))
    assert list(table) == ["id", *(f"dim{at + 1}" for at in range(count)), "kind"]
    assert list(table["kind"]) == ["007", "1.10", "c"] * 20
    assert (found.std(axis=0) > 0).all()
    np.testing.assert_array_equal(embed(arguments)[1], found)


def test_pca_reports_what_it_keeps_and_loses(points):
    _, found, summary = embed("t.csv --ignore kind")
    peer = decomposition.PCA(2).fit(points)
    np.testing.assert_allclose(found, peer.transform(points), atol=1e-9)
    assert f"Variance kept: {peer.explained_variance_ratio_.sum():.1%}" in summary
    error = np.sqrt(np.mean((points - peer.inverse_transform(found)) ** 2))
    assert figure(summary, "Reconstruction error") == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize(
    ("flags", "peer"),
    [
        ("kpca --gamma 0.05", decomposition.KernelPCA(2, kernel="rbf", gamma=0.05)),
        (
            "kpca --kernel poly --degree 2 --coef0 0 --gamma 0.5",
            decomposition.KernelPCA(2, kernel="poly", degree=2, coef0=0, gamma=0.5),
        ),
        ("cmds", decomposition.PCA(2)),
        ("isomap --k 8 --metric manhattan", manifold.Isomap(n_neighbors=8, metric="manhattan")),
        ("isomap --radius 8", manifold.Isomap(n_neighbors=None, radius=8)),
        ("lle --k 9 --variant ltsa", manifold.LocallyLinearEmbedding(n_neighbors=9, method="ltsa")),
    ],
)
def test_flags_reach_the_method(points, flags, peer):
    found = embed(f"t.csv --ignore kind --method {flags}")[1]
    assert_same_axes(found, peer.fit_transform(points), 1e-5)


@pytest.mark.parametrize("flags", ["kpca --kernel linear", "cmds"])
def test_linear_methods_keep_as_much_as_pca(points, flags):
    kept = decomposition.PCA(2).fit(points).explained_variance_ratio_.sum()
    assert f": {kept:.1%} " in embed(f"t.csv --ignore kind --method {flags}")[2]


def test_lda_places_rows_with_no_label_without_learning_from_them():
    values, classes = datasets.load_iris(return_X_y=True)
    known = np.arange(150) % 5 > 0
    save(values, kind=np.where(known, classes.astype(str), ""))
    _, found, summary = embed("t.csv --method lda --label kind --shrinkage 0")
    peer = discriminant_analysis.LinearDiscriminantAnalysis(solver="eigen")
    expected = peer.fit(values[known], classes[known]).transform(values)
    assert_same_axes(found, expected - expected[known].mean(axis=0))
    assert f"100.0% (by axis: {peer.explained_variance_ratio_[0]:.1%}," in summary
    assert "30 rows with no 'kind'" in summary


def test_shrinkage_does_not_make_lda_keep_more_than_all(points):
    save(points[:14] * [1, 1, 1, 900], kind=(list("abc") * 5)[:14])
    assert "classes kept: 100.0%" in embed("t.csv --method lda --label kind")[2]


def test_auto_stops_where_the_spectrum_sinks_into_noise():
    spreads = np.r_[2.6, 2.4, 2.2, 2, np.ones(116)]
    save((np.random.default_rng(0).normal(size=(1500, 120)) * spreads).round(2))
    assert "Dims: 4 (automatic: later axes level off" in embed("t.csv --dims auto")[2]


def test_landmarks_unroll_a_swiss_roll_under_any_seed():
    values, along = datasets.make_swiss_roll(1000, random_state=0)
    save(values)
    runs = [embed(f"t.csv --method isomap --landmarks 40 --k 8 --seed {s}") for s in (1, 1, 2)]
    assert all(abs(spearmanr(found[:, 0], along)[0]) > 0.99 for _, found, _ in runs)
    assert np.array_equal(runs[0][1], runs[1][1])
    assert not np.allclose(np.abs(runs[0][1]), np.abs(runs[2][1]))
    assert "Landmarks: 40 (as given)." in runs[0][2]


@pytest.mark.parametrize("method", ["pca", "cmds", "mds", "nmds", "isomap", "lle"])
def test_auto_finds_a_planted_dimension(method):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(12, 3)))[0].T
    save(rng.uniform(size=(200, 3)) * [6, 5, 4] @ axes + rng.normal(0, 0.02, (200, 12)))
    assert "Dims: 3 (automatic: " in embed(f"t.csv --method {method} --dims auto")[2]


@pytest.mark.parametrize("method", ["cmds", "mds", "kpca", "isomap --k 11"])
def test_similarities_and_distances_give_back_the_plane(method):
    plane = np.random.default_rng(0).normal(size=(12, 2))
    matrices = {"similarities": plane @ plane.T, "distances": squareform(pdist(plane))}
    for holds in list(matrices)[: 1 if method == "kpca" else 2]:
        save_pairs(np.where(np.tri(12), matrices[holds], np.nan))
        table, found, _ = embed(f"m.csv --{holds} --method {method}")
        np.testing.assert_allclose(pdist(found), pdist(plane), atol=1e-5)
        assert table["id"][3] == "r3"


def test_a_blank_pair_is_recovered_by_mds_and_refused_by_cmds():
    distances = squareform(pdist(np.random.default_rng(0).normal(size=(10, 2))))
    distances[0, 6] = distances[6, 0] = np.nan
    save_pairs(distances)
    _, found, summary = embed("m.csv --distances --method mds")
    assert np.linalg.norm(found[0] - found[6]) == pytest.approx(2.452294, abs=0.02)
    assert "1 pair with no value" in summary
    assert re.search("'r0' and 'r6'.* mds or nmds", run("m.csv --distances").stderr)


def test_negative_eigenvalues_are_reported_and_a_constant_removes_them():
    steps = abs(np.arange(6)[:, None] - np.arange(6))
    save_pairs(np.minimum(steps, 6 - steps))
    summary = embed("m.csv --distances")[2]
    assert f"Goodness of fit: {12 / 17.5:.1%} of the absolute" in summary
    assert "Negative eigenvalues: 2, down to -2," in summary
    assert "Negative eigenvalues: 0." in embed("m.csv --distances --add-constant")[2]
    assert "add --distances" in embed("m.csv")[2]


@pytest.mark.parametrize("name", ["eurodist", "UScitiesD", "ekman", "morse"])
def test_real_matrices_give_rs_points(real_data, name):
    table, found, _ = embed(f"{real_data}/distances/{name}.csv --distances")
    expected = pd.read_csv(real_data / f"distances/{name}_cmdscale_points.csv", dtype={0: str})
    assert list(table["id"]) == list(expected.iloc[:, 0])
    assert_same_axes(found, expected[["V1", "V2"]].to_numpy())


def test_counts_are_log_normalised():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.5, 4, 80), (40, 80)).astype(np.float64)
    anndata.AnnData(sparse.csr_matrix(counts)).write_h5ad("c.h5ad")
    logs = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)
    # Cells are prepared in float32, whose step at the largest coordinate is 1e-6.
    assert_same_axes(embed("c.h5ad")[1], decomposition.PCA(2).fit_transform(logs), 1e-5)


@pytest.mark.parametrize("method", ["pca", "lda --pcs 10", "mds --metric cosine --pcs 10"])
def test_sparse_cells_stay_sparse(method):
    rng = np.random.default_rng(0)
    shape, places = (300, 40_000), (rng.integers(0, 300, 30_000), rng.integers(0, 40_000, 30_000))
    counts = sparse.csr_matrix((np.ones(30_000), places), shape=shape)
    obs = pd.DataFrame({"kind": list("abc") * 100}, index=[f"c{at}" for at in range(300)])
    anndata.AnnData(counts, obs).write_h5ad("c.h5ad")
    arguments = f"c.h5ad --method {method} --label kind"
    embed(arguments)
    tracemalloc.start()
    try:
        embed(arguments)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.6 * 8 * shape[0] * shape[1]


def test_sparse_rows_are_filled_in_only_if_they_are_few():
    present = sparse.random(30, 80, 0.3, random_state=0, format="csr").ceil()
    anndata.AnnData(present).write_h5ad("few.h5ad")
    save_pairs(squareform(pdist(present.toarray() > 0, "jaccard")))
    found = embed("few.h5ad --prepare none --method cmds --metric jaccard")[1]
    assert_same_axes(found, embed("m.csv --distances")[1])
    assert "Started from 30 principal" in embed("few.h5ad --prepare none --method mds")[2]
    anndata.AnnData(sparse.eye(2100, format="csr")).write_h5ad("many.h5ad")
    assert "need dense rows" in run("many.h5ad --method mds --pcs none").stderr


def test_freeing_ties_lowers_the_stress(points):
    save_pairs(squareform(np.ceil(pdist(points[:20]) / 3)))
    kept, freed = (
        embed(f"m.csv --distances --method nmds --ties {t}")[2] for t in ("secondary", "primary")
    )
    assert figure(freed, "Stress") < figure(kept, "Stress") / 2


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_standardising_is_the_same_at_any_scale(points, scale):
    save(points * [scale, 1, scale, 1])
    expected = decomposition.PCA(2).fit_transform(points / points.std(axis=0))
    assert_same_axes(embed("t.csv --prepare standardize")[1], expected)


def test_a_label_called_like_a_coordinate_does_not_replace_it(points):
    save(points, dim1="a")
    assert list(embed("t.csv --label dim1")[0]) == ["id", "dim1", "dim2", "label"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--k 5", "--k does not apply to --method pca. It goes with isomap, lle, umap or lmnn."),
        ("--method lle --metric cosine", "--metric does not apply"),
        ("--method lle --landmarks 9", "--landmarks does not apply"),
        ("--method kpca --degree 2", "--degree goes with --kernel poly"),
        ("--method kpca --kernel linear --gamma 1", "--gamma goes with"),
        ("--method kpca --gamma nan", "a number above 0"),
        ("--method kpca --gamma wide", "a number above 0, or median"),
        ("--method isomap --k 3 --radius 1", "either --k or --radius"),
        ("--method isomap --radius 0", "above 0"),
        ("--method isomap --k 60", "has 60 rows. Use a smaller --k"),
        ("--method isomap --landmarks 2", "--landmarks 2 is too few"),
        ("--method isomap --metric jaccard", "only whether a value is 0"),
        ("--method lle --variant hessian --k 4", "at least 6"),
        ("--method lda", "Give --label"),
        ("--method lda --label f0", "60 classes in 60 rows"),
        ("--method cmds --pcs 5", "smaller --pcs"),
        ("--dims 5", "at most 4"),
        ("--dims 0", "from 1 up"),
        ("--label knid", "Did you mean 'kind'"),
        ("--distances --similarities", "either"),
        ("--distances --method lle", "Choose cmds, mds, nmds, isomap or umap"),
        ("--distances --metric cosine", "applies to features"),
        ("--distances --prepare standardize", "applies to features"),
        ("--distances", "table of features"),
    ],
)
def test_a_wrong_call_gets_a_message_and_no_output(points, flags, message):
    result = run(f"t.csv --ignore kind {flags} -o out.csv")
    assert result.exit_code == 2, result.exception
    assert message in result.stderr
    assert not Path("out.csv").exists()


def test_a_mix_of_categories_and_numbers_is_standardised_unless_told_otherwise():
    rng = np.random.default_rng(0)
    save(rng.normal(size=(40, 2)) * [1e4, 1], soil=["clay", "sand"] * 20)
    _, coordinates, summary = embed("t.csv --dims 3")
    assert "Prepare: standardize (automatic)" in summary
    assert "--prepare none" in summary
    assert coordinates.var(axis=0).sum() == pytest.approx(3)
    assert embed("t.csv --prepare none")[1].var(axis=0)[0] > 1e7
    assert "not seem to be in one unit" in embed("t.csv --label soil")[2]
    assert "Prepare: none" in embed("t.csv --method cmds --metric hamming")[2]


@pytest.mark.parametrize("method", ["pca", "cmds"])
def test_running_out_of_rows_is_no_fall_in_the_spectrum(method):
    save(np.random.default_rng(0).normal(size=(12, 40)))
    assert "hold 90%" in embed(f"t.csv --method {method} --dims auto")[2]


def test_the_default_graph_does_not_cut_across_a_thinly_sampled_roll():
    save(datasets.make_swiss_roll(600, random_state=0)[0])
    assert figure(embed("t.csv --method isomap")[2], "Residual variance") < 0.01
