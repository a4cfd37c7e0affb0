"""A file that is not as it was written gets a refusal, never a crash or a wrong answer."""

import io
import json
import tracemalloc
import warnings
import zipfile
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import version_2
from recorded import fit
from saved_models import ESTIMATORS, fitted
from version_1 import CASES, FOLDER, answer

import nearfold as nf
from nearfold.models import archive as archive_module
from nearfold.models.archive import read_archive, write_archive
from nearfold.runtime import memory

DAMAGED = "is damaged or was altered"
TRIALS = 12


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "m.nearfold"
    nf.save(fitted("pca")[0], file)
    return file


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, changes, packing=zipfile.ZIP_DEFLATED):
    """Replace members, as an archiver would. None drops one."""
    contents = members(path) | changes
    with zipfile.ZipFile(path, "w", packing) as archive:
        for name, data in contents.items():
            if data is not None:
                archive.writestr(name, data)


def manifest_with(path, **changes):
    return {"manifest.json": json.dumps(json.loads(members(path)["manifest.json"]) | changes)}


def npy(array, **options):
    file = io.BytesIO()
    np.save(file, array, **options)
    return file.getvalue()


def refusal(path, words):
    with pytest.raises(nf.InputError, match=words) as caught:
        nf.load(path)
    assert str(path) in str(caught.value)


def test_the_file_is_a_plain_zip_of_json_and_arrays(path):
    contents, model = members(path), fitted("pca")[0]
    manifest = json.loads(contents.pop("manifest.json"))
    assert (manifest["format"], manifest["version"]) == ("nearfold", 2)
    axes = contents[manifest["model"]["quantities"]["axes"]["value"]]
    np.testing.assert_array_equal(np.load(io.BytesIO(axes)), model.components_)
    repack(path, {})
    np.testing.assert_array_equal(nf.load(path).components_, model.components_)


def test_every_truncation_is_refused(path):
    whole = path.read_bytes()
    for size in [*range(0, len(whole), 37), len(whole) - 1]:
        path.write_bytes(whole[:size])
        refusal(path, "cut short" if size > 1 else "not a nearfold model")


def test_a_changed_byte_is_refused_unless_it_changes_nothing(path):
    whole, (model, new) = path.read_bytes(), fitted("pca")
    random, n_refused = np.random.default_rng(0), 0
    for _ in range(400):
        data = bytearray(whole)
        data[random.integers(len(data))] ^= int(random.integers(1, 256))
        path.write_bytes(data)
        try:
            loaded = nf.load(path)
        except nf.InputError:
            n_refused += 1
        else:
            # A ZIP has bytes that mean nothing here, such as its members' dates.
            np.testing.assert_array_equal(loaded.transform(new), model.transform(new))
    assert n_refused > 250


def test_a_newer_format_asks_for_an_upgrade(path):
    repack(path, manifest_with(path, version=3))
    refusal(path, "format version 3, which is newer .* Upgrade nearfold")


def test_other_files_are_not_taken_for_models(path):
    repack(path, {"manifest.json": '{"name": "a browser extension"}'})
    refusal(path, "not a nearfold model")
    repack(path, {"manifest.json": None})
    refusal(path, "not a nearfold model")
    path.write_text("a,b\n1,2\n")
    refusal(path, "not a nearfold model")


def header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"0.npy": npy(np.ones((2, 4)))}, "does not match its checksum"),
        ({"0.npy": None}, "exactly the arrays"),
        ({"../extra.py": "print(1)"}, "exactly the arrays"),
        ({"0.npy": npy(np.array([{}]), allow_pickle=True)}, "not plain numbers or text"),
        ({"0.npy": header((10**9, 10**6)) + bytes(64)}, "declares 8,000,000,000,000,000 bytes"),
        ({"0.npy": header((-1, -8)) + bytes(64)}, DAMAGED),
        ({"manifest.json": "[" * 100_000}, DAMAGED),
    ],
)
def test_a_changed_member_is_refused(path, changes, words):
    repack(path, changes)
    refusal(path, words)


def test_an_edited_manifest_is_refused(path):
    repack(path, {"manifest.json": members(path)["manifest.json"].replace(b"girth", b"width")})
    refusal(path, "manifest does not match")


def test_a_bomb_is_refused_before_it_is_unpacked(path, monkeypatch):
    repack(path, {"0.npy": header((5_000_000,)) + bytes(40_000_000)})
    monkeypatch.setattr(memory, "free_memory", lambda: 35_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match=r"Opening .* needs 40 MB, and 35 MB are free"):
            nf.load(path)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_packing_without_a_bound_on_its_growth_is_refused(path):
    repack(path, {}, zipfile.ZIP_BZIP2)
    refusal(path, "packed in an unknown way")


def test_a_size_that_the_member_cannot_hold_is_refused(path):
    repack(path, {})
    data = bytearray(path.read_bytes())
    at = data.index(b"PK\x01\x02") + 24
    data[at : at + 4] = (2**31).to_bytes(4, "little")
    path.write_bytes(data)
    refusal(path, "declares 2,147,483,648 bytes")


