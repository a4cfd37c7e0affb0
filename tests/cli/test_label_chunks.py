"""`nearfold label` on a query in chunks, here or on a cluster, against the same query whole."""

import os
import socket
import sys
import tracemalloc
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from typer.testing import CliRunner

from nearfold import NearfoldWarning, Reference
from nearfold.cli.main import app
from nearfold.labelling import query as asking
from nearfold.tables import sizes
from nearfold.tables.read import streams
from nearfold.workflows import cluster as spreading

PLAIN = "--space none --prepare standardize --k 5 --weights distance"


def run(arguments, status=0):
    result = CliRunner().invoke(app, ["label", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def chunks_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda n_rows: monkeypatch.setattr(sizes, "_CHUNK_ROWS", n_rows)


@pytest.fixture
def both_ways(chunks_of, monkeypatch):
    """Runs a command whole and in chunks, and requires the same messages and tables."""

    def compare(arguments, *outputs):
        whole = run(arguments)
        expected = [pd.read_parquet(name) for name in outputs]
        chunks_of(70)
        seen, call = [], asking.Query.__call__
        monkeypatch.setattr(asking.Query, "__call__", lambda *both: seen.append(1) or call(*both))
        assert run(arguments).stderr == whole.stderr
        assert len(seen) > 3
        for name, frame in zip(outputs, expected, strict=True):
            pd.testing.assert_frame_equal(pd.read_parquet(name), frame, rtol=1e-9)
        return whole.stderr, expected[0]

    return compare


def plots(n_rows, seed):
    rng = np.random.default_rng(seed)
    kind = np.sort(rng.integers(3, size=n_rows))
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)) + 3 * np.eye(3)[kind], columns=list("abc"))
    return frame.assign(soil=rng.choice(["clay", "sand"], n_rows), kind=kind)


@pytest.fixture
def tables(chunks_of):
    """All that is odd about the query is in its last rows."""
    plots(200, 0).to_parquet("r.parquet")
    query = plots(300, 1)
    query.loc[280:, ["a", "kind"]] = 90, 7
    query.loc[250:260, "soil"] = "peat"
    query.loc[[150, 290], ["a", "b", "c", "soil"]] = None
    query.to_parquet("q.parquet")
    return query


def cells(n_rows, seed):
    rates = np.random.default_rng(0).gamma(0.5, 3, (3, 120))
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=n_rows)
    obs = pd.DataFrame({"kind": np.array(list("xyz"))[kind]}, [f"c{at}" for at in range(n_rows)])
    counts = sparse.csr_matrix(rng.poisson(rates[kind]).astype(np.float32))
    return anndata.AnnData(counts, obs, pd.DataFrame(index=[f"g{at}" for at in range(120)]))


def test_tables_with_every_extra(tables, both_ways):
    group = np.where(tables["kind"] == 7, "far", np.arange(300) % 4)
    tables.assign(group=np.where(np.arange(300) == 299, None, group)).to_parquet("q.parquet")
    said, result = both_ways(
        "r.parquet q.parquet --label kind -o o.parquet --explain e.parquet --probabilities "
        f"--clusters group {PLAIN}",
        "o.parquet",
        "e.parquet",
    )
    assert "q.parquet, 300 rows" in said
    assert "lacks: 11 ('soil=peat')" in said
    assert "8 missing values" in said
    assert "any shared feature: 2, the first with id 151" in said
    assert list(result["status"][[150, 290]]) == ["novel", "novel"]
    assert "of their 20 rows are novel" in said
    assert set(result["cluster_label"][280:299]) == {"unassigned"}
    assert result["cluster_label"].isna().tolist() == [False] * 299 + [True]


def test_numbers(tables, both_ways):
    said, result = both_ways(f"r.parquet q.parquet --target b -o o.parquet {PLAIN}", "o.parquet")
    error = np.sqrt(((result["prediction"] - tables["b"]) ** 2).mean())
    assert f"RMSE {error:.4g}, and" in said


def test_adapting_learns_from_the_same_rows(chunks_of, both_ways, monkeypatch):
    monkeypatch.setattr(asking, "ROWS_TO_ADAPT", 100)
    cells(150, 1).write_h5ad("r.h5ad")
    cells(300, 2).write_h5ad("q.h5ad")
    said, _ = both_ways("r.h5ad q.h5ad --label kind -o o.parquet --adapt", "o.parquet")
    assert "of 100 best labels changed in a sample" in said


def test_the_kind_of_values_is_that_of_the_whole_query(chunks_of, both_ways):
    cells(150, 1).write_h5ad("r.h5ad")
    query = cells(300, 2)
    query.X.data[-1] = 99.5
    query.write_h5ad("q.h5ad")
    said, _ = both_ways("r.h5ad q.h5ad --label kind -o o.parquet", "o.parquet")
    assert "Values in q.h5ad: normalised counts" in said


