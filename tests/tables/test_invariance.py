"""Neither the container, the order of the columns nor the size of a chunk changes a result."""

import anndata
import numpy as np
import pandas as pd
import pytest

from nearfold import Reference
from nearfold.tables import sizes
from nearfold.tables.read import delimited

WRITERS = {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}


def random_table(random, n_rows, is_mixed):
    values = random.normal(size=(n_rows, 4)) * [1, 10, 0.1, 1000]
    frame = pd.DataFrame(values.round(4), columns=["a", "b", "c", "d"])
    score = frame["a"] + frame["b"] / 10
    frame.loc[random.random(n_rows) < 0.1, "c"] = np.nan
    if is_mixed:
        frame["colour"] = np.sort(random.choice(["red", "dark, blue", "1. Yes"], n_rows))
        frame["sold"] = pd.to_datetime(random.integers(19_000, 19_400, n_rows), unit="D")
        frame["v"] = random.normal(size=(n_rows, 2)).round(3).tolist()
    frame["id"] = [f"r{at}" for at in range(n_rows)]
    return frame.assign(y=score.round(3), kind=np.where(score > 0, "high", "low"))


def contained(frame, container, path):
    if container in WRITERS:
        getattr(frame, WRITERS[container])(path := path.with_suffix(f".{container}"), index=False)
        return path
    if container == "frame":
        return frame
    features = frame.set_index("id").rename_axis(None)
    obs = features[[name for name in features if name in ("y", "kind")]]
    cells = anndata.AnnData(features.drop(columns=list(obs)), obs)
    cells.write_h5ad(path := path.with_suffix(".h5ad"))
    return cells if container == "anndata" else path


@pytest.mark.parametrize("seed", range(4))
def test_a_result_depends_on_the_values_alone(tmp_path, monkeypatch, seed):
    random, is_mixed = np.random.default_rng(seed), seed >= 2
    answers, other = ({"label": "kind"}, "y") if seed % 2 else ({"target": "y"}, "kind")
    known, new = (random_table(random, n, is_mixed).drop(columns=other) for n in (120, 150))
    expected = Reference().fit(known, **answers).predict(new)
    containers = [*WRITERS, "frame"] + ["anndata", "h5ad"] * (not is_mixed)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_RANGE", (90, 90))
    for pair in zip(containers, random.permutation(containers), strict=True):
        monkeypatch.setattr(sizes, "_CHUNK_ROWS", int(random.integers(5, 100)))
        ours, theirs = (
            contained(frame[random.permutation(frame.columns)], container, tmp_path / name)
            for frame, container, name in zip((known, new), pair, "kq", strict=True)
        )
        result = Reference().fit(ours, **answers).predict(theirs).reset_index(drop=True)
        pd.testing.assert_frame_equal(result, expected, rtol=1e-6, obj=str(pair))
