import sys
from types import SimpleNamespace

import psutil
import pytest

from nearfold.runtime import memory

GB = 10**9
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has these limits.")


@pytest.fixture(autouse=True)
def eight_gigabytes_free(monkeypatch, tmp_path):
    folders = [(tmp_path, *names) for _, *names in memory._CGROUPS]
    monkeypatch.setattr(memory, "_CGROUPS", folders)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8 * GB))


def test_a_block_fills_the_budget_and_has_at_least_one_row():
    assert [memory.block_rows(size, 100) for size in (0, 8, 100, 1e12)] == [100, 12, 1, 1]


def test_a_refusal_gives_both_sizes_and_the_remedy():
    memory.require_memory(8 * GB, "This", "Ask for less.")
    with pytest.raises(MemoryError) as caught:
        memory.require_memory(3200 * GB, "This", "Ask for less.")
    assert str(caught.value) == "This needs 3,200.0 GB, and 8.0 GB are free. Ask for less."


@on_linux
@pytest.mark.parametrize(
    ("limit_file", "use_file", "cache"),
    [
        ("memory.max", "memory.current", "inactive_file"),
        ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache"),
    ],
)
@pytest.mark.parametrize(("limit", "free"), [(4 * GB, 2), (GB, 0), (99 * GB, 8), ("max", 8)])
def test_a_container_offers_its_limit_less_what_it_cannot_give_back(
    limit_file, use_file, cache, limit, free, tmp_path
):
    (tmp_path / limit_file).write_text(f"{limit}\n")
    (tmp_path / use_file).write_text(f"{3 * GB}\n")
    (tmp_path / "memory.stat").write_text(f"anon 5\n{cache} {GB}\n")
    assert memory.free_memory() == free * GB


@on_linux
def test_an_address_limit_counts(monkeypatch):
    process = SimpleNamespace(
        memory_info=lambda: SimpleNamespace(vms=GB), rlimit=lambda _: (3 * GB, 3 * GB)
    )
    monkeypatch.setattr(psutil, "Process", lambda: process)
    assert memory.free_memory() == 2 * GB