def test_the_report_counts_all_rows_and_draws_the_strangest(tables, chunks_of, monkeypatch):
    monkeypatch.setattr(asking, "_ROWS_FOR_REPORT", 50)
    tables.assign(id=[f"plot{at}" for at in range(300)]).to_parquet("q.parquet")
    chunks_of(70)
    run(f"r.parquet q.parquet --label kind -o o.csv --report r.html {PLAIN}")
    html, result = Path("r.html").read_text(encoding="utf-8"), pd.read_csv("o.csv")
    assert f"<b>{result['status'].eq('ok').sum()}</b> ok" in html
    assert "of the query's 300 rows" in html
    assert f'"{result["id"][result["novelty"].idxmax()]}"' in html


def test_a_fault_in_the_last_chunk_leaves_no_output(tables, chunks_of):
    tables.loc[299, "a"] = np.inf
    tables.to_parquet("q.parquet")
    chunks_of(70)
    result = run(f"r.parquet q.parquet --label kind --explain e.csv --report r.html {PLAIN}", 2)
    assert result.stdout == ""
    assert sorted(path.name for path in Path().iterdir()) == ["q.parquet", "r.parquet"]


def test_memory_does_not_grow_with_the_query(chunks_of, monkeypatch):
    monkeypatch.setattr("nearfold.tables.write.destination._BYTES_IN_MEMORY", 1)
    plots(60, 0).drop(columns="soil").to_parquet("r.parquet")
    chunks_of(4_000)
    peaks = []
    for n_rows in (100, 12_000, 60_000):
        plots(n_rows, 1).drop(columns="soil").to_parquet("q.parquet")
        tracemalloc.start()
        run(f"r.parquet q.parquet --label kind -o o.parquet --probabilities {PLAIN}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_a_cluster_that_loses_a_worker_gives_the_same_answer(
    tables, chunks_of, cluster, monkeypatch
):
    chunks_of(30)
    command = "r.parquet q.parquet --label kind --space lda --explain e.csv"
    alone, explained = run(command), Path("e.csv").read_text()
    workers, submitted, submit = set(cluster.run(os.getpid).values()), [], spreading._submit

    def submit_and_kill(client, *task):
        submitted.append(submit(client, *task))
        # After the kill, results that were already read count as pending again.
        if len(submitted) <= 7:
            assert sum(not future.done() for future in submitted[1:]) <= 4
        if len(submitted) == 7:
            for holder in client.who_has(submitted[:1])[submitted[0].key]:
                cluster.run(os._exit, 1, workers=[holder], on_error="ignore")
        return submitted[-1]

    monkeypatch.setattr(spreading, "_submit", submit_and_kill)
    spread = run(f"{command} --scheduler {cluster.scheduler.address}")
    assert spread.stdout == alone.stdout
    assert Path("e.csv").read_text() == explained
    assert len(submitted) == 11
    assert workers - set(cluster.run(os.getpid).values())


@pytest.mark.parametrize("can_see", [True, False])
def test_workers_read_their_own_cells_if_they_can(chunks_of, cluster, monkeypatch, can_see):
    chunks_of(70)
    cells(300, 1).write_h5ad("r.h5ad")
    cells(200, 2).write_h5ad("q.h5ad")
    alone = Reference(voters=90).fit("r.h5ad", "kind")
    expected, read_here, read = alone.predict("q.h5ad"), [], streams.Piece.read
    monkeypatch.setattr(streams.Piece, "read", lambda own: read_here.append(own.rows) or read(own))
    if not can_see:
        monkeypatch.setattr(streams, "_stamp", lambda path: (0, 0))
    address = cluster.scheduler.address
    spread = Reference(voters=90).fit("r.h5ad", "kind", scheduler=address)
    np.testing.assert_array_equal(spread.model.sketch.means, alone.model.sketch.means)
    pd.testing.assert_frame_equal(spread.predict("q.h5ad", scheduler=address), expected)
    # Two passes over the five chunks of the reference, and two over the three of the query.
    assert len(read_here) == (0 if can_see else 16)


def test_python_can_use_a_cluster_too(tables, chunks_of, cluster):
    chunks_of(100)
    reference = Reference(space="none", k=3).fit("r.parquet", "kind")
    with pytest.warns(NearfoldWarning, match="nothing in any shared feature"):
        alone, spread = [
            reference.predict("q.parquet", scheduler=address)
            for address in (None, cluster.scheduler.address)
        ]
    pd.testing.assert_frame_equal(spread, alone)


def test_a_scheduler_that_does_not_answer(tables, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(spreading, "_SECONDS_TO_ANSWER", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = run(f"r.parquet q.parquet --label kind --scheduler {address}", 2)
    assert f"No Dask scheduler answers at '{address}'" in result.stderr


def test_without_dask_the_extra_is_named(tables, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = run("r.parquet q.parquet --label kind --scheduler unused", 2)
    assert "pip install 'dask[distributed]'" in result.stderr
