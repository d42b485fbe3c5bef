"""`trinitas copy`. Its target is the test's own store, so `scripts/suite postgres` tries it on PostgreSQL."""

import pytest

from tests.clients import run
from trinitas import Memory
from trinitas.backups.store_copy import copy_store
from trinitas.errors import InvalidInput, StoreError
from trinitas.settings import Settings
from trinitas.store import tables
from trinitas.store.backends import backend_of


@pytest.fixture
def original(home, monkeypatch):
    monkeypatch.setattr(tables, "PAGE", 4)
    with Memory("original.db", use="brief") as memory:
        for number in range(12):
            memory.capture(f"walrus {number}", tags=["zoo"])
        yield memory


def copy(original, progress=lambda stage, left: None):
    return copy_store(original.settings, Settings.load(), progress)


def cut_off(stage, left):
    if left < 6:
        raise KeyboardInterrupt


def contents(memory):
    return sorted((hit.id, hit.content) for hit in memory.search("walrus", tags=["zoo"], limit=100))


def test_it_resumes_and_takes_in_what_has_changed_since(original):
    with pytest.raises(KeyboardInterrupt):
        copy(original, cut_off)
    with pytest.raises(StoreError, match="unfinished copy"):
        Memory()
    *_, second, first = original.page()
    original.forget(first.id, confirm=True)
    original.update(second.id, content="walrus, edited")
    original.capture("walrus, new", tags=["zoo"])
    assert copy(original) == 12
    with Memory() as copied:
        assert contents(copied) == contents(original)
        assert len(contents(copied)) == 12
        assert copied.capture("walrus, after the copy").id


def test_what_is_written_meanwhile_is_copied(original):
    copy(original, lambda stage, left: original.capture("walrus, late", tags=["zoo"]))  # stored once
    with Memory() as copied:
        assert "walrus, late" in dict(contents(copied)).values()


def test_it_does_not_finish_while_the_writes_go_on(original):
    with pytest.raises(StoreError, match="keeps writing"):
        copy(original, lambda stage, left: left or original.create("walrus, again", tags=["zoo"]))
    assert copy(original) == original.stats().total


def test_a_store_that_holds_anything_is_not_written_over(original, memory):
    memory.capture("Mine.")
    with pytest.raises(InvalidInput, match="is not empty"):
        copy(original)
    assert [one.content for one in memory.page()] == ["Mine."]


def test_what_a_running_server_adds_to_the_copy_is_not_deleted(original, memory):
    with pytest.raises(KeyboardInterrupt):
        copy(original, cut_off)
    with memory.store.write() as tx:
        for table in ("memories", "key"), ("namespaces", "number"):
            tx.continue_numbering(*table)
    id = memory.create("Written in between.").id
    with pytest.raises(StoreError, match="Something else has written"):
        copy(original)
    assert memory.get(id).content == "Written in between."


def test_the_check_finds_a_copy_that_differs(original):
    def spoil(stage, left):
        if stage == "checking":
            database = backend_of(Settings.load()).open(5)
            with database.write() as tx:
                tx.execute("UPDATE memories SET content = 'spoilt' WHERE key = 7")
            database.close()

    with pytest.raises(StoreError, match="differs from the original in its memories"):
        copy(original, spoil)
    assert copy(original) == 12


@pytest.mark.slow
def test_the_command_names_a_missing_or_identical_source(original):
    assert "does not exist" in run("copy", "new.db", "--from", "missing.db").stderr
    assert "both the source and the target" in run("copy", "original.db", "--from", "original.db").stderr
    assert "Copied and checked 12 memories" in run("copy", "new.db", "--from", "original.db").stdout