def rewritten(source, path, change):
    """A file with good checksums and bad contents, as a faulty writer would leave."""
    version, model, arrays = read_archive(source)
    change(model, arrays)
    with patch.object(archive_module, "VERSION", version):
        write_archive(path, model, arrays)
    return path


def array_change(quantity, change, part=None):
    def apply(model, arrays):
        node = model["quantities"][quantity]["value"]
        file = node if part is None else node[part]["value"]
        arrays[file] = change(arrays[file])

    return apply


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("pca", lambda model, _: model.update({"class": "os.system"}), "none of nearfold's"),
        ("pca", lambda model, _: model["arguments"].update(whiten="yes"), "'whiten' parameter"),
        ("pca", lambda model, _: model["quantities"].update(transform=1), "no part of such"),
        ("pca", array_change("axes", lambda axes: axes[:, :3]), "3 where 4 features"),
        ("pca", array_change("centre", lambda centre: centre * np.nan), "finite"),
        ("mds-ordinal", array_change("landmarks", lambda at: at + 40), "outside the 48 rows"),
        ("lle", array_change("copies", lambda at: at - 1), "outside the 47 rows"),
        ("isomap", array_change("graph", np.negative, part=0), "negative length"),
        ("isomap", array_change("graph", lambda at: at + 1, part=1), "do not fit together"),
        ("isomap", array_change("graph", lambda at: at[::-1], part=2), "do not fit together"),
        ("isomap", lambda model, _: model["arguments"].update(n_neighbors=99), "n_neighbors < "),
        ("reference", array_change("class_of_row", lambda at: at + 1), "outside the 3 classes"),
        ("reference", lambda model, _: model["quantities"]["choices"].update(k=0), "k=? must"),
    ],
)
def test_quantities_that_do_not_fit_together_are_refused(name, change, words, path):
    refusal(rewritten(FOLDER / f"{name}.nearfold", path, change), f"{DAMAGED}: .*{words}")


ODD_VALUES = [None, -1, 0, 1, 10**6, 10**30, 0.5, True, "", "precomputed", [], [1], {}, {"$": "x"}]
ODD_ARRAYS = [
    lambda array: array[:-1],
    lambda array: array[..., :-1],
    lambda array: array[:0],
    lambda array: array[::-1],
    lambda array: array[None],
    lambda array: array.T,
    lambda array: np.concatenate([array, array]),
    lambda array: array.astype(str),
    lambda array: array.astype(np.float16 if array.dtype.kind == "f" else np.int8),
    lambda array: array + 1000,
    lambda array: -1 - array,
    np.zeros_like,
]


def slots(node):
    """Each place in a JSON value, as its container and its key."""
    items = node.items() if isinstance(node, dict) else enumerate(node[:4])
    for key, item in items:
        yield node, key
        if isinstance(item, dict | list):
            yield from slots(item)


@pytest.mark.parametrize("name", CASES)
def test_any_one_fault_is_refused_or_leaves_a_model_that_works(name, path):
    try_faults(name, FOLDER / f"{name}.nearfold", answer, path, TRIALS)


@pytest.mark.parametrize("name", version_2.FITS)
def test_any_one_fault_in_a_fitted_reference_is_refused_or_leaves_one_that_works(name, path):
    fit(name, version_2.FITS).save(source := path.with_name("sound.nearfold"))
    try_faults(name, source, version_2.answer, path, 3 * TRIALS)


def try_faults(name, source, answer, path, count):
    random = np.random.default_rng(list(name.encode()))

    def spoil(model, arrays):
        numeric = [
            file for file, array in arrays.items() if array.ndim and array.dtype.kind in "if"
        ]
        if random.random() < 0.5:
            file = random.choice(numeric)
            arrays[file] = ODD_ARRAYS[random.integers(len(ODD_ARRAYS))](arrays[file])
        else:
            places = list(slots(model))
            node, key = places[random.integers(len(places))]
            node[key] = ODD_VALUES[random.integers(len(ODD_VALUES))]

    sound = nf.load(source)
    expected, n_refused = answer(name, sound), 0
    for _ in range(count):
        with warnings.catch_warnings(action="ignore"):
            try:
                model = nf.load(rewritten(source, path, spoil))
            except nf.InputError:
                n_refused += 1
                continue
            if list(getattr(model, "feature_names_in_", [])) != list(
                getattr(sound, "feature_names_in_", [])
            ):
                with pytest.raises(ValueError, match="feature names should match"):
                    answer(name, model)
                continue
            # Other numbers make another model. It must still be whole: it answers for every row,
            # in numbers, and it comes back from a file of its own as it went in.
            try:
                found = answer(name, model)
            except nf.InputError:
                # It may be a model of other values than the query's, such as scaled ones.
                assert isinstance(model, nf.Reference)
                continue
            width = (
                model.n_axes() if name in ESTIMATORS and name != "lda-lsqr" else expected.shape[1]
            )
            assert found.shape == (len(expected), width)
            assert np.isfinite(found.select_dtypes("number").to_numpy()).all()
            nf.save(model, path)
            pd.testing.assert_frame_equal(answer(name, nf.load(path)), found, check_exact=True)
    assert n_refused
