"""The space of what was forgotten comes back to the disk."""

import gzip
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from trinitas import Memory
from trinitas.errors import StoreError
from trinitas.store.sqlite import free_space

pytestmark = pytest.mark.sqlite_only
SAMPLES = Path(__file__).parents[1] / "promises"


def put_in_place(sample, home):
    home.mkdir()
    (home / "memory.db").write_bytes(gzip.decompress((SAMPLES / sample / "memory.db.gz").read_bytes()))


def size(home):
    return sum(file.stat().st_size for file in (home / "memory.db", home / "memory.db-wal"))


def fill_and_forget(memory):
    memory.capture("The walrus stays.")
    for number in range(3):
        memory.capture(f"{number} {'=' * 900_000} end", type="log")
    assert memory.forget(type="log", confirm=True).erased


@pytest.mark.parametrize("sample", [None, "format1", "format2"])
@pytest.mark.slow
def test_a_large_forget_shrinks_the_file(home, sample):
    if sample:
        put_in_place(sample, home)
    with Memory() as memory:
        fill_and_forget(memory)
        assert size(home) < 500_000
        assert memory.search("walrus stays")[0].content == "The walrus stays."


def test_a_new_store_shrinks_without_a_rewrite(memory, home, monkeypatch):
    monkeypatch.setattr(free_space, "QUICK_REWRITE_BYTES", 0)
    fill_and_forget(memory)
    assert size(home) < 500_000


@pytest.mark.slow
def test_a_large_old_store_shrinks_at_reindex_if_the_disk_has_room(home, monkeypatch):
    monkeypatch.setattr(free_space, "QUICK_REWRITE_BYTES", 0)
    put_in_place("format1", home)
    with Memory() as memory:
        fill_and_forget(memory)
        assert size(home) > 2_000_000
        with monkeypatch.context() as full:
            full.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
            with pytest.raises(StoreError, match="can shrink once"):
                memory.reindex()
        memory.reindex()
        assert size(home) < 500_000
