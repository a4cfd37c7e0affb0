"""What a file of cells says of itself."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pairs import read_pair
from scipy import io, sparse

from nearfold import InputError, NearfoldWarning, Reference, load
from nearfold.tables import ReadOptions, check_output, read_query, read_table, write_table

COUNTS = np.random.default_rng(0).poisson(0.8, (40, 30)).astype(np.float32)
SCALED = (COUNTS - COUNTS.mean(axis=0)) / COUNTS.std(axis=0)
GENES, IDS = [f"G{at}" for at in range(30)], [f"ENSG{at:011}" for at in range(30)]
NUMBERS, BARCODES = list(map(str, range(30))), [f"c{at}" for at in range(40)]
GENE, ANTIBODY, GUIDE = "Gene Expression", "Antibody Capture", "CRISPR Guide Capture"


def cells(values=COUNTS, names=GENES, **var):
    obs = pd.DataFrame({"kind": list("ab") * 20}, BARCODES)
    return anndata.AnnData(values.copy(), obs, pd.DataFrame(var, names))


def dense(table):
    return sparse.csr_matrix(table.values).toarray()


def folder(path, kinds, names=GENES, ids=IDS):
    io.mmwrite(path / "matrix.mtx", sparse.coo_matrix(COUNTS.T))
    lines = map("\t".join, zip(ids, names, kinds, strict=True))
    (path / "features.tsv").write_text("\n".join(lines))
    (path / "barcodes.tsv").write_text("\n".join(BARCODES))
    return path


@pytest.fixture(params=["memory", "file"])
def stored(request, tmp_path):
    def stored(data, name="c"):
        if request.param == "memory":
            return data
        data.write_h5ad(tmp_path / f"{name}.h5ad")
        return tmp_path / f"{name}.h5ad"

    return stored


def read(source, **options):
    return read_table(source, options=ReadOptions.of(**options))


@pytest.mark.parametrize(
    ("first", "last"), [(GENE, ANTIBODY), (ANTIBODY, GUIDE), ("GEX", "ADT"), (GENE, "Peaks")]
)
def test_feature_types_are_kept_apart(stored, tmp_path, first, last):
    kinds = [first] * 10 + [last] * 20
    for source in stored(cells(feature_types=kinds)), folder(tmp_path, kinds):
        assert_array_equal(dense(table := read(source)), COUNTS[:, :10])
        assert f"20 features that are '{last}'" in table.notes[0]
        assert read(source, features=["G12", "G15"]).feature_names == ("G12", "G15")
        query = read_query(source, read(cells()[:, 10:]), None)
        assert query.feature_names == tuple(GENES[10:])


def test_biotypes_are_no_feature_types():
    assert read(cells(feature_type=["protein_coding", "lncRNA"] * 15)).values.shape[1] == 30


@pytest.mark.parametrize("column", ["feature_name", "features", "whatever"])
def test_numbered_genes_are_named_by_var(stored, column):
    table = read(stored(cells(names=NUMBERS, **{column: GENES})))
    assert table.feature_names == tuple(GENES)


def test_a_slice_of_the_census_has_both_names(stored):
    table = read(stored(cells(names=NUMBERS, feature_id=IDS, feature_name=GENES)[:, 5:].copy()))
    assert (table.feature_names, table.feature_aliases) == (tuple(GENES[5:]), tuple(IDS[5:]))


def test_an_option_names_the_genes_where_it_is_unclear(stored):
    source = stored(cells(names=NUMBERS, human=GENES, mouse=GENES[::-1]))
    with pytest.raises(InputError, match=r"'human', 'mouse'.*--gene-names"):
        read(source)
    with pytest.raises(InputError, match="no column 'rat' in var"):
        read(source, gene_names="rat")
    for table in read_pair(source, cells(), "kind", ReadOptions(gene_names="human")):
        assert table.feature_names == tuple(GENES)


def test_explanations_name_genes_by_their_symbols():
    data = cells(names=IDS, feature_name=GENES)
    features = Reference().fit(data, "kind").explain(data[:3])["features"]
    assert "G" in features.iloc[0]
    assert not features.str.contains("ENSG").any()


def test_filtered_genes_are_absent_or_come_from_raw(stored):
    is_filtered = np.arange(30) >= 18
    data = cells(np.log1p(COUNTS) * ~is_filtered, feature_is_filtered=is_filtered)
    assert read(stored(data)).feature_names == tuple(GENES[:18])
    data.raw = cells(feature_is_filtered=is_filtered)
    assert_array_equal(dense(read(stored(data))), COUNTS)


@pytest.mark.parametrize("place", ["raw", "counts", "lognorm"])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_counts_or_logarithms_stand_in_for_scaled_values(stored, place, kind):
    data, values = cells(SCALED), COUNTS if place == "counts" else np.log1p(COUNTS)
    if place == "raw":
        data.raw = cells(kind(values))
    else:
        data.layers[place] = kind(values)
    assert_array_equal(dense(table := read(source := stored(data))), values)
    assert f"{place} in place of X, which is scaled" in table.notes[0]
    assert_array_equal(read(source, layer="X").values, SCALED)
    # A reference that has nothing but scaled values needs the query's.
    header = Reference().fit(cells(SCALED), "kind").model.projection.features.header
    for reference in read(cells(SCALED)), header:
        assert_array_equal(read_query(source, reference, None).values, SCALED)


def test_other_measurements_stay_as_they_are(stored):
    data = cells(SCALED)
    data.layers["raw"], data.layers["unspliced"] = np.exp(SCALED), COUNTS
    data.raw = cells(2 * SCALED)
    assert_array_equal(read(stored(data)).values, SCALED)


def test_genes_lose_the_name_of_their_genome(stored, tmp_path):
    human, mouse = tuple(f"CD{at}" for at in range(15)), tuple(f"Cd{at}" for at in range(15))
    names = [f"GRCh38_{name}" for name in human] + [f"mm10___{name}" for name in mouse]
    ids = [name[:7] + code for name, code in zip(names, IDS, strict=True)]
    for source in (
        stored(cells(names=names, genome=["GRCh38"] * 15 + ["mm10"] * 15)),
        folder(tmp_path, [GENE] * 30, names, ids),
    ):
        assert read(source).feature_names == tuple(names)
        assert read(source, genome="grch38").feature_names == human
        table = read_query(source, read(cells(COUNTS[:, :15], list(mouse))), None)
        assert table.feature_names == mouse
        assert_array_equal(dense(table), COUNTS[:, 15:])
        with pytest.raises(InputError, match="holds the genomes 'GRCh38', 'mm10'"):
            read(source, genome="rat")


@pytest.mark.filterwarnings("ignore")
def test_what_seuratdisk_writes(tmp_path):
    text, path = h5py.string_dtype(), tmp_path / "s.h5ad"
    with h5py.File(path, "w") as file:
        file["X"] = SCALED[:, :25]
        anndata.io.write_elem(file.create_group("raw"), "X", sparse.csr_matrix(COUNTS))
        for name, texts in {
            "obs/_index": BARCODES,
            "obs/__categories/type": ["B", "T"],
            "var/_index": NUMBERS[:25],
            "var/features": GENES[:25],
            "raw/var/_index": GENES,
        }.items():
            file.create_dataset(name, data=texts, dtype=text)
        file["obs/type"] = np.array([1, 0] * 19 + [1, -(2**31)], np.int32)
        for name, column in ("obs", "type"), ("var", "features"):
            about = {"_index": "_index", "encoding-type": "dataframe", "encoding-version": "0.1.0"}
            file[name].attrs.update(about | {"column-order": np.array([column], text)})
    table = read(path)
    assert table.feature_names == tuple(GENES)
    assert_array_equal(dense(table), COUNTS)
    assert read(path, layer="X").feature_names == tuple(GENES[:25])
    write_table(pd.DataFrame({"label": ["x"] * 40}), tmp_path / "o.h5ad", table)
    for types in table.column("type"), anndata.read_h5ad(tmp_path / "o.h5ad").obs["type"]:
        assert (types.tolist()[:2], types.isna().sum()) == (["T", "B"], 1)


def with_pca(values, has_loadings=True):
    data, (left, sizes, axes) = cells(values), np.linalg.svd(values - values.mean(axis=0), False)
    data.obsm["X_pca"], data.obsm["X_umap"] = (left * sizes)[:, :5], np.exp(left[:, :2])
    if has_loadings:
        data.varm["PCs"] = axes[:5].T
    return data


@pytest.mark.parametrize(("use", "has_loadings"), [("X_pca", 1), ("X_pca", 0), ("X_umap", 1)])
def test_embeddings_that_were_computed_separately_are_refused(stored, tmp_path, use, has_loadings):
    ours, theirs = with_pca(COUNTS, has_loadings), with_pca(np.sqrt(COUNTS), has_loadings)
    Reference().fit(stored(ours), "kind", use=use).save(tmp_path / "m.nearfold")
    with pytest.raises(InputError, match="their axes differ"):
        load(tmp_path / "m.nearfold").predict(stored(theirs), use=use)
    halves = stored(ours[:25].copy(), "a"), stored(ours[25:, ::-1].copy(), "b")
    assert len(read_pair(*halves, "kind", ReadOptions(use=use))[1].ids) == 15


def test_a_layout_of_unknown_origin_draws_a_warning():
    data = with_pca(COUNTS, False)
    with pytest.warns(NearfoldWarning, match="same axes"):
        read_pair(data, data, "kind", ReadOptions(use="X_umap"))


def test_a_copy_of_a_10x_query_has_all_its_features(tmp_path):
    kinds = [GENE] * 25 + [ANTIBODY] * 5
    table = read(folder(tmp_path, kinds), ignore="G3")
    write_table(pd.DataFrame({"label": ["x"] * 40}), tmp_path / "o.h5ad", table)
    copy = anndata.read_h5ad(tmp_path / "o.h5ad")
    assert_array_equal(copy.X.toarray(), COUNTS)
    assert copy.var.astype(str).to_dict("list") == {"gene_ids": IDS, "feature_types": kinds}
    assert (list(copy.var_names), list(copy.obs_names)) == (GENES, BARCODES)


@pytest.fixture(params=["count_matrix.mtx", "DGE.mtx"])
def parse(request, tmp_path):
    io.mmwrite(tmp_path / request.param, sparse.coo_matrix(COUNTS))
    genes = pd.DataFrame({"gene_id": IDS, "gene_name": GENES, "genome": "hg38"})
    genes.to_csv(tmp_path / "all_genes.csv", index=False)
    about = pd.DataFrame({"bc_wells": BARCODES, "sample": "007"})
    about.to_csv(tmp_path / "cell_metadata.csv", index=False)
    return tmp_path / request.param


def test_a_folder_from_parse(parse):
    table = read(parse.parent)
    assert_array_equal(dense(table), COUNTS)
    assert (table.feature_names, table.feature_aliases) == (tuple(GENES), tuple(IDS))
    assert (list(table.ids), table.column("sample")[0]) == (BARCODES, "007")


def test_no_output_is_a_file_beside_a_matrix(parse, tmp_path):
    (tmp_path / "s").mkdir()
    tenx = folder(tmp_path / "s", [GENE] * 30)
    (tmp_path / "link.tsv").hardlink_to(tenx / "features.tsv")
    for source, output in [
        (parse, "cell_metadata.csv"),
        (parse.parent, "all_genes.csv"),
        (tenx / "matrix.mtx", "s/barcodes.tsv"),
        (tenx, "link.tsv"),
    ]:
        with pytest.raises(InputError, match="also an input"):
            check_output(tmp_path / output, [source])


def test_the_pbmc_pair_as_people_keep_it(real_data):
    known, new = (anndata.read_h5ad(real_data / f"cells/pbmc_10x_{x}.h5ad") for x in ("3pv2", "5p"))
    random, names = np.random.default_rng(0), [f"ab{at}" for at in range(20)]

    def with_antibodies(data):
        counts = sparse.hstack([data.X, random.poisson(300, (len(data), 20))], "csr")
        var = pd.DataFrame({"feature_types": [GENE] * data.n_vars + [ANTIBODY] * 20})
        return anndata.AnnData(counts, data.obs, var.set_axis([*data.var_names, *names]))

    plain = Reference().fit(known, "cell_type").predict(new)
    mixed = Reference().fit(with_antibodies(known), "cell_type").predict(with_antibodies(new))
    assert list(mixed["best_label"]) == list(plain["best_label"])
